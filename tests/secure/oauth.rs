//! Tests of OAUTHBEARER logins, with tokens from settings, files, commands, callbacks and an
//! identity provider.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use kseek::{Client, ErrorKind, Sasl};
use serde_json::json;

use crate::broker::BROKER;
use crate::sasl::assert_follows_for_four_seconds;
use crate::servers::TestServer;
use crate::{assert_error, assert_fails, assert_reads, look_up};

const OAUTH: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n";
const LOGIN: &str =
    "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";

fn token(lifetime_seconds: f64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    let parts = [json!({"alg": "none"}), json!({"sub": "reader", "exp": now + lifetime_seconds})];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat()
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn each_source_of_a_token() {
    std::fs::write(BROKER.file("token"), token(600.0) + "\n").unwrap();
    for source in [
        &format!("sasl.oauthbearer.token={}", token(600.0)),
        "sasl.oauthbearer.token.command=cat '$FILES/token'",
        "sasl.oauthbearer.token.endpoint.url=file://$FILES/token",
        &format!(
            r#"{LOGIN} unsecuredLoginStringClaim_sub="reader" unsecuredLoginListClaim_scope="|a|b";"#
        ),
        "enable.sasl.oauthbearer.unsecure.jwt=true\nsasl.oauthbearer.config=principal=reader scope=a,b extension_id=7",
    ] {
        assert_reads("sasl", &format!("{OAUTH}{source}")).await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_bad_token_is_named() {
    for token in [&token(-60.0), "s3cret"] {
        let text = format!("{OAUTH}sasl.oauthbearer.token={token}");
        assert_fails("sasl", &text, ErrorKind::Authentication, &["OAUTHBEARER", "invalid_token"])
            .await;
    }
    let command = format!("{OAUTH}sasl.oauthbearer.token.command=echo s3cret; false");
    assert_fails("sasl", &command, ErrorKind::Authentication, &["the token command failed"]).await;

    let callback = Sasl::oauth_callback(|| async { Err("the vault is sealed".into()) });
    let error = look_up(Ok(Client::builder([BROKER.address("sasl")]).sasl(callback)), "orders")
        .await
        .unwrap_err();
    assert_error(&error, ErrorKind::Authentication, &["the vault is sealed"]);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_follow_outlives_its_tokens() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let sasl = Sasl::oauth_callback(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        async { Ok(token(2.0)) }
    });
    assert_follows_for_four_seconds(Client::builder([BROKER.address("brief")]).sasl(sasl), "oauth")
        .await;
    assert!(calls.load(Ordering::Relaxed) >= 2);
}

fn oidc(endpoint: &TestServer, client: &str) -> String {
    format!(
        "{OAUTH}sasl.oauthbearer.token.endpoint.url=https://{}/token\n{client}",
        endpoint.address
    )
}

const KCAT_CLIENT: &str = "sasl.oauthbearer.method=oidc
    sasl.oauthbearer.client.id=app
    sasl.oauthbearer.client.secret=client-s3cret
    sasl.oauthbearer.scope=kafka:read all
    sasl.oauthbearer.extensions=logicalCluster=lkc-1,identityPoolId=pool-1
    https.ca.location=$FILES/ca.crt";

#[tokio::test]
#[ignore = "needs Kafka"]
async fn oidc_client_credentials_under_each_clients_keys() {
    let java = format!(
        r#"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
           {LOGIN} \
             clientId="app" clientSecret="client-s3cret" scope="kafka:read all" extension_logicalCluster="lkc-1" \
             ssl.truststore.location="$FILES/trust.jks";"#
    );
    for client in [KCAT_CLIENT, &java] {
        let endpoint =
            TestServer::token_endpoint(200, json!({"access_token": token(600.0)}).to_string());
        assert_reads("sasl", &oidc(&endpoint, client)).await;
        let credentials = STANDARD.encode("app:client-s3cret");
        assert_eq!(
            endpoint.log(),
            [format!("Basic {credentials} grant_type=client_credentials&scope=kafka%3Aread+all")]
        );
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_refusal_by_the_identity_provider_is_passed_on_without_the_secret() {
    let refusal = json!({"error": "invalid_client", "error_description": "client-s3cret is wrong"});
    let endpoint = TestServer::token_endpoint(401, refusal.to_string());
    assert_fails(
        "sasl",
        &oidc(&endpoint, KCAT_CLIENT),
        ErrorKind::Authentication,
        &["401", "invalid_client"],
    )
    .await;
    assert_eq!(endpoint.log().len(), 1);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn an_untrusted_identity_provider_gets_no_secret() {
    let endpoint = TestServer::token_endpoint(200, String::new());
    let sasl =
        Sasl::oidc(format!("https://{}/token", endpoint.address), "app", "client-s3cret", None);
    let error = look_up(Ok(Client::builder([BROKER.address("sasl")]).sasl(sasl)), "orders")
        .await
        .unwrap_err();
    assert_error(&error, ErrorKind::Tls, &["token endpoint", "https.ca.location"]);
    assert!(endpoint.log().is_empty());
}
