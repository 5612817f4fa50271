//! The sink of the scan that builds a table (each key's latest record). A sink makes a scan's
//! answer from the outputs of jobs, each of which has decoded one chunk (the bytes of one read).
//! This sink's answer is one item, the [`Table`].
//!
//! The scan goes backward, so the first record that it meets of a key in a partition is usually the
//! latest there. The sink keeps a map from each key to its versions (where its records are), and
//! copies a record into the spool (a temporary store of batches) only if the map has no version at
//! a higher offset of that partition. The spool can still end up with several records of a key, as
//! when the key is in several partitions, so at the end the map chooses among them.

use std::ops::Range;
use std::sync::Arc;

use roaring::RoaringTreemap;

use super::Table;
use super::collector::{ChunkRecords, TableCollector};
use super::spool::Spool;
use super::versions::KeyVersions;
use crate::aggregate::external_map::ExternalMap;
use crate::batch::{self, HEADER_BYTES, copy_batch_with_records};
use crate::engine::sink::{
    Collector, Delivery, ErasedOutput, ItemSink, JobOutput, Matcher, Pass, RemainingMatches, Sink,
    SinkDemand, SinkReport, SinkState,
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
    builder: Option<TableBuilder>,
    /// The finished table, until the caller takes it.
    table: Option<Table>,
}

struct TableBuilder {
    versions: ExternalMap<KeyVersions>,
    spool: Spool,
    /// Whether every record in the spool is its key's latest, as far as the keys in memory show.
    spool_has_only_latest: bool,
    /// A reused buffer for the batches that are about to go to the spool.
    scratch: Vec<u8>,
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
    /// Set if the cleaner may have removed a key's latest version within the query's upper bound
    /// (an offset or a time), because the key was written again past that bound. The offsets run
    /// from the gap up to that newer version.
    superseded: Option<Range<i64>>,
}

#[derive(Clone)]
struct UnjudgedRecord {
    offset: i64,
    reason: Arc<str>,
}

impl TableSink {
    fn new(query: &Query, selection: &Selection, is_wanted: bool) -> Self {
        let builder = TableBuilder {
            // Reads may take half of the memory. The map gets less than the other half, because it
            // needs extra for a moment when it grows.
            versions: ExternalMap::new(query.memory / 8 * 3),
            spool: Spool::new(selection.len(), query.memory / 32),
            // With an upper bound, `choose_latest` must run in any case, to look for lost versions.
            spool_has_only_latest: !query.is_as_of_bound(),
            scratch: Vec::new(),
        };
        Self {
            selection: selection.clone(),
            matcher: Arc::new(Matcher::new(query)),
            key_namer: query.naming.clone(),
            is_wanted,
            partitions: vec![PartitionNotes::default(); selection.len()],
            pass: Pass::Fixed,
            expects_more: false,
            builder: Some(builder),
            table: None,
        }
    }

    fn finish(&mut self, builder: TableBuilder) -> Result<Table> {
        let TableBuilder { versions, mut spool, spool_has_only_latest, .. } = builder;
        spool.sort_blocks();
        // A spilled version was not there to be compared when records were spooled.
        let chosen = if spool_has_only_latest && !versions.has_spilled() {
            None
        } else {
            Some(self.choose_latest(versions)?)
        };
        Ok(Table { selection: self.selection.clone(), spool, chosen, summary: Summary::default() })
    }

    /// Returns, for each slot, the offsets of the records that are their keys' latest. It also
    /// notes where the cleaner may have removed a key's latest record.
    fn choose_latest(
        &mut self,
        all_versions: ExternalMap<KeyVersions>,
    ) -> Result<Vec<RoaringTreemap>> {
        let mut chosen = vec![RoaringTreemap::new(); self.partitions.len()];
        all_versions.drain(|_, versions| {
            if let Some((slot, offset)) = versions.latest() {
                chosen[slot].insert(offset.cast_unsigned());
            }
            for (slot, at_risk) in versions.ranges_at_risk() {
                let PartitionNotes { gaps, superseded, .. } = &mut self.partitions[slot];
                let gaps = gaps.clone().unwrap_or_default();
                let first_gap = gaps.start.max(at_risk.start);
                // The keys come in no order, so the range that ends lowest is the one reported.
                if first_gap < gaps.end.min(at_risk.end)
                    && superseded.as_ref().is_none_or(|known| at_risk.end < known.end)
                {
                    *superseded = Some(first_gap..at_risk.end);
                }
            }
            Ok(())
        })?;
        Ok(chosen)
    }
}

impl TableBuilder {
    /// Adds one job's versions to the map, and spools each of its records unless the partition has
    /// already shown that key at a higher offset.
    fn add(&mut self, slot: Slot, chunk: ChunkRecords) -> Result<()> {
        // By the key's number in the chunk, whether the chunk has its latest record so far.
        let mut is_newest = Vec::with_capacity(chunk.versions.len());
        self.versions.add_all_with(chunk.versions, |known, new| {
            let is_newer = known.is_none_or(|known| known.offset_in(slot) < new.offset_in(slot));
            // If the key was known, the spool may now hold two of its records.
            self.spool_has_only_latest &= !(is_newer && known.is_some());
            is_newest.push(is_newer);
        })?;

        self.scratch.clear();
        let mut infos = chunk.record_infos.into_iter();
        // The transaction state of each batch that is written to `scratch`.
        let mut transactions = Vec::new();
        for batch in batch::batches(chunk.batches.as_bytes()).map_while(Result::ok) {
            // Records are split by their noted sizes, and not parsed. Most are dropped, so their
            // bytes are not even brought into the CPU's cache.
            let mut rest = &batch.as_bytes()[HEADER_BYTES..];
            let mut transaction = None;
            let count = batch.record_count().unwrap_or(0) as usize;
            let kept = infos.by_ref().take(count).filter_map(|info| {
                let record = rest.split_off(..info.size as usize)?;
                if !(info.is_last && is_newest[info.key_number as usize]) {
                    return None;
                }
                transaction = Some(info.transaction);
                Some(record)
            });
            copy_batch_with_records(batch, kept, &mut self.scratch);
            if let Some(transaction) = transaction {
                transactions.push(transaction);
            }
        }
        let batches = batch::batches(&self.scratch).map_while(Result::ok);
        self.spool.append(slot, &self.scratch, batches.zip(transactions))
    }
}

impl Sink for TableSink {
    fn matcher_and_collector(&self, slot: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        // With several topics, the topic is part of the key.
        let topic =
            (self.selection.topics.len() > 1).then(|| self.selection.partitions[slot].0 as u32);
        (self.matcher.clone(), Box::new(TableCollector::new(slot, topic, self.key_namer.clone())))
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
        match &mut self.builder {
            Some(builder) => builder.add(slot, chunk),
            None => Ok(()),
        }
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
            self.table = Some(self.finish(builder)?);
        }
        Ok(())
    }

    /// Only a scan that follows the end of the log gains partitions.
    fn add_partition(&mut self) {
        unreachable!("a table does not follow");
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let PartitionNotes { null_keys, unjudged, superseded, .. } = self.partitions[slot].clone();
        let unjudged = unjudged.map(|record| (record.offset, record.reason));
        SinkReport { null_keys, unjudged, superseded, ..SinkReport::of(Delivery::All) }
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
