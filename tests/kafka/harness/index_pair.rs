//! Builds a topic's indexes, and checks that queries have the same answers with and without them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kseek::index::{Index, Indexer};
use kseek::{Filter, Isolation, Query};
use tempfile::TempDir;

use super::{ConsumedRecord, LibraryReader, TestTopic, assert_same_records};

/// Two indexes of one topic: one built from the cluster, and one from the log directory. Each
/// indexes the key and the header `trace`. Arrays of two results are in that order.
pub(crate) struct IndexPair {
    topic: TestTopic,
    temp_dir: TempDir,
}

/// How an index was used in a look-up of an absent key.
#[derive(Debug, PartialEq)]
pub(crate) struct IndexUsage {
    /// The number of offsets that the index covered.
    pub(crate) offsets: u64,
    /// The reasons that the scan gave for not using the index.
    pub(crate) faults: Vec<String>,
    pub(crate) records_examined: u64,
}

impl IndexPair {
    /// Builds both indexes in a temporary directory.
    pub(crate) fn of(topic: &TestTopic) -> Self {
        let indexes = Self { topic: topic.clone(), temp_dir: tempfile::tempdir().unwrap() };
        indexes.update();
        indexes
    }

    /// Returns the directory of each index.
    pub(crate) fn directories(&self) -> [PathBuf; 2] {
        ["cluster", "files"].map(|name| self.temp_dir.path().join(name))
    }

    /// Brings both indexes up to date, and returns how many offsets each update read.
    pub(crate) fn update(&self) -> [i64; 2] {
        let on = [Indexer::key(), Indexer::header("trace")];
        self.with_readers()
            .map(|(it, index)| it.index(&self.topic.name, &index, &on, Query::forward()))
    }

    /// Checks the answers, and asserts that each index covers this many offsets and has no fault.
    #[track_caller]
    pub(crate) fn assert_covers(&self, offsets: u64) -> [IndexUsage; 2] {
        let usages = self.check(Isolation::ReadCommitted);
        for usage in usages.iter().chain(&self.check(Isolation::ReadUncommitted)) {
            assert_eq!((usage.offsets, &usage.faults[..]), (offsets, &[][..]), "{usages:?}");
        }
        usages
    }

    /// Checks the answers, and asserts that neither index is used, for a reason that contains
    /// `cause`. Then updates the indexes, and asserts that they cover `offsets_after_update`.
    #[track_caller]
    pub(crate) fn assert_rejected(&self, cause: &str, offsets_after_update: u64) {
        for usage in self.check(Isolation::ReadCommitted) {
            let is_reported = usage.faults.iter().any(|fault| fault.contains(cause));
            assert!(usage.offsets == 0 && is_reported, "{usage:?}");
        }
        self.update();
        self.assert_covers(offsets_after_update);
    }

    /// Checks the answers of indexed queries, and returns how each index was used.
    ///
    /// A look-up of any key or any `trace` header must return the records that Apache's consumer
    /// reads. Several other queries must have the same answers as without an index.
    #[track_caller]
    pub(crate) fn check(&self, isolation: Isolation) -> [IndexUsage; 2] {
        let records =
            Vec::from_iter(self.topic.read(isolation).into_iter().flat_map(|it| it.records));
        let keys = BTreeSet::from_iter(records.iter().filter_map(|record| record.key.as_ref()));
        let traces = BTreeSet::from_iter(records.iter().filter_map(trace));
        let [forward, backward] =
            [Query::forward(), Query::backward()].map(|it| it.isolation(isolation));
        let middle = records.get(records.len() / 2).map_or(0, |record| record.offset);

        self.with_readers().map(|(reader, index)| {
            let assert_finds = |query: Query, is_wanted: &dyn Fn(&ConsumedRecord) -> bool| {
                let mut found = reader.read(&self.topic, query.index(&index));
                found.sort_by_key(|record| (record.partition, record.offset));
                let expected = Vec::from_iter(records.iter().filter(|record| is_wanted(record)));
                assert_same_records(&found, &expected, &reader);
            };
            for &key in &keys {
                assert_finds(backward.clone().key(key), &|record| record.key.as_ref() == Some(key));
            }
            for &value in &traces {
                let query = forward.clone().filter(Filter::header("trace", value));
                assert_finds(query, &|record| trace(record) == Some(value));
            }

            let sample_keys =
                || keys.iter().copied().step_by(3).cloned().chain([b"absent".to_vec()]);
            let mut used_index = Vec::new();
            for query in [
                backward.clone().keys(sample_keys()).limit_per_key(2).end(middle).lenient(),
                forward.clone().keys(sample_keys()).limit(3).start(middle),
                backward.clone().keys(sample_keys()).limit_per_key(1),
                forward.clone().keys(sample_keys()).limit_per_partition(1),
                forward.clone().filter(Filter::header("trace", "trace-1")).latest_per_key(),
            ] {
                let mut scan = reader.scan(&self.topic, query.clone().index(&index));
                let mut found = vec![];
                let error = scan.finish(&mut found);
                assert!(error.is_none(), "{reader}: {error:?}");
                assert_same_records(&found, &reader.read(&self.topic, query), &reader);
                used_index.push(scan.summary().indexed_offsets() > 0);
            }

            let mut scan = reader.scan(&self.topic, backward.clone().key("absent").index(&index));
            assert!(scan.next().is_none(), "{reader}");
            let summary = scan.summary();
            let stats = scan.stats();
            // The first two queries have offset ranges, which the index may not reach. The last is
            // a table, which must read every record and so uses no index.
            let is_used = summary.indexed_offsets() > 0;
            assert_eq!(used_index[2..], [is_used, is_used, false], "{reader}");
            IndexUsage {
                offsets: summary.indexed_offsets(),
                faults: summary.index_faults().iter().map(ToString::to_string).collect(),
                records_examined: stats.records_examined(),
            }
        })
    }

    /// Pairs each index with a reader of the source that the index is built from.
    fn with_readers(&self) -> [(LibraryReader, Index); 2] {
        let [cluster, files] = LibraryReader::both(self.topic.kafka);
        let [first, second] = self.directories();
        [(cluster, Index::new(first)), (files, Index::new(second))]
    }
}

impl LibraryReader {
    /// Asserts that `index` has no fault and does not change the answer to `query`. Returns how
    /// many offsets the index covered.
    #[track_caller]
    pub(crate) fn assert_index_agrees(
        &self,
        index: &Index,
        topic: &TestTopic,
        query: &Query,
    ) -> u64 {
        let mut scan = self.scan(topic, query.clone().index(index));
        let mut found = Vec::new();
        let error = scan.finish(&mut found);
        let summary = scan.summary();
        assert!(error.is_none() && summary.index_faults().is_empty(), "{error:?}, {summary:?}");
        assert_same_records(&found, &self.read(topic, query.clone()), self);
        summary.indexed_offsets()
    }
}

/// Returns the value of the record's first `trace` header.
fn trace(record: &ConsumedRecord) -> Option<&Vec<u8>> {
    record.headers.iter().find(|(name, _)| name == b"trace")?.1.as_ref()
}
