//! One partition's entries in two checkpoints: the checkpoint that a scan resumes from, and the one
//! that the scan makes.
//!
//! Besides an offset, a checkpoint stores the topic's id and the leader epoch and id of the batch
//! just before that offset. A later scan uses them to check that it reads the same log.

use std::collections::VecDeque;

use crate::batch_id::BatchId;
use crate::checkpoint::ResumePoint;
use crate::engine::job::EpochRanges;
use crate::engine::skip_index::LogCheck;
use crate::error::{Error, ErrorKind, Result};

/// What is needed to make a [`ResumePoint`] at any offset where the caller might stop.
pub(super) struct ResumeTracker {
    topic_id: Option<[u8; 16]>,
    epochs: EpochRanges,
    /// The ids of the batches at which a checkpoint could still stop, ascending.
    batch_ids: VecDeque<BatchId>,
    start: Option<ResumePoint>,
}

impl ResumeTracker {
    pub(super) fn new(topic_id: Option<[u8; 16]>) -> Self {
        Self { topic_id, epochs: EpochRanges::default(), batch_ids: VecDeque::new(), start: None }
    }

    /// Starts from an earlier scan's checkpoint. Fails if the checkpoint was made from a topic with
    /// another id.
    pub(super) fn resume_from(&mut self, point: ResumePoint) -> Result<()> {
        if point.topic_id.zip(self.topic_id).is_some_and(|(then, now)| then != now) {
            let message = "the topic has been made again since the checkpoint, or is another";
            return Err(Error::new(ErrorKind::LogChanged, message));
        }
        if let Some(epoch) = point.leader_epoch {
            self.epochs.insert(epoch, point.next_offset - 1..point.next_offset);
        }
        self.batch_ids.extend(point.batch);
        self.start = Some(point);
        Ok(())
    }

    /// Where an earlier scan left off, if this scan resumes from one.
    pub(super) fn start(&self) -> Option<ResumePoint> {
        self.start
    }

    pub(super) fn topic_id(&self) -> Option<[u8; 16]> {
        self.topic_id
    }

    /// The check of the offset before the starting checkpoint. Returns `None` if there is no
    /// checkpoint, or if it recorded nothing about that offset.
    pub(super) fn log_check(&self) -> Option<LogCheck> {
        let point = self.start?;
        if point.leader_epoch.is_none() && point.batch.is_none() {
            return None;
        }
        Some(LogCheck {
            offset: point.next_offset - 1,
            leader_epoch: point.leader_epoch,
            batch: point.batch,
            batch_bytes: 0,
            accepts_epoch: true,
            is_same_topic: point.topic_id.is_some() && self.topic_id.is_some(),
        })
    }

    pub(super) fn add_epochs(&mut self, epochs: &EpochRanges) {
        self.epochs.extend(epochs);
    }

    /// Adds those of `batch_ids` whose offsets are above every batch kept so far. No checkpoint
    /// will be made below `next_offset`, so of the batches that start below it, only the last is
    /// kept.
    pub(super) fn keep_batch_ids(&mut self, batch_ids: Vec<BatchId>, next_offset: i64) {
        for id in batch_ids {
            if self.batch_ids.back().is_none_or(|last| last.offset < id.offset) {
                self.batch_ids.push_back(id);
            }
        }
        while self.batch_ids.get(1).is_some_and(|second| second.offset < next_offset) {
            self.batch_ids.pop_front();
        }
    }

    /// The point from which a later scan would go on at `next_offset`.
    pub(super) fn point_at(&self, next_offset: i64) -> ResumePoint {
        let before = next_offset - 1;
        let batch = self.batch_ids.iter().find(|id| (id.offset..=id.last_offset).contains(&before));
        let leader_epoch = batch.map_or_else(|| self.epochs.at(before), |batch| batch.leader_epoch);
        ResumePoint { next_offset, leader_epoch, topic_id: self.topic_id, batch: batch.copied() }
    }
}
