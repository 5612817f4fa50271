//! Tests of TLS, SASL and tunnels through the command. `KSEEK_TEST_BINARY` names another build of
//! the command to test, such as the static one.

use std::process::Command;

use crate::broker::{BROKER, SECRET_MARK};
use crate::properties_file;
use crate::servers::TestServer;

/// A properties file as a Java user has it, with JKS stores and a JAAS value over several lines.
const JAVA: &str = r#"
# Production, read-only
group.id=orders-app
key.deserializer=org.apache.kafka.common.serialization.StringDeserializer
security.protocol=SASL_SSL
ssl.truststore.location=$FILES/trust.jks
ssl.truststore.password=p\u00e4ssw\u00f6rd
ssl.keystore.location=$FILES/reader.jks
ssl.keystore.password=st0re-s3cret
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username="reader" \
    password="r3ad-s3cret";
"#;

pub(crate) struct CommandOutput {
    code: i32,
    stdout: String,
    stderr: String,
}

/// Runs the command against a listener, with `properties` as its config file, and asserts that no
/// secret is printed.
pub(crate) fn kseek(
    listener: &str,
    properties: &str,
    arguments: &str,
    environment: &[(&str, &str)],
) -> CommandOutput {
    let binary =
        std::env::var_os("KSEEK_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_kseek").into());
    let file = properties_file(listener, properties);
    let mut command = Command::new(binary);
    command
        .args(arguments.split(' '))
        .args(["-b", &BROKER.address(listener), "--config"])
        .arg(file.path());
    command.env_clear().env("KSEEK_INDEX_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-index"));
    let output = command.envs(environment.iter().copied()).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stdout.contains(SECRET_MARK) && !stderr.contains(SECRET_MARK), "{stdout}{stderr}");
    CommandOutput { code: output.status.code().unwrap(), stdout, stderr }
}

impl CommandOutput {
    #[track_caller]
    pub(crate) fn assert_prints(&self, text: &str) {
        assert!(
            self.code == 0 && self.stdout.contains(text),
            "{}: {}{}",
            self.code,
            self.stdout,
            self.stderr
        );
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, cause: &str) {
        println!("{}", self.stderr);
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{}", self.stderr);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn looks_up_over_tls_and_scram() {
    kseek("sasltls", JAVA, "get orders order_1", &[]).assert_prints("order_1\tpaid\n");
}

#[test]
#[ignore = "needs Kafka"]
fn read_on_the_topic_is_enough_for_every_command() {
    for (arguments, printed) in [
        ("tail orders", "paid"),
        ("read orders --since 1h", "placed"),
        ("grep orders pla", "placed"),
        ("offsets orders --json", r#""end":2"#),
        ("offsets orders --time max-timestamp", "orders:"),
        ("batches orders --json", r#""topic":"orders""#),
        ("topics", "orders"),
    ] {
        kseek("sasltls", JAVA, arguments, &[]).assert_prints(printed);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn each_refusal_exits_with_2_and_its_cause() {
    let get = |listener, properties, rest| kseek(listener, properties, &format!("get {rest}"), &[]);
    get("sasltls", JAVA, "orders order_1 -X sasl.password=wrong-s3cret").assert_fails("password");
    get("sasltls", JAVA, "orders order_1 -X ssl.truststore.location=")
        .assert_fails("CA that is not trusted");
    get("sasltls", JAVA, "orders order_1 -X sasl.mechanism=GSSAPI").assert_fails("GSSAPI");
    get("misnamed", JAVA, "orders order_1").assert_fails("host name");
    get("sasltls", JAVA, "listed order_1").assert_fails("Read");
    get("sasltls", "", "orders order_1").assert_fails("this listener seems to want TLS");
    get("walled", "", "orders order_1").assert_fails("--via-bootstrap");
}

#[test]
#[ignore = "needs Kafka"]
fn tunnel_flags_reach_a_walled_broker() {
    let map = format!("--map-broker {}={}", BROKER.advertised("walled"), BROKER.address("walled"));
    for flag in ["--via-bootstrap", &map] {
        kseek("walled", "", &format!("get orders order_1 {flag}"), &[]).assert_prints("paid");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_proxy_password_is_used_and_never_shown() {
    let broker = BROKER.address("open");
    let proxy = TestServer::socks5(broker.clone(), broker, Some(["me", "s3cret"])).address;
    let get = |flags: String| kseek("open", "", &format!("get orders order_1 {flags}"), &[]);
    get(format!("--socks5 me:s3cret@{proxy}")).assert_prints("paid");
    get(format!("--socks5 me:wrong-s3cret@{proxy}")).assert_fails("refused the login");
    get("--socks5 me:s3cret".into()).assert_fails("USER:PASSWORD@HOST:PORT");
    get(format!("--sock5=me:s3cret@{proxy}")).assert_fails("--socks5");
    get(format!("--socks5=me:s3cret@{proxy} --socks5=me:s3cret@{proxy}")).assert_fails("--socks5");
}

#[test]
#[ignore = "needs Kafka"]
fn the_system_roots_are_the_default() {
    let ca = BROKER.file("ca.crt");
    let environment = [("SSL_CERT_FILE", ca.to_str().unwrap())];
    kseek("tls", "security.protocol=SSL", "get orders order_1", &environment).assert_prints("paid");
}

#[test]
#[ignore = "needs Kafka"]
fn aws_credentials_come_from_the_environment() {
    let get = |environment| {
        kseek(
            "sasl",
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM",
            "get orders order_1",
            environment,
        )
    };
    let environment = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "reader"),
        ("AWS_SECRET_ACCESS_KEY", "aws-s3cret"),
    ];
    get(&environment).assert_prints("paid");
    get(&environment[..1]).assert_fails("found no AWS credentials");
    get(&environment[1..]).assert_fails("AWS_REGION");
}
