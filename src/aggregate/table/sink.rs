//! The sink of the scan that builds a table (each key's latest record). A sink makes a scan's
//! answer from the outputs of jobs, each of which has decoded one chunk (the bytes of one read).
//! This sink's answer is one item, the [`Table`].
//!
//! The sink itself only takes notes for the scan's summary. For each output, it has a worker thread
//! add the records to a [`TableBuilder`].

use std::ops::Range;
use std::sync::Arc;

use super::Table;
use super::builder::{Choice, TableBuilder};
use super::collector::{ChunkRecords, TableCollector};
use crate::block_pool::BlockPool;
use crate::engine::sink::{
    Collector, Delivery, ErasedOutput, ItemSink, JobOutput, Matcher, Pass, RemainingMatches, Sink,
    SinkDemand, SinkReport, SinkState, SinkTask,
};
use crate::engine::{MakeSink, Selection, Slot};
use crate::error::Result;
use crate::query::{KeyNamer, Query};
use crate::summary::Summary;

/// Returns the query that scans for the table of `query`, and the sink to run it with.
pub(crate) fn collect(query: &Query) -> (Query, MakeSink<ErasedOutput>) {
    let is_wanted = query.limit != Some(0) && query.limit_per_partition != Some(0);
    let sink: MakeSink<ErasedOutput> =
        Box::new(move |query, selection| Ok(Box::new(TableSink::new(query, selection, is_wanted))));
    (query.collecting_table(), sink)
}

struct TableSink {
    selection: Selection,
    matcher: Arc<Matcher>,
    key_namer: Option<Arc<KeyNamer>>,
    /// For the jobs' copies of their records.
    blocks: BlockPool,
    /// Whether anything needs to be read. It is false if the query has a limit of 0.
    is_wanted: bool,
    /// One for each slot (a partition's index within the scan).
    partitions: Vec<PartitionNotes>,
    /// The traversal of the partitions that is under way.
    pass: Pass,
    /// Whether the engine has announced more records for the next pass. If the log cleaner has been
    /// at work, the engine also reads what was written during the scan.
    expects_more: bool,
    /// The records so far. When the scan is over, this is taken to make `table`.
    builder: Option<Arc<TableBuilder>>,
    /// The additions to `builder` that the scanner has not taken.
    tasks: Vec<SinkTask>,
    /// The finished table, until the caller takes it.
    table: Option<Table>,
}

/// What the sink has learnt about one partition, for the scan's summary.
#[derive(Clone, Default)]
struct PartitionNotes {
    /// The offsets from the partition's lowest gap to its highest. A gap is where the cleaner has
    /// removed records.
    gaps: Option<Range<i64>>,
    /// How many records were left out for having no key.
    null_keys: u64,
    /// The first record in scan order on which a filter or a key's decoder could not decide.
    unjudged: Option<UnjudgedRecord>,
    /// As in [`Choice::superseded`].
    superseded: Option<Range<i64>>,
    /// The lowest offset of the table's records.
    oldest_latest: Option<i64>,
}

#[derive(Clone)]
struct UnjudgedRecord {
    offset: i64,
    reason: Arc<str>,
}

impl TableSink {
    fn new(query: &Query, selection: &Selection, is_wanted: bool) -> Self {
        Self {
            selection: selection.clone(),
            matcher: Arc::new(Matcher::new(query)),
            key_namer: query.naming.clone(),
            blocks: BlockPool::default(),
            is_wanted,
            partitions: vec![PartitionNotes::default(); selection.len()],
            pass: Pass::Fixed,
            expects_more: false,
            builder: Some(Arc::new(TableBuilder::new(query, selection.len()))),
            tasks: Vec::new(),
            table: None,
        }
    }

    fn finish(&mut self, builder: TableBuilder) -> Result<Table> {
        let gaps = self.partitions.iter().map(|it| it.gaps.clone().unwrap_or_default());
        let (spool, choices) = builder.finish(&Vec::from_iter(gaps))?;
        let chosen = choices.map(|choices| {
            let mut chosen = Vec::new();
            for (notes, Choice { latest, superseded }) in self.partitions.iter_mut().zip(choices) {
                notes.superseded = superseded;
                chosen.push(latest);
            }
            chosen
        });
        for (slot, notes) in self.partitions.iter_mut().enumerate() {
            notes.oldest_latest = match &chosen {
                Some(chosen) => chosen[slot].min().map(u64::cast_signed),
                None => spool.offsets(slot).next(),
            };
        }
        Ok(Table { selection: self.selection.clone(), spool, chosen, summary: Summary::default() })
    }
}

impl Sink for TableSink {
    fn matcher_and_collector(&self, slot: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        // With several topics, the topic is part of the key.
        let topic =
            (self.selection.topics.len() > 1).then(|| self.selection.partitions[slot].0 as u32);
        (
            self.matcher.clone(),
            Box::new(TableCollector::new(slot, topic, self.key_namer.clone(), self.blocks.clone())),
        )
    }

    fn accept(&mut self, slot: Slot, _: Range<i64>, mut output: JobOutput) -> Result<()> {
        let chunk: ChunkRecords = output.take().unwrap_or_default();
        let partition = &mut self.partitions[slot];
        partition.null_keys += chunk.null_keys;
        // `unsure` ascends by offset and the scan goes backward, so its last is the first in scan
        // order.
        if let Some(last) = output.unsure.pop() {
            partition
                .unjudged
                .get_or_insert(UnjudgedRecord { offset: last.offset, reason: last.reason });
        }
        // Gaps count only in the first pass, which reads the offsets that the log had when the scan
        // began. A gap in what was written later cannot have held a version that the scan lacks.
        if self.pass == Pass::Fixed
            && let (Some(lowest), Some(highest)) = (output.gaps.first(), output.gaps.last())
        {
            // The scan goes backward, so the first output with gaps sets the range's end, and each
            // output lowers its start.
            partition.gaps.get_or_insert(highest.clone()).start = lowest.start;
        }
        if chunk.versions.len() > 0
            && let Some(builder) = self.builder.clone()
        {
            let work = Box::new(move || builder.add(slot, chunk));
            self.tasks.push(SinkTask { slot: Some(slot), memory_size: output.memory_size, work });
        }
        Ok(())
    }

    fn take_tasks(&mut self) -> Vec<SinkTask> {
        std::mem::take(&mut self.tasks)
    }

    fn set_remaining(&mut self, _: Slot, _: RemainingMatches) -> Result<()> {
        Ok(())
    }

    /// The sink asks for one pass after another, until one begins with nothing more to read.
    fn peek(&mut self) -> SinkState {
        match (&self.builder, &self.table) {
            (Some(_), _) => SinkState::Pass(Pass::CatchUp),
            (None, Some(_)) => SinkState::Item,
            (None, None) => SinkState::End,
        }
    }

    fn has_item(&self) -> bool {
        self.table.is_some()
    }

    fn expect_catch_up(&mut self) {
        self.expects_more = true;
    }

    fn begin_pass(&mut self, pass: Pass) -> Result<()> {
        self.pass = pass;
        let has_more = std::mem::take(&mut self.expects_more);
        if !has_more && let Some(builder) = self.builder.take() {
            let builder = Arc::into_inner(builder).expect("a pass begins after the last task");
            self.table = Some(self.finish(builder)?);
        }
        Ok(())
    }

    /// Only a scan that follows the end of the log gains partitions.
    fn add_partition(&mut self) {
        unreachable!("a table does not follow");
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let PartitionNotes { null_keys, unjudged, superseded, oldest_latest, .. } =
            self.partitions[slot].clone();
        let unjudged = unjudged.map(|record| (record.offset, record.reason));
        SinkReport {
            null_keys,
            unjudged,
            superseded,
            oldest_latest,
            ..SinkReport::of(Delivery::All)
        }
    }

    fn items_per_top_up(&self) -> usize {
        usize::MAX
    }
}

impl ItemSink<ErasedOutput> for TableSink {
    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.table.take()?))
    }
}

impl SinkDemand for TableSink {
    fn wants(&self, _: Slot, _: Option<i64>) -> bool {
        self.is_wanted
    }
}
