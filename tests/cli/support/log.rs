//! Builds small partitions for tests, with one record in each batch.

use super::encode::{Rec, V2};

/// 2026-03-01T14:00:00Z
const EPOCH_MS: i64 = 1_772_373_600_000;

#[derive(Default)]
pub(crate) struct TestPartition {
    pub(crate) bytes: Vec<u8>,
    next_offset: i64,
}

#[derive(Default)]
pub(crate) struct TestRecord<'a> {
    /// The timestamp, in seconds after 14:00 on the demo topic's day.
    pub(crate) second: i64,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    pub(crate) headers: &'a [(&'a str, Option<&'a [u8]>)],
    /// Whether the record is in a transaction that never ends.
    pub(crate) uncommitted: bool,
}

pub(crate) fn partition() -> TestPartition {
    TestPartition::default()
}

impl TestPartition {
    pub(crate) fn put(self, second: i64, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.add(TestRecord {
            second,
            key: Some(key.as_ref()),
            value: Some(value.as_ref()),
            ..TestRecord::default()
        })
    }

    pub(crate) fn delete(self, second: i64, key: &str) -> Self {
        self.add(TestRecord { second, key: Some(key.as_bytes()), ..TestRecord::default() })
    }

    pub(crate) fn add(mut self, record: TestRecord<'_>) -> Self {
        let headers =
            record.headers.iter().map(|&(name, value)| (name.into(), value.map(Vec::from)));
        let batch = V2::new(vec![Rec {
            offset: self.next_offset,
            timestamp: EPOCH_MS + record.second * 1000,
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: headers.collect(),
        }]);
        self.bytes
            .extend(if record.uncommitted { batch.in_transaction(0) } else { batch }.encode());
        self.next_offset += 1;
        self
    }

    /// Flips a bit in the last record.
    pub(crate) fn damaged(mut self) -> Self {
        *self.bytes.iter_mut().nth_back(1).unwrap() ^= 1;
        self
    }
}
