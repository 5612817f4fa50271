//! Tests of Kerberos logins. The Kerberos library is configured by environment variables, so each
//! client here runs in its own process.

use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use kseek::{Client, ErrorKind, Sasl};
use tempfile::TempDir;

use crate::broker::BROKER;
use crate::command::{CommandOutput, kseek};
use crate::kdc::client_config;
use crate::{assert_error, look_up, run};

const MODULE: &str = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required";
const KEYTAB: &str = "sasl.kerberos.principal=reader\nsasl.kerberos.keytab=$FILES/reader.keytab";

/// The environment of a user with a private ticket cache, which starts empty.
struct User {
    home: TempDir,
    environment: Vec<(&'static str, String)>,
}

impl User {
    fn new() -> Self {
        let mut user = Self { home: TempDir::new().unwrap(), environment: Vec::new() };
        user.set("PATH", std::env::var("PATH").unwrap());
        user.set("KRB5_CONFIG", BROKER.kdc.config().display());
        user.set("KRB5CCNAME", user.cache().display());
        user
    }

    fn set(&mut self, name: &'static str, value: impl ToString) {
        self.environment.push((name, value.to_string()));
    }

    fn cache(&self) -> PathBuf {
        self.home.path().join("tickets")
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.environment.clone());
        command
    }

    fn kinit(&self, principal: &str, lifetime: &str) {
        let keytab = BROKER.file(&format!("{principal}.keytab"));
        run(self.command("kinit").args(["-l", lifetime, "-k", "-t"]).arg(keytab).arg(principal));
    }

    fn use_kdc_at(&mut self, port: u16) {
        let config = self.home.path().join("krb5.conf");
        std::fs::write(&config, client_config(port)).unwrap();
        self.set("KRB5_CONFIG", config.display());
    }

    fn get(&self, settings: &str) -> CommandOutput {
        self.run("kerberos", &format!("security.protocol=SASL_PLAINTEXT\n{settings}"), "")
    }

    /// The broker's principal is for its advertised name, so the address that is dialled is mapped to it.
    fn run(&self, listener: &str, settings: &str, flags: &str) -> CommandOutput {
        let name = BROKER.advertised(listener);
        let address = BROKER.address(listener);
        let arguments = format!("get orders order_1 --map-broker {name}={address}{flags}");
        let environment: Vec<_> =
            self.environment.iter().map(|(name, it)| (*name, &**it)).collect();
        kseek(listener, settings, &arguments, &environment)
    }
}

fn java_keytab() -> String {
    format!(
        "sasl.mechanism=GSSAPI\n{MODULE} useKeyTab=true storeKey=true doNotPrompt=true \
         keyTab=\"$FILES/reader.keytab\" principal=\"reader@KSEEK.TEST\" serviceName=kafka;"
    )
}

#[test]
#[ignore = "needs Kafka"]
fn a_keytab_logs_in_with_either_clients_settings() {
    User::new().get(&java_keytab()).assert_prints("paid");

    let user = User::new();
    let trace = user.home.path().join("ran");
    let kcat = format!("{KEYTAB}\nsasl.kerberos.kinit.cmd=touch {}", trace.display());
    user.get(&kcat).assert_prints("paid");
    assert!(!trace.exists());

    let over_tls = format!("security.protocol=SASL_SSL\nssl.ca.location=$FILES/ca.crt\n{KEYTAB}");
    User::new().run("kerberostls", &over_tls, "").assert_prints("paid");
}

#[test]
#[ignore = "needs Kafka"]
fn the_ticket_cache_logs_in_with_either_clients_settings() {
    let user = User::new();
    user.kinit("reader", "1h");
    let cache = user.cache();
    for settings in [
        "",
        "sasl.mechanisms=GSSAPI\nsasl.kerberos.service.name=kafka\nsasl.kerberos.principal=reader",
        &format!("{MODULE} useTicketCache=true renewTicket=true;"),
        &format!("{MODULE} useTicketCache=true ticketCache=\"{}\";", cache.display()),
    ] {
        user.get(settings).assert_prints("paid");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_client_keytab_needs_no_kinit_and_leaves_no_ticket() {
    let mut user = User::new();
    user.set("PATH", user.home.path().to_owned().display());
    user.get(KEYTAB).assert_fails("cannot run kinit");

    user.set("KRB5CCNAME", "MEMORY:");
    user.set("KRB5_CLIENT_KTNAME", BROKER.file("reader.keytab").display());
    user.get(KEYTAB).assert_prints("paid");
    user.get("").assert_prints("paid");
    assert!(!user.cache().exists());
}

#[test]
#[ignore = "needs Kafka"]
fn a_keytab_replaces_a_ticket_that_is_ending_or_over() {
    let ending = User::new();
    let over = User::new();
    ending.kinit("reader", "30s");
    over.kinit("reader", "1s");
    std::thread::sleep(Duration::from_secs(2));
    over.get("").assert_fails("expired");

    for user in [ending, over] {
        user.get(KEYTAB).assert_prints("paid");
        // Only a ticket with time to spare lets a login do without the keytab.
        user.get(&KEYTAB.replace("reader.keytab", "absent")).assert_prints("paid");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn another_principals_ticket_is_neither_used_nor_displaced() {
    let user = User::new();
    user.kinit("stranger", "1h");
    let before = std::fs::read(user.cache()).unwrap();
    user.get(KEYTAB).assert_fails("would displace the ticket of stranger@KSEEK.TEST");
    user.get("sasl.kerberos.principal=reader").assert_fails("no Kerberos ticket for reader");
    assert_eq!(std::fs::read(user.cache()).unwrap(), before);

    // With no principal named it is used, and the broker's ACLs apply to it.
    user.get("").assert_fails("Read");
}

#[test]
#[ignore = "needs Kafka"]
fn each_refusal_names_its_cause() {
    let keytab = |name| KEYTAB.replace("reader.keytab", name);
    let service = |name| format!("{KEYTAB}\nsasl.kerberos.service.name={name}");
    for (settings, causes) in [
        (String::new(), ["found no Kerberos ticket", "run kinit"]),
        (keytab("absent.keytab"), ["absent.keytab", "not found"]),
        (keytab("stranger.keytab"), ["stranger.keytab", "no suitable keys"]),
        (keytab("stale.keytab"), ["stale.keytab", "Preauthentication failed"]),
        (service("absent"), ["absent/localhost", "not found in Kerberos database"]),
        (service("other"), ["GSSAPI login failed", "credentials"]),
    ] {
        let outcome = User::new().get(&settings);
        for cause in causes {
            outcome.assert_fails(cause);
        }
    }
    let no_mechanism = "security.protocol=SASL_PLAINTEXT\nsasl.username=a\nsasl.password=s3cret";
    kseek("sasl", no_mechanism, "get orders order_1", &[]).assert_fails("set sasl.mechanism");
}

#[test]
#[ignore = "needs Kafka"]
fn a_kdc_that_is_down_is_named() {
    let mut with_keytab = User::new();
    let mut with_ticket = User::new();
    with_ticket.kinit("reader", "1h");
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for (user, settings) in [(&mut with_keytab, KEYTAB), (&mut with_ticket, "")] {
        user.use_kdc_at(closed.local_addr().unwrap().port());
        user.get(settings).assert_fails("Cannot contact any KDC");
    }
}

/// The test runs itself again in a child process, with a `User`'s environment and the broker's
/// address.
#[tokio::test]
#[ignore = "needs Kafka"]
async fn the_library_logs_in_and_a_silent_kdc_does_not_block_it() {
    const NAME: &str = "kerberos::the_library_logs_in_and_a_silent_kdc_does_not_block_it";

    let Ok(address) = std::env::var("KSEEK_TEST_BROKER") else {
        let mut child = User::new();
        // The child rewrites this copy.
        let config = child.home.path().join("krb5.conf");
        std::fs::copy(BROKER.kdc.config(), &config).unwrap();
        child.set("KRB5_CONFIG", config.display());
        child.set("KSEEK_TEST_BROKER", BROKER.address("kerberos"));
        child.set("KSEEK_TEST_KEYTAB", BROKER.file("reader.keytab").display());
        let mut command = child.command(std::env::current_exe().unwrap());
        let report = run(command.args(["--ignored", "--exact", NAME]));
        return assert!(report.contains("1 passed"), "{report}");
    };
    let client = |sasl| Client::builder([&address]).map_broker("localhost", &address).sasl(sasl);
    let read = async |builder| look_up(Ok(builder), "orders").await;

    let error = read(client(Sasl::kerberos("kafka"))).await.unwrap_err();
    assert_error(&error, ErrorKind::Authentication, &["no Kerberos ticket"]);
    let keytab = std::env::var("KSEEK_TEST_KEYTAB").unwrap();
    for sasl in [Sasl::kerberos_keytab("kafka", "reader", keytab), Sasl::kerberos("kafka")] {
        assert_eq!(read(client(sasl)).await.unwrap(), "paid");
    }

    // This runtime has one thread, so its timer can fire only if the library waits on another.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let _also_silent = UdpSocket::bind(silent.local_addr().unwrap());
    let config = client_config(silent.local_addr().unwrap().port());
    std::fs::write(std::env::var("KRB5_CONFIG").unwrap(), config).unwrap();
    // MIT's library looks at a file's date at most once a second.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let impatient = client(Sasl::kerberos("other")).timeout(Duration::from_secs(1));
    let error = read(impatient).await.unwrap_err();
    assert_error(&error, ErrorKind::Authentication, &["no GSSAPI credentials came"]);
}
