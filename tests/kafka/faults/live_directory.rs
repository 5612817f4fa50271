//! A log directory that its broker is rolling, compacting and deleting all the while.

use std::collections::HashSet;
use std::thread;

use kseek::{DoubtKind, ErrorKind, Query};

use super::{DIRECTIONS, Direction, RECORDS, long_log, records};
use crate::lab::{COMPACTED, Log, Reader, Row, kafka, wait_until};

/// The offsets written while the scans go on.
const CHURN: i64 = 12_000;

#[test]
#[ignore = "needs Kafka"]
fn while_it_compacts() {
    let log = long_log(kafka(), 1, &COMPACTED);
    let keys: Vec<_> = (0..RECORDS / 5).map(|n| format!("key-{n}")).collect();
    let latest = Query::backward().keys(&keys).limit_per_key(1);
    churn(&log, |scan| {
        if let Some(rows) = scan(latest.clone()) {
            let found: HashSet<_> = rows.iter().map(|row| &row.key).collect();
            assert_eq!(found.len(), keys.len(), "every key is in the log at every moment");
        }
        for direction in DIRECTIONS {
            let Some(rows) = scan(direction.query()) else { continue };
            let offsets: HashSet<_> = rows.iter().map(|row| row.offset).collect();
            assert_eq!(offsets.len(), rows.len(), "{direction:?}: a record came twice");
            let found: HashSet<_> = rows.iter().map(|row| &row.key).collect();
            assert_eq!(found.len(), keys.len(), "{direction:?}: a key is missing");
            assert!(direction == Direction::Backward || rows.is_sorted_by_key(|row| row.offset));
        }
    });
    assert!(log.rows().len() < CHURN as usize, "nothing was compacted");
}

#[test]
#[ignore = "needs Kafka"]
fn while_it_deletes() {
    let log = long_log(kafka(), 1, &["retention.bytes=100000"]);
    churn(&log, |scan| {
        for direction in DIRECTIONS {
            let Some(rows) = scan(direction.query()) else { continue };
            // A backward scan that was overtaken goes on with what has been written since it began.
            let mut stretches = rows.chunk_by(|a, b| a.offset.abs_diff(b.offset) == 1);
            let first = stretches.next().expect("the log is never empty")[0].offset;
            let is_added =
                |rows: &[Row]| direction == Direction::Backward && rows[0].offset > first;
            assert!(stretches.all(is_added), "{direction:?}: a hole");
        }
    });
    assert!(log.segments(0)[0].file_stem().is_some_and(|stem| stem != "00000000000000000000"));
    wait_until("what retention has deleted is not taken to be missing", || {
        let mut scan = Reader::files(kafka()).scan(&log, Query::forward().strict());
        scan.finish(&mut Vec::new()).is_none()
    });
}

/// Calls `check` over and over while records are written. The scans that it makes give no rows if
/// they are refused, which is allowed for a log that changed, but not every time.
fn churn(log: &Log, check: impl Fn(&mut dyn FnMut(Query) -> Option<Vec<Row>>)) {
    let producer = log.producer(&["batch.size=2000"]);
    let mut answered = 0;
    let mut scan = |query| {
        let mut rows = Vec::new();
        let error = Reader::files(kafka()).scan(log, query).finish(&mut rows);
        for row in &rows {
            assert_eq!(row.value, Some(format!("{:0200}", row.offset).into()), "{row:?}");
        }
        if let Some(error) = error {
            // A broker notes the log's new start a moment after it has deleted a segment.
            let is_unnoted = error.doubt() == Some(DoubtKind::Missing);
            assert!(is_unnoted || error.kind() == ErrorKind::LogChanged, "{error}");
            return None;
        }
        answered += 1;
        Some(rows)
    };
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for first in (RECORDS..RECORDS + CHURN).step_by(50) {
                producer.send(&records(1, first..first + 50));
            }
        });
        while !writer.is_finished() {
            check(&mut scan);
        }
    });
    assert!(answered > 0, "every scan was refused");
}
