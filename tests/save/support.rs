//! Small logs, and the answers that they give.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kseek::blocking::Topic;
use kseek::logdir::{LogDir, LogWriter};
use kseek::{DoubtKind, Query, Record, RecordBuilder, Result, TransactionState};
use tempfile::TempDir;

/// Opens the topic `t`.
pub(crate) fn open(directory: impl AsRef<Path>) -> Topic {
    LogDir::open([directory]).unwrap().topic("t").unwrap()
}

/// Makes a log directory.
pub(crate) fn log(write: impl FnOnce(&mut LogWriter) -> Result<()>) -> TempDir {
    let directory = TempDir::new().unwrap();
    write(&mut LogWriter::create(&directory).unwrap()).unwrap();
    directory
}

/// Makes a log of one partition, with a batch for each offset.
pub(crate) fn plain_log(offsets: Range<i64>) -> TempDir {
    log(|log| offsets.into_iter().try_for_each(|offset| log.write(&[record(offset).build()])))
}

/// A record of partition 0, whose key and timestamp are its offset.
pub(crate) fn record(offset: i64) -> RecordBuilder {
    Record::builder("t", 0, offset).key(offset.to_string()).value("v").timestamp(offset)
}

pub(crate) fn in_transaction(record: RecordBuilder, producer_id: i64) -> Record {
    record.producer_id(producer_id).transaction(TransactionState::Open).build()
}

/// The offsets that a query finds, and the kinds of its doubts.
pub(crate) fn answer(directory: impl AsRef<Path>, query: Query) -> (Vec<i64>, Vec<DoubtKind>) {
    let mut scan = open(directory).scan(query.lenient());
    let offsets = scan.by_ref().map(|record| record.unwrap().offset()).collect();
    (offsets, scan.summary().doubts().map(|doubt| doubt.kind()).collect())
}

pub(crate) fn segment(directory: impl AsRef<Path>, base_offset: i64) -> PathBuf {
    directory.as_ref().join(format!("t-0/{base_offset:020}.log"))
}

/// Every file below a directory, with its contents.
pub(crate) fn files(directory: impl AsRef<Path>) -> Vec<(PathBuf, Vec<u8>)> {
    let mut all = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        match fs::read(&path) {
            Ok(bytes) => all.push((path, bytes)),
            Err(_) => all.extend(files(path)),
        }
    }
    all.sort();
    all
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
