//! The runs of one index of one partition that follow each other with no gap.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::PathBuf;

use super::header::{Header, Identity, Replica, Volume};
use super::run::{Run, damaged};
use crate::engine::skip_index::{CheckResult, LogCheck, PartitionRange};
use crate::error::{Error, ErrorKind, Result};

/// Each run names the batch that ends the one before. So if the log still has the batch that ends
/// the last, all of them are of that log.
#[derive(Default)]
pub(super) struct Chain {
    /// Ascending. None is empty.
    pub(super) runs: Vec<Header>,
}

impl Chain {
    /// The chain that reaches highest among these files. Each run is given to `visit` while it is
    /// open, from the last down, and one that is damaged or foreign ends the chain with a fault.
    pub(super) fn read(
        identity: &Identity,
        files: &[(Range<i64>, PathBuf)],
        faults: &mut Vec<Error>,
        mut visit: impl FnMut(&mut Run) -> Result<()>,
    ) -> Self {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(offsets, _)| (Reverse(offsets.end), offsets.start));
        let mut runs: Vec<Header> = Vec::new();
        for (offsets, path) in files {
            if runs.last().is_some_and(|above| above.offsets.start != offsets.end) {
                continue;
            }
            let mut read = || {
                let Some(mut run) = Run::open(path)? else { return Ok(None) };
                let is_linked = runs.last().is_none_or(|above| above.previous == run.header.last);
                if !is_own(&run, identity, offsets)? || !is_linked || offsets.is_empty() {
                    return Ok(None);
                }
                visit(&mut run).map(|()| Some(run.header))
            };
            match read() {
                Ok(header) => runs.extend(header),
                Err(fault) => faults.push(fault),
            }
        }
        runs.reverse();
        Self { runs }
    }

    pub(super) fn offsets(&self) -> Option<Range<i64>> {
        Some(self.runs.first()?.offsets.start..self.runs.last()?.offsets.end)
    }

    pub(super) fn volume(&self) -> Volume {
        let mut volume = Volume::default();
        self.runs.iter().for_each(|run| volume.add(run.volume));
        volume
    }

    /// `topic_id` is the id that the topic has now.
    pub(super) fn log_check(&self, topic_id: Option<[u8; 16]>) -> Option<LogCheck> {
        let Header { last, identity, volume, .. } = self.runs.last()?;
        let is_same_topic = topic_id.is_some() && topic_id == identity.topic_id;
        let (offset, leader_epoch) = last.map(|it| (it.last_offset, it.leader_epoch))?;
        Some(LogCheck {
            offset,
            leader_epoch,
            batch: *last,
            batch_bytes: volume.largest_batch as usize,
            accepts_epoch: false,
            is_same_topic,
        })
    }

    /// Whether the chain says anything of the log as it is now. If it should and cannot be
    /// believed, that is a fault.
    pub(super) fn holds(
        &self,
        placed: &PartitionRange<'_>,
        check_result: CheckResult,
        faults: &mut Vec<Error>,
    ) -> bool {
        let Some(last) = self.runs.last().filter(|run| run.offsets.end > placed.bounds.start)
        else {
            return false;
        };
        let replica = Replica::of(placed.bounds);
        let is_foreign = |run: &Header| run.volume.has_gaps && run.replica != replica;
        let cause = match check_result {
            CheckResult::Fails => "the log has been truncated or made again since it was indexed",
            CheckResult::Unknown => "the index ends at a batch that is gone",
            CheckResult::Holds if self.runs.iter().any(is_foreign) => {
                "the index is of another replica, which may have been compacted further"
            }
            CheckResult::Holds => return true,
        };
        let Identity { topic, partition, .. } = &last.identity;
        faults.push(Error::new(ErrorKind::LogChanged, cause).at_partition(topic, *partition));
        false
    }
}

/// A run with other settings is of no use, and yet no fault.
fn is_own(run: &Run, wanted: &Identity, offsets: &Range<i64>) -> Result<bool> {
    let found = &run.header.identity;
    let place = |it: &Identity| {
        (it.topic.clone(), it.cluster_id.clone(), it.partition, it.name.name.clone())
    };
    if place(found) != place(wanted) || run.header.offsets != *offsets {
        return Err(damaged(&run.path, "it is not the file that its name says"));
    }
    if found.topic_id.zip(wanted.topic_id).is_some_and(|(then, now)| then != now) {
        let message = "the topic has been made again since it was indexed";
        return Err(Error::new(ErrorKind::LogChanged, message).at_topic(&wanted.topic));
    }
    Ok(found.name.settings == wanted.name.settings)
}
