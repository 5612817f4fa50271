//! Tests of credentials and TLS for the schema registry.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;

use crate::expected;
use crate::fake_registry::{FakeRegistry, error, recorded_schemas};
use crate::kseek::{CommandOutput, ScratchDir, kseek};
use crate::registry::READ;

/// Starts a registry that wants this `Authorization` header. Like some gateways, it echoes the
/// credentials that it refuses.
fn protected_registry(authorization: &'static str) -> FakeRegistry {
    FakeRegistry::new(move |request| match request.header("authorization") {
        Some(given) if given == authorization => recorded_schemas(request),
        given => error(401, &format!("refused {given:?}")),
    })
}

fn with_config(properties: &str, arguments: &str) -> CommandOutput {
    ScratchDir::new()
        .file("client.properties", properties)
        .kseek_recorded(&format!("{READ} --config ./client.properties {arguments}"))
}

#[test]
fn basic_authentication_in_each_way_of_giving_it() {
    // reader:p@ss,/:é
    let url = protected_registry("Basic cmVhZGVyOnBAc3MsLzrDqQ==").url;
    let with_user = |user: &str| url.replace("://", &format!("://{user}@"));
    let java = format!(
        "schema.registry.url={url}\nbasic.auth.credentials.source=USER_INFO\n\
         basic.auth.user.info=reader:p@ss,/:é\n"
    );
    let overridden = "schema.registry.url=wrong\nbasic.auth.user.info=wrong:wrong\n";
    let runs = [
        with_config(&java, ""),
        with_config(&java.replace("\nbasic.", "\nschema.registry.basic."), ""),
        with_config(
            "",
            &format!("-X schema.registry.url={}", with_user("reader:p%40ss%2C%2F%3A%C3%A9")),
        ),
        with_config(overridden, &format!("--schema-registry {}", with_user("reader:p@ss,/:é"))),
        with_config(
            overridden,
            &format!("--schema-registry {url} --schema-registry-user reader:p@ss,/:é"),
        ),
    ];
    for run in runs {
        assert_eq!(run.values(), expected::avro_orders());
    }
}

#[test]
fn a_bearer_token_by_flag_or_by_property() {
    let registry = protected_registry("Bearer t0ken");
    let url = format!("--schema-registry {}", registry.url);
    let cloud = "bearer.auth.token=t0ken\nbearer.auth.logical.cluster=lsrc-1\n";
    for run in
        [with_config("", &format!("{url} --schema-registry-token t0ken")), with_config(cloud, &url)]
    {
        assert_eq!(run.values(), expected::avro_orders());
    }
    let requests = registry.requests();
    let clusters: BTreeSet<_> = requests.iter().map(|r| r.header("target-sr-cluster")).collect();
    assert_eq!(clusters, [None, Some("lsrc-1")].into());
}

#[test]
fn failures_name_their_cause_and_never_the_secret() {
    let registry = protected_registry("Bearer right");
    let url = &registry.url;
    let address = url.trim_start_matches("http://");
    let cases = [
        (url.clone(), "wants credentials"),
        (format!("{url} --schema-registry-token hunter2"), "refused the credentials"),
        (format!("{url} --schema-registry-user reader:hunter2"), "refused the credentials"),
        (format!("http://reader:hunter2/#,hunter2@{address}"), "refused the credentials"),
        (format!("{url} --schema-registry-user hunter2"), "USER:PASSWORD"),
        (format!("reader:hunter2@{address}"), "not of the form"),
        (format!("{url}/?token=hunter2"), "not of the form"),
        (
            format!("{url} -X bearer.auth.token=hunter2 -X basic.auth.user.info=a:hunter2"),
            "not both",
        ),
        (
            format!("{url} -X bearer.auth.credentials.source=OAUTHBEARER"),
            "needs bearer.auth.issuer",
        ),
        (format!("{url} -X bearer.auth.credentials.source=CUSTOM"), "not supported"),
    ];
    for (arguments, cause) in cases {
        kseek(&format!("{READ} --schema-registry {arguments}"))
            .assert_fails(cause)
            .assert_hides("hunter2");
    }
    assert_eq!(registry.requests().len(), 4, "a refusal is not retried");
}

/// Starts a TLS registry with a certificate for `name`. It writes `ca.pem`, `client.pem`,
/// `client.key` and `other.key`, a key that does not match `client.pem`, to `scratch`.
fn tls_registry(scratch: &ScratchDir, name: &str, wants_client_certificate: bool) -> FakeRegistry {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let issue = |name: &str| {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &ca).unwrap(), key)
    };
    let (server, server_key) = issue(name);
    let (client, client_key) = issue("reader");
    scratch
        .file("ca.pem", ca.pem())
        .file("client.pem", client.pem())
        .file("client.key", client_key.serialize_pem())
        .file("other.key", server_key.serialize_pem());

    #[allow(deprecated, reason = "ring is the one provider in the build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(ca.der().clone()).unwrap();
    let verifier = if wants_client_certificate {
        WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone())
            .build()
            .unwrap()
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(
            vec![server.der().clone()],
            server_key.serialize_der().try_into().unwrap(),
        );
    FakeRegistry::with_tls(config.unwrap())
}

#[test]
fn tls_with_a_private_ca() {
    let scratch = ScratchDir::new();
    let read =
        format!("{READ} --schema-registry {}", tls_registry(&scratch, "127.0.0.1", false).url);
    for ca in ["--schema-registry-ca ca.pem", "-X schema.registry.ssl.ca.location=ca.pem"] {
        assert_eq!(
            scratch.kseek_recorded(&format!("{read} {ca}")).values(),
            expected::avro_orders()
        );
    }
    scratch.kseek_recorded(&read).assert_fails("--schema-registry-ca");
    scratch.kseek_recorded(&read.replace("https:", "http:")).assert_fails("https://");
    scratch
        .kseek_recorded(&format!("{read} --schema-registry-ca client.key"))
        .assert_fails("it holds no certificate");
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let scratch = ScratchDir::new();
    let registry = tls_registry(&scratch, "registry.invalid", false);
    scratch
        .kseek_recorded(&format!(
            "{READ} --schema-registry {} --schema-registry-ca ca.pem",
            registry.url
        ))
        .assert_fails("not valid for name");
    assert!(registry.requests().is_empty());
}

#[test]
fn tls_with_a_client_certificate() {
    let scratch = ScratchDir::new();
    let url = tls_registry(&scratch, "127.0.0.1", true).url;
    let read = format!("{READ} --schema-registry {url} --schema-registry-ca ca.pem");
    let with_key = |key| {
        scratch.kseek_recorded(&format!(
            "{read} --schema-registry-cert client.pem --schema-registry-key {key}"
        ))
    };
    assert_eq!(with_key("client.key").values(), expected::avro_orders());
    with_key("other.key").assert_fails("its key does not belong to the certificate");
    scratch.kseek_recorded(&read).assert_fails("--schema-registry-cert");
}

#[test]
#[ignore = "needs OpenSSL and keytool"]
fn javas_stores_and_encrypted_keys() {
    let scratch = ScratchDir::new();
    let url = tls_registry(&scratch, "127.0.0.1", true).url;
    let script = "
        openssl pkcs12 -export -in client.pem -inkey client.key -passout pass:s3cret -out client.p12
        openssl pkcs8 -topk8 -in client.key -passout pass:s3cret -v2 aes256 -out locked.key
        keytool -importcert -noprompt -file ca.pem -keystore ca.jks -storetype JKS -storepass s3cret
        keytool -importkeystore -srckeystore client.p12 -srcstorepass s3cret \\
            -destkeystore client.jks -deststoretype JKS -deststorepass s3cret";
    let made =
        Command::new("sh").args(["-ec", script]).current_dir(scratch.path()).output().unwrap();
    assert!(made.status.success(), "{made:?}");

    let read = |settings: &str| {
        let trust = "truststore.location=ca.jks truststore.password=s3cret";
        let settings = trust.split(' ').chain(settings.split(' '));
        let flags = String::from_iter(settings.map(|it| format!(" -X schema.registry.ssl.{it}")));
        scratch.kseek_recorded(&format!("{READ} --schema-registry {url}{flags}"))
    };
    for identity in [
        "keystore.location=client.p12 keystore.password=s3cret",
        "keystore.location=client.jks keystore.password=s3cret",
        "certificate.location=client.pem key.location=locked.key key.password=s3cret",
    ] {
        assert_eq!(read(identity).values(), expected::avro_orders(), "{identity}");
        read(&identity.replace("s3cret", "hunter2"))
            .assert_fails("password")
            .assert_hides("hunter2");
    }
}

#[test]
fn the_brokers_login_can_be_inherited() {
    let sasl = "sasl.mechanism=PLAIN\nbasic.auth.credentials.source=SASL_INHERIT\nsasl.jaas.config=\
        org.apache.kafka.common.security.plain.PlainLoginModule required username=\"me\" password=\"pw\";";
    let oauth = "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token=t0ken\n\
        bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT";
    for (properties, authorization) in [(sasl, "Basic bWU6cHc="), (oauth, "Bearer t0ken")] {
        let run = with_config(
            properties,
            &format!("--schema-registry {}", protected_registry(authorization).url),
        );
        assert_eq!(run.values(), expected::avro_orders());
    }
}

#[test]
fn a_token_comes_from_an_identity_provider_once() {
    let provider = FakeRegistry::new(|request| match request.header("authorization") {
        Some("Basic YXBwOnB3") => (200, json!({ "access_token": "t0ken", "expires_in": 600 })),
        _ => (401, json!({ "error": "invalid_client" })),
    });
    let properties = format!(
        "schema.registry.url={}\nbearer.auth.credentials.source=OAUTHBEARER\n\
         bearer.auth.issuer.endpoint.url={}/token\nbearer.auth.client.id=app\n",
        protected_registry("Bearer t0ken").url,
        provider.url
    );
    let run = with_config(&properties, "-X bearer.auth.client.secret=pw");
    assert_eq!((run.values(), provider.requests().len()), (expected::avro_orders().into(), 1));
    with_config(&properties, "-X bearer.auth.client.secret=hunter2")
        .assert_fails("invalid_client")
        .assert_hides("hunter2");
}
