//! The awkward logs. Unless a test says otherwise, their batches are in every codec.

use std::path::{Path, PathBuf};

use kseek::Isolation;

use super::oracle::Truth;
use super::traffic::{Clock, EPOCH, Traffic, YEAR};
use super::{ask_around, examine, rng};
use crate::lab::{COMPACTED, Draft, Log, Reader, Span, kafka, segment_bytes, version};

/// A segment rolls when an index is full, here after ten batches or so. The cleaner overflows such
/// indexes, so compacted logs roll by size.
const SMALL_SEGMENTS: [&str; 2] = ["segment.index.bytes=120", "index.interval.bytes=1"];

#[test]
#[ignore = "needs Kafka"]
fn plain() {
    let log = Log::new(3, &[]);
    Traffic { burst: 200, ..Traffic::default() }.write(&log, 60);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn one_record_a_batch() {
    let log = Log::new(2, &["index.interval.bytes=500"]);
    Traffic { partitions: 2, burst: 1, keys: 30, ..Traffic::default() }.write(&log, 300);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn wrong_clocks() {
    let log = Log::new(3, &SMALL_SEGMENTS);
    Traffic { clock: Clock::Wrong, burst: 150, ..Traffic::default() }.write(&log, 80);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn tied_timestamps() {
    let log = Log::new(4, &[]);
    Traffic { partitions: 4, clock: Clock::Coarse, ..Traffic::default() }.write(&log, 60);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn falling_timestamps() {
    let log = Log::new(2, &SMALL_SEGMENTS);
    let mut traffic = Traffic { partitions: 2, burst: 150, ..Traffic::default() };
    traffic.write(&log, 10);
    traffic.clock = Clock::Falling;
    traffic.write(&log, 40);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn runs_of_late_records_one_short_of_the_cut_and_just_long_enough() {
    let log = Log::new(2, &SMALL_SEGMENTS);
    let mut traffic = Traffic { partitions: 2, ..Traffic::default() };
    let producer = log.transactional_producer(&["batch.size=2000"]);
    // Markers and aborted records lie inside the runs; only visible records count.
    for (partition, before, aborted, after) in [(0, 500, 1, 499), (1, 999, 0, 0), (1, 1, 5, 999)] {
        traffic.write(&log, 20);
        let mut late = |count| -> Vec<_> {
            let (partition, timestamp) = (Some(partition), Some(EPOCH + YEAR));
            (0..count).map(|_| Draft { partition, timestamp, ..traffic.next_record() }).collect()
        };
        producer.send(&late(before)).commit().send(&late(aborted)).abort();
        producer.send(&late(after)).commit();
    }
    traffic.write(&log, 20);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn log_append_time() {
    let log = Log::new(3, &["message.timestamp.type=LogAppendTime"]);
    Traffic { clock: Clock::Wrong, ..Traffic::default() }.write_transactions(&log, 60);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn interleaved_and_aborted_transactions() {
    let log = Log::new(2, &SMALL_SEGMENTS);
    Traffic { partitions: 2, ..Traffic::default() }.write_transactions(&log, 150);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn open_transactions_and_markers_older_than_their_records() {
    let log = Log::new(3, &SMALL_SEGMENTS);
    let mut traffic =
        Traffic { now: EPOCH + 100 * YEAR, clock: Clock::Wrong, ..Traffic::default() };
    let mut leave_open = |partition, bursts| {
        traffic.write_transactions(&log, bursts);
        let record = Draft { partition: Some(partition), ..traffic.next_record() };
        log.transactional_producer(&[]).send(&[record]);
    };
    leave_open(0, 40);
    leave_open(1, 40);
    traffic.write(&log, 20);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn compacted_with_tombstones() {
    let log = Log::new(3, &[&COMPACTED[..], &[&segment_bytes(12_000)]].concat());
    Traffic { null_keys: false, ..Traffic::default() }.write(&log, 120);
    log.await_cleaner();
    assert_has_gaps(&log);
    examine(&log);
}

/// The cleaner's later rounds remove tombstones and markers, and leave empty batches.
#[test]
#[ignore = "needs Kafka"]
fn transactions_compacted_again_and_again() {
    let log = Log::new(2, &[COMPACTED, [&segment_bytes(12_000), "delete.retention.ms=0"]].concat());
    let mut traffic = Traffic {
        partitions: 2,
        clock: Clock::Wrong,
        keys: 40,
        null_keys: false,
        ..Traffic::default()
    };
    for _ in 0..3 {
        traffic.write_transactions(&log, 40);
        log.await_cleaner();
    }
    assert_has_gaps(&log);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn trimmed_and_empty_partitions() {
    let log = Log::new(5, &SMALL_SEGMENTS);
    let mut traffic = Traffic { partitions: 4, clock: Clock::Wrong, ..Traffic::default() };
    let producer = log.producer(&[]);
    // The last partition is never written.
    let mut burst = || {
        let mut burst = traffic.next_burst();
        burst.iter_mut().zip(0..).for_each(|(record, n)| record.partition = Some(n % 4));
        burst
    };
    let aborted = log.transactional_producer(&[]);
    for n in 0..80 {
        if n % 4 == 0 { &aborted } else { &producer }.send(&burst());
    }
    aborted.abort();
    producer.send(&burst());

    let ends: Vec<_> = log.read(Isolation::ReadCommitted).iter().map(|part| part.end).collect();
    for (partition, start) in (0..).zip([3, ends[1] / 2, ends[2] - 1, ends[3]]) {
        log.trim(partition, start);
    }
    examine(&log);
}

/// The broker searches only the first segment whose greatest timestamp is high enough, even when
/// the record that had that timestamp is deleted.
#[test]
#[ignore = "needs Kafka"]
fn a_time_look_up_that_answers_minus_one() {
    let log = Log::new(2, &SMALL_SEGMENTS);
    let mut traffic = Traffic { partitions: 2, ..Traffic::default() };
    log.producer(&[]).write(&format!("late@{}", EPOCH + YEAR));
    traffic.write(&log, 80);
    log.trim(0, 1);

    let middle = (EPOCH + traffic.now) / 2;
    assert!(log.rows().iter().any(|row| row.partition == 0 && row.timestamp > Some(middle)));
    let offsets = log.apache_offsets(&middle.to_string());
    assert!(offsets.starts_with(&format!("{}:1:", log.name)), "the broker found it: {offsets}");
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn record_sizes_that_jump() {
    let log = Log::new(2, &[]);
    let mut traffic = Traffic { partitions: 2, largest: 100_000, ..Traffic::default() };
    traffic.write(&log, 15);
    let huge = Draft { value: Some(vec![b'x'; 1_200_000]), ..traffic.next_record() };
    log.producer(&[]).send(&[huge]);
    traffic.largest = 10;
    traffic.write(&log, 15);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn many_partitions_of_which_most_were_added() {
    let log = Log::new(5, &[]);
    let mut traffic = Traffic { partitions: 5, burst: 150, ..Traffic::default() };
    traffic.write(&log, 15);
    log.grow(48);
    traffic.partitions = 48;
    traffic.write(&log, 15);
    examine(&log);
}

#[test]
#[ignore = "needs Kafka"]
fn preallocated_segments_that_the_broker_compresses() {
    let log = Log::new(3, &["preallocate=true", "segment.bytes=1048576", "compression.type=lz4"]);
    Traffic::default().write(&log, 50);
    // Not `examine`: DumpLogSegments fails on the zeros after the last batch.
    ask_around(&[&log], &[Truth::of(&log)], &Reader::both(kafka()), &kafka().sources());
}

#[test]
#[ignore = "needs Kafka"]
fn huge_gaps_and_hollow_batches() {
    let mut rng = rng();
    let mut partition = || -> Vec<Span> {
        let mut next = 0;
        let span = |_| {
            let first = next + rng.choice([0, 0, 1, 1000, 20_000_000]).unwrap();
            let last = first + rng.i64(0..30);
            next = last + 1;
            let share = rng.choice([0, 20, 100]).unwrap();
            (first, last, (first..=last).filter(|_| rng.u8(..100) < share).collect())
        };
        (0..60).map(span).collect()
    };
    let log = Log::of_spans(&[partition(), partition()]);
    Traffic { partitions: 2, ..Traffic::default() }.write(&log, 5);
    examine(&log);
}

/// What is left of a log after upgrades: it starts in v0 or v1, and goes on in v2.
#[test]
#[ignore = "needs Kafka"]
fn mixed_formats() {
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/clients");
    let mut partitions: Vec<Vec<PathBuf>> = Vec::new();
    for writer in ["java-v0", "java-v1"] {
        let segment = |codec| clients.join(format!("{writer}.{codec}-0/00000000000000000000.log"));
        partitions.extend(["none", "gzip", "snappy", "lz4"].map(|codec| vec![segment(codec)]));
    }
    let log = Log::of_segments(&partitions);
    Traffic { partitions: 8, ..Traffic::default() }.write(&log, 5);
    examine(&log);
}

/// A broker before 3.0 stores v0 or v1 if the topic says so. A later one always stores v2.
#[test]
#[ignore = "needs Kafka"]
fn the_oldest_formats_that_the_broker_writes() {
    let is_old = version() < (3, 0);
    for (format, magic) in [("0.9.0", 0), ("0.10.2", 1)].into_iter().take(1 + usize::from(is_old)) {
        let format = format!("message.format.version={format}");
        let format = is_old.then_some(format.as_str());
        let old = Log::new(2, &[&SMALL_SEGMENTS[..], format.as_slice()].concat());
        let mut traffic = Traffic {
            partitions: 2,
            clock: Clock::Wrong,
            headers: false,
            idempotent: false,
            codecs: &["none", "gzip", "snappy", "lz4"],
            ..Traffic::default()
        };
        traffic.write(&old, 60);
        let stored_magic = std::fs::read(&old.segments(0)[0]).unwrap()[16];
        assert_eq!(stored_magic, if is_old { magic } else { 2 });
        examine(&old);

        if is_old {
            let upgraded = Log::of_segments(&[old.segments(0), old.segments(1)]);
            traffic.idempotent = true;
            traffic.write_transactions(&upgraded, 30);
            examine(&upgraded);
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn several_topics() {
    let logs = [Log::new(3, &[]), Log::new(2, &[]), Log::new(4, &[]), Log::new(2, &[])];
    Traffic { clock: Clock::Coarse, ..Traffic::default() }.write(&logs[0], 20);
    Traffic { partitions: 2, ..Traffic::default() }.write_transactions(&logs[1], 20);
    Traffic { partitions: 4, clock: Clock::Coarse, ..Traffic::default() }.write(&logs[2], 20);
    let truth = logs.each_ref().map(Truth::of);
    ask_around(&logs.each_ref(), &truth, &Reader::both(kafka()), &kafka().sources());
}

fn assert_has_gaps(log: &Log) {
    for partition in log.read(Isolation::ReadUncommitted) {
        assert!((partition.rows.len() as i64) < partition.end * 3 / 4, "too little was compacted");
    }
}
