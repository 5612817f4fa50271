//! Tests that indexes stay of use, and are kept current, while brokers restart and leaders change.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use super::brokers::cluster;
use super::{RECORDS, long_topic, numbered_records};
use crate::harness::{
    IndexFolder, ProducerRecord, SearchCost, TestCluster, TestTopic, parse_records, wait_until,
};

/// How many records with keys of their own follow those that are compacted.
const UNIQUE_RECORDS: i64 = 6000;

/// The settings of a compacted topic that the cleaner leaves alone.
const UNCLEANED: [&str; 2] = ["cleanup.policy=compact", "min.cleanable.dirty.ratio=1"];

/// The scenarios share one test, because both need a broker to restart, which is slow.
#[test]
#[ignore = "needs Kafka"]
fn a_follower_outlives_a_restart_and_an_index_outlives_elections() {
    let (cluster, _lock) = cluster();
    let [source, _] = cluster.source_flags();
    let compacted = long_topic(cluster, 1, &UNCLEANED);
    // Only broker 1 runs while the cleaner may, so broker 2 keeps every record.
    compacted.elect(0, &[1, 2]);

    follow_across_restart(cluster, &source, || {
        compacted.configure(&["min.cleanable.dirty.ratio=0"]);
        compacted.await_cleaner();
        compacted.configure(&UNCLEANED);
    });
    search_across_elections(&source, &compacted);
}

/// Restarts broker 2 under `index --follow`, and calls `while_down` in between.
fn follow_across_restart(cluster: &'static TestCluster, source: &str, while_down: impl FnOnce()) {
    let named = |suffix: &str| TestTopic { kafka: cluster, name: format!("followed-{suffix}") };
    let [busy, late, unreplicated] = ["busy", "late", "unreplicated"].map(named);
    busy.create(1, &["retention.ms=-1"]);
    busy.elect(0, &[2, 1]);
    unreplicated.create(1, &["retention.ms=-1"]);
    unreplicated.reassign(0, &[2]);
    unreplicated.producer(&[]).write("before");

    let folder = IndexFolder::new(source);
    let mut follower = folder.follow("followed-* --on words");
    follower.wait_until("both topics are indexed", |it| it.rows().lines().count() == 2);
    let is_done = AtomicBool::new(false);
    let mut written = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let producer = busy.producer(&["batch.size=2000"]);
            let mut written = 0;
            while written < RECORDS || !is_done.load(Relaxed) {
                producer.send(&numbered_records(1, written..written + 50));
                written += 50;
                thread::sleep(Duration::from_millis(100));
            }
            written
        });
        // The writer must end even if this panics, or the scope would wait for ever.
        let ends_writer = SetOnDrop(&is_done);
        cluster.node(2).stop();
        follower.wait_for_note("waiting for topic followed-unreplicated");
        while_down();
        cluster.node(2).start();
        follower.wait_for_note("topic followed-unreplicated is back");
        busy.elect(0, &[2, 1]);
        drop(ends_writer);
        writer.join().unwrap()
    });

    busy.grow_to_partitions(2);
    busy.producer(&[]).send(&parse_records(1, "needle"));
    written += 1;
    late.create(1, &["retention.ms=-1"]);
    late.producer(&[]).write("needle");
    unreplicated.producer(&[]).write("needle");
    let current = [written.cast_unsigned(), 1, 2].map(|offsets| (offsets, Some(0)));
    follower.wait_until("all is indexed", |_| folder.listed() == current);

    let versions = (0..written - 1).filter(|n| n % (RECORDS / 5) == 7).count();
    for (word, count) in [("needle", 3), ("key-7", versions), ("absent", 0)] {
        let cost = folder.search(&format!("read followed-* --word {word}"));
        assert_eq!((cost.records.len(), cost.has_fault), (count, false), "{word}");
        // The versions of a key are all over the log.
        assert!(word == "key-7" || cost.share_of_bytes < 0.2, "{word}: {}", cost.share_of_bytes);
    }
    follower.stop(Signal::TERM);
    assert_eq!(follower.rows().lines().count(), 3, "{}", follower.rows());
    assert!(!follower.notes().contains("built again"), "{}", follower.notes());
}

/// `topic` has been compacted on broker 1, which leads it, and not on broker 2.
fn search_across_elections(source: &str, topic: &TestTopic) {
    let removed = RECORDS - topic.records().len() as i64;
    let unique = |(record, number): (ProducerRecord, i64)| ProducerRecord {
        key: Some(format!("unique-{number}").into()),
        ..record
    };
    let records = numbered_records(1, RECORDS..RECORDS + UNIQUE_RECORDS).into_iter().zip(0..);
    topic.producer(&["batch.size=2000"]).send(&Vec::from_iter(records.map(unique)));
    let folder = IndexFolder::new(source);
    let build = || folder.build(&topic.name).cast_signed();
    let search = |key: &str| folder.search(&format!("read {} --key {key}", topic.name));
    let assert_is_free = |versions: usize| {
        let SearchCost { records_examined, has_fault, .. } = search("absent");
        assert_eq!((records_examined, has_fault), (0, false));
        let cost = search("key-7");
        assert!(cost.records.len() == versions && cost.share_of_bytes < 0.2, "{cost:?}");
    };
    let elect = |brokers: [usize; 2], versions: usize| {
        topic.elect(0, &brokers);
        wait_until("the new leader serves", || search("key-7").records.len() == versions);
    };
    assert_eq!(build(), RECORDS - removed + UNIQUE_RECORDS);
    assert_is_free(1);

    // Broker 2 has four older versions of each key, which the index has never seen.
    elect([2, 1], 5);
    let cost = search("absent");
    assert!(cost.has_fault, "{cost:?}");
    let with_gaps = removed..RECORDS + UNIQUE_RECORDS / 10;
    assert!(with_gaps.contains(&cost.records_examined.cast_signed()), "{cost:?}");
    let read = build();
    assert!(with_gaps.contains(&read), "{read}");
    assert_is_free(5);

    elect([1, 2], 1);
    assert_is_free(1);
    assert_eq!(build(), 0);
    elect([2, 1], 5);
    assert_is_free(5);
    assert_eq!(build(), 0);
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
