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
use std::ops::Range;

use super::errors::damaged;
use super::header::{BatchTotals, FileHeader, IndexIdentity, ReplicaId};
use super::index_file::IndexFile;
use super::paths::IndexFilePath;
use crate::engine::skip_index::{CheckResult, LogCheck, PartitionRange};
use crate::error::{Error, ErrorKind, Result};

/// Index files that cover consecutive ranges of offsets.
pub(super) struct FileChain {
    /// The files' headers, by ascending offset. Each covers at least one offset.
    pub(super) files: Vec<FileHeader>,
}

impl FileChain {
    /// Finds the chain that reaches the highest offset, from its last file down to its first.
    ///
    /// Each file of the chain is given to `visit` while it is open. A file that is damaged, that
    /// belongs to another log, or on which `visit` fails, is left out and adds to `faults`.
    pub(super) fn read(
        identity: &IndexIdentity,
        paths: &[IndexFilePath],
        faults: &mut Vec<Error>,
        mut visit: impl FnMut(&mut IndexFile) -> Result<()>,
    ) -> Self {
        // Of files that end at the same offset, the one that covers most is tried first.
        let mut paths = Vec::from_iter(paths);
        paths.sort_by_key(|path| (Reverse(path.offsets.end), path.offsets.start));
        let mut files: Vec<FileHeader> = Vec::new();
        for path in paths {
            match open_link(path, identity, files.last()) {
                Ok(Some(mut file)) => match visit(&mut file) {
                    Ok(()) => files.push(file.header),
                    Err(fault) => faults.push(fault),
                },
                Ok(None) => {}
                Err(fault) => faults.push(fault),
            }
        }
        files.reverse();
        Self { files }
    }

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

    /// Whether the chain can be used for the log as it is now. `check_result` is the outcome of its
    /// [`log_check`](Self::log_check).
    ///
    /// If it cannot, the reason is added to `faults`. A chain that is empty, or ends at or below
    /// the log's start, is unusable but adds no fault.
    pub(super) fn is_usable(
        &self,
        partition: &PartitionRange<'_>,
        check_result: CheckResult,
        faults: &mut Vec<Error>,
    ) -> bool {
        let Some(last_file) = self.files.last() else { return false };
        if last_file.offsets.end <= partition.bounds.start {
            return false;
        }
        // Replicas are compacted separately, so the replica that is being read may have records at
        // offsets where the indexed replica had none (gaps).
        let replica = ReplicaId::of(partition.bounds);
        let may_lack_records = |it: &FileHeader| it.batch_totals.has_gaps && it.replica != replica;
        let cause = match check_result {
            CheckResult::Fails => "the log has been truncated or made again since it was indexed",
            CheckResult::Unknown => "the index ends at a batch that is gone",
            CheckResult::Holds if self.files.iter().any(may_lack_records) => {
                "the index is of another replica, which may have been compacted further"
            }
            CheckResult::Holds => return true,
        };
        let IndexIdentity { topic, partition, .. } = &last_file.identity;
        faults.push(Error::new(ErrorKind::LogChanged, cause).at_partition(topic, *partition));
        false
    }
}

/// Opens a file if it can come just before `next` in a chain, or end a chain if there is no `next`.
/// Returns `None` if it cannot, or if the file is gone. An error is a fault.
fn open_link(
    path: &IndexFilePath,
    wanted: &IndexIdentity,
    next: Option<&FileHeader>,
) -> Result<Option<IndexFile>> {
    if next.is_some_and(|next| next.offsets.start != path.offsets.end) {
        return Ok(None);
    }
    let Some(file) = IndexFile::open(&path.path)? else { return Ok(None) };
    let found = &file.header.identity;
    let matches_path = found.topic == wanted.topic
        && found.cluster_id == wanted.cluster_id
        && found.partition == wanted.partition
        && found.name.name == wanted.name.name
        && file.header.offsets == path.offsets;
    if !matches_path {
        return Err(damaged(&file.path, "it is not the file that its name says"));
    }
    if found.topic_id.zip(wanted.topic_id).is_some_and(|(then, now)| then != now) {
        let message = "the topic has been made again since it was indexed";
        return Err(Error::new(ErrorKind::LogChanged, message).at_topic(&wanted.topic));
    }
    // A file that was built with other settings (those that decide what is indexed) is of no use,
    // but is no fault.
    let is_link = found.name.settings == wanted.name.settings
        && next.is_none_or(|next| next.previous_batch == file.header.last_batch)
        && !path.offsets.is_empty();
    Ok(is_link.then_some(file))
}
