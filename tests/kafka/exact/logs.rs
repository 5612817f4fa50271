//! Each test writes one kind of awkward topic and runs the random queries on it. Unless a test says
//! otherwise, the batches are in every codec.

use std::path::{Path, PathBuf};

use kseek::Isolation;

use super::oracle::TopicContents;
use super::traffic::{START_MS, TimestampPattern, TrafficGenerator, YEAR_MS};
use super::{check_random_queries, check_topic, rng};
use crate::harness::{
    BatchLayout, COMPACTED, LibraryReader, ProducerRecord, TestTopic, kafka_version, segment_bytes,
    shared_cluster,
};

/// Settings that roll a segment after about ten batches, by making its index fill up. The log
/// cleaner overflows such small indexes, so compacted topics roll by size instead.
const SMALL_SEGMENTS: [&str; 2] = ["segment.index.bytes=120", "index.interval.bytes=1"];

#[test]
#[ignore = "needs Kafka"]
fn plain() {
    let topic = TestTopic::new(3, &[]);
    TrafficGenerator { burst: 200, ..TrafficGenerator::default() }.write(&topic, 60);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn one_record_a_batch() {
    let topic = TestTopic::new(2, &["index.interval.bytes=500"]);
    TrafficGenerator { partitions: 2, burst: 1, keys: 30, ..TrafficGenerator::default() }
        .write(&topic, 300);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn wrong_clocks() {
    let topic = TestTopic::new(3, &SMALL_SEGMENTS);
    TrafficGenerator {
        timestamps: TimestampPattern::Wrong,
        burst: 150,
        ..TrafficGenerator::default()
    }
    .write(&topic, 80);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn tied_timestamps() {
    let topic = TestTopic::new(4, &[]);
    TrafficGenerator {
        partitions: 4,
        timestamps: TimestampPattern::Coarse,
        ..TrafficGenerator::default()
    }
    .write(&topic, 60);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn falling_timestamps() {
    let topic = TestTopic::new(2, &SMALL_SEGMENTS);
    let mut traffic = TrafficGenerator { partitions: 2, burst: 150, ..TrafficGenerator::default() };
    traffic.write(&topic, 10);
    traffic.timestamps = TimestampPattern::Falling;
    traffic.write(&topic, 40);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn runs_of_late_records_one_short_of_the_cut_and_just_long_enough() {
    let topic = TestTopic::new(2, &SMALL_SEGMENTS);
    let mut traffic = TrafficGenerator { partitions: 2, ..TrafficGenerator::default() };
    let producer = topic.transactional_producer(&["batch.size=2000"]);
    // Markers and aborted records lie inside the runs; only visible records count.
    for (partition, before, aborted, after) in [(0, 500, 1, 499), (1, 999, 0, 0), (1, 1, 5, 999)] {
        traffic.write(&topic, 20);
        let mut late = |count| -> Vec<_> {
            let partition = Some(partition);
            let timestamp = Some(START_MS + YEAR_MS);
            (0..count)
                .map(|_| ProducerRecord { partition, timestamp, ..traffic.next_record() })
                .collect()
        };
        producer.send(&late(before)).commit().send(&late(aborted)).abort();
        producer.send(&late(after)).commit();
    }
    traffic.write(&topic, 20);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn log_append_time() {
    let topic = TestTopic::new(3, &["message.timestamp.type=LogAppendTime"]);
    TrafficGenerator { timestamps: TimestampPattern::Wrong, ..TrafficGenerator::default() }
        .write_transactions(&topic, 60);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn interleaved_and_aborted_transactions() {
    let topic = TestTopic::new(2, &SMALL_SEGMENTS);
    TrafficGenerator { partitions: 2, ..TrafficGenerator::default() }
        .write_transactions(&topic, 150);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn open_transactions_and_markers_older_than_their_records() {
    let topic = TestTopic::new(3, &SMALL_SEGMENTS);
    let mut traffic = TrafficGenerator {
        now: START_MS + 100 * YEAR_MS,
        timestamps: TimestampPattern::Wrong,
        ..TrafficGenerator::default()
    };
    let mut leave_open = |partition, bursts| {
        traffic.write_transactions(&topic, bursts);
        let record = ProducerRecord { partition: Some(partition), ..traffic.next_record() };
        topic.transactional_producer(&[]).send(&[record]);
    };
    leave_open(0, 40);
    leave_open(1, 40);
    traffic.write(&topic, 20);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn compacted_with_tombstones() {
    let topic = TestTopic::new(3, &[&COMPACTED[..], &[&segment_bytes(12_000)]].concat());
    TrafficGenerator { null_keys: false, ..TrafficGenerator::default() }.write(&topic, 120);
    topic.await_cleaner();
    assert_has_gaps(&topic);
    check_topic(&topic);
}

/// The log cleaner's later rounds remove tombstones and transaction markers, and leave empty
/// batches.
#[test]
#[ignore = "needs Kafka"]
fn transactions_compacted_again_and_again() {
    let topic =
        TestTopic::new(2, &[COMPACTED, [&segment_bytes(12_000), "delete.retention.ms=0"]].concat());
    let mut traffic = TrafficGenerator {
        partitions: 2,
        timestamps: TimestampPattern::Wrong,
        keys: 40,
        null_keys: false,
        ..TrafficGenerator::default()
    };
    for _ in 0..3 {
        traffic.write_transactions(&topic, 40);
        topic.await_cleaner();
    }
    assert_has_gaps(&topic);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn trimmed_and_empty_partitions() {
    let topic = TestTopic::new(5, &SMALL_SEGMENTS);
    let mut traffic = TrafficGenerator {
        partitions: 4,
        timestamps: TimestampPattern::Wrong,
        ..TrafficGenerator::default()
    };
    let producer = topic.producer(&[]);
    // The last partition is never written.
    let mut burst = || {
        let mut burst = traffic.next_burst();
        for (record, n) in burst.iter_mut().zip(0..) {
            record.partition = Some(n % 4);
        }
        burst
    };
    let aborted = topic.transactional_producer(&[]);
    for n in 0..80 {
        let sender = if n % 4 == 0 { &aborted } else { &producer };
        sender.send(&burst());
    }
    aborted.abort();
    producer.send(&burst());

    let ends: Vec<_> = topic.read(Isolation::ReadCommitted).iter().map(|part| part.end).collect();
    for (partition, start) in (0..).zip([3, ends[1] / 2, ends[2] - 1, ends[3]]) {
        topic.delete_records(partition, start);
    }
    check_topic(&topic);
}

/// The broker searches only the first segment whose greatest timestamp is high enough, even when
/// the record that had that timestamp is deleted.
#[test]
#[ignore = "needs Kafka"]
fn a_time_look_up_that_answers_minus_one() {
    let topic = TestTopic::new(2, &SMALL_SEGMENTS);
    let mut traffic = TrafficGenerator { partitions: 2, ..TrafficGenerator::default() };
    topic.producer(&[]).write(&format!("late@{}", START_MS + YEAR_MS));
    traffic.write(&topic, 80);
    topic.delete_records(0, 1);

    let middle = (START_MS + traffic.now) / 2;
    assert!(
        topic
            .records()
            .iter()
            .any(|record| record.partition == 0 && record.timestamp > Some(middle))
    );
    let offsets = topic.get_offset_shell(&middle.to_string());
    assert!(offsets.starts_with(&format!("{}:1:", topic.name)), "the broker found it: {offsets}");
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn record_sizes_that_jump() {
    let topic = TestTopic::new(2, &[]);
    let mut traffic =
        TrafficGenerator { partitions: 2, largest: 100_000, ..TrafficGenerator::default() };
    traffic.write(&topic, 15);
    let huge = ProducerRecord { value: Some(vec![b'x'; 1_200_000]), ..traffic.next_record() };
    topic.producer(&[]).send(&[huge]);
    traffic.largest = 10;
    traffic.write(&topic, 15);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn many_partitions_of_which_most_were_added() {
    let topic = TestTopic::new(5, &[]);
    let mut traffic = TrafficGenerator { partitions: 5, burst: 150, ..TrafficGenerator::default() };
    traffic.write(&topic, 15);
    topic.grow_to_partitions(48);
    traffic.partitions = 48;
    traffic.write(&topic, 15);
    check_topic(&topic);
}

#[test]
#[ignore = "needs Kafka"]
fn preallocated_segments_that_the_broker_compresses() {
    let topic =
        TestTopic::new(3, &["preallocate=true", "segment.bytes=1048576", "compression.type=lz4"]);
    TrafficGenerator::default().write(&topic, 50);
    // Not `check_topic`: DumpLogSegments fails on the zeros after the last batch.
    check_random_queries(
        &[&topic],
        &[TopicContents::of(&topic)],
        &LibraryReader::both(shared_cluster()),
        &shared_cluster().source_flags(),
    );
}

#[test]
#[ignore = "needs Kafka"]
fn huge_gaps_and_hollow_batches() {
    let mut rng = rng();
    let mut partition = || -> Vec<BatchLayout> {
        let mut next = 0;
        let span = |_| {
            let first = next + rng.choice([0, 0, 1, 1000, 20_000_000]).unwrap();
            let last = first + rng.i64(0..30);
            next = last + 1;
            let share = rng.choice([0, 20, 100]).unwrap();
            let offsets = (first..=last).filter(|_| rng.u8(..100) < share).collect();
            BatchLayout { first, last, offsets }
        };
        (0..60).map(span).collect()
    };
    let topic = TestTopic::of_batch_layouts(&[partition(), partition()]);
    TrafficGenerator { partitions: 2, ..TrafficGenerator::default() }.write(&topic, 5);
    check_topic(&topic);
}

/// Each partition starts in format v0 or v1 and continues in v2, as after a broker upgrade.
#[test]
#[ignore = "needs Kafka"]
fn mixed_formats() {
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/clients");
    let mut partitions: Vec<Vec<PathBuf>> = Vec::new();
    for writer in ["java-v0", "java-v1"] {
        let segment = |codec| clients.join(format!("{writer}.{codec}-0/00000000000000000000.log"));
        partitions.extend(["none", "gzip", "snappy", "lz4"].map(|codec| vec![segment(codec)]));
    }
    let topic = TestTopic::of_segments(&partitions);
    TrafficGenerator { partitions: 8, ..TrafficGenerator::default() }.write(&topic, 5);
    check_topic(&topic);
}

/// A broker before 3.0 stores v0 or v1 if the topic says so. A later one always stores v2.
#[test]
#[ignore = "needs Kafka"]
fn the_oldest_formats_that_the_broker_writes() {
    let is_old = kafka_version() < (3, 0);
    let format_count = if is_old { 2 } else { 1 };
    for (format, magic) in [("0.9.0", 0), ("0.10.2", 1)].into_iter().take(format_count) {
        let format = format!("message.format.version={format}");
        let format = is_old.then_some(format.as_str());
        let old = TestTopic::new(2, &[&SMALL_SEGMENTS[..], format.as_slice()].concat());
        let mut traffic = TrafficGenerator {
            partitions: 2,
            timestamps: TimestampPattern::Wrong,
            headers: false,
            idempotent: false,
            codecs: &["none", "gzip", "snappy", "lz4"],
            ..TrafficGenerator::default()
        };
        traffic.write(&old, 60);
        let stored_magic = std::fs::read(&old.segments(0)[0]).unwrap()[16];
        assert_eq!(stored_magic, if is_old { magic } else { 2 });
        check_topic(&old);

        if is_old {
            let upgraded = TestTopic::of_segments(&[old.segments(0), old.segments(1)]);
            traffic.idempotent = true;
            traffic.write_transactions(&upgraded, 30);
            check_topic(&upgraded);
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn several_topics() {
    let topics = [
        TestTopic::new(3, &[]),
        TestTopic::new(2, &[]),
        TestTopic::new(4, &[]),
        TestTopic::new(2, &[]),
    ];
    TrafficGenerator { timestamps: TimestampPattern::Coarse, ..TrafficGenerator::default() }
        .write(&topics[0], 20);
    TrafficGenerator { partitions: 2, ..TrafficGenerator::default() }
        .write_transactions(&topics[1], 20);
    TrafficGenerator {
        partitions: 4,
        timestamps: TimestampPattern::Coarse,
        ..TrafficGenerator::default()
    }
    .write(&topics[2], 20);
    let contents = topics.each_ref().map(TopicContents::of);
    check_random_queries(
        &topics.each_ref(),
        &contents,
        &LibraryReader::both(shared_cluster()),
        &shared_cluster().source_flags(),
    );
}

/// Asserts that compaction has removed more than a quarter of each partition's offsets.
fn assert_has_gaps(topic: &TestTopic) {
    for partition in topic.read(Isolation::ReadUncommitted) {
        assert!(
            (partition.records.len() as i64) < partition.end * 3 / 4,
            "too little was compacted"
        );
    }
}
