//! Certificates in X.509 version 1. Kafka will not serve a broken chain, so a stand-in shows those.

use std::process::Command;

use kseek::{Client, Error, ErrorKind, Properties};

use crate::broker::BROKER;
use crate::servers::Server;
use crate::{assert_error, assert_fails, assert_reads, configure, look_up, run};

const VERSIONS: [&str; 2] = ["TLSv1.2", "TLSv1.3"];

/// A server, and what its client expects of it.
#[derive(Clone, Copy)]
struct Meeting<'a> {
    chain: &'a [&'a str],
    key: &'a str,
    trusted: &'a str,
    host: &'a str,
}

fn showing<'a>(chain: &'a [&'a str]) -> Meeting<'a> {
    Meeting { chain, key: chain[0], trusted: "ca", host: "localhost" }
}

impl Meeting<'_> {
    /// The client's error, unless it went on to send a request.
    async fn refusal(self, version: &str) -> Option<Error> {
        let server = Server::showing(self.chain, self.key);
        let mut properties = Properties::new();
        properties.set("security.protocol", "SSL");
        properties.set("ssl.protocol", version);
        let trusted = BROKER.file(&format!("{}.crt", self.trusted));
        properties.set("ssl.ca.location", trusted.to_str().unwrap());
        let builder = Client::builder([self.host]).map_broker(self.host, &server.address);
        let error = builder.properties(&properties).unwrap().connect().await.unwrap_err();
        server.log().is_empty().then_some(error)
    }

    async fn assert_accepted(self) {
        for version in VERSIONS {
            let refusal = self.refusal(version).await;
            assert!(refusal.is_none(), "{:?}: {refusal:?}", self.chain);
        }
    }

    async fn assert_refused(self, cause: &str) {
        for version in VERSIONS {
            let refusal = self.refusal(version).await.expect(self.chain[0]);
            assert_error(&refusal, ErrorKind::Tls, &[cause]);
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_certificates_are_of_version_1() {
    for name in ["old.crt", "old-ca.crt", "old-expired.crt", "version-1.crt"] {
        let mut openssl = Command::new("openssl");
        let text = run(openssl.args(["x509", "-text", "-in"]).arg(BROKER.file(name)));
        assert!(text.contains("Version: 1 "), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn kafka_is_verified_by_its_common_name() {
    let (bound, advertised) = (BROKER.address("versionone"), BROKER.advertised("versionone"));
    for version in VERSIONS {
        let trusting = |ca| {
            format!(
                "security.protocol=SSL\nssl.protocol={version}\nssl.ca.location=$FILES/{ca}.crt"
            )
        };
        let by_name = configure("versionone", &trusting("ca"));
        let by_name = by_name.map(|builder| builder.map_broker(&advertised, &bound));
        assert_eq!(look_up(by_name, "orders").await.unwrap(), "paid");

        let by_address = ["is for localhost", "host name 127.0.0.1"];
        assert_fails("versionone", &trusting("ca"), ErrorKind::Tls, &by_address).await;
        let unnamed = |ca| format!("{}\nssl.endpoint.identification.algorithm=", trusting(ca));
        assert_reads("versionone", &unnamed("ca")).await;
        assert_fails("versionone", &unnamed("other-ca"), ErrorKind::Tls, &["not trusted"]).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn every_sound_chain_is_accepted() {
    for meeting in [
        showing(&["old", "ca"]),
        showing(&["old-under-intermediate", "ca", "intermediate"]),
        showing(&["old-under-last-ca", "last-ca"]),
        Meeting { trusted: "old-ca", ..showing(&["old-under-old-ca", "old-ca"]) },
        Meeting { trusted: "old-self-signed", ..showing(&["old-self-signed"]) },
        Meeting { trusted: "old", ..showing(&["old"]) },
        Meeting { host: "one.kafka.test", ..showing(&["old-wildcard"]) },
    ] {
        meeting.assert_accepted().await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_wrong_issuer_or_key_is_refused() {
    let (unknown, forged) = ("CA that is not trusted", "not signed by the trusted CA");
    for (meeting, cause) in [
        (showing(&["old-self-signed"]), unknown),
        (showing(&["old-under-old-ca", "old-ca"]), unknown),
        (showing(&["old-under-intermediate"]), unknown),
        (showing(&["old-under-impostor", "impostor"]), forged),
        (showing(&["old-under-false-intermediate", "intermediate"]), forged),
        (showing(&["old-under-false-intermediate", "false-intermediate"]), forged),
        (showing(&["old-sha1"]), "SHA-1"),
        (Meeting { key: "broker", ..showing(&["old-under-last-ca", "last-ca"]) }, "not trusted"),
    ] {
        meeting.assert_refused(cause).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_wrong_date_or_name_is_refused() {
    for (meeting, cause) in [
        (showing(&["old-expired"]), "expired"),
        (Meeting { trusted: "old-expired", ..showing(&["old-expired"]) }, "expired"),
        (showing(&["old-under-expired-ca", "expired-ca"]), "expired"),
        (showing(&["version-1"]), "is for reader"),
        (Meeting { trusted: "version-1", ..showing(&["version-1"]) }, "is for reader"),
        (Meeting { host: "kafka.test", ..showing(&["old-wildcard"]) }, "is for *.kafka.test"),
        (Meeting { host: "127.0.0.1", ..showing(&["old-numeric"]) }, "never as an IP address"),
    ] {
        meeting.assert_refused(cause).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn an_issuer_with_no_right_to_issue_is_refused() {
    for (meeting, cause) in [
        (showing(&["old-under-version-1", "version-1"]), "cannot be an intermediate CA"),
        (showing(&["new-under-version-1", "version-1"]), "cannot be an intermediate CA"),
        (showing(&["old-under-nameless", "nameless"]), "is no CA"),
        (showing(&["old-under-unsigning-ca", "unsigning-ca"]), "is no CA"),
        (showing(&["old-under-too-deep-ca", "too-deep-ca", "last-ca"]), "PathLenConstraint"),
        (showing(&["old-under-client-ca", "client-ca"]), "not for a server"),
        (showing(&["old-under-odd-ca", "odd-ca"]), "CriticalExtension"),
        (showing(&["old-under-narrow-ca", "narrow-ca"]), "name constraints"),
        (Meeting { trusted: "fenced-ca", ..showing(&["old-under-fenced-ca"]) }, "name constraints"),
    ] {
        meeting.assert_refused(cause).await;
    }
}
