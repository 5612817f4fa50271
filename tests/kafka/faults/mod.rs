//! Things that go wrong in mid-scan. The answer is right, or it is a correct prefix and an error.

mod brokers;
mod changing_log;
mod index;
mod live_directory;

use kseek::{Error, Query, Summary};

use crate::lab::{Draft, Kafka, Log, Reader, Row, Scan, assert_same, segment_bytes};

const RECORDS: i64 = 1500;

/// Many segments of small batches, with times that rise. Each key is written five times.
fn long_log(kafka: &'static Kafka, partitions: i32, settings: &[&str]) -> Log {
    let log = Log::on(kafka, partitions, &[settings, &[&segment_bytes(20_000)]].concat());
    log.producer(&["batch.size=2000"]).send(&records(partitions, 0..RECORDS));
    log
}

fn records(partitions: i32, numbers: std::ops::Range<i64>) -> Vec<Draft> {
    let record = |n: i64| Draft {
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
    /// A scan that reads little ahead of its reader.
    fn query(self) -> Query {
        let query = if self == Self::Forward { Query::forward() } else { Query::backward() };
        query.fetch_size(4000).memory(1)
    }

    /// The records of a [`long_log`], in the order of a scan.
    fn rows(self, log: &Log) -> Vec<Row> {
        let mut rows = log.rows();
        rows.sort_by_key(|row| row.timestamp);
        if self == Self::Backward {
            rows.reverse();
        }
        rows
    }
}

/// A scan that has given a few records, and waits for its reader.
struct Paused {
    direction: Direction,
    scan: Scan,
    ending: Ending,
}

/// How a scan ended, beside what the log held when it began.
struct Ending {
    context: String,
    before: Vec<Row>,
    found: Vec<Row>,
    error: Option<Error>,
    summary: Summary,
    retries: u64,
}

impl Paused {
    fn both_ways(reader: &Reader, log: &Log) -> [Self; 2] {
        DIRECTIONS.map(|direction| Self::start(reader, log, direction))
    }

    fn start(reader: &Reader, log: &Log, direction: Direction) -> Self {
        let before = direction.rows(log);
        let mut scan = reader.scan(log, direction.query());
        let found = scan.by_ref().take(10).map(Result::unwrap).collect();
        let context = format!("{direction:?} {reader}");
        let (error, summary, retries) = Default::default();
        Self { direction, scan, ending: Ending { context, before, found, error, summary, retries } }
    }

    fn resume(mut self) -> Ending {
        let error = self.scan.finish(&mut self.ending.found);
        let (summary, retries) = (self.scan.summary(), self.scan.stats().retries());
        Ending { error, summary, retries, ..self.ending }
    }
}

impl Ending {
    #[track_caller]
    fn assert_whole(&self) {
        assert!(self.error.is_none(), "{}: {:?}", self.context, self.error);
        assert_same(&self.found, &self.before, &self.context);
    }

    #[track_caller]
    fn assert_prefix(&self) {
        assert!(self.found.len() < self.before.len(), "{}: the fault came too late", self.context);
        assert_same(&self.found, &self.before[..self.found.len()], &self.context);
    }

    /// The error, which came after a correct prefix.
    #[track_caller]
    fn failure(&self) -> &Error {
        self.assert_prefix();
        self.error.as_ref().unwrap_or_else(|| panic!("{}: ended with no error", self.context))
    }
}
