//! Tests of reading a log directory while its broker rolls, compacts and deletes segments.

use std::collections::HashSet;
use std::thread;

use kseek::{DoubtKind, ErrorKind, Query};

use super::{DIRECTIONS, Direction, RECORDS, long_topic, numbered_records};
use crate::harness::{
    COMPACTED, ConsumedRecord, LibraryReader, TestTopic, shared_cluster, wait_until,
};

/// The number of records that are written while the scans run.
const CONCURRENT_RECORDS: i64 = 12_000;

#[test]
#[ignore = "needs Kafka"]
fn while_it_compacts() {
    let topic = long_topic(shared_cluster(), 1, &COMPACTED);
    let keys: Vec<_> = (0..RECORDS / 5).map(|n| format!("key-{n}")).collect();
    let latest = Query::backward().keys(&keys).limit_per_key(1);
    check_while_writing(&topic, |scan| {
        if let Some(records) = scan(latest.clone()) {
            let found: HashSet<_> = records.iter().map(|record| &record.key).collect();
            assert_eq!(found.len(), keys.len(), "every key is in the log at every moment");
        }
        for direction in DIRECTIONS {
            let Some(records) = scan(direction.query()) else { continue };
            let offsets: HashSet<_> = records.iter().map(|record| record.offset).collect();
            assert_eq!(offsets.len(), records.len(), "{direction:?}: a record came twice");
            let found: HashSet<_> = records.iter().map(|record| &record.key).collect();
            assert_eq!(found.len(), keys.len(), "{direction:?}: a key is missing");
            assert!(
                direction == Direction::Backward
                    || records.is_sorted_by_key(|record| record.offset)
            );
        }
    });
    assert!(topic.records().len() < CONCURRENT_RECORDS as usize, "nothing was compacted");
}

#[test]
#[ignore = "needs Kafka"]
fn while_it_deletes() {
    let topic = long_topic(shared_cluster(), 1, &["retention.bytes=100000"]);
    check_while_writing(&topic, |scan| {
        for direction in DIRECTIONS {
            let Some(records) = scan(direction.query()) else { continue };
            // When retention deletes a backward scan's unread records, the scan continues with
            // those written since it began.
            let mut runs = records.chunk_by(|a, b| a.offset.abs_diff(b.offset) == 1);
            let first = runs.next().expect("the log is never empty")[0].offset;
            let is_added = |records: &[ConsumedRecord]| {
                direction == Direction::Backward && records[0].offset > first
            };
            assert!(runs.all(is_added), "{direction:?}: a hole");
        }
    });
    assert!(topic.segments(0)[0].file_stem().is_some_and(|stem| stem != "00000000000000000000"));
    wait_until("what retention has deleted is not taken to be missing", || {
        let mut scan =
            LibraryReader::files(shared_cluster()).scan(&topic, Query::forward().strict());
        scan.finish(&mut Vec::new()).is_none()
    });
}

/// Calls `check` repeatedly while records are written, and passes it a function that runs a query
/// on the log directory. That function returns `None` if the scan failed because the log changed,
/// which is allowed, but not for every scan.
fn check_while_writing(
    topic: &TestTopic,
    check: impl Fn(&mut dyn FnMut(Query) -> Option<Vec<ConsumedRecord>>),
) {
    let producer = topic.producer(&["batch.size=2000"]);
    let mut answered = 0;
    let mut scan = |query| {
        let mut records = Vec::new();
        let error = LibraryReader::files(shared_cluster()).scan(topic, query).finish(&mut records);
        for record in &records {
            assert_eq!(record.value, Some(format!("{:0200}", record.offset).into()), "{record:?}");
        }
        if let Some(error) = error {
            // A broker records the log's new start offset a moment after it has deleted a segment.
            let start_is_stale = error.doubt() == Some(DoubtKind::Missing);
            assert!(start_is_stale || error.kind() == ErrorKind::LogChanged, "{error}");
            return None;
        }
        answered += 1;
        Some(records)
    };
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for first in (RECORDS..RECORDS + CONCURRENT_RECORDS).step_by(50) {
                producer.send(&numbered_records(1, first..first + 50));
            }
        });
        while !writer.is_finished() {
            check(&mut scan);
        }
    });
    assert!(answered > 0, "every scan was refused");
}
