//! A simulated partition, which keeps both the encoded batches and the records that were written.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;

use super::encode::{CONTROL, Rec, TRANSACTIONAL, V2};
use crate::batch::batches;
use crate::bounds::Bounds;
use crate::engine::TransactionStart;
use crate::query::Isolation;
use crate::record::TransactionState;

#[derive(Clone, Debug)]
pub(crate) struct ModelLog {
    pub(crate) topic: &'static str,
    pub(crate) partition: i32,
    pub(crate) topic_id: Option<[u8; 16]>,
    /// The epoch that new batches get.
    pub(crate) leader_epoch: i32,
    /// The leader's id. `None` simulates a log directory.
    pub(crate) leader: Option<i32>,
    /// Whether the leader can lose records without changing its epoch.
    pub(crate) reuses_epochs: bool,
    /// Identifies the replica's directory, as in [`Bounds`].
    pub(crate) directory: u32,
    /// Where the whole log starts, if a log directory lacks its oldest records.
    pub(crate) true_start: Option<i64>,
    /// Each leader epoch and its first offset, ascending.
    epochs: Vec<(i32, i64)>,
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(super) batches: Vec<ModelBatch>,
    /// The aborted transactions, each with the offset of its marker.
    pub(super) aborted: Vec<(TransactionStart, i64)>,
    /// The transactions that have not ended.
    pub(super) open: Vec<TransactionStart>,
}

#[derive(Clone, Debug)]
pub(super) struct ModelBatch {
    pub(super) bytes: Bytes,
    pub(super) offsets: Range<i64>,
    pub(super) records: Vec<Rec>,
    pub(super) is_control: bool,
    /// The producer's id, if the batch is transactional.
    pub(super) transaction: Option<i64>,
}

impl ModelBatch {
    pub(super) fn is_damaged(&self) -> bool {
        batches(&self.bytes).any(|batch| batch.and_then(|batch| batch.check_crc()).is_err())
    }
}

impl ModelLog {
    pub(crate) fn new(topic: &'static str, partition: i32) -> Self {
        Self {
            topic,
            partition,
            topic_id: None,
            leader_epoch: 0,
            leader: None,
            reuses_epochs: false,
            directory: 0,
            true_start: None,
            epochs: Vec::new(),
            start: 0,
            end: 0,
            batches: Vec::new(),
            aborted: Vec::new(),
            open: Vec::new(),
        }
    }

    /// Appends one batch with a record for each pair of key and timestamp.
    pub(crate) fn write<K: AsRef<[u8]>>(&mut self, records: impl IntoIterator<Item = (K, i64)>) {
        self.append(self.batch(records, 0));
    }

    /// Makes, but does not append, a batch at the log's next offset. Each value has `size` bytes.
    pub(crate) fn batch<K: AsRef<[u8]>>(
        &self,
        records: impl IntoIterator<Item = (K, i64)>,
        size: usize,
    ) -> V2 {
        let records = records.into_iter().zip(self.end..);
        V2::new(
            records
                .map(|((key, time), offset)| Rec::new(offset, time, key, vec![b'v'; size]))
                .collect(),
        )
    }

    pub(crate) fn append(&mut self, batch: V2) {
        let transaction = (batch.flags & TRANSACTIONAL != 0).then_some(batch.producer_id);
        let is_control = batch.flags & CONTROL != 0;
        if let Some(producer_id) = transaction
            && !is_control
            && !self.open.iter().any(|open| open.producer_id == producer_id)
        {
            self.open.push(TransactionStart { first_offset: batch.base_offset, producer_id });
        }
        if self.epochs.last().is_none_or(|&(epoch, _)| epoch < self.leader_epoch) {
            self.epochs.push((self.leader_epoch, batch.base_offset));
        }
        let mut bytes = batch.encode();
        bytes[12..16].copy_from_slice(&self.leader_epoch.to_be_bytes());
        let bytes = bytes.into();
        let offsets = batch.base_offset..batch.last_offset + 1;
        self.push(ModelBatch { bytes, offsets, records: batch.records, is_control, transaction });
    }

    /// Appends a commit or abort marker for the producer.
    pub(crate) fn end_transaction(&mut self, producer: i64, commits: bool, time: i64) {
        for transaction in self.open.extract_if(.., |open| open.producer_id == producer) {
            if !commits {
                self.aborted.push((transaction, self.end));
            }
        }
        self.append(V2::marker(self.end, time, producer, commits));
    }

    /// The state of the transaction of the record at `offset`, or `None` if it has none.
    pub(super) fn transaction_at(&self, offset: i64) -> Option<TransactionState> {
        let holds = |batch: &&ModelBatch| batch.records.iter().any(|it| it.offset == offset);
        let producer = self.batches.iter().find(holds)?.transaction?;
        let has_begun =
            |it: &TransactionStart| it.producer_id == producer && it.first_offset <= offset;
        Some(if self.open.iter().any(has_begun) {
            TransactionState::Open
        } else if self.aborted.iter().any(|(it, marker)| has_begun(it) && offset < *marker) {
            TransactionState::Aborted
        } else {
            TransactionState::Committed
        })
    }

    /// Flips a bit that the CRC covers, in the batch that holds `offset`. `at` chooses the bit.
    pub(crate) fn damage(&mut self, offset: i64, at: usize) {
        let batch = self.batches.iter_mut().find(|batch| batch.offsets.end > offset).unwrap();
        let mut bytes = batch.bytes.to_vec();
        bytes[21 + at % (batch.bytes.len() - 21)] ^= 1 << (at % 8);
        batch.bytes = bytes.into();
    }

    /// Drops the batches from `end` on and starts a new epoch, as when a replica that lacks them
    /// becomes the leader.
    pub(crate) fn truncate(&mut self, end: i64) {
        self.batches.retain(|batch| batch.offsets.end <= end);
        self.epochs.retain(|&(_, start)| start < end);
        self.open.retain(|open| open.first_offset < end);
        // A transaction whose marker has gone is open again.
        let reopened = self.aborted.extract_if(.., |&mut (_, marker)| marker >= end);
        self.open.extend(reopened.map(|it| it.0).filter(|it| it.first_offset < end));
        self.start = self.start.min(end);
        self.end = end;
        self.leader_epoch += 1;
    }

    /// Drops the batch that holds `offset`, as the log cleaner may.
    pub(crate) fn compact_away(&mut self, offset: i64) {
        self.batches.retain(|batch| !batch.offsets.contains(&offset));
    }

    /// Runs the log cleaner. It removes from the first `cleaned` batches each record whose key has
    /// a later record in the first `mapped` batches. A batch keeps its offsets, and is dropped once
    /// it is empty.
    pub(crate) fn clean(&mut self, mapped: usize, cleaned: usize) {
        let records = self.batches[..mapped].iter().flat_map(|batch| &batch.records);
        let latest: HashMap<_, _> = records.map(|it| (it.key.clone(), it.offset)).collect();
        for batch in &mut self.batches[..cleaned] {
            batch.records.retain(|record| record.offset == latest[&record.key]);
            if !batch.records.is_empty() {
                let base_offset = batch.offsets.start;
                let last_offset = batch.offsets.end - 1;
                let thinned = V2 { base_offset, last_offset, ..V2::new(batch.records.clone()) };
                batch.bytes = thinned.encode().into();
            }
        }
        self.batches.retain(|batch| !batch.records.is_empty());
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        self.batches.iter().flat_map(|batch| batch.bytes.to_vec()).collect()
    }

    /// The total size in bytes of the batch that holds `offset` and of all later batches.
    pub(crate) fn size_from(&self, offset: i64) -> usize {
        self.batches
            .iter()
            .filter(|batch| batch.offsets.end > offset)
            .map(|batch| batch.bytes.len())
            .sum()
    }

    pub(super) fn push(&mut self, batch: ModelBatch) {
        self.end = batch.offsets.end;
        self.batches.push(batch);
    }

    pub(super) fn bounds(&self) -> Bounds {
        let stable_end = self.open.iter().map(|open| open.first_offset).min().unwrap_or(self.end);
        let bounds = Bounds::new(self.partition, self.start, stable_end, self.end);
        Bounds {
            leader: self.leader,
            leader_epoch: (self.leader.is_some() && !self.reuses_epochs)
                .then_some(self.leader_epoch),
            directory: self.directory,
            true_start: self.true_start.unwrap_or(bounds.start),
            ..bounds
        }
    }

    /// Answers OffsetForLeaderEpoch: the greatest epoch that is at most `epoch`, and the offset at
    /// which the next one begins.
    pub(super) fn epoch_end(&self, epoch: i32) -> Option<(i32, i64)> {
        let at = self.epochs.partition_point(|&(known, _)| known <= epoch);
        let end = self.epochs.get(at).map_or(self.end, |&(_, start)| start);
        Some((self.epochs[..at].last()?.0, end))
    }

    pub(super) fn visible_end(&self, isolation: Isolation) -> i64 {
        if isolation == Isolation::ReadCommitted { self.bounds().stable_end } else { self.end }
    }

    /// The records that a consumer would read at this isolation level.
    pub(super) fn visible(&self, isolation: Isolation) -> Vec<&Rec> {
        let is_aborted = |batch: &ModelBatch| {
            self.aborted.iter().any(|&(TransactionStart { first_offset, producer_id }, marker)| {
                batch.transaction == Some(producer_id)
                    && (first_offset..marker).contains(&batch.offsets.start)
            })
        };
        let batches = self.batches.iter().filter(|batch| {
            !batch.is_control && (isolation == Isolation::ReadUncommitted || !is_aborted(batch))
        });
        let range = self.start..self.visible_end(isolation);
        batches
            .flat_map(|batch| &batch.records)
            .filter(|record| range.contains(&record.offset))
            .collect()
    }
}
