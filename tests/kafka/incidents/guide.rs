//! Tests of the four incidents in `docs/guide.md`. Each test sets up the incident, runs the guide's
//! commands, and compares their output with what the guide shows.

#[path = "../../cli/support/pty.rs"]
#[allow(dead_code)]
mod pty;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use super::mirror::mirror;
use super::site::{GroupCluster, group_cluster, large_group_cluster};
use crate::harness::{ConsumedRecord, ProducerRecord, parse_records};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// 2026-03-01T14:00:00Z, in milliseconds.
const TWO_PM: i64 = 1_772_373_600_000;

/// Parses records written `key=value@SECONDS`, where the seconds count from [`TWO_PM`].
fn afternoon(partition: i32, records: &str) -> Vec<ProducerRecord> {
    let shift = |record: ProducerRecord| ProducerRecord {
        timestamp: record.timestamp.map(|it| TWO_PM + 1000 * it),
        ..record
    };
    parse_records(partition, records).into_iter().map(shift).collect()
}

/// The environment in which the guide's commands run.
struct GuideShell {
    /// A home directory with a kseek profile for each cluster.
    home: TempDir,
    /// The address of the first cluster, which is the default.
    broker: String,
    /// The directories to put at the front of `PATH`.
    path_prefix: String,
}

impl GuideShell {
    fn new(clusters: &[(&str, &GroupCluster)]) -> Self {
        let home = TempDir::new().unwrap();
        let directory = home.path().join(".config/kseek");
        fs::create_dir_all(&directory).unwrap();
        for (name, cluster) in clusters {
            let settings = format!("bootstrap.servers={}\n", cluster.kafka.address());
            fs::write(directory.join(format!("{name}.properties")), settings).unwrap();
        }
        let path_prefix =
            Path::new(env!("CARGO_BIN_EXE_kseek")).parent().unwrap().display().to_string();
        Self { home, broker: clusters[0].1.kafka.address(), path_prefix }
    }

    /// Runs each command in the guide's section with this heading, and asserts that it prints what
    /// the guide shows.
    #[track_caller]
    fn check_section(&self, heading: &str) {
        let guide = fs::read_to_string(format!("{ROOT}/docs/guide.md")).unwrap();
        let section = guide.split("\n## ").find(|it| it.starts_with(heading)).unwrap();
        let blocks =
            section.split("```shell-session").skip(1).map(|it| it.split("```").next().unwrap());
        let exchanges = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
        assert!(exchanges.len() > 1);
        for exchange in exchanges {
            let exchange = exchange.replace("\\\n", " ");
            let (line, shown) = exchange.split_once('\n').unwrap_or((&exchange, ""));
            let screen = self.on_terminal(&line.replace("localhost:9092", &self.broker));
            assert!(stable_words(&screen) == stable_words(shown), "$ {line}\n{screen}");
        }
    }

    /// Runs a shell command on a pseudo-terminal and returns what it prints.
    fn on_terminal(&self, line: &str) -> String {
        let mut command = Command::new("bash");
        command.args(["--norc", "-c", line]).current_dir(ROOT).stdin(Stdio::null()).env_clear();
        command.env("PATH", format!("{}:{}", self.path_prefix, env::var("PATH").unwrap()));
        // A dumb terminal gets no colour and no progress.
        command.envs([("TZ", "UTC"), ("TERM", "dumb"), ("KSEEK_BROKERS", &self.broker)]);
        let terminal = pty::Terminal::attach(command.env("HOME", self.home.path()), 200);
        let mut child = command.spawn().unwrap();
        drop(command);
        let screen = terminal.read_to_end();
        child.wait().unwrap();
        screen
    }
}

/// Splits each line into words, and drops those that differ between runs: ages, and the ids of
/// group members and producers.
fn stable_words(text: &str) -> Vec<Vec<&str>> {
    let is_age = |word: &str| {
        word.strip_suffix(['s', 'm', 'h', 'd']).is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let is_member = |word: &str| word.matches('-').count() == 5;
    let producer_column =
        text.lines().find_map(|line| line.split_whitespace().position(|it| it == "PRODUCER"));
    let is_producer = |at, word: &str| Some(at) == producer_column && word.parse::<u64>().is_ok();
    let lines = text.trim().lines().map(|line| {
        // In a row that starts with the marker `>`, each word is one position after its heading.
        let words = line.split_whitespace().zip(if line.starts_with('>') { -1.. } else { 0.. });
        let words = words.filter(|&(it, at): &(_, isize)| {
            !(is_age(it) || is_member(it) || is_producer(at as usize, it))
        });
        words.map(|(word, _)| word).collect()
    });
    lines.collect()
}

#[test]
#[ignore = "needs Kafka"]
fn a_consumer_is_stuck_on_a_poison_record() {
    let cluster = group_cluster();
    let topic = cluster.topic("invoices", 2);
    let stuck = r#"inv_1={"total":12.5}@1 inv_3={"total":80}@3 inv_4=<html>502</html>@4 inv_5={"total":7}@5 inv_7={"total":41}@7"#;
    let whole = r#"inv_2={"total":30}@2 inv_6={"total":9.9}@6"#;
    topic.producer(&[]).send(&[afternoon(0, stuck), afternoon(1, whole)].concat());
    cluster.consume("billing", "classic", &topic);
    cluster.await_settled("billing", 1, &[Some(2), Some(2)]);
    GuideShell::new(&[("prod", cluster)]).check_section("Incident: a consumer is stuck");
}

#[test]
#[ignore = "needs Kafka"]
fn a_reader_is_stalled_by_an_open_transaction() {
    let cluster = group_cluster();
    let topic = cluster.topic("payments", 1);
    let producer = |id| topic.producer(&[id, "transaction.timeout.ms=900000"]);
    let [checkout, refunds] =
        ["transactional.id=checkout-1", "transactional.id=refunds-2"].map(producer);
    checkout.send(&afternoon(0, r#"pay_1={"sum":20}@1"#)).commit();
    refunds.send(&afternoon(0, r#"pay_2={"sum":-20}@2"#));
    checkout.send(&afternoon(0, r#"pay_3={"sum":35}@3"#)).abort();
    checkout.send(&afternoon(0, r#"pay_4={"sum":8}@4"#)).commit();
    cluster.consume("ledger", "classic", &topic);
    cluster.await_settled("ledger", 1, &[Some(1)]);
    GuideShell::new(&[("prod", cluster)]).check_section("Incident: a reader is stalled");
}

#[test]
#[ignore = "needs Kafka"]
fn a_mirror_is_checked() {
    let (new, _lock) = large_group_cluster();
    let old = group_cluster();
    let topic = old.topic("shipments", 3);
    // Markers and aborted records make the two clusters' offsets differ.
    let producer = topic.transactional_producer(&[]);
    for round in 0..10 {
        let records = (100 * round..100 * (round + 1)).map(|number: i32| ProducerRecord {
            headers: vec![("carrier".into(), Some(vec![0xff, number as u8]))],
            ..afternoon(number % 3, &format!("ship_{}=sent@{number}", number % 900)).remove(0)
        });
        producer.send(&Vec::from_iter(records)).commit();
    }
    let copy = mirror(&topic, &new.kafka);
    let shell = GuideShell::new(&[("old", old), ("new", new)]);
    for flags in ["", "--latest"] {
        let screen =
            shell.on_terminal(&format!("kseek diff old:shipments new:shipments {flags}; echo $?"));
        let count = if flags.is_empty() { "1000 records" } else { "900 keys" };
        assert_eq!(screen, format!("note: the two are the same: {count} each\n0\n"));
    }

    // Make the copy differ by a lost record, a changed value and a duplicate.
    let twice = &topic.records()[333];
    let headers = twice
        .headers
        .iter()
        .map(|(name, value)| (String::from_utf8(name.clone()).unwrap(), value.clone()));
    let key = twice.key.clone();
    let value = twice.value.clone();
    let timestamp = twice.timestamp;
    let twice =
        ProducerRecord { partition: Some(0), key, value, timestamp, headers: headers.collect() };
    topic.producer(&[]).send(&afternoon(1, "ship_1000=lost@1000 ship_1001=late@1001"));
    copy.producer(&[]).send(&[afternoon(1, "ship_1001=LATE@1001"), vec![twice]].concat());
    shell.check_section("Incident: is the mirror whole");

    copy.reassign(2, &[1]);
    copy.delete_records(2, 2);
    let a = old.kafka.address();
    let b = shell.home.path().join(".config");
    let mut command = Command::new(env!("CARGO_BIN_EXE_kseek"));
    command.args(["diff", "shipments", "new:shipments", "-b", &a, "--until", "2026-03-01T14:10Z"]);
    let output =
        command.args(["--fields=key", "--max-lag=0s"]).env("XDG_CONFIG_HOME", b).output().unwrap();
    assert_eq!(str::from_utf8(&output.stdout).unwrap(), "A\tonly\tship_2\nA\tonly\tship_5\n");
}

#[test]
#[ignore = "needs Kafka"]
fn evidence_is_saved_for_a_colleague() {
    let cluster = group_cluster();
    let charges =
        r#"chg_1={"sum":20}@10 chg_2={"sum":35}@310 chg_2={"sum":35}@311 chg_3={"sum":8}@900"#;
    cluster.topic("charges", 1).producer(&[]).send(&afternoon(0, charges));
    GuideShell::new(&[("prod", cluster)]).check_section("Save evidence for a colleague");
}

#[test]
#[ignore = "needs Kafka"]
fn dead_letters_are_driven_again_byte_for_byte() {
    let cluster = group_cluster();
    let [dead, again] = ["refunds.dlq", "refunds.retry"].map(|name| cluster.topic(name, 2));
    let bytes = |text: &[u8]| Some(text.to_vec());
    let headers = [
        ("error", bytes(b"line 1\nline 2")),
        ("trace", bytes(b"\0\xff")),
        ("trace", None),
        ("", bytes(b"")),
    ];
    let letter = |(key, value)| ProducerRecord {
        partition: Some(0),
        key,
        value,
        headers: headers.clone().map(|(name, value)| (name.into(), value)).into(),
        ..ProducerRecord::default()
    };
    let letters = [
        (bytes(b"ref_1"), bytes(b"{\n  \"sum\": 5\n}")),
        (bytes(b"\x80\x00"), Some((0..=255).collect())),
        (None, bytes(b"")),
        (bytes(b""), None),
    ];
    dead.producer(&[]).send(&letters.map(letter));

    let script = format!(". {ROOT}/scripts/lib/common.sh && python_tools redrive confluent-kafka");
    let python =
        Command::new("bash").args(["-c", &script]).stderr(Stdio::inherit()).output().unwrap();
    assert!(python.status.success());
    let mut shell = GuideShell::new(&[("prod", cluster)]);
    shell.path_prefix += &format!(":{}", str::from_utf8(&python.stdout).unwrap().trim());
    shell.check_section("Incident: dead letters");

    let contents = |records: Vec<ConsumedRecord>| {
        let mut all = Vec::from_iter(
            records.into_iter().map(|record| (record.key, record.value, record.headers)),
        );
        all.sort();
        all
    };
    assert_eq!(contents(again.records()), contents(dead.records()));
}
