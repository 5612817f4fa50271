//! Tests that following a topic returns each new record exactly once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use kseek::{Partitioner, Query};

use crate::harness::{
    LibraryReader, RunningCommand, TestTopic, assert_same_records, parse_records, segment_bytes,
    shared_cluster,
};

/// Two running kseek commands with the same arguments: one on the cluster, and one on its log
/// directory.
struct Followers([RunningCommand; 2]);

impl Followers {
    fn start(topic: &TestTopic, line: &str) -> Self {
        let line = format!("{line} --format %k\\n");
        Self(
            shared_cluster()
                .source_flags()
                .map(|source| RunningCommand::start(topic.arguments(&line, &source))),
        )
    }

    /// Asserts that the next records that each command prints have these space-separated keys.
    #[track_caller]
    fn assert_print(&mut self, keys: &str) {
        for (follower, source) in self.0.iter_mut().zip(["cluster", "files"]) {
            let lines: Vec<_> = follower.take(keys.split(' ').count()).collect();
            assert_eq!(lines.join(" "), keys, "{source}");
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn tail_prints_its_backlog_and_then_each_new_record() {
    let topic = TestTopic::of(&["a@1 c@3", "b@2 d@4"]);
    let mut followers = Followers::start(&topic, "tail -f -n 2");
    followers.assert_print("c d");
    let producer = topic.producer(&[]);
    for (partition, keys) in [(1, "e f"), (0, "g"), (1, "h")] {
        producer.send(&parse_records(partition, keys));
        followers.assert_print(keys);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_transaction_is_printed_when_it_commits_and_never_if_it_aborts() {
    let topic = TestTopic::of(&["a"]);
    let plain = topic.producer(&[]);
    let transactions = topic.transactional_producer(&[]);
    transactions.write("open");
    plain.write("behind");
    let mut followers = Followers::start(&topic, "tail -f");
    followers.assert_print("a");
    transactions.commit();
    followers.assert_print("open behind");
    transactions.write("lost");
    plain.write("b");
    transactions.write("lost").abort().write("c").commit();
    followers.assert_print("b c");
}

#[test]
#[ignore = "needs Kafka"]
fn an_added_partition_is_picked_up_unless_partitions_were_named() {
    let topic = TestTopic::of(&["a"]);
    let mut all = Followers::start(&topic, "read -f");
    let mut named = Followers::start(&topic, "read -f -p 0");
    all.assert_print("a");
    named.assert_print("a");
    topic.grow_to_partitions(2);
    let producer = topic.producer(&[]);
    producer.send(&parse_records(1, "new"));
    all.assert_print("new");
    producer.write("b");
    named.assert_print("b");
}

#[test]
#[ignore = "needs Kafka"]
fn a_key_is_followed_in_each_topic_and_to_its_new_partition() {
    let partition_of =
        |key: &str, count: u32| Partitioner::Murmur2.partition(key, count.try_into().unwrap());
    let moves = |key: &String| partition_of(key, 3) != 0 && partition_of(key, 4) != 0;
    let key = (0..).map(|number| format!("k{number}")).find(moves).unwrap();
    let small = TestTopic::new(1, &[]);
    let large = TestTopic::new(3, &[]);
    let write = |topic: &TestTopic, partition, value: &str| {
        topic.producer(&[]).send(&parse_records(partition, &format!("{key}={value}")));
    };
    write(&large, 0, "astray@1");
    write(&small, 0, "a@2");
    write(&large, partition_of(&key, 3), "b@3");
    let line = format!(
        "tail {},{} -f --key {key} --partitioner murmur2 --format %s\\n -b {}",
        small.name,
        large.name,
        shared_cluster().address()
    );
    let mut follower = RunningCommand::start(line.split(' '));
    assert_eq!(Vec::from_iter(follower.by_ref().take(2)), ["a", "b"]);
    write(&large, partition_of(&key, 3), "c");
    assert_eq!(follower.next().unwrap(), "c");
    small.grow_to_partitions(4);
    write(&small, partition_of(&key, 4), "d");
    assert_eq!(follower.next().unwrap(), "d");
}

#[test]
#[ignore = "needs Kafka"]
fn a_look_up_waits_for_a_commit_and_for_a_new_partition() {
    let topic = TestTopic::of(&["a"]);
    let transactions = topic.transactional_producer(&[]);
    transactions.write("lost").abort().write("open");
    topic.kseek("get lost open --wait 500ms").expect_exit(1);

    let mut waiting = Followers::start(&topic, "get new a open --wait 10m");
    waiting.assert_print("a");
    transactions.commit();
    topic.grow_to_partitions(2);
    topic.producer(&[]).send(&parse_records(1, "new"));
    waiting.assert_print("new open");
    assert_eq!(waiting.0.map(RunningCommand::exit_code), [Some(0); 2]);
}

#[test]
#[ignore = "needs Kafka"]
fn a_look_up_that_starts_among_writes_misses_none() {
    let topic = TestTopic::new(1, &[]);
    let producer = topic.producer(&[]);
    for number in 0..20 {
        let mut waiting = Followers::start(&topic, &format!("get k{number} --wait 10m"));
        thread::sleep(Duration::from_millis(2 * number));
        producer.write(&format!("k{number}"));
        waiting.assert_print(&format!("k{number}"));
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_limit_ends_a_following_read() {
    let topic = TestTopic::of(&["a"]);
    let mut followers = Followers::start(&topic, "read -f -n 3");
    followers.assert_print("a");
    topic.producer(&[]).write("b c d");
    followers.assert_print("b c");
    assert_eq!(followers.0.map(RunningCommand::exit_code), [Some(0); 2]);
}

#[test]
#[ignore = "needs Kafka"]
fn a_tail_that_starts_among_writes_and_rolls_misses_nothing() {
    let topic = TestTopic::new(1, &[&segment_bytes(1000)]);
    let producer = topic.producer(&[]);
    producer.write("a b c");
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let stop = &stop;
        scope.spawn(move || {
            for _ in 0..2000 {
                if stop.load(Ordering::Relaxed) {
                    break;
                }
                producer.write("a b c");
            }
        });
        for source in shared_cluster().source_flags() {
            let follower =
                RunningCommand::start(topic.arguments("tail -f -n 2 --format %o\\n", &source));
            let offsets: Vec<i64> = follower.take(200).map(|line| line.parse().unwrap()).collect();
            assert_eq!(offsets, Vec::from_iter(offsets[0]..offsets[0] + 200), "{source}");
        }
        stop.store(true, Ordering::Relaxed);
    });
}

#[test]
#[ignore = "needs Kafka"]
fn an_idle_topic_is_not_polled_busily() {
    let topic = TestTopic::of(&["a@1"]);
    let producer = topic.producer(&[]);
    let mut scan =
        LibraryReader::cluster(shared_cluster()).scan(&topic, Query::forward().follow().limit(2));
    let mut records = Vec::new();
    let start = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_secs(1));
            producer.write("b@2");
        });
        assert!(scan.finish(&mut records).is_none());
    });
    assert_same_records(&records, &topic.records(), "following");
    let allowed = 10 * (2 + start.elapsed().as_secs());
    assert!(scan.stats().requests() <= allowed, "{:?}", scan.stats());
}
