//! Tests of security settings as the Java client's and librdkafka's files have them.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::*;

const SASL: &str = "security.protocol=SASL_PLAINTEXT";
const OAUTH: &str = "sasl.mechanism=OAUTHBEARER";
const PLAIN: &str = "sasl.mechanism=PLAIN";
const JAAS: &str = r#"sasl.jaas.config=M required username="java" password="s3cret";"#;

fn read(lines: &[&str]) -> Result<Option<Security>> {
    let mut properties = Properties::new();
    for (key, value) in lines.iter().map(|line| line.split_once('=').unwrap()) {
        properties.set(key, value);
    }
    Security::from_properties(&properties)
}

/// Returns the first SASL message that these settings make the client send.
async fn first_message(lines: &[&str]) -> String {
    let sasl = read(lines).unwrap().unwrap().sasl.unwrap();
    assert!(!format!("{sasl:?}").contains("s3cret"));
    String::from_utf8(sasl.begin("broker").await.unwrap().first.message).unwrap()
}

#[track_caller]
fn assert_refused(lines: &[&str], cause: &str) {
    let error = read(lines).unwrap_err().to_string();
    assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
}

#[tokio::test]
async fn the_alternative_key_that_was_set_last_wins() {
    assert_eq!(first_message(&[SASL, PLAIN, JAAS, "sasl.password=new"]).await, "\0java\0new");
    assert_eq!(first_message(&[SASL, PLAIN, "sasl.password=old", JAAS]).await, "\0java\0s3cret");
}

#[tokio::test]
async fn settings_that_do_not_affect_reading_are_ignored() {
    let others = [
        "group.id=app",
        "schema.registry.ssl.truststore.location=/absent",
        "ssl.truststore.location=/absent",
        "sasl.kerberos.service.name=kafka",
        "sasl.login.refresh.window.factor=0.8",
        "sasl.oauthbearer.client.id=app",
        "sasl.client.callback.handler.class=",
    ];
    assert_eq!(
        first_message(&[&[SASL, PLAIN, JAAS], &others[..]].concat()).await,
        "\0java\0s3cret"
    );
    assert!(read(&others).unwrap().is_none());
}

#[test]
fn a_setting_that_cannot_be_honoured_is_named() {
    for (line, cause) in [
        ("security.protocol=TLS", "security.protocol must be"),
        ("security.protocl=SSL", "security.protocl"),
        ("sasl.mechanism=SCRAM", "SCRAM-SHA-256"),
        ("sasl.pasword=s3cret", "sasl.pasword"),
        ("sasl.password\"s3cret\"=x", "sasl.password is"),
        (
            "sasl.client.callback.handler.class=com.example.Vault",
            "sasl.client.callback.handler.class",
        ),
        ("sasl.jaas.config=M required", "backslash"),
        ("sasl.jaas.config=M required password=\"s3cret", "not closed"),
        ("sasl.jaas.config=M required username=a password=s3cret realm=b;", "option realm"),
    ] {
        assert_refused(&[SASL, PLAIN, JAAS, line], cause);
    }
    assert_refused(
        &[SASL, PLAIN, JAAS, "config.providers=env", "sasl.password=${env:KSEEK_UNSET}"],
        "sasl.password: the environment variable KSEEK_UNSET is not set",
    );
    assert_refused(&[SASL, OAUTH], "needs a token");
    let endpoint = "sasl.oauthbearer.token.endpoint.url=file:///token";
    let retriever = |class| format!("sasl.oauthbearer.jwt.retriever.class=a.{class}JwtRetriever");
    assert!(read(&[SASL, OAUTH, endpoint, &retriever("File")]).is_ok());
    assert_refused(&[SASL, OAUTH, endpoint, &retriever("JwtBearer")], "only client credentials");
    assert_refused(
        &[SASL, OAUTH, "sasl.login.callback.handler.class=a.Azure"],
        "sasl.oauthbearer.token.command",
    );
}

#[cfg(feature = "tls")]
#[test]
fn a_tls_setting_that_cannot_be_honoured_is_named() {
    for (line, cause) in [
        ("ssl.crl.location=revoked.pem", "ssl.crl.location"),
        ("ssl.enabled.protocols=TLSv1.1", "TLSv1.2 and TLSv1.3"),
        ("ssl.cipher.suites=HIGH:!aNULL", "IANA"),
        ("ssl.endpoint.identification.algorithm=false", "https, none or empty"),
        ("enable.ssl.certificate.verification=no", "true or false"),
        ("ssl.certificate.location=client.pem", "needs its key"),
        ("ssl.key.location=-----BEGIN PRIVATE KEY----- s3cret", "takes a path"),
        ("ssl.key.pem=-----BEGIN PRIVATE KEY----- s3cret", "cut short"),
    ] {
        assert_refused(&["security.protocol=SSL", line], cause);
    }
}

#[tokio::test]
async fn a_given_token_overrides_a_java_class() {
    let java = [
        "sasl.login.callback.handler.class=a.Azure",
        "sasl.jaas.config=M required tenant=t extension_pool=p;",
    ];
    let message =
        first_message(&[SASL, OAUTH, java[0], java[1], "sasl.oauthbearer.token=abc"]).await;
    assert_eq!(message, "n,,\x01auth=Bearer abc\x01pool=p\x01\x01");
}

#[tokio::test]
async fn both_clients_describe_the_same_unsecured_token() {
    let java = "sasl.jaas.config=M required unsecuredLoginStringClaim_who=me unsecuredLoginListClaim_scope=',a,b' \
                unsecuredLoginPrincipalClaimName=who unsecuredLoginLifetimeSeconds=9 unsecuredLoginExtension_id=7;";
    let kcat = "sasl.oauthbearer.config=principalClaimName=who principal=me scope=a,b lifeSeconds=9 extension_id=7";
    for lines in [
        &[SASL, OAUTH, java][..],
        &[SASL, OAUTH, kcat, "enable.sasl.oauthbearer.unsecure.jwt=true"],
    ] {
        let message = first_message(lines).await;
        assert!(message.ends_with(".\x01id=7\x01\x01"), "{message}");
        let claims = URL_SAFE_NO_PAD.decode(message.split('.').nth(1).unwrap()).unwrap();
        let claims: serde_json::Value = serde_json::from_slice(&claims).unwrap();
        assert_eq!((&claims["who"], &claims["scope"]), (&"me".into(), &["a", "b"].into()));
        assert_eq!(
            (claims["exp"].as_f64().unwrap() - claims["iat"].as_f64().unwrap()).round(),
            9.0
        );
    }
}

#[cfg(all(feature = "aws", unix))]
#[tokio::test]
async fn msk_over_oauthbearer_signs_for_the_region() {
    let handler = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";
    let [login, client] =
        ["login", "client"].map(|side| format!("sasl.{side}.callback.handler.class={handler}"));
    let command = r#"sasl.aws.credentials.command=echo '{"Credentials":{"AccessKeyId":"ID","SecretAccessKey":"k"}}'"#;
    let message =
        first_message(&[SASL, OAUTH, &login, &client, command, "sasl.aws.region=eu-west-1"]).await;
    let url = URL_SAFE_NO_PAD.decode(message.split([' ', '\x01']).nth(2).unwrap()).unwrap();
    let url = String::from_utf8(url).unwrap();
    assert!(
        url.starts_with("https://kafka.eu-west-1.amazonaws.com/?")
            && url.contains("Credential=ID%2F"),
        "{url}"
    );

    let profile = "sasl.jaas.config=M required awsProfileName=dev;";
    assert_refused(&[SASL, OAUTH, &login, profile], "aws configure export-credentials");
}

#[test]
fn a_setting_that_needs_a_feature_names_it() {
    let endpoint = [
        "sasl.oauthbearer.token.endpoint.url=https://localhost/token",
        "sasl.oauthbearer.client.id=app",
        "sasl.oauthbearer.client.secret=s3cret",
    ];
    for (feature, is_on, lines) in [
        ("tls", cfg!(feature = "tls"), vec!["security.protocol=SSL"]),
        ("scram", cfg!(feature = "scram"), vec![SASL, "sasl.mechanism=SCRAM-SHA-256", JAAS]),
        ("aws", cfg!(feature = "aws"), vec![SASL, "sasl.mechanism=AWS_MSK_IAM"]),
        ("kerberos", cfg!(feature = "kerberos"), vec![SASL, "sasl.mechanism=GSSAPI"]),
        ("kerberos", cfg!(feature = "kerberos"), vec![SASL]),
        ("oidc", cfg!(feature = "oidc"), [&[SASL, OAUTH], &endpoint[..]].concat()),
    ] {
        if is_on {
            assert!(read(&lines).unwrap().is_some());
        } else {
            assert_refused(&lines, &format!("`{feature}` feature"));
        }
    }
}
