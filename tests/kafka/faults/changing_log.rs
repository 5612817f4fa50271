//! Tests of scans during which the topic is trimmed, compacted, deleted or written to.

use std::sync::Once;
use std::thread;

use kseek::{ErrorKind, Filter, Isolation, Query};

use super::{
    DIRECTIONS, Direction, PausedScan, RECORDS, ScanOutcome, long_topic, numbered_records,
};
use crate::doubts::doubted_offsets;
use crate::harness::{
    COMPACTED, LibraryReader, TestTopic, assert_same_records, segment_bytes, shared_cluster,
    wait_until,
};

/// Pauses a scan in each direction on each source, runs `fault`, and then finishes the scans.
fn scans_interrupted_by(topic: &TestTopic, fault: impl FnOnce()) -> Vec<(Direction, ScanOutcome)> {
    let scans = LibraryReader::both(shared_cluster())
        .map(|reader| PausedScan::in_both_directions(&reader, topic));
    fault();
    scans.into_iter().flatten().map(|scan| (scan.direction, scan.resume())).collect()
}

#[test]
#[ignore = "needs Kafka"]
fn delete_records_overtakes_the_scan() {
    let topic = long_topic(shared_cluster(), 1, &[]);
    assert_overtaken(&topic, scans_interrupted_by(&topic, || topic.delete_records(0, RECORDS / 2)));
}

#[test]
#[ignore = "needs Kafka"]
fn retention_overtakes_the_scan() {
    let topic = long_topic(shared_cluster(), 1, &[]);
    let segments = topic.segments(0).len();
    let outcomes = scans_interrupted_by(&topic, || {
        topic.configure(&["retention.bytes=100000"]);
        wait_until("retention has struck", || topic.segments(0).len() <= segments / 2);
    });
    assert_overtaken(&topic, outcomes);
}

/// Checks scans whose unread records were deleted. A backward scan just ends early, with a doubt
/// that says so. A forward scan would skip records, so it must fail.
fn assert_overtaken(topic: &TestTopic, outcomes: Vec<(Direction, ScanOutcome)>) {
    let survivors = topic.records().len();
    for (direction, outcome) in outcomes {
        let context = &outcome.context;
        if direction == Direction::Forward {
            assert_eq!(outcome.expect_failure().kind(), ErrorKind::LogChanged, "{context}");
        } else {
            outcome.assert_prefix();
            assert!(outcome.error.is_none(), "{context}: {:?}", outcome.error);
            assert!(outcome.found.len() >= survivors, "{context}: {} records", outcome.found.len());
            assert!(
                doubted_offsets(&outcome.summary, kseek::DoubtKind::Overtaken).is_some(),
                "{context}"
            );
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_cleaner_compacts() {
    let topic = long_topic(shared_cluster(), 1, &[]);
    let outcomes = scans_interrupted_by(&topic, || {
        topic.configure(&COMPACTED);
        topic.await_cleaner();
    });
    let survivors = topic.records();
    assert!(survivors.len() < RECORDS as usize / 2);
    for (_, ScanOutcome { context, before, found, error, .. }) in outcomes {
        assert!(error.is_none(), "{context}: {error:?}");
        let mut rest = before.iter();
        assert!(
            found.iter().all(|record| rest.any(|old| old == record)),
            "{context}: out of order"
        );
        assert!(
            survivors.iter().all(|record| found.contains(record)),
            "{context}: a record is missing"
        );
    }
}

/// The key is in the log at every moment, but each part of the log lacks it at the time when the
/// scan reads that part.
#[test]
#[ignore = "needs Kafka"]
fn a_key_is_rewritten_and_compacted_ahead_of_its_look_up() {
    for reader in [LibraryReader::cluster, LibraryReader::files] {
        let topic = TestTopic::new(1, &[&segment_bytes(20_000)]);
        let producer = topic.producer(&["batch.size=2000"]);
        producer.write("k=old@0").send(&numbered_records(1, 0..RECORDS)).write("trigger@0");

        let racing = topic.clone();
        let once = Once::new();
        let race = Filter::custom(move |_| {
            once.call_once(|| {
                producer.write("k=new@0").send(&numbered_records(1, 0..RECORDS / 2));
                racing.configure(&COMPACTED);
                racing.await_cleaner();
            });
            true
        });
        let query = Direction::Backward.query().keys(["k", "trigger"]).limit_per_key(1);
        let reader = reader(shared_cluster());
        let found = reader.read(&topic, query.filter(race).threads(0));
        assert_eq!(found[0].value.as_deref(), Some(&b"new"[..]), "{reader}: {found:?}");
    }
}

/// A table runs its filters only on the records that it has chosen, so the filter starts the
/// compaction just before the first of those records is returned.
#[test]
#[ignore = "needs Kafka"]
fn the_cleaner_removes_the_records_that_a_table_has_chosen() {
    for (reader, rewrites_keys) in [LibraryReader::cluster, LibraryReader::files]
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let topic = long_topic(shared_cluster(), 1, &[]);
        let latest = topic.records().split_off((RECORDS - RECORDS / 5) as usize);

        let racing = topic.clone();
        let once = Once::new();
        let race = Filter::custom(move |_| {
            once.call_once(|| {
                if rewrites_keys {
                    racing
                        .producer(&["batch.size=2000"])
                        .send(&numbered_records(1, RECORDS..2 * RECORDS));
                }
                racing.configure(&COMPACTED);
                racing.await_cleaner();
            });
            true
        });
        let query = Direction::Forward.query().latest_per_key().filter(race).threads(0);
        let reader = reader(shared_cluster());
        let mut found = Vec::new();
        let error = reader.scan(&topic, query).finish(&mut found);

        assert!(topic.records().len() < RECORDS as usize / 2, "{reader}: the cleaner did not run");
        assert!(error.is_none(), "{reader}: {error:?}");
        assert_same_records(&found, &latest, &reader);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_topic_is_deleted() {
    let topic = long_topic(shared_cluster(), 1, &[]);
    for (_, outcome) in scans_interrupted_by(&topic, || topic.delete()) {
        assert_eq!(outcome.expect_failure().kind(), ErrorKind::LogChanged, "{}", outcome.context);
    }
    assert!(!shared_cluster().topics().contains(&topic.name));
}

#[test]
#[ignore = "needs Kafka"]
fn the_topic_is_deleted_and_made_again() {
    let topic = long_topic(shared_cluster(), 1, &[]);
    let outcomes = scans_interrupted_by(&topic, || {
        topic.delete();
        topic.create(1, &[]);
        // Every offset of the old log is in the new one too.
        topic.producer(&["batch.size=2000"]).send(&numbered_records(1, RECORDS..3 * RECORDS));
    });
    for (_, outcome) in outcomes {
        assert_eq!(outcome.expect_failure().kind(), ErrorKind::LogChanged, "{}", outcome.context);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_producer_never_pauses() {
    let topic = long_topic(shared_cluster(), 2, &[]);
    let producer = topic.producer(&[]);
    let scan_everything = || {
        let readers = LibraryReader::both(shared_cluster());
        let mut answers = Vec::new();
        for (reader, direction) in readers.iter().flat_map(|r| DIRECTIONS.map(|d| (r, d))) {
            let mut scan = reader.scan(&topic, direction.query());
            let mut found = Vec::new();
            assert!(scan.finish(&mut found).is_none());
            answers.push((format!("{direction:?} {reader}"), found, scan.summary()));
            assert_eq!(reader.read(&topic, Query::backward().key("absent")), []);
        }
        answers
    };
    let answers = thread::scope(|scope| {
        let scans = scope.spawn(scan_everything);
        for first in (RECORDS..).step_by(4).take_while(|_| !scans.is_finished()) {
            producer.send(&numbered_records(2, first..first + 4));
        }
        scans.join().unwrap()
    });

    let partitions = topic.read(Isolation::ReadCommitted);
    for (context, mut found, summary) in answers {
        let ends = summary.partitions().iter().map(|part| part.range().end as usize);
        let expected = partitions.iter().zip(ends).flat_map(|(part, end)| &part.records[..end]);
        found.sort_by_key(|record| (record.partition, record.offset));
        assert!(found.len() >= RECORDS as usize, "{context}");
        assert_same_records(&found, &Vec::from_iter(expected), context);
    }
}
