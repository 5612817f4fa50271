//! Where settings come from, seen from listeners that stand in for brokers.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use crate::support::Shell;
use crate::support::log::{Record, partition};

/// Runs `line`, in which `$flag`, `$x`, `$env` and `$file` are four listeners' addresses. Gives the
/// first of them to be called, and the client id that it heard.
fn first_contact(line: &str) -> String {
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
    contacts
        .try_recv()
        .unwrap_or_else(|_| panic!("{line}: {}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn flags_beat_x_which_beats_the_environment_which_beats_the_file() {
    let topics = "kseek topics --timeout 2s --config client.properties";
    assert_eq!(first_contact(topics), "file file");
    assert_eq!(first_contact(&format!("KSEEK_BROKERS= {topics}")), "file file");
    assert_eq!(first_contact(&format!("KSEEK_BROKERS=$env {topics} -X client.id=x")), "env x");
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
fn a_note_says_when_the_environment_diverts_a_files_settings() {
    let shell = Shell::bare();
    // A bad setting ends each run before it connects.
    shell.write("c", "bootstrap.servers=127.0.0.1:1, 127.0.0.1:2\nsecurity.protocol=none");
    for (brokers, flags, is_noted) in [
        ("127.0.0.1:3", "", true),
        ("127.0.0.1:2,127.0.0.1:1", "", false),
        ("127.0.0.1:3", "-b 127.0.0.1:4", false),
        ("127.0.0.1:3", "-X metadata.broker.list=127.0.0.1:4", false),
    ] {
        let run = shell.run(&format!("KSEEK_BROKERS={brokers} kseek topics --config ./c {flags}"));
        let note = "KSEEK_BROKERS (127.0.0.1:3) wins over the brokers in ./c";
        assert!(run.stderr.contains("security.protocol must be"), "{}", run.stderr);
        assert_eq!(run.stderr.contains("KSEEK_BROKERS"), is_noted, "{}", run.stderr);
        assert_eq!(run.stderr.contains(note), is_noted, "{}", run.stderr);
    }
}

#[test]
fn the_isolation_level_may_be_a_property() {
    let open = Record { second: 1, value: Some(b"open"), uncommitted: true, ..Record::default() };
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
}
