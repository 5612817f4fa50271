//! Which settings win, and where a login may be sent. Local listeners stand in for brokers.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

const LOGIN: &str =
    "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=me\nsasl.password=pw";

/// Runs `line`, in which `$flag`, `$x`, `$env` and `$file` are four listeners' addresses. Returns
/// the name of the first listener that kseek connected to, and the client id that it received.
fn first_contact(line: &str) -> String {
    contact(line).unwrap_or_else(|stderr| panic!("{line}: {stderr}"))
}

/// Like [`first_contact`], but returns the command's stderr as an error if it connected to no
/// listener.
fn contact(line: &str) -> Result<String, String> {
    let shell = Shell::bare();
    let mut command = shell.command(line);
    let (heard, contacts) = mpsc::channel();
    for name in ["flag", "x", "env", "file"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        command.env(name, address.to_string());
        let heard = heard.clone();
        if name == "file" {
            shell.write(
                "client.properties",
                format!("bootstrap.servers={address}\nclient.id=file\ngroup.id=g\n"),
            );
            shell.write(
                ".config/kseek/prod.properties",
                format!("\u{feff}metadata.broker.list={address}\r\nclient.id=prod"),
            );
            shell.write("login", LOGIN);
            shell.write("prod-login", format!("bootstrap.servers={address}\n{LOGIN}"));
            shell.write(
                "tunnel",
                format!("bootstrap.servers=kafka:1\nkseek.map.broker=kafka={address}"),
            );
            shell.write(
                "xdg/kseek/prod.properties",
                format!("bootstrap.servers={address}\nclient.id=xdg"),
            );
        }
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut head = [0; 14];
                stream.read_exact(&mut head).unwrap();
                let mut client_id = vec![0; head[13].into()];
                stream.read_exact(&mut client_id).unwrap();
                let _ = heard.send(format!("{name} {}", String::from_utf8(client_id).unwrap()));
                let _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
            }
        });
    }
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    contacts.try_recv().map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn flags_beat_x_which_beats_a_typed_file_which_beats_the_environment() {
    let topics = "kseek topics --timeout 2s --config client.properties";
    assert_eq!(first_contact(topics), "file file");
    assert_eq!(first_contact(&format!("KSEEK_BROKERS= {topics}")), "file file");
    assert_eq!(first_contact(&format!("KSEEK_BROKERS=$env {topics} -X client.id=x")), "file x");
    let ambient = "KSEEK_BROKERS=$env KSEEK_CONFIG=client.properties kseek topics --timeout 2s";
    assert_eq!(first_contact(ambient), "env file");
    assert_eq!(
        first_contact(&format!("KSEEK_BROKERS=$env {topics} -X bootstrap.servers=$x")),
        "x file"
    );
    assert_eq!(
        first_contact(&format!("{topics} --bootstrap-server $flag -X bootstrap.servers=$x")),
        "flag file"
    );
}

#[test]
fn a_config_is_a_path_or_a_name() {
    for (line, contact) in [
        ("kseek topics --command-config ./client.properties", "file file"),
        ("kseek topics --consumer.config prod", "file prod"),
        ("KSEEK_CONFIG=prod kseek topics", "file prod"),
        ("KSEEK_CONFIG=prod kseek topics --config client.properties", "file file"),
        ("XDG_CONFIG_HOME=$HOME/xdg kseek --config prod topics", "file xdg"),
    ] {
        assert_eq!(first_contact(&format!("{line} --timeout 2s")), contact, "{line}");
    }
}

#[test]
fn bad_settings_are_named_and_secrets_are_not() {
    let shell = Shell::demo();
    shell.write(".config/kseek/prod.properties", "");
    shell.write("latin.properties", b"sasl.password=p\xe4ss");
    assert_snapshot!(shell.transcript(
        "kseek topics --config prd
         kseek topics --config ./prod
         kseek topics --config latin.properties
         kseek topics -X hunter2
         kseek topics t -X sasl.password=correct horse"
    ));
}

#[test]
fn a_login_goes_to_its_files_brokers_or_to_those_typed_with_it() {
    for (environment, flags, expected) in [
        ("KSEEK_BROKERS=$env", "--config prod-login", "file kseek"),
        ("KSEEK_BROKERS=$env", "--config prod-login -b $flag", "flag kseek"),
        ("KSEEK_CONFIG=prod-login", "-X sasl.password=other", "file kseek"),
        ("KSEEK_CONFIG=prod-login", "-b SASL_PLAINTEXT://$file", "file kseek"),
        ("KSEEK_CONFIG=prod-login KSEEK_BROKERS=$file", "", "file kseek"),
        ("KSEEK_CONFIG=prod-login", "-b $flag -X security.protocol=PLAINTEXT", "flag kseek"),
        ("", "--config prod-login --map-broker $file=$flag", "flag kseek"),
        ("KSEEK_CONFIG=prod-login", "--map-broker kafka=$file --via-bootstrap", "file kseek"),
        ("KSEEK_CONFIG=client.properties", "--map-broker $file=$flag", "flag file"),
        ("", "--config login -X 'bootstrap.servers=${env:x}'", "x kseek"),
    ] {
        let line = format!("{environment} kseek topics --timeout 2s {flags}");
        assert_eq!(first_contact(&line), expected, "{line}");
    }
}

#[test]
fn the_environment_pairs_no_login_with_other_brokers() {
    for (environment, flags, cause) in [
        ("KSEEK_BROKERS=$env", "--config login", "not sent to KSEEK_BROKERS"),
        ("KSEEK_BROKERS=$env", "-X security.protocol=SASL_SSL", "not sent to KSEEK_BROKERS"),
        ("KSEEK_BROKERS=$env", "-X security.protocol=SSL -X ssl.key.pem=k", "not sent to KSEEK_"),
        ("KSEEK_BROKERS=$file,$env KSEEK_CONFIG=prod-login", "", "not sent to KSEEK_BROKERS"),
        ("KSEEK_CONFIG=prod-login", "-b $flag", "KSEEK_CONFIG (prod-login) has a login"),
        ("KSEEK_CONFIG=login", "-X bootstrap.servers=$x", "KSEEK_CONFIG (login) has a login"),
        ("KSEEK_CONFIG=tunnel", "-b $flag", "or a tunnel"),
        ("KSEEK_CONFIG=prod-login", "--map-broker $file=$flag", "the host in --map-broker"),
        ("KSEEK_CONFIG=prod-login", "-X kseek.map.broker=$file=$x", "the host in --map-broker"),
        ("KSEEK_CONFIG=prod-login", "--socks5 $flag", "the host in --socks5"),
        ("KSEEK_CONFIG=prod-login", "-X kseek.socks5=$x", "the host in --socks5"),
        (
            "KSEEK_CONFIG=prod-login",
            "-X sasl.oauthbearer.token.endpoint.url=http://$x",
            "the host in sasl.oauthbearer.token.endpoint.url",
        ),
        ("", "--config login --map-broker localhost=$flag", "not sent to the default"),
    ] {
        let line = format!("{environment} kseek topics --timeout 2s {flags}");
        let refusal = contact(&line).expect_err(&line);
        assert!(refusal.contains(cause), "{line}: {refusal}");
    }
}

#[test]
fn any_file_has_its_tunnel_and_flags_beat_it() {
    for (line, expected) in [
        ("kseek topics --config tunnel", "file kseek"),
        ("KSEEK_CONFIG=tunnel kseek topics", "file kseek"),
        ("kseek topics --config tunnel -X kseek.map.broker=kafka=$x", "x kseek"),
        ("kseek topics --config tunnel --map-broker kafka=$flag", "flag kseek"),
    ] {
        assert_eq!(first_contact(&format!("{line} --timeout 2s")), expected, "{line}");
    }
}

#[test]
fn brokers_that_kseek_cannot_read_are_not_replaced_by_others() {
    for (text, cause) in [
        ("kafka.bootstrap.servers=$file", "does not read kafka.bootstrap.servers"),
        (r"spring.kafka.bootstrap-servers=\${BROKERS}", "${BROKERS} is not set"),
        (r"bootstrap.servers=\${env:EMPTY}", "${env:EMPTY} is empty"),
        (r"spring.kafka.bootstrap-servers=\${EMPTY}", "${EMPTY} is empty"),
        (r"bootstrap.servers=$file\nsecurty.protocol=SSL", "did you mean security.protocol?"),
        (r"spring:\n  kafka:\n    bootstrap-servers: $file", "it is YAML"),
    ] {
        let line =
            format!("printf \"{text}\" > c; EMPTY= KSEEK_BROKERS=$env kseek topics --config ./c");
        let refusal = contact(&line).expect_err(&line);
        assert!(refusal.contains(cause), "{line}: {refusal}");
    }
}

#[test]
fn a_note_says_when_the_environment_and_a_file_disagree() {
    let shell = Shell::bare();
    // A bad setting ends each run before it connects.
    shell.write("c", "bootstrap.servers=127.0.0.1:1, 127.0.0.1:2\nsecurity.protocol=none");
    for (brokers, flags, note) in [
        ("127.0.0.1:3", "", Some("KSEEK_BROKERS (127.0.0.1:3) wins over the brokers in ./c")),
        ("127.0.0.1:3", "--config ./c", Some("the brokers in ./c win over KSEEK_BROKERS")),
        ("127.0.0.1:2,127.0.0.1:1", "", None),
        ("127.0.0.1:3", "-b 127.0.0.1:4", None),
        ("127.0.0.1:3", "-X metadata.broker.list=127.0.0.1:4", None),
    ] {
        let line = format!("KSEEK_BROKERS={brokers} KSEEK_CONFIG=./c kseek topics {flags}");
        let stderr = shell.run(&line).stderr;
        assert!(stderr.contains("security.protocol must be"), "{stderr}");
        assert_eq!(stderr.contains(note.unwrap_or("KSEEK_BROKERS")), note.is_some(), "{stderr}");
    }
}

#[test]
fn the_isolation_level_may_be_a_property() {
    let open =
        TestRecord { second: 1, value: Some(b"open"), uncommitted: true, ..TestRecord::default() };
    let shell = Shell::with([("t-0", partition().put(0, "a", "").add(open))]);
    shell.write("c", "isolation.level=read_uncommitted");
    for (flags, count) in [
        ("--config ./c", "2\n"),
        ("-X isolation.level=READ_UNCOMMITTED", "2\n"),
        ("--config ./c -X isolation.level=", "1\n"),
        ("--config ./c --isolation-level read_committed", "1\n"),
    ] {
        assert_eq!(shell.stdout(&format!("kseek read t --count {flags}")), count, "{flags}");
    }
    assert!(shell.stdout("kseek offsets t --config ./c").contains("14:00:01"));
    let run = shell.run("kseek read t -X isolation.level=dirty");
    assert!(run.code == 2 && run.stderr.contains("isolation.level must be"), "{}", run.stderr);
    let run = shell.run("kseek read t -X isolation.levl=read_uncommitted");
    assert!(run.code == 2 && run.stderr.contains("mean isolation.level?"), "{}", run.stderr);
}
