//! Tests of logins with PLAIN, SCRAM, delegation tokens and AWS credentials, and of ACLs and
//! expiring sessions.

use std::time::Duration;

use kseek::{Client, ClientBuilder, ErrorKind, Position, Query, Sasl};

use crate::broker::{BROKER, PASSWORD};
use crate::servers::TestServer;
use crate::{assert_error, assert_fails, assert_reads, configure, look_up};

const WITH_PASSWORD: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

/// Returns the settings for a login as kcat (librdkafka) writes them.
fn kcat(mechanism: &str, user: &str, password: &str) -> String {
    format!(
        "security.protocol=sasl_plaintext\nsasl.mechanisms={mechanism}\nsasl.username={user}\nsasl.password={password}\n"
    )
}

/// Returns the settings for a login as the Java client writes them, with these JAAS options.
fn java(mechanism: &str, options: &str) -> String {
    let login =
        format!("org.apache.kafka.common.security.scram.ScramLoginModule required {options};");
    format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism={mechanism}\nsasl.jaas.config={login}\n"
    )
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn each_password_mechanism_under_each_clients_keys() {
    for mechanism in WITH_PASSWORD {
        for text in [
            kcat(mechanism, "reader", PASSWORD),
            java(mechanism, &format!("username=reader password='{PASSWORD}'")),
        ] {
            assert_reads("sasl", &text).await;
            assert_reads(
                "sasltls",
                &format!("{text}security.protocol=SASL_SSL\nssl.ca.location=$FILES/ca.crt"),
            )
            .await;
        }
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn scram_takes_any_password() {
    // SASLprep would change the no-break space and the numeral.
    let password = "pä,ss=\u{a0}Ⅸ \"\\🔑";
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        assert_reads("sasl", &kcat(mechanism, "odd", password)).await;
        assert_reads(
            "sasl",
            &java(mechanism, r#"username="odd" password="p\u00e4,ss=\u00a0Ⅸ \\"\\\\🔑""#),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_delegation_token() {
    let (id, hmac) = &BROKER.delegation_token;
    assert_reads(
        "sasl",
        &java("SCRAM-SHA-256", &format!(r#"username="{id}" password="{hmac}" tokenauth="true""#)),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn aws_credentials_from_a_command() {
    let settings = |secret: &str| {
        let json = format!(
            r#"{{"AccessKeyId": "reader", "SecretAccessKey": "{secret}", "SessionToken": "a+b/s3cret="}}"#
        );
        format!(
            "security.protocol=SASL_PLAINTEXT
             sasl.mechanism=AWS_MSK_IAM
             sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName=\"dev\";
             sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
             sasl.aws.region=eu-west-1
             sasl.aws.credentials.command=echo '{json}'"
        )
    };
    assert_reads("sasl", &settings("aws-s3cret")).await;
    assert_fails("sasl", &settings("wrong-s3cret"), ErrorKind::Authentication, &["AWS_MSK_IAM"])
        .await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn credentials_that_expire_unannounced_are_fetched_again() {
    // The bootstrap address is not the advertised one, so there is a second login.
    let bootstrap = TestServer::forward(BROKER.address("sasl"));
    let json =
        r#"{"AccessKeyId": "reader", "SecretAccessKey": "aws-s3cret", "SessionToken": "once'$$'"}"#;
    let settings = format!(
        "bootstrap.servers={}
         security.protocol=SASL_PLAINTEXT
         sasl.mechanism=AWS_MSK_IAM
         sasl.aws.region=eu-west-1
         sasl.aws.credentials.command=echo >>'$FILES/fetches'; echo '{json}'",
        bootstrap.address
    );
    assert_reads("sasl", &settings).await;
    assert!(std::fs::read_to_string(BROKER.file("fetches")).unwrap().lines().count() >= 2);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_wrong_password_is_tried_once() {
    for mechanism in WITH_PASSWORD {
        let counter = TestServer::forward(BROKER.address("sasl"));
        let text = format!(
            "{}bootstrap.servers={}",
            kcat(mechanism, "reader", "wrong-s3cret"),
            counter.address
        );
        assert_fails("sasl", &text, ErrorKind::Authentication, &[mechanism, "reader", "password"])
            .await;
        assert_eq!(counter.log().len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn the_wrong_mechanism_or_none_is_named() {
    let plain = kcat("PLAIN", "reader", PASSWORD);
    assert_fails(
        "brief",
        &plain,
        ErrorKind::Authentication,
        &["PLAIN", "SCRAM-SHA-256", "OAUTHBEARER"],
    )
    .await;
    assert_fails("open", &plain, ErrorKind::Authentication, &["does not use SASL"]).await;
    assert_fails(
        "brief",
        "",
        ErrorKind::Authentication,
        &["wants SASL", "SCRAM-SHA-256", "OAUTHBEARER"],
    )
    .await;
    let tls = "security.protocol=SSL\nssl.ca.location=$FILES/ca.crt";
    assert_fails("sasltls", tls, ErrorKind::Authentication, &["wants SASL", "SASL_SSL"]).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_missing_acl_is_named() {
    // The reader may describe `listed`, so there it is the fetch that is refused.
    for topic in ["hidden", "listed"] {
        let error = look_up(configure("sasl", &kcat("PLAIN", "reader", PASSWORD)), topic)
            .await
            .unwrap_err();
        assert_error(&error, ErrorKind::Authorization, &[topic, "Read"]);
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_follow_outlives_its_sessions() {
    let builder =
        Client::builder([BROKER.address("brief")]).sasl(Sasl::scram_sha_256("reader", PASSWORD));
    assert_follows_for_four_seconds(builder, "scram").await;
}

pub(crate) async fn assert_follows_for_four_seconds(builder: ClientBuilder, key: &'static str) {
    const VALUES: [&str; 5] = ["0", "1", "2", "3", "4"];

    let live = builder.connect().await.unwrap().topic("live").await.unwrap();
    let mut scan = live
        .scan(Query::forward().start(Position::Earliest).filter(kseek::Filter::key(key)).follow());
    let writer = std::thread::spawn(move || {
        for value in VALUES {
            std::thread::sleep(Duration::from_millis(800));
            BROKER.write("live", key, value);
        }
    });
    for value in VALUES {
        assert_eq!(scan.try_next().await.unwrap().unwrap().value(), Some(value.as_bytes()));
    }
    writer.join().unwrap();
}
