//! The sink that delivers whole batches, merged by timestamp. It includes transaction markers and
//! aborted batches.
//!
//! A *sink* makes a scan's answer from the outputs of *jobs*, each of which processes the bytes of
//! one read. A *slot* is a partition's index within the scan.

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, iter};

use super::MakeSink;
use super::merge_input::MergeRun;
use super::partition_merge::PartitionMerge;
use super::{
    BestMatchTimes, ChunkMatcher, Collector, ErasedOutput, ItemSink, JobOutput, Matcher, Pass,
    RemainingMatches, Sink, SinkDemand, SinkReport, SinkState,
};
use crate::batch::{self, Batch, BatchDecoder, DecodeError};
use crate::engine::exchange::Slot;
use crate::error::Result;
use crate::query::Direction;
use crate::record::TransactionState;

/// One batch of a partition, exactly as the log stores it, with its CRC checked.
#[derive(Clone)]
pub struct StoredBatch {
    topic: Arc<str>,
    partition: i32,
    bytes: Arc<[u8]>,
    transaction: Option<TransactionState>,
}

impl StoredBatch {
    /// The topic that holds the batch.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition that holds the batch.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// What became of the transaction that the batch belongs to or ends, if there is one.
    pub fn transaction(&self) -> Option<TransactionState> {
        self.transaction
    }

    /// The batch, whose records a [`BatchDecoder`](batch::BatchDecoder) can decode.
    pub fn batch(&self) -> Batch<'_> {
        let batch = batch::batches(&self.bytes).next();
        batch.and_then(Result::ok).expect("the scan has already parsed this batch")
    }
}

impl fmt::Debug for StoredBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoredBatch")
            .field("topic", &self.topic())
            .field("partition", &self.partition())
            .field("batch", &self.batch())
            .finish()
    }
}

impl MergeRun for StoredBatch {
    /// The last offset, which decides the read that a batch belongs to. A scan that resumes there
    /// reads the batch again.
    fn offset(&self, _: usize) -> i64 {
        self.batch().last_offset()
    }

    fn time(&self, _: usize) -> i64 {
        self.batch().raw_max_timestamp()
    }

    fn memory_size(&self) -> usize {
        2 * size_of::<Self>() + self.bytes.len()
    }
}

/// A sink for whole batches. Making it fails if the query has an option that batches do not
/// support.
pub(crate) fn batches() -> MakeSink<StoredBatch> {
    Box::new(|query, selection| {
        query.check_for_batches()?;
        let mut merge = PartitionMerge::new(query, None, selection.len(), 1);
        // The whole answer is one merge of all partitions.
        merge.begin_section(iter::once(0..selection.len()));
        let matcher = Arc::new(Matcher::new(query));
        let slots = selection.len();
        Ok(Box::new(BatchSink { matcher, direction: query.direction, merge, slots }))
    })
}

struct BatchSink {
    matcher: Arc<Matcher>,
    direction: Direction,
    merge: PartitionMerge<StoredBatch>,
    /// The number of partitions.
    slots: usize,
}

/// Copies one job's batches.
#[derive(Default)]
struct BatchCollector {
    batches: Vec<StoredBatch>,
    memory_size: usize,
}

impl Sink for BatchSink {
    fn matcher_and_collector(&self, _: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        (self.matcher.clone(), Box::<BatchCollector>::default())
    }

    fn accept(&mut self, slot: Slot, _: Range<i64>, mut output: JobOutput) -> Result<()> {
        let mut batches: Vec<StoredBatch> = output.take().unwrap_or_default();
        if self.direction == Direction::Backward {
            batches.reverse();
        }
        self.merge.accept(slot, batches.into_iter(), iter::empty());
        Ok(())
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        self.merge.set_remaining(slot, remaining);
        Ok(())
    }

    fn peek(&mut self) -> SinkState {
        self.merge.peek()
    }

    fn has_item(&self) -> bool {
        self.merge.has_item()
    }

    fn begin_pass(&mut self, pass: Pass) -> Result<()> {
        self.merge.begin_pass(pass);
        Ok(())
    }

    fn add_partition(&mut self) {
        self.merge.add_partition();
    }

    fn report(&self, slot: Slot) -> SinkReport {
        self.merge.report(slot)
    }

    fn items_per_top_up(&self) -> usize {
        self.merge.items_per_top_up()
    }

    fn skip_deleted(&mut self, slot: Slot) -> bool {
        self.merge.restart(slot)
    }

    fn has_met_limits(&self) -> bool {
        self.merge.is_limit_met()
    }

    fn thresholds(&mut self) -> Vec<Option<i64>> {
        let threshold = if self.merge.is_by_latest_time() { self.merge.threshold() } else { None };
        vec![threshold.map(|(_, time)| time); self.slots]
    }
}

impl ItemSink<StoredBatch> for BatchSink {
    fn take(&mut self) -> Option<StoredBatch> {
        self.merge.take(|batch| batch.clone())
    }
}

impl SinkDemand for BatchSink {
    fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        self.merge.wants(slot, threshold)
    }

    fn waiting_memory(&self, slot: Slot) -> usize {
        self.merge.waiting_memory(slot)
    }

    fn best_match_times(&self) -> Option<BestMatchTimes> {
        self.merge.best_match_times()
    }

    fn partition_limit(&self) -> Option<u64> {
        self.merge.partition_limit()
    }
}

impl Collector for BatchCollector {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        _: bool,
        chunk_matcher: &mut ChunkMatcher,
        _: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        let (topic, partition) = chunk_matcher.topic_partition();
        let bytes = batch.as_bytes().into();
        let transaction = chunk_matcher.transaction;
        let stored = StoredBatch { topic: topic.clone(), partition, bytes, transaction };
        self.memory_size += stored.memory_size();
        self.batches.push(stored);
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.memory_size
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        let Self { batches, .. } = std::mem::take(self);
        (!batches.is_empty()).then(|| Box::new(batches) as ErasedOutput)
    }
}
