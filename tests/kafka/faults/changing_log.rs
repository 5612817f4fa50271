//! Logs that are trimmed, compacted, deleted or extended under a scan.

use std::sync::Once;
use std::thread;

use kseek::{ErrorKind, Filter, Isolation, Query};

use super::{DIRECTIONS, Direction, Ending, Paused, RECORDS, long_log, records};
use crate::doubts::doubted_offsets;
use crate::lab::{COMPACTED, Log, Reader, assert_same, kafka, segment_bytes, wait_until};

/// Holds a scan in each direction and on each driver while `fault` happens.
fn across(log: &Log, fault: impl FnOnce()) -> Vec<(Direction, Ending)> {
    let scans = Reader::both(kafka()).map(|reader| Paused::both_ways(&reader, log));
    fault();
    scans.into_iter().flatten().map(|scan| (scan.direction, scan.resume())).collect()
}

#[test]
#[ignore = "needs Kafka"]
fn delete_records_overtakes_the_scan() {
    let log = long_log(kafka(), 1, &[]);
    assert_overtaken(&log, across(&log, || log.trim(0, RECORDS / 2)));
}

#[test]
#[ignore = "needs Kafka"]
fn retention_overtakes_the_scan() {
    let log = long_log(kafka(), 1, &[]);
    let segments = log.segments(0).len();
    let endings = across(&log, || {
        log.configure(&["retention.bytes=100000"]);
        wait_until("retention has struck", || log.segments(0).len() <= segments / 2);
    });
    assert_overtaken(&log, endings);
}

/// Going backward the partition ends; going forward there would be a hole, so it is an error.
fn assert_overtaken(log: &Log, endings: Vec<(Direction, Ending)>) {
    let survivors = log.rows().len();
    for (direction, ending) in endings {
        let context = &ending.context;
        if direction == Direction::Forward {
            assert_eq!(ending.failure().kind(), ErrorKind::LogChanged, "{context}");
        } else {
            ending.assert_prefix();
            assert!(ending.error.is_none(), "{context}: {:?}", ending.error);
            assert!(ending.found.len() >= survivors, "{context}: {} records", ending.found.len());
            assert!(
                doubted_offsets(&ending.summary, kseek::DoubtKind::Overtaken).is_some(),
                "{context}"
            );
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_cleaner_compacts() {
    let log = long_log(kafka(), 1, &[]);
    let endings = across(&log, || {
        log.configure(&COMPACTED);
        log.await_cleaner();
    });
    let survivors = log.rows();
    assert!(survivors.len() < RECORDS as usize / 2);
    for (_, Ending { context, before, found, error, .. }) in endings {
        assert!(error.is_none(), "{context}: {error:?}");
        let mut rest = before.iter();
        assert!(found.iter().all(|row| rest.any(|old| old == row)), "{context}: out of order");
        assert!(survivors.iter().all(|row| found.contains(row)), "{context}: a record is missing");
    }
}

/// The key is in the log at every moment, yet in no part of it at the time that part is read.
#[test]
#[ignore = "needs Kafka"]
fn a_key_is_rewritten_and_compacted_ahead_of_its_look_up() {
    for reader in [Reader::cluster, Reader::files] {
        let log = Log::new(1, &[&segment_bytes(20_000)]);
        let producer = log.producer(&["batch.size=2000"]);
        producer.write("k=old@0").send(&records(1, 0..RECORDS)).write("trigger@0");

        let (racing, once) = (log.clone(), Once::new());
        let race = Filter::custom(move |_| {
            once.call_once(|| {
                producer.write("k=new@0").send(&records(1, 0..RECORDS / 2));
                racing.configure(&COMPACTED);
                racing.await_cleaner();
            });
            true
        });
        let query = Direction::Backward.query().keys(["k", "trigger"]).limit_per_key(1);
        let reader = reader(kafka());
        let found = reader.read(&log, query.filter(race).threads(0));
        assert_eq!(found[0].value.as_deref(), Some(&b"new"[..]), "{reader}: {found:?}");
    }
}

/// Filters run on the chosen records, so the race begins when the first of those is about to be given.
#[test]
#[ignore = "needs Kafka"]
fn the_cleaner_removes_the_records_that_a_table_has_chosen() {
    for (reader, rewrites_keys) in
        [Reader::cluster, Reader::files].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let log = long_log(kafka(), 1, &[]);
        let latest = log.rows().split_off((RECORDS - RECORDS / 5) as usize);

        let (racing, once) = (log.clone(), Once::new());
        let race = Filter::custom(move |_| {
            once.call_once(|| {
                if rewrites_keys {
                    racing.producer(&["batch.size=2000"]).send(&records(1, RECORDS..2 * RECORDS));
                }
                racing.configure(&COMPACTED);
                racing.await_cleaner();
            });
            true
        });
        let query = Direction::Forward.query().latest_per_key().filter(race).threads(0);
        let (reader, mut found) = (reader(kafka()), Vec::new());
        let error = reader.scan(&log, query).finish(&mut found);

        assert!(log.rows().len() < RECORDS as usize / 2, "{reader}: the cleaner did not run");
        assert!(error.is_none(), "{reader}: {error:?}");
        assert_same(&found, &latest, &reader);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_topic_is_deleted() {
    let log = long_log(kafka(), 1, &[]);
    for (_, ending) in across(&log, || log.delete()) {
        assert_eq!(ending.failure().kind(), ErrorKind::LogChanged, "{}", ending.context);
    }
    assert!(!kafka().topics().contains(&log.name));
}

#[test]
#[ignore = "needs Kafka"]
fn the_topic_is_deleted_and_made_again() {
    let log = long_log(kafka(), 1, &[]);
    let endings = across(&log, || {
        log.delete();
        log.create(1, &[]);
        // Every offset of the old log is in the new one too.
        log.producer(&["batch.size=2000"]).send(&records(1, RECORDS..3 * RECORDS));
    });
    for (_, ending) in endings {
        assert_eq!(ending.failure().kind(), ErrorKind::LogChanged, "{}", ending.context);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_producer_never_pauses() {
    let log = long_log(kafka(), 2, &[]);
    let producer = log.producer(&[]);
    let scan_everything = || {
        let readers = Reader::both(kafka());
        let mut answers = Vec::new();
        for (reader, direction) in readers.iter().flat_map(|r| DIRECTIONS.map(|d| (r, d))) {
            let (mut scan, mut found) = (reader.scan(&log, direction.query()), Vec::new());
            assert!(scan.finish(&mut found).is_none());
            answers.push((format!("{direction:?} {reader}"), found, scan.summary()));
            assert_eq!(reader.read(&log, Query::backward().key("absent")), []);
        }
        answers
    };
    let answers = thread::scope(|scope| {
        let scans = scope.spawn(scan_everything);
        for first in (RECORDS..).step_by(4).take_while(|_| !scans.is_finished()) {
            producer.send(&records(2, first..first + 4));
        }
        scans.join().unwrap()
    });

    let partitions = log.read(Isolation::ReadCommitted);
    for (context, mut found, summary) in answers {
        let ends = summary.partitions().iter().map(|part| part.range().end as usize);
        let expected = partitions.iter().zip(ends).flat_map(|(part, end)| &part.rows[..end]);
        found.sort_by_key(|row| (row.partition, row.offset));
        assert!(found.len() >= RECORDS as usize, "{context}");
        assert_same(&found, &Vec::from_iter(expected), context);
    }
}
