//! Chooses the usable files of one index of one partition, and checks them against the log.
//!
//! A directory can hold files that overlap or that are left from an older log. The usable ones form
//! a *chain*: each starts at the offset where the one before ends, and its header identifies the
//! last record batch that the file before covers. So if the log still has the last batch that the
//! last file covers, all the files were made from this log.
//!
//! A *fault* is an error that only makes part of an index unusable. Faults are collected for the
//! scan's summary, and do not fail the scan.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::errors::damaged;
use super::gaps::{Gaps, ReplicaId};
use super::header::{BatchTotals, FileHeader, IndexIdentity};
use super::index_file::IndexFile;
use super::paths::{self, IndexFilePath};
use crate::bounds::Bounds;
use crate::engine::skip_index::{CheckResult, LogCheck};
use crate::error::{Error, ErrorKind, Result};

/// A directory is listed at most this many more times while another build removes its files.
const MAX_RELISTINGS: usize = 5;

/// Index files that cover consecutive ranges of offsets.
#[derive(Default)]
pub(super) struct FileChain {
    /// The files' headers, by ascending offset. Each covers at least one offset.
    pub(super) files: Vec<FileHeader>,
}

/// The files of one index of one partition, from which a chain is to be chosen.
pub(super) struct ChainSource<'a> {
    pub(super) identity: &'a IndexIdentity,
    /// Whether to use files that were built with other settings than the identity's.
    pub(super) takes_any_settings: bool,
    pub(super) directory: &'a Path,
    /// The files that the directory had when it was listed.
    pub(super) paths: &'a [IndexFilePath],
}

impl ChainSource<'_> {
    /// Finds the chain that covers the most offsets, from its last file down to its first.
    ///
    /// Each file of the chain is given to `visit` while it is open, and the results are returned in
    /// that order. A file that is damaged, that belongs to another log, or on which `visit` fails,
    /// is left out and adds to `faults`.
    pub(super) fn read<T>(
        &self,
        faults: &mut Vec<Error>,
        mut visit: impl FnMut(&mut IndexFile) -> Result<T>,
    ) -> (FileChain, Vec<T>) {
        let earlier_faults = faults.len();
        let mut found = self.read_among(self.paths, faults, &mut visit);
        // A file that is gone has been merged into one that the listing may lack.
        for _ in 0..MAX_RELISTINGS {
            if found.is_some() {
                break;
            }
            faults.truncate(earlier_faults);
            let mut listing = paths::list_files(self.directory).unwrap_or_default();
            let paths = listing.remove(&self.identity.partition).unwrap_or_default();
            found = self.read_among(&paths, faults, &mut visit);
        }
        found.unwrap_or_default()
    }

    /// Returns `None` if a file that the chain needs is gone.
    fn read_among<T>(
        &self,
        paths: &[IndexFilePath],
        faults: &mut Vec<Error>,
        visit: &mut impl FnMut(&mut IndexFile) -> Result<T>,
    ) -> Option<(FileChain, Vec<T>)> {
        let mut files: Vec<FileHeader> = Vec::new();
        let mut results = Vec::new();
        for path in by_length_of_chain(paths) {
            if files.last().is_some_and(|next| next.offsets.start != path.offsets.end) {
                continue;
            }
            let link = IndexFile::open(&path.path).transpose()?.and_then(|mut file| {
                let is_link = self.is_link(&file.header, path, files.last())?;
                Ok(if is_link { Some((visit(&mut file)?, file.header)) } else { None })
            });
            match link {
                Ok(Some((result, header))) => {
                    results.push(result);
                    files.push(header);
                }
                Ok(None) => {}
                Err(fault) => faults.push(fault),
            }
        }
        files.reverse();
        Some((FileChain { files }, results))
    }

    /// Whether a file can come just before `next` in a chain, or end a chain if there is no `next`.
    /// An error is a fault.
    fn is_link(
        &self,
        header: &FileHeader,
        path: &IndexFilePath,
        next: Option<&FileHeader>,
    ) -> Result<bool> {
        let (found, wanted) = (&header.identity, self.identity);
        let matches_path = found.topic == wanted.topic
            && found.cluster_id == wanted.cluster_id
            && found.partition == wanted.partition
            && found.name.name == wanted.name.name
            && header.offsets == path.offsets;
        if !matches_path {
            return Err(damaged(&path.path, "it is not the file that its name says"));
        }
        if found.topic_id.zip(wanted.topic_id).is_some_and(|(then, now)| then != now) {
            let message = "the topic has been made again since it was indexed";
            return Err(Error::new(ErrorKind::LogChanged, message).at_topic(&wanted.topic));
        }
        // A file that was built with other settings (those that decide what is indexed) is of no
        // use, but is no fault.
        Ok((self.takes_any_settings || found.name.settings == wanted.name.settings)
            && next.is_none_or(|next| next.previous_batch == header.last_batch)
            && !path.offsets.is_empty())
    }
}

/// Sorts the files by how many offsets the longest chain that ends with each would cover, going by
/// their names, with the most first. So each file comes before those that can precede it. Of two
/// files that end equal chains, the one that covers more itself comes first.
fn by_length_of_chain(paths: &[IndexFilePath]) -> Vec<&IndexFilePath> {
    let mut paths = Vec::from_iter(paths);
    paths.sort_by_key(|path| path.offsets.end);
    // For each offset at which a file ends, the lowest offset that a chain reaches from there.
    let mut lowest_starts = BTreeMap::new();
    let lowest_start = |known: &BTreeMap<i64, i64>, path: &IndexFilePath| {
        *known.get(&path.offsets.start).unwrap_or(&path.offsets.start)
    };
    for path in &paths {
        let start = lowest_start(&lowest_starts, path);
        let known = lowest_starts.entry(path.offsets.end).or_insert(start);
        *known = start.min(*known);
    }
    paths.sort_by_key(|path| {
        (Reverse(path.offsets.end - lowest_start(&lowest_starts, path)), path.offsets.start)
    });
    paths
}

impl FileChain {
    /// The offsets that the chain covers, or `None` if it has no files.
    pub(super) fn offsets(&self) -> Option<Range<i64>> {
        Some(self.files.first()?.offsets.start..self.files.last()?.offsets.end)
    }

    pub(super) fn batch_totals(&self) -> BatchTotals {
        BatchTotals::of_files(&self.files)
    }

    /// Returns a request for the scan to check that the log still has the chain's last batch.
    /// Returns `None` if the chain has no files. `topic_id` is the id that the topic has now.
    pub(super) fn log_check(&self, topic_id: Option<[u8; 16]>) -> Option<LogCheck> {
        let last_file = self.files.last()?;
        let batch = last_file.last_batch?;
        Some(LogCheck {
            offset: batch.last_offset,
            leader_epoch: batch.leader_epoch,
            batch: Some(batch),
            batch_bytes: last_file.batch_totals.largest_batch_bytes as usize,
            accepts_epoch: false,
            is_same_topic: topic_id.is_some() && topic_id == last_file.identity.topic_id,
        })
    }

    /// Whether the chain can be used for a log with these bounds. `check_result` is the outcome of
    /// its [`log_check`](Self::log_check).
    ///
    /// An error is a fault, which says why it cannot. A chain that is empty, or ends at or below the
    /// log's start, is of no use but has no fault.
    pub(super) fn is_usable(&self, bounds: Bounds, check_result: CheckResult) -> Result<bool> {
        if self.offsets().is_none_or(|offsets| offsets.end <= bounds.start) {
            return Ok(false);
        }
        match check_result {
            CheckResult::Holds => Ok(true),
            CheckResult::Fails => {
                Err(self.fault("the log has been truncated or made again since it was indexed"))
            }
            CheckResult::Unknown => Err(self.fault("the index ends at a batch that is gone")),
        }
    }

    /// The gaps of each file that has any in a log with these bounds, ascending.
    pub(super) fn gaps(&self, bounds: Bounds) -> impl Iterator<Item = Gaps> {
        self.files.iter().filter_map(move |file| file.gaps.clone()?.starting_at(bounds.start))
    }

    /// The ranges in which the replica that has these bounds may have records that the chain lacks,
    /// ascending.
    pub(super) fn unproven_offsets(&self, bounds: Bounds) -> impl Iterator<Item = Range<i64>> {
        let replica = ReplicaId::of(bounds);
        self.gaps(bounds).filter(move |it| !it.replicas.contains(&replica)).map(|it| it.offsets)
    }

    /// A fault of the chain, which must have a file.
    pub(super) fn fault(&self, cause: &str) -> Error {
        let IndexIdentity { topic, partition, .. } = &self.files[0].identity;
        Error::new(ErrorKind::LogChanged, cause).at_partition(topic, *partition)
    }
}
