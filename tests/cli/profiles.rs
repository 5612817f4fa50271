//! `-c`, `CLUSTER:TOPIC` and `kseek clusters`.

use tokio::net::TcpSocket;

use crate::support::Shell;

/// A home folder with three profiles. `dead` is the address that they use for every host.
fn shell(dead: &str) -> Shell {
    let shell = Shell::bare();
    let profile = |name, text: &str| {
        shell.write(&format!(".config/kseek/{name}.properties"), text.replace("DEAD", dead))
    };
    profile(
        "prod",
        "\u{feff}bootstrap.servers=DEAD\r\nsecurity.protocol=sasl_plaintext\r\n\
         sasl.mechanism=PLAIN\r\nsasl.username=me\r\nsasl.password=hunter2\r\n\
         schema.registry.url=http://me:hunter2@DEAD\r\nkseek.socks5=me:hunter@2@DEAD\r\n",
    );
    profile(
        "eu.test",
        "bootstrap.servers=a:1\nkseek.map.broker=a:1=DEAD, b:1=DEAD\nkseek.value.format=JSON",
    );
    profile("files", "kseek.key.format=hex");
    shell
}

#[test]
fn profiles_are_listed_without_secrets() {
    let shell = shell("host:1");
    let listed =
        shell.transcript("kseek clusters\nkseek clusters --json\nHOME=/nowhere kseek clusters");
    assert!(!listed.contains("hunter"));
    assert_snapshot!(listed);
}

#[test]
fn a_profile_is_taken_whole_above_the_environment() {
    // The socket is bound and does not listen, so connections to it are refused.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let dead = socket.local_addr().unwrap().to_string();
    let transcript = shell(&dead).transcript(
        "KSEEK_BROKERS=other:1 KSEEK_CONFIG=absent kseek topics -c prod
         kseek tail eu.test:orders,eu.test:payments
         kseek tail eu.test:orders -b b:1
         kseek tail files:orders
         kseek tail files:orders -n 1 --log-dir testdata/demo --format '%k\\n'
         kseek tail orders -c files -n 1 --log-dir testdata/demo --format '%k\\n' --key-format string
         kseek tail orders --config files -n 1 --log-dir testdata/demo --format '%k\\n'
         kseek tail orders -c prod -n 1 --log-dir testdata/demo
         kseek tail prd:orders
         kseek tail prod:orders -c files
         kseek tail prod:orders,files:orders"
    );
    assert_snapshot!(transcript.replace(&dead, "DEAD"));
}

#[test]
fn a_broken_profile_is_named_and_hides_no_other() {
    let shell = shell("host:1");
    for (setting, fault) in [
        ("kseek.value.format=xml", "kseek.value.format: expected a format"),
        ("kseek.via.bootstrap=perhaps", "expected true or false"),
        ("kseek.map.broker=kafka", "expected two addresses"),
        ("kseek.sock5=proxy", "kseek.sock5: there is no such setting"),
        ("bootstrap.servers=a:1 \\\n sasl.password=hunter2", "bootstrap.servers: its value runs"),
        ("sasl.mechanism=PLAIN sasl.password=hunter2", "sasl.mechanism: its value runs"),
    ] {
        shell.write(".config/kseek/bad.properties", setting);
        let run = shell.run("kseek clusters");
        assert_eq!((run.code, run.stdout.lines().count()), (2, 3), "{setting}");
        assert!(!run.stdout.contains("hunter2") && !run.stderr.contains("hunter2"), "{setting}");
        assert!(
            run.stderr.contains("bad.properties") && run.stderr.contains(fault),
            "{}",
            run.stderr
        );
    }
}
