//! Tests a filter on a single record, by scanning a log directory that holds only that record.

use kseek::logdir::LogDir;
use kseek::{Filter, Query, Record};
use tempfile::TempDir;

use crate::encode::{Rec, V2};

/// A temporary log directory with one record, which has the given record's key, value and headers.
pub(crate) struct OneRecord(TempDir);

impl OneRecord {
    pub(crate) fn new(record: &Record) -> Self {
        let headers = record.headers().map(|it| (it.key().into(), it.value().map(Vec::from)));
        let stored = Rec {
            key: record.key().map(Vec::from),
            value: record.value().map(Vec::from),
            headers: headers.collect(),
            ..Rec::default()
        };
        let directory = tempfile::tempdir().unwrap();
        let partition = directory.path().join("t-0");
        std::fs::create_dir(&partition).unwrap();
        let segment = partition.join("00000000000000000000.log");
        std::fs::write(segment, V2::new(vec![stored]).encode()).unwrap();
        Self(directory)
    }

    /// Runs the filter on the calling thread, and returns whether the record passes. Returns `None`
    /// if the filter cannot decide, so that the scan reports a doubt.
    pub(crate) fn passes(&self, filter: &Filter) -> Result<Option<bool>, kseek::Error> {
        let topic = LogDir::open([self.0.path()])?.topic("t")?;
        let query = Query::forward().filter(filter.clone()).threads(0).strict();
        match topic.scan(query).next().transpose() {
            Err(error) if error.doubt().is_some() => Ok(None),
            found => found.map(|found| Some(found.is_some())),
        }
    }
}
