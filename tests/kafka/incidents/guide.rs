//! The guide's four incidents: each is staged, and its session is run as it is printed.

#[path = "../../cli/support/pty.rs"]
#[allow(dead_code)]
mod pty;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use super::mirror::mirror;
use super::site::{Site, large_site, site};
use crate::lab::{Draft, Row, drafts};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// 2026-03-01T14:00:00Z
const TWO_PM: i64 = 1_772_373_600_000;

/// Records written `key=value@SECONDS`, after two o'clock.
fn afternoon(partition: i32, records: &str) -> Vec<Draft> {
    let late =
        |draft: Draft| Draft { timestamp: draft.timestamp.map(|it| TWO_PM + 1000 * it), ..draft };
    drafts(partition, records).into_iter().map(late).collect()
}

/// A home folder with a profile for each cluster, of which the first is also the default.
struct Desk {
    home: TempDir,
    broker: String,
    tools: String,
}

impl Desk {
    fn new(clusters: &[(&str, &Site)]) -> Self {
        let home = TempDir::new().unwrap();
        let folder = home.path().join(".config/kseek");
        fs::create_dir_all(&folder).unwrap();
        for (name, site) in clusters {
            let settings = format!("bootstrap.servers={}\n", site.kafka.address());
            fs::write(folder.join(format!("{name}.properties")), settings).unwrap();
        }
        let tools = Path::new(env!("CARGO_BIN_EXE_kseek")).parent().unwrap().display().to_string();
        Self { home, broker: clusters[0].1.kafka.address(), tools }
    }

    /// Runs the sessions under a heading on a terminal, and compares what they print.
    #[track_caller]
    fn follow(&self, heading: &str) {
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
            assert!(steady(&screen) == steady(shown), "$ {line}\n{screen}");
        }
    }

    fn on_terminal(&self, line: &str) -> String {
        let mut command = Command::new("bash");
        command.args(["--norc", "-c", line]).current_dir(ROOT).stdin(Stdio::null()).env_clear();
        command.env("PATH", format!("{}:{}", self.tools, env::var("PATH").unwrap()));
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

/// The words of each line, without those that differ between runs: ages, and the ids of members
/// and producers.
fn steady(text: &str) -> Vec<Vec<&str>> {
    let is_age = |word: &str| {
        word.strip_suffix(['s', 'm', 'h', 'd']).is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let is_member = |word: &str| word.matches('-').count() == 5;
    let producer_column =
        text.lines().find_map(|line| line.split_whitespace().position(|it| it == "PRODUCER"));
    let is_producer = |at, word: &str| Some(at) == producer_column && word.parse::<u64>().is_ok();
    let lines = text.trim().lines().map(|line| {
        // The words of a marked row are one further on than their headings.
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
    let (site, log) = (site(), site().topic("invoices", 2));
    let stuck = r#"inv_1={"total":12.5}@1 inv_3={"total":80}@3 inv_4=<html>502</html>@4 inv_5={"total":7}@5 inv_7={"total":41}@7"#;
    let whole = r#"inv_2={"total":30}@2 inv_6={"total":9.9}@6"#;
    log.producer(&[]).send(&[afternoon(0, stuck), afternoon(1, whole)].concat());
    site.consume("billing", "classic", &log);
    site.settled("billing", 1, &[Some(2), Some(2)]);
    Desk::new(&[("prod", site)]).follow("Incident: a consumer is stuck");
}

#[test]
#[ignore = "needs Kafka"]
fn a_reader_is_stalled_by_an_open_transaction() {
    let (site, log) = (site(), site().topic("payments", 1));
    let producer = |id| log.producer(&[id, "transaction.timeout.ms=900000"]);
    let [checkout, refunds] =
        ["transactional.id=checkout-1", "transactional.id=refunds-2"].map(producer);
    checkout.send(&afternoon(0, r#"pay_1={"sum":20}@1"#)).commit();
    refunds.send(&afternoon(0, r#"pay_2={"sum":-20}@2"#));
    checkout.send(&afternoon(0, r#"pay_3={"sum":35}@3"#)).abort();
    checkout.send(&afternoon(0, r#"pay_4={"sum":8}@4"#)).commit();
    site.consume("ledger", "classic", &log);
    site.settled("ledger", 1, &[Some(1)]);
    Desk::new(&[("prod", site)]).follow("Incident: a reader is stalled");
}

#[test]
#[ignore = "needs Kafka"]
fn a_mirror_is_checked() {
    let ((new, _turn), old) = (large_site(), site());
    let log = old.topic("shipments", 3);
    // Markers and aborted records make the two clusters' offsets differ.
    let producer = log.transactional_producer(&[]);
    for round in 0..10 {
        let records = (100 * round..100 * (round + 1)).map(|number: i32| Draft {
            headers: vec![("carrier".into(), Some(vec![0xff, number as u8]))],
            ..afternoon(number % 3, &format!("ship_{}=sent@{number}", number % 900)).remove(0)
        });
        producer.send(&Vec::from_iter(records)).commit();
    }
    let copy = mirror(&log, &new.kafka);
    let desk = Desk::new(&[("old", old), ("new", new)]);
    for flags in ["", "--latest"] {
        let screen =
            desk.on_terminal(&format!("kseek diff old:shipments new:shipments {flags}; echo $?"));
        let count = if flags.is_empty() { "1000 records" } else { "900 keys" };
        assert_eq!(screen, format!("note: the two are the same: {count} each\n0\n"));
    }

    // A loss, a change of value, and a record that came twice.
    let twice = &log.rows()[333];
    let headers = twice
        .headers
        .iter()
        .map(|(name, value)| (String::from_utf8(name.clone()).unwrap(), value.clone()));
    let (key, value, timestamp) = (twice.key.clone(), twice.value.clone(), twice.timestamp);
    let twice = Draft { partition: Some(0), key, value, timestamp, headers: headers.collect() };
    log.producer(&[]).send(&afternoon(1, "ship_1000=lost@1000 ship_1001=late@1001"));
    copy.producer(&[]).send(&[afternoon(1, "ship_1001=LATE@1001"), vec![twice]].concat());
    desk.follow("Incident: is the mirror whole");

    copy.move_to(2, &[1]);
    copy.trim(2, 2);
    let (a, b) = (old.kafka.address(), desk.home.path().join(".config"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_kseek"));
    command.args(["diff", "shipments", "new:shipments", "-b", &a, "--until", "2026-03-01T14:10Z"]);
    let output =
        command.args(["--fields=key", "--max-lag=0s"]).env("XDG_CONFIG_HOME", b).output().unwrap();
    assert_eq!(str::from_utf8(&output.stdout).unwrap(), "A\tonly\tship_2\nA\tonly\tship_5\n");
}

#[test]
#[ignore = "needs Kafka"]
fn dead_letters_are_driven_again_byte_for_byte() {
    let site = site();
    let [dead, again] = ["refunds.dlq", "refunds.retry"].map(|name| site.topic(name, 2));
    let bytes = |text: &[u8]| Some(text.to_vec());
    let headers = [
        ("error", bytes(b"line 1\nline 2")),
        ("trace", bytes(b"\0\xff")),
        ("trace", None),
        ("", bytes(b"")),
    ];
    let letter = |(key, value)| Draft {
        partition: Some(0),
        key,
        value,
        headers: headers.clone().map(|(name, value)| (name.into(), value)).into(),
        ..Draft::default()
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
    let mut desk = Desk::new(&[("prod", site)]);
    desk.tools += &format!(":{}", str::from_utf8(&python.stdout).unwrap().trim());
    desk.follow("Incident: dead letters");

    let contents = |rows: Vec<Row>| {
        let mut all = Vec::from_iter(rows.into_iter().map(|row| (row.key, row.value, row.headers)));
        all.sort();
        all
    };
    assert_eq!(contents(again.rows()), contents(dead.rows()));
}
