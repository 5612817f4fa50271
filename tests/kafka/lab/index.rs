//! A topic's indexes: one built from the broker, and one from its files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kseek::index::{Index, Indexer};
use kseek::{Filter, Isolation, Query};
use tempfile::TempDir;

use super::{Log, Reader, Row, assert_same};

/// They are by key, and by the header `trace`.
pub(crate) struct Indexes {
    log: Log,
    folder: TempDir,
}

/// What an index did for a look-up of an absent key.
#[derive(Debug, PartialEq)]
pub(crate) struct Service {
    pub(crate) offsets: u64,
    pub(crate) faults: Vec<String>,
    pub(crate) records_examined: u64,
}

impl Indexes {
    pub(crate) fn of(log: &Log) -> Self {
        let indexes = Self { log: log.clone(), folder: tempfile::tempdir().unwrap() };
        indexes.update();
        indexes
    }

    /// That of the broker's index, then that of the files'.
    pub(crate) fn folders(&self) -> [PathBuf; 2] {
        ["cluster", "files"].map(|name| self.folder.path().join(name))
    }

    /// Says how many offsets each had to read.
    pub(crate) fn update(&self) -> [i64; 2] {
        let on = [Indexer::key(), Indexer::header("trace")];
        self.sides().map(|(it, index)| it.index(&self.log.name, &index, &on, Query::forward()))
    }

    /// Checks the answers, and that each index covers this many offsets and has no fault.
    #[track_caller]
    pub(crate) fn assert_cover(&self, offsets: u64) -> [Service; 2] {
        let services = self.check(Isolation::ReadCommitted);
        for service in services.iter().chain(&self.check(Isolation::ReadUncommitted)) {
            assert_eq!((service.offsets, &service.faults[..]), (offsets, &[][..]), "{services:?}");
        }
        services
    }

    /// Checks the answers, that neither index is used, and that an update mends both.
    #[track_caller]
    pub(crate) fn assert_refused(&self, cause: &str, offsets_once_mended: u64) {
        for service in self.check(Isolation::ReadCommitted) {
            let is_told = service.faults.iter().any(|fault| fault.contains(cause));
            assert!(service.offsets == 0 && is_told, "{service:?}");
        }
        self.update();
        self.assert_cover(offsets_once_mended);
    }

    /// Every key's history and every trace must be what Apache's consumer reads. Other questions
    /// must have the answers that they have with no index.
    #[track_caller]
    pub(crate) fn check(&self, isolation: Isolation) -> [Service; 2] {
        let rows = Vec::from_iter(self.log.read(isolation).into_iter().flat_map(|it| it.rows));
        let keys = BTreeSet::from_iter(rows.iter().filter_map(|row| row.key.as_ref()));
        let traces = BTreeSet::from_iter(rows.iter().filter_map(trace));
        let [forward, backward] =
            [Query::forward(), Query::backward()].map(|it| it.isolation(isolation));
        let middle = rows.get(rows.len() / 2).map_or(0, |row| row.offset);

        self.sides().map(|(reader, index)| {
            let assert_finds = |query: Query, is_wanted: &dyn Fn(&Row) -> bool| {
                let mut found = reader.read(&self.log, query.index(&index));
                found.sort_by_key(|row| (row.partition, row.offset));
                let expected = Vec::from_iter(rows.iter().filter(|row| is_wanted(row)));
                assert_same(&found, &expected, &reader);
            };
            for &key in &keys {
                assert_finds(backward.clone().key(key), &|row| row.key.as_ref() == Some(key));
            }
            for &value in &traces {
                let query = forward.clone().filter(Filter::header("trace", value));
                assert_finds(query, &|row| trace(row) == Some(value));
            }

            let some = || keys.iter().copied().step_by(3).cloned().chain([b"absent".to_vec()]);
            let mut served = Vec::new();
            for query in [
                backward.clone().keys(some()).limit_per_key(2).end(middle).lenient(),
                forward.clone().keys(some()).limit(3).start(middle),
                backward.clone().keys(some()).limit_per_key(1),
                forward.clone().keys(some()).limit_per_partition(1),
                forward.clone().filter(Filter::header("trace", "trace-1")).latest_per_key(),
            ] {
                let (mut scan, mut found) =
                    (reader.scan(&self.log, query.clone().index(&index)), vec![]);
                let error = scan.finish(&mut found);
                assert!(error.is_none(), "{reader}: {error:?}");
                assert_same(&found, &reader.read(&self.log, query), &reader);
                served.push(scan.summary().indexed_offsets() > 0);
            }

            let mut scan = reader.scan(&self.log, backward.clone().key("absent").index(&index));
            assert!(scan.next().is_none(), "{reader}");
            let (summary, stats) = (scan.summary(), scan.stats());
            // The first two have ranges, which the index need not reach. A table has to see all.
            let is_used = summary.indexed_offsets() > 0;
            assert_eq!(served[2..], [is_used, is_used, false], "{reader}");
            Service {
                offsets: summary.indexed_offsets(),
                faults: summary.index_faults().iter().map(ToString::to_string).collect(),
                records_examined: stats.records_examined(),
            }
        })
    }

    fn sides(&self) -> [(Reader, Index); 2] {
        let ([cluster, files], [first, second]) = (Reader::both(self.log.kafka), self.folders());
        [(cluster, Index::new(first)), (files, Index::new(second))]
    }
}

impl Reader {
    /// Checks that the index has no fault and changes nothing. Says how many offsets it covers.
    #[track_caller]
    pub(crate) fn assert_same_with(&self, index: &Index, log: &Log, query: &Query) -> u64 {
        let (mut scan, mut found) = (self.scan(log, query.clone().index(index)), Vec::new());
        let (error, summary) = (scan.finish(&mut found), scan.summary());
        assert!(error.is_none() && summary.index_faults().is_empty(), "{error:?}, {summary:?}");
        assert_same(&found, &self.read(log, query.clone()), self);
        summary.indexed_offsets()
    }
}

fn trace(row: &Row) -> Option<&Vec<u8>> {
    row.headers.iter().find(|(name, _)| name == b"trace")?.1.as_ref()
}
