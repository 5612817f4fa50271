//! Questions with no flags, through a slow link, while a producer, the cleaner and retention all work.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{str, thread};

use serde_json::json;

use super::site::{pick, site};
use crate::lab::{COMPACTED, Draft, Log, Output, Row, run, segment_bytes, slow_link, wait_until};

/// Record number `n` has the key `n % KEYS`, so the oldest key is always the next to be rewritten.
const KEYS: usize = 2000;
const RECORDS_IN_A_STEP: usize = 80;
const PAUSE: Duration = Duration::from_millis(100);
/// One version of every key takes over half a second, in which the cleaner runs more than once.
const BYTES_PER_SECOND: u32 = 400_000;
const ROUNDS: usize = 2;

struct Topics {
    compacted: Log,
    compacted_copy: Log,
    expiring: Log,
    plain: Log,
    plain_copy: Log,
    /// It lacks the first record.
    lossy_copy: Log,
    /// It has only the first records.
    stalled_copy: Log,
    /// How many records the brokers have acknowledged.
    written: AtomicUsize,
}

#[test]
#[ignore = "needs Kafka"]
fn no_answer_is_wrong_and_no_run_fails() {
    let topics = Topics::create();
    site().commit(&["behind-retention"], &topics.expiring, &[Some(0), Some(0)]);
    let link = slow_link(site().kafka.address(), BYTES_PER_SECOND);
    let kseek = |line: &str| run(line.split(' ').chain(["--json", "--via-bootstrap", "-b", &link]));

    thread::scope(|scope| {
        let questions = scope.spawn(|| {
            wait_until("retention has begun", || {
                topics.expiring.read(kseek::Isolation::ReadCommitted).iter().all(|it| it.start > 0)
            });
            for _ in 0..ROUNDS {
                ask_for_keys(&topics, kseek);
                ask_under_retention(&topics, kseek);
                compare_copies(&topics, kseek);
            }
            tell_lag_from_loss(&topics, kseek);
        });
        topics.write_until(|| questions.is_finished());
    });
    let written = topics.written.into_inner();
    assert!(topics.compacted.rows().len() < written / 2, "the cleaner did not run");
}

impl Topics {
    fn create() -> Self {
        let small_segments = segment_bytes(12_000);
        let log =
            |settings: &[&str]| Log::on(&site().kafka, 2, &[settings, &[&small_segments]].concat());
        Self {
            compacted: log(&COMPACTED),
            compacted_copy: log(&COMPACTED),
            expiring: log(&["retention.bytes=100000"]),
            plain: log(&[]),
            plain_copy: log(&[]),
            lossy_copy: log(&[]),
            stalled_copy: log(&[]),
            written: AtomicUsize::new(0),
        }
    }

    /// The copies are one step behind.
    fn write_until(&self, is_done: impl Fn() -> bool) {
        let producer = |log: &Log| log.producer(&["batch.size=2000"]);
        let [compacted, expiring, plain] =
            [&self.compacted, &self.expiring, &self.plain].map(producer);
        let [compacted_copy, plain_copy, lossy_copy] =
            [&self.compacted_copy, &self.plain_copy, &self.lossy_copy].map(producer);
        producer(&self.stalled_copy).send(&[record(0), record(1)]);
        let mut numbers = 0..KEYS;
        while !is_done() {
            let records = Vec::from_iter(numbers.clone().map(record));
            // Nothing is ever removed from the plain topics, so they get few records.
            let few = &records[..2];
            compacted.send(&records);
            expiring.send(&records);
            plain.send(few);
            self.written.store(numbers.end, Ordering::SeqCst);
            thread::sleep(PAUSE);
            compacted_copy.send(&records);
            plain_copy.send(few);
            lossy_copy.send(&few[usize::from(numbers.start == 0)..]);
            numbers = numbers.end..numbers.end + RECORDS_IN_A_STEP;
        }
    }
}

fn record(number: usize) -> Draft {
    Draft {
        key: Some((number % KEYS).to_string().into()),
        value: Some(format!("{number:0100}").into()),
        ..Draft::default()
    }
}

fn number(bytes: Option<&[u8]>) -> usize {
    str::from_utf8(bytes.unwrap()).unwrap().parse().unwrap()
}

/// Every key must come, and in a version no older than it had when the run began.
fn ask_for_keys(topics: &Topics, kseek: impl Fn(&str) -> Output) {
    let keys = Vec::from_iter((0..KEYS).map(|key| key.to_string())).join(" ");
    let name = &topics.compacted.name;
    for (command, more) in
        [("get", &*keys), ("table", ""), ("read", ""), ("grep", "0"), ("tail", "-n 99999")]
    {
        let oldest = topics.written.load(Ordering::SeqCst) - KEYS;
        let output = kseek(format!("{command} {name} {more}").trim_end());
        output.exits(0);
        let mut rows = output.rows();
        if command == "grep" {
            rows.sort_by_key(|row| row.offset);
        }
        let version = |row: &Row| (number(row.key.as_deref()), number(row.value.as_deref()));
        let latest: HashMap<_, _> = rows.iter().map(version).collect();
        assert_eq!(latest.len(), KEYS, "{command} lost keys");
        assert!(latest.values().all(|&number| number >= oldest), "{command} gave an old version");
        assert!(
            !["get", "table"].contains(&command) || rows.len() == KEYS,
            "{command} gave a key twice"
        );
    }
}

fn ask_under_retention(topics: &Topics, kseek: impl Fn(&str) -> Output) {
    let name = &topics.expiring.name;
    for line in [format!("table {name}"), format!("stats {name}")] {
        assert_ne!(kseek(&line).exits(0), "");
    }
    assert_eq!(kseek(&format!("diff {name} {name}")).exits(0), "");

    let output = kseek(&format!("read {name} -p 0"));
    let offsets = Vec::from_iter(output.rows().iter().map(|row| row.offset));
    assert_ne!(output.exits(0), "");
    assert!(offsets.windows(2).all(|pair| pair[0] + 1 == pair[1]), "read left a hole");

    let statuses = pick(&kseek("groups behind-retention --exact"), &["status"]);
    assert_eq!(statuses, json!([["below_start"], ["below_start"]]));
}

fn compare_copies(topics: &Topics, kseek: impl Fn(&str) -> Output) {
    let Topics { compacted, compacted_copy, plain, plain_copy, .. } = topics;
    assert_eq!(kseek(&format!("diff {} {}", plain.name, plain_copy.name)).exits(0), "");
    let line = format!("diff {} {} --latest", compacted.name, compacted_copy.name);
    assert_eq!(kseek(&line).exits(0), "");
}

fn tell_lag_from_loss(topics: &Topics, kseek: impl Fn(&str) -> Output) {
    let compare = |copy: &Log, code| {
        let output = kseek(&format!("diff {} {} --max-lag 2s", topics.plain.name, copy.name));
        output.exits(code);
        Vec::from_iter(
            output.objects().map(|it| (it["difference"] == "pending", it["key"].clone())),
        )
    };
    let lost = compare(&topics.lossy_copy, 1).into_iter().filter(|(is_pending, _)| !is_pending);
    assert_eq!(Vec::from_iter(lost), [(false, json!("0"))]);

    let behind = compare(&topics.stalled_copy, 2);
    assert!(behind.len() > 2 && behind.iter().all(|(is_pending, _)| *is_pending), "{behind:?}");
}

#[test]
#[ignore = "needs Kafka"]
fn a_copy_that_is_catching_up_with_old_records_is_the_same() {
    let [source, copy] = [(); 2].map(|()| Log::on(&site().kafka, 1, &[]));
    source.producer(&[]).write("a@1 b@2 c@3");
    let producer = copy.producer(&[]);
    producer.write("a@1");
    thread::scope(|scope| {
        let line = format!("diff {} {} --max-lag 2m", source.name, copy.name);
        let diff = scope.spawn(move || site().kseek(&line));
        for record in ["b@2", "c@3"] {
            thread::sleep(10 * PAUSE);
            producer.write(record);
        }
        assert_eq!(diff.join().unwrap().exits(0), "");
    });
}
