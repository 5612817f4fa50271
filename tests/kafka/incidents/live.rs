//! Runs commands with their default settings over a slow network, while a producer, the log cleaner
//! and retention all change the topics. No command may fail or give a wrong answer.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{str, thread};

use serde_json::json;

use super::site::{group_cluster, select_fields};
use crate::harness::{
    COMPACTED, CommandOutput, ConsumedRecord, ProducerRecord, TestTopic, run_kseek, segment_bytes,
    start_slow_proxy, wait_until,
};

/// Record number `n` has the key `n % KEYS`, so the oldest key is always the next to be rewritten.
const KEYS: usize = 2000;
const RECORDS_IN_A_STEP: usize = 80;
const PAUSE: Duration = Duration::from_millis(100);
/// At this rate, reading one record for every key takes over half a second, during which the log
/// cleaner runs more than once.
const BYTES_PER_SECOND: u32 = 400_000;
const ROUNDS: usize = 2;

/// The topics that the test writes, and copies of them such as a mirror would make.
struct LiveTopics {
    compacted: TestTopic,
    compacted_copy: TestTopic,
    expiring: TestTopic,
    plain: TestTopic,
    plain_copy: TestTopic,
    /// A copy of `plain` that lacks the first record.
    lossy_copy: TestTopic,
    /// A copy of `plain` that has only the first two records.
    stalled_copy: TestTopic,
    /// How many records the brokers have acknowledged.
    written: AtomicUsize,
}

#[test]
#[ignore = "needs Kafka"]
fn no_answer_is_wrong_and_no_run_fails() {
    let topics = LiveTopics::create();
    group_cluster().commit(&["behind-retention"], &topics.expiring, &[Some(0), Some(0)]);
    let link = start_slow_proxy(group_cluster().kafka.address(), BYTES_PER_SECOND);
    let kseek =
        |line: &str| run_kseek(line.split(' ').chain(["--json", "--via-bootstrap", "-b", &link]));

    thread::scope(|scope| {
        let checks = scope.spawn(|| {
            wait_until("retention has begun", || {
                topics.expiring.read(kseek::Isolation::ReadCommitted).iter().all(|it| it.start > 0)
            });
            for _ in 0..ROUNDS {
                check_compacted_keys(&topics, kseek);
                check_under_retention(&topics, kseek);
                compare_copies(&topics, kseek);
            }
            check_lag_and_loss(&topics, kseek);
        });
        topics.write_until(|| checks.is_finished());
    });
    let written = topics.written.into_inner();
    assert!(topics.compacted.records().len() < written / 2, "the cleaner did not run");
}

impl LiveTopics {
    fn create() -> Self {
        let small_segments = segment_bytes(12_000);
        let topic = |settings: &[&str]| {
            TestTopic::on(&group_cluster().kafka, 2, &[settings, &[&small_segments]].concat())
        };
        Self {
            compacted: topic(&COMPACTED),
            compacted_copy: topic(&COMPACTED),
            expiring: topic(&["retention.bytes=100000"]),
            plain: topic(&[]),
            plain_copy: topic(&[]),
            lossy_copy: topic(&[]),
            stalled_copy: topic(&[]),
            written: AtomicUsize::new(0),
        }
    }

    /// Writes records in steps until `is_done` returns true. The copies get each step's records one
    /// pause later than the originals.
    fn write_until(&self, is_done: impl Fn() -> bool) {
        let producer = |topic: &TestTopic| topic.producer(&["batch.size=2000"]);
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
            lossy_copy.send(if numbers.start == 0 { &few[1..] } else { few });
            numbers = numbers.end..numbers.end + RECORDS_IN_A_STEP;
        }
    }
}

fn record(number: usize) -> ProducerRecord {
    ProducerRecord {
        key: Some((number % KEYS).to_string().into()),
        value: Some(format!("{number:0100}").into()),
        ..ProducerRecord::default()
    }
}

/// Parses a key or a value as a decimal number.
fn number(bytes: Option<&[u8]>) -> usize {
    str::from_utf8(bytes.unwrap()).unwrap().parse().unwrap()
}

/// Asserts that each command returns every key of the compacted topic, in a version no older than
/// the key had when the command began.
fn check_compacted_keys(topics: &LiveTopics, kseek: impl Fn(&str) -> CommandOutput) {
    let keys = Vec::from_iter((0..KEYS).map(|key| key.to_string())).join(" ");
    let name = &topics.compacted.name;
    for (command, more) in
        [("get", &*keys), ("table", ""), ("read", ""), ("grep", "0"), ("tail", "-n 99999")]
    {
        let oldest = topics.written.load(Ordering::SeqCst) - KEYS;
        let output = kseek(format!("{command} {name} {more}").trim_end());
        output.expect_exit(0);
        let mut records = output.records();
        if command == "grep" {
            records.sort_by_key(|record| record.offset);
        }
        let version = |record: &ConsumedRecord| {
            (number(record.key.as_deref()), number(record.value.as_deref()))
        };
        let latest: HashMap<_, _> = records.iter().map(version).collect();
        assert_eq!(latest.len(), KEYS, "{command} lost keys");
        assert!(latest.values().all(|&number| number >= oldest), "{command} gave an old version");
        assert!(
            !["get", "table"].contains(&command) || records.len() == KEYS,
            "{command} gave a key twice"
        );
    }
}

/// Asserts that commands succeed on the topic whose old segments are being deleted.
fn check_under_retention(topics: &LiveTopics, kseek: impl Fn(&str) -> CommandOutput) {
    let name = &topics.expiring.name;
    for line in [format!("table {name}"), format!("stats {name}")] {
        assert_ne!(kseek(&line).expect_exit(0), "");
    }
    assert_eq!(kseek(&format!("diff {name} {name}")).expect_exit(0), "");

    let output = kseek(&format!("read {name} -p 0"));
    let offsets = Vec::from_iter(output.records().iter().map(|record| record.offset));
    assert_ne!(output.expect_exit(0), "");
    assert!(offsets.windows(2).all(|pair| pair[0] + 1 == pair[1]), "read left a hole");

    let statuses = select_fields(&kseek("groups behind-retention --exact"), &["status"]);
    assert_eq!(statuses, json!([["below_start"], ["below_start"]]));
}

/// Asserts that `diff` finds no difference in a copy that is merely a little behind.
fn compare_copies(topics: &LiveTopics, kseek: impl Fn(&str) -> CommandOutput) {
    let LiveTopics { compacted, compacted_copy, plain, plain_copy, .. } = topics;
    assert_eq!(kseek(&format!("diff {} {}", plain.name, plain_copy.name)).expect_exit(0), "");
    let line = format!("diff {} {} --latest", compacted.name, compacted_copy.name);
    assert_eq!(kseek(&line).expect_exit(0), "");
}

/// Asserts that `diff` reports a lost record as a difference, and a stalled copy's missing records
/// as pending.
fn check_lag_and_loss(topics: &LiveTopics, kseek: impl Fn(&str) -> CommandOutput) {
    let compare = |copy: &TestTopic, code| {
        let output = kseek(&format!("diff {} {} --max-lag 2s", topics.plain.name, copy.name));
        output.expect_exit(code);
        Vec::from_iter(
            output.json_lines().map(|it| (it["difference"] == "pending", it["key"].clone())),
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
    let [source, copy] = [(); 2].map(|()| TestTopic::on(&group_cluster().kafka, 1, &[]));
    source.producer(&[]).write("a@1 b@2 c@3");
    let producer = copy.producer(&[]);
    producer.write("a@1");
    thread::scope(|scope| {
        let line = format!("diff {} {} --max-lag 2m", source.name, copy.name);
        let diff = scope.spawn(move || group_cluster().kseek(&line));
        for record in ["b@2", "c@3"] {
            thread::sleep(10 * PAUSE);
            producer.write(record);
        }
        assert_eq!(diff.join().unwrap().expect_exit(0), "");
    });
}
