//! Tests of TLS: each kind of store and key, and the error for each way in which a handshake can
//! fail.

use kseek::{Client, ErrorKind, Tls, TlsStore};

use crate::broker::BROKER;
use crate::{assert_error, assert_fails, assert_reads, look_up};

const SSL: &str = "security.protocol=SSL\n";
const TRUSTING: &str = "security.protocol=ssl\nssl.ca.location=$FILES/ca.crt\n";
const STORE_PASSWORD: &str = "ssl.keystore.password=st0re-s3cret\n";
const KEY_PASSWORD: &str = "ssl.key.password=k3y-s3cret\n";

/// Returns a PEM file's text as Java's users paste it into a properties file, where it is one
/// logical line.
fn inline(name: &str) -> String {
    std::fs::read_to_string(BROKER.file(name)).unwrap().trim().replace('\n', " \\\n  ")
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn every_kind_of_trust_store() {
    for trust in [
        "ssl.ca.location=$FILES/ca.crt",
        "ssl.ca.location=$FILES/ca.der",
        "ssl.ca.location=$FILES/authorities",
        "ssl.truststore.type=PEM\nssl.truststore.location=$FILES/ca.crt",
        "ssl.truststore.location=$FILES/trust.jks\nssl.truststore.password=pässwörd",
        "ssl.truststore.location=$FILES/trust.jks",
        "ssl.truststore.type=JKS\nssl.truststore.location=$FILES/trust-pkcs12.jks\nssl.truststore.password=st0re-s3cret",
        "ssl.truststore.location=$FILES/trust-openssl.p12\nssl.truststore.password=st0re-s3cret",
        &format!("ssl.truststore.certificates={} {}", inline("other-ca.crt"), inline("ca.crt")),
        &format!("ssl.ca.pem={}", inline("ca.crt").replace(" \\\n  ", "\\n")),
    ] {
        assert_reads("tls", &format!("{SSL}{trust}")).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn every_kind_of_key_store() {
    for store in
        ["reader.jks", "pkcs12.jks", "openssl.p12", "legacy.p12", "reader.pem", "version-1.pem"]
    {
        assert_reads(
            "mtls",
            &format!("{TRUSTING}{STORE_PASSWORD}ssl.keystore.location=$FILES/{store}"),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn every_kind_of_key() {
    for key in ["reader.key", "pkcs1.key", "key.der", "pbes2.key", "pbes2-3des.key", "pbe-3des.key"]
    {
        let files =
            format!("ssl.certificate.location=$FILES/reader.crt\nssl.key.location=$FILES/{key}");
        assert_reads("mtls", &format!("{TRUSTING}{KEY_PASSWORD}{files}")).await;
    }
    let chain = format!("{} {}", inline("indirect.crt"), inline("intermediate.crt"));
    for pair in [
        format!(
            "ssl.keystore.certificate.chain={}\nssl.keystore.key={}",
            inline("reader.crt"),
            inline("pbe-3des.key")
        ),
        format!("ssl.certificate.pem={chain}\nssl.key.pem={}", inline("sec1.key")),
    ] {
        assert_reads("mtls", &format!("{TRUSTING}{KEY_PASSWORD}{pair}")).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_chain_may_be_stored_in_any_order() {
    assert_reads("mtls", &format!("{TRUSTING}ssl.keystore.location=$FILES/indirect-backward.pem"))
        .await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn of_several_keys_the_one_that_the_broker_trusts_is_shown() {
    let store = format!("{STORE_PASSWORD}{KEY_PASSWORD}ssl.keystore.location=$FILES/two-keys.jks");
    assert_reads("mtls", &format!("{TRUSTING}{store}")).await;

    let file = |name| TlsStore::file(BROKER.file(name));
    for [first, second] in [["stranger.pem", "reader.pem"], ["reader.pem", "stranger.pem"]] {
        let tls = Tls::new().trust(&file("ca.crt")).unwrap().identity(&file(first)).unwrap();
        let builder =
            Client::builder([BROKER.address("mtls")]).tls(tls.identity(&file(second)).unwrap());
        assert_eq!(look_up(Ok(builder), "orders").await.unwrap(), "paid");
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn versions_and_suites_can_be_narrowed() {
    for narrowed in [
        "ssl.protocol=TLSv1.2",
        "ssl.enabled.protocols=TLSv1.2,TLSv1.1,TLSv1",
        "ssl.enabled.protocols=TLSv1.3\nssl.cipher.suites=TLS_CHACHA20_POLY1305_SHA256",
    ] {
        assert_reads(
            "mtls",
            &format!("{TRUSTING}ssl.keystore.location=$FILES/reader.pem\n{narrowed}"),
        )
        .await;
    }
    // The broker's key is not RSA.
    let rsa_only = format!("{TRUSTING}ssl.cipher.suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256");
    assert_fails("tls", &rsa_only, ErrorKind::Tls, &["cipher suite"]).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn an_untrusted_ca_is_named() {
    assert_fails("tls", SSL, ErrorKind::Tls, &["CA that is not trusted", "ssl.ca.location"]).await;
    for skip in ["", "ssl.endpoint.identification.algorithm="] {
        let other = format!("{SSL}ssl.ca.location=$FILES/other-ca.crt\n{skip}");
        assert_fails("tls", &other, ErrorKind::Tls, &["CA that is not trusted"]).await;
    }
    assert_reads("tls", &format!("{SSL}enable.ssl.certificate.verification=false")).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_wrong_host_name_is_named_and_can_be_allowed() {
    assert_fails(
        "misnamed",
        TRUSTING,
        ErrorKind::Tls,
        &["is for kafka.test", "host name 127.0.0.1"],
    )
    .await;
    for off in ["", "none"] {
        assert_reads("misnamed", &format!("{TRUSTING}ssl.endpoint.identification.algorithm={off}"))
            .await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn an_unusable_certificate_says_how_to_reissue_it() {
    assert_fails(
        "nameless",
        TRUSTING,
        ErrorKind::Tls,
        &["reissue it with a subjectAltName for 127.0.0.1"],
    )
    .await;
    assert_fails("selfsigned", TRUSTING, ErrorKind::Tls, &["marked as a CA", "reissue"]).await;
    assert_fails("expired", TRUSTING, ErrorKind::Tls, &["expired"]).await;
    assert_fails("sha", TRUSTING, ErrorKind::Tls, &["SHA-1", "reissue"]).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_certificate_in_the_trust_store_is_trusted_for_its_own_names_and_dates() {
    let pinned = |name| format!("{SSL}ssl.ca.location=$FILES/{name}.crt");
    assert_reads("selfsigned", &pinned("self-signed")).await;
    assert_reads("tls", &pinned("broker")).await;
    assert_fails("misnamed", &pinned("elsewhere"), ErrorKind::Tls, &["host name"]).await;
    assert_fails("expired", &pinned("expired"), ErrorKind::Tls, &["expired"]).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_missing_or_refused_client_certificate_is_named() {
    for version in ["TLSv1.2", "TLSv1.3"] {
        let settings = format!("{TRUSTING}ssl.protocol={version}\n");
        assert_fails("mtls", &settings, ErrorKind::Tls, &["wants a client certificate"]).await;
        let stranger = format!("{settings}ssl.keystore.location=$FILES/stranger.pem");
        assert_fails("mtls", &stranger, ErrorKind::Tls, &["refused the client certificate"]).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn the_wrong_protocol_is_named() {
    let plain = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=s3cret";
    for (listener, settings) in [("tls", ""), ("sasltls", ""), ("sasltls", plain)] {
        assert_fails(listener, settings, ErrorKind::Tls, &["this listener seems to want TLS"])
            .await;
    }
    for listener in ["open", "sasl"] {
        assert_fails(listener, TRUSTING, ErrorKind::Tls, &["does not seem to speak TLS"]).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_store_that_cannot_be_used_says_why() {
    let wrong = "ssl.keystore.password=wrong-s3cret\nssl.certificate.location=$FILES/reader.crt";
    for (store, settings, cause) in [
        ("reader.jks", wrong, "the password is wrong"),
        ("openssl.p12", wrong, "the password is wrong"),
        ("pbes2.key", wrong, "the password of its key is wrong"),
        ("pbe-3des.key", wrong, "the password of its key is wrong"),
        ("two-keys.jks", STORE_PASSWORD, "the password of its key is wrong"),
        ("openssl.p12", "", "needs its password"),
        ("pbes2.key", "", "give ssl.key.password"),
        ("traditional.key", KEY_PASSWORD, "openssl pkcs8 -topk8"),
        ("reader.key", "", "no certificate"),
        ("stranger.key", wrong, "does not belong to the certificate"),
        ("trust.jks", "", "no private key"),
        ("IamLogin.class", "", "not PEM, DER, PKCS#12 or JKS"),
        ("absent.jks", "", "cannot read"),
    ] {
        let text = format!("{TRUSTING}ssl.keystore.location=$FILES/{store}\n{settings}");
        assert_fails("mtls", &text, ErrorKind::Config, &[store, "ssl.keystore.location", cause])
            .await;
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_damaged_store_is_an_error() {
    for name in ["reader.jks", "legacy.p12", "reader.pem"] {
        let whole = std::fs::read(BROKER.file(name)).unwrap();
        let open =
            |bytes: &[u8]| Tls::new().identity(&TlsStore::bytes(bytes).password("st0re-s3cret"));
        open(&whole).unwrap();
        for length in (0..whole.len() - 1).step_by(41) {
            assert_error(&open(&whole[..length]).unwrap_err(), ErrorKind::Config, &[]);
        }
    }
    // Without a password, nothing but the reader's own checks stands before these counts and lengths.
    let whole = std::fs::read(BROKER.file("trust.jks")).unwrap();
    let refused = (4..64).filter(|&at| {
        let mut bytes = whole.clone();
        bytes[at] = 0xff;
        Tls::new().trust(&TlsStore::bytes(bytes)).is_err()
    });
    assert!(refused.count() >= 16);
}
