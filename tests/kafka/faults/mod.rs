//! Tests of faults that happen in the middle of a scan. The scan must return either the right
//! answer, or a correct prefix of it and then an error.

mod brokers;
mod changing_log;
mod elections;
mod index;
mod live_directory;

use kseek::{Error, Query, Summary};

use crate::harness::{
    ConsumedRecord, LibraryReader, LibraryScan, ProducerRecord, TestCluster, TestTopic,
    assert_same_records, segment_bytes,
};

/// The number of records in a [`long_topic`].
const RECORDS: i64 = 1500;

/// Creates a topic with many segments of small batches and rising timestamps. Each key is written
/// five times.
fn long_topic(kafka: &'static TestCluster, partitions: i32, settings: &[&str]) -> TestTopic {
    let topic = TestTopic::on(kafka, partitions, &[settings, &[&segment_bytes(20_000)]].concat());
    topic.producer(&["batch.size=2000"]).send(&numbered_records(partitions, 0..RECORDS));
    topic
}

/// Returns one record for each number, assigned to the partitions in turn. A record's timestamp and
/// value are its number.
fn numbered_records(partitions: i32, numbers: std::ops::Range<i64>) -> Vec<ProducerRecord> {
    let record = |n: i64| ProducerRecord {
        partition: Some(n as i32 % partitions),
        timestamp: Some(n),
        key: Some(format!("key-{}", n % (RECORDS / 5)).into()),
        value: Some(format!("{n:0200}").into()),
        headers: Vec::new(),
    };
    numbers.map(record).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Forward,
    Backward,
}

const DIRECTIONS: [Direction; 2] = [Direction::Forward, Direction::Backward];

impl Direction {
    /// Returns a query that prefetches very little, so that a paused scan still has most of the
    /// topic to read.
    fn query(self) -> Query {
        let query = if self == Self::Forward { Query::forward() } else { Query::backward() };
        query.fetch_size(4000).memory(1)
    }

    /// Returns the records of a [`long_topic`] in the order of a scan in this direction.
    fn records(self, topic: &TestTopic) -> Vec<ConsumedRecord> {
        let mut records = topic.records();
        records.sort_by_key(|record| record.timestamp);
        if self == Self::Backward {
            records.reverse();
        }
        records
    }
}

/// A scan that has returned its first few records, and is not polled until it is resumed.
struct PausedScan {
    direction: Direction,
    scan: LibraryScan,
    outcome: ScanOutcome,
}

/// The result of a scan, and what the topic held when the scan began.
struct ScanOutcome {
    /// The scan's direction and source, for failure messages.
    context: String,
    /// The topic's records before the fault, in the scan's order.
    before: Vec<ConsumedRecord>,
    found: Vec<ConsumedRecord>,
    error: Option<Error>,
    summary: Summary,
    retries: u64,
}

impl PausedScan {
    fn in_both_directions(reader: &LibraryReader, topic: &TestTopic) -> [Self; 2] {
        DIRECTIONS.map(|direction| Self::start(reader, topic, direction))
    }

    fn start(reader: &LibraryReader, topic: &TestTopic, direction: Direction) -> Self {
        let before = direction.records(topic);
        let mut scan = reader.scan(topic, direction.query());
        let found = scan.by_ref().take(10).map(Result::unwrap).collect();
        let context = format!("{direction:?} {reader}");
        let outcome = ScanOutcome {
            context,
            before,
            found,
            error: None,
            summary: Summary::default(),
            retries: 0,
        };
        Self { direction, scan, outcome }
    }

    /// Runs the scan to its end.
    fn resume(mut self) -> ScanOutcome {
        let error = self.scan.finish(&mut self.outcome.found);
        let summary = self.scan.summary();
        let retries = self.scan.stats().retries();
        ScanOutcome { error, summary, retries, ..self.outcome }
    }
}

impl ScanOutcome {
    /// Asserts that the scan succeeded and returned every record.
    #[track_caller]
    fn assert_complete(&self) {
        assert!(self.error.is_none(), "{}: {:?}", self.context, self.error);
        assert_same_records(&self.found, &self.before, &self.context);
    }

    /// Asserts that the scan returned a correct prefix of the records, and not all of them.
    #[track_caller]
    fn assert_prefix(&self) {
        assert!(self.found.len() < self.before.len(), "{}: the fault came too late", self.context);
        assert_same_records(&self.found, &self.before[..self.found.len()], &self.context);
    }

    /// Asserts that the scan returned a correct prefix and then an error, and returns the error.
    #[track_caller]
    fn expect_failure(&self) -> &Error {
        self.assert_prefix();
        self.error.as_ref().unwrap_or_else(|| panic!("{}: ended with no error", self.context))
    }
}
