//! Going on with new records, with no gap and no repeat.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use kseek::{Partitioner, Query};

use crate::lab::{Log, Reader, Running, assert_same, drafts, kafka, segment_bytes};

/// The same command on the cluster and on its files.
struct Followers([Running; 2]);

impl Followers {
    fn start(log: &Log, line: &str) -> Self {
        let line = format!("{line} --format %k\\n");
        Self(kafka().sources().map(|source| Running::start(log.arguments(&line, &source))))
    }

    #[track_caller]
    fn print(&mut self, keys: &str) {
        for (follower, source) in self.0.iter_mut().zip(["cluster", "files"]) {
            let lines: Vec<_> = follower.take(keys.split(' ').count()).collect();
            assert_eq!(lines.join(" "), keys, "{source}");
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn tail_prints_its_backlog_and_then_each_new_record() {
    let log = Log::of(&["a@1 c@3", "b@2 d@4"]);
    let mut followers = Followers::start(&log, "tail -f -n 2");
    followers.print("c d");
    let producer = log.producer(&[]);
    for (partition, keys) in [(1, "e f"), (0, "g"), (1, "h")] {
        producer.send(&drafts(partition, keys));
        followers.print(keys);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_transaction_is_printed_when_it_commits_and_never_if_it_aborts() {
    let log = Log::of(&["a"]);
    let (plain, transactions) = (log.producer(&[]), log.transactional_producer(&[]));
    transactions.write("open");
    plain.write("behind");
    let mut followers = Followers::start(&log, "tail -f");
    followers.print("a");
    transactions.commit();
    followers.print("open behind");
    transactions.write("lost");
    plain.write("b");
    transactions.write("lost").abort().write("c").commit();
    followers.print("b c");
}

#[test]
#[ignore = "needs Kafka"]
fn an_added_partition_is_picked_up_unless_partitions_were_named() {
    let log = Log::of(&["a"]);
    let mut all = Followers::start(&log, "read -f");
    let mut named = Followers::start(&log, "read -f -p 0");
    all.print("a");
    named.print("a");
    log.grow(2);
    let producer = log.producer(&[]);
    producer.send(&drafts(1, "new"));
    all.print("new");
    producer.write("b");
    named.print("b");
}

#[test]
#[ignore = "needs Kafka"]
fn a_key_is_followed_in_each_topic_and_to_its_new_partition() {
    let home =
        |key: &str, count: u32| Partitioner::Murmur2.partition(key, count.try_into().unwrap());
    let moves = |key: &String| home(key, 3) != 0 && home(key, 4) != 0;
    let key = (0..).map(|number| format!("k{number}")).find(moves).unwrap();
    let (small, large) = (Log::new(1, &[]), Log::new(3, &[]));
    let write = |log: &Log, partition, value: &str| {
        log.producer(&[]).send(&drafts(partition, &format!("{key}={value}")));
    };
    write(&large, 0, "astray@1");
    write(&small, 0, "a@2");
    write(&large, home(&key, 3), "b@3");
    let line = format!(
        "tail {},{} -f --key {key} --partitioner murmur2 --format %s\\n -b {}",
        small.name,
        large.name,
        kafka().address()
    );
    let mut follower = Running::start(line.split(' '));
    assert_eq!(Vec::from_iter(follower.by_ref().take(2)), ["a", "b"]);
    write(&large, home(&key, 3), "c");
    assert_eq!(follower.next().unwrap(), "c");
    small.grow(4);
    write(&small, home(&key, 4), "d");
    assert_eq!(follower.next().unwrap(), "d");
}

#[test]
#[ignore = "needs Kafka"]
fn a_limit_ends_a_following_read() {
    let log = Log::of(&["a"]);
    let mut followers = Followers::start(&log, "read -f -n 3");
    followers.print("a");
    log.producer(&[]).write("b c d");
    followers.print("b c");
    assert_eq!(followers.0.map(Running::exit_code), [Some(0); 2]);
}

#[test]
#[ignore = "needs Kafka"]
fn a_tail_that_starts_among_writes_and_rolls_misses_nothing() {
    let log = Log::new(1, &[&segment_bytes(1000)]);
    let producer = log.producer(&[]);
    producer.write("a b c");
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = || (0..2000).take_while(|_| !stop.load(Ordering::Relaxed));
        scope.spawn(move || writer().for_each(|_| _ = producer.write("a b c")));
        for source in kafka().sources() {
            let follower = Running::start(log.arguments("tail -f -n 2 --format %o\\n", &source));
            let offsets: Vec<i64> = follower.take(200).map(|line| line.parse().unwrap()).collect();
            assert_eq!(offsets, Vec::from_iter(offsets[0]..offsets[0] + 200), "{source}");
        }
        stop.store(true, Ordering::Relaxed);
    });
}

#[test]
#[ignore = "needs Kafka"]
fn an_idle_topic_is_not_polled_busily() {
    let log = Log::of(&["a@1"]);
    let producer = log.producer(&[]);
    let mut scan = Reader::cluster(kafka()).scan(&log, Query::forward().follow().limit(2));
    let mut rows = Vec::new();
    let start = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_secs(1));
            producer.write("b@2");
        });
        assert!(scan.finish(&mut rows).is_none());
    });
    assert_same(&rows, &log.rows(), "following");
    let allowed = 10 * (2 + start.elapsed().as_secs());
    assert!(scan.stats().requests() <= allowed, "{:?}", scan.stats());
}
