//! Completing the names of topics and profiles in bash.

use std::net::TcpListener;

use crate::support::Shell;
use crate::support::log::partition;

fn shell() -> Shell {
    let shell = Shell::bare();
    for topic in ["orders", "orders.dlq", "users", "a$(b)"] {
        shell.write(&format!("log/{topic}-0/00000000000000000000.log"), partition().bytes);
    }
    shell.write(".config/kseek/prod.properties", "bootstrap.servers=127.0.0.1:1");
    shell
}

/// What bash would offer at the `|` in `line`. Nothing may go to stderr.
fn complete(shell: &Shell, line: &str) -> String {
    let (before, after) = line.split_once('|').unwrap();
    let word = before.rsplit([' ', ':', '=', '"']).next().unwrap();
    let run = shell.run(&format!(
        "source <(kseek completions bash); alias kseek='kseek --log-dir log'
         [[ '{line}' == *' -b '* ]] && unalias kseek
         COMP_LINE='{before}{after}' COMP_POINT={} _kseek_names kseek '{word}' || echo -n other
         echo -n ${{COMPREPLY[*]}}",
        before.len()
    ));
    assert_eq!(run.stderr, "", "{line}");
    run.stdout
}

#[test]
fn topics_and_profiles_are_completed_where_they_can_stand() {
    let shell = shell();
    for (line, offered) in [
        ("kseek get |", "orders orders.dlq users prod:"),
        ("kseek get orders|", "orders orders.dlq"),
        ("kseek tail -n 3 u| --headers", "users"),
        ("kseek tail \"u|", "users"),
        ("kseek read users,orders.|", "users,orders.dlq"),
        ("kseek read prod:u|", "users"),
        ("kseek diff users orders.|", "orders.dlq"),
        ("kseek groups --topic=u|", "users"),
        ("kseek topics -c |", "prod"),
        ("kseek read users --from group:|", ""),
        ("kseek get users |", "other"),
        ("kseek get --keys-from |", "other"),
        ("kseek read --|", "other"),
        ("kseek re|", "other"),
    ] {
        assert_eq!(complete(&shell, line), offered, "{line}");
    }
}

#[test]
fn a_broker_that_never_answers_gives_no_topics() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!("kseek get | -b {} --timeout 1h", silent.local_addr().unwrap());
    assert_eq!(complete(&shell(), &line), "prod:");
    silent.set_nonblocking(true).unwrap();
    assert!(silent.accept().is_ok());
}

#[test]
fn a_login_that_runs_a_command_is_not_tried() {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = shell();
    let login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n\
                 sasl.oauthbearer.token.command=echo token";
    shell.write("login.properties", login);
    let line =
        format!("kseek get o| -b {} --config login.properties", broker.local_addr().unwrap());
    assert_eq!(complete(&shell, &line), "");
    broker.set_nonblocking(true).unwrap();
    assert!(broker.accept().is_err());
}
