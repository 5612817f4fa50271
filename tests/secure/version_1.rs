//! Tests of brokers' certificates in X.509 version 1. Kafka will not serve a broken chain, so a
//! fake TLS server presents those.

use std::process::Command;

use kseek::{Client, Error, ErrorKind, Properties};

use crate::broker::BROKER;
use crate::servers::TestServer;
use crate::{assert_error, assert_fails, assert_reads, configure, look_up, run};

const VERSIONS: [&str; 2] = ["TLSv1.2", "TLSv1.3"];

/// A TLS handshake to test: the server's chain and key, and the CA and host name that the client
/// expects.
#[derive(Clone, Copy)]
struct Handshake<'a> {
    chain: &'a [&'a str],
    key: &'a str,
    trusted: &'a str,
    host: &'a str,
}

/// A handshake with this chain and its first certificate's key, for a client that trusts `ca` and
/// connects to `localhost`.
fn presenting<'a>(chain: &'a [&'a str]) -> Handshake<'a> {
    Handshake { chain, key: chain[0], trusted: "ca", host: "localhost" }
}

impl Handshake<'_> {
    /// Returns the client's error, or `None` if the client accepted the certificate and sent a
    /// request.
    async fn refusal(self, version: &str) -> Option<Error> {
        let server = TestServer::presenting(self.chain, self.key);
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
    let bound = BROKER.address("versionone");
    let advertised = BROKER.advertised("versionone");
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
    for handshake in [
        presenting(&["old", "ca"]),
        presenting(&["old-under-intermediate", "ca", "intermediate"]),
        presenting(&["old-under-last-ca", "last-ca"]),
        Handshake { trusted: "old-ca", ..presenting(&["old-under-old-ca", "old-ca"]) },
        Handshake { trusted: "old-self-signed", ..presenting(&["old-self-signed"]) },
        Handshake { trusted: "old", ..presenting(&["old"]) },
        Handshake { host: "one.kafka.test", ..presenting(&["old-wildcard"]) },
    ] {
        handshake.assert_accepted().await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_wrong_issuer_or_key_is_refused() {
    let unknown = "CA that is not trusted";
    let forged = "not signed by the trusted CA";
    for (handshake, cause) in [
        (presenting(&["old-self-signed"]), unknown),
        (presenting(&["old-under-old-ca", "old-ca"]), unknown),
        (presenting(&["old-under-intermediate"]), unknown),
        (presenting(&["old-under-impostor", "impostor"]), forged),
        (presenting(&["old-under-false-intermediate", "intermediate"]), forged),
        (presenting(&["old-under-false-intermediate", "false-intermediate"]), forged),
        (presenting(&["old-sha1"]), "SHA-1"),
        (
            Handshake { key: "broker", ..presenting(&["old-under-last-ca", "last-ca"]) },
            "not trusted",
        ),
    ] {
        handshake.assert_refused(cause).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_wrong_date_or_name_is_refused() {
    for (handshake, cause) in [
        (presenting(&["old-expired"]), "expired"),
        (Handshake { trusted: "old-expired", ..presenting(&["old-expired"]) }, "expired"),
        (presenting(&["old-under-expired-ca", "expired-ca"]), "expired"),
        (presenting(&["version-1"]), "is for reader"),
        (Handshake { trusted: "version-1", ..presenting(&["version-1"]) }, "is for reader"),
        (Handshake { host: "kafka.test", ..presenting(&["old-wildcard"]) }, "is for *.kafka.test"),
        (Handshake { host: "127.0.0.1", ..presenting(&["old-numeric"]) }, "never as an IP address"),
    ] {
        handshake.assert_refused(cause).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn an_issuer_with_no_right_to_issue_is_refused() {
    for (handshake, cause) in [
        (presenting(&["old-under-version-1", "version-1"]), "cannot be an intermediate CA"),
        (presenting(&["new-under-version-1", "version-1"]), "cannot be an intermediate CA"),
        (presenting(&["old-under-nameless", "nameless"]), "is no CA"),
        (presenting(&["old-under-unsigning-ca", "unsigning-ca"]), "is no CA"),
        (presenting(&["old-under-too-deep-ca", "too-deep-ca", "last-ca"]), "PathLenConstraint"),
        (presenting(&["old-under-client-ca", "client-ca"]), "not for a server"),
        (presenting(&["old-under-odd-ca", "odd-ca"]), "CriticalExtension"),
        (presenting(&["old-under-narrow-ca", "narrow-ca"]), "name constraints"),
        (
            Handshake { trusted: "fenced-ca", ..presenting(&["old-under-fenced-ca"]) },
            "name constraints",
        ),
    ] {
        handshake.assert_refused(cause).await;
    }
}
