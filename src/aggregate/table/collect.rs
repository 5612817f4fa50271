//! The sink of a table's first scan, which gives one item: the [`Table`].

use std::ops::Range;
use std::sync::Arc;

use roaring::RoaringTreemap;

use super::Table;
use super::copy::{Copied, Copier};
use super::spool::Spool;
use super::versions::Versions;
use crate::aggregate::tally::Tally;
use crate::batch::{self, HEADER_BYTES, copy_with};
use crate::engine::sink::{
    Collector, Delivery, Demand, ErasedOutput, ItemSink, JobOutput, Matcher, Next, Pass,
    RemainingMatches, Sink, SinkReport,
};
use crate::engine::{MakeSink, Selection, Slot};
use crate::error::Result;
use crate::query::{KeyNamer, Query};
use crate::summary::Summary;

/// The query that collects this one's table, and its sink.
pub(crate) fn collect(query: &Query) -> (Query, MakeSink<ErasedOutput>) {
    let is_wanted = query.limit != Some(0) && query.limit_per_partition != Some(0);
    let sink: MakeSink<ErasedOutput> = Box::new(move |query, selection| {
        Ok(Box::new(Collecting::new(query, selection, is_wanted)))
    });
    (query.collecting_table(), sink)
}

struct Collecting {
    selection: Selection,
    matcher: Arc<Matcher>,
    naming: Option<Arc<KeyNamer>>,
    is_wanted: bool,
    /// By slot.
    partitions: Vec<Partition>,
    pass: Pass,
    expects_more: bool,
    /// Until the scan is over.
    state: Option<State>,
    table: Option<Table>,
}

struct State {
    tally: Tally<Versions>,
    spool: Spool,
    /// Whether every record in the spool is known to be its key's latest.
    is_settled: bool,
    scratch: Vec<u8>,
}

#[derive(Clone, Default)]
struct Partition {
    /// From the lowest gap in its range to the highest.
    gaps: Option<Range<i64>>,
    null_keys: u64,
    unjudged: Option<(i64, Arc<str>)>,
    superseded: Option<Range<i64>>,
}

impl Collecting {
    fn new(query: &Query, selection: &Selection, is_wanted: bool) -> Self {
        let state = State {
            // The reads may take half, and growing takes some more for a moment.
            tally: Tally::new(query.memory / 8 * 3),
            spool: Spool::new(selection.len(), query.memory / 32),
            is_settled: !query.is_as_of_bound(),
            scratch: Vec::new(),
        };
        Self {
            selection: selection.clone(),
            matcher: Arc::new(Matcher::new(query)),
            naming: query.naming.clone(),
            is_wanted,
            partitions: vec![Partition::default(); selection.len()],
            pass: Pass::Fixed,
            expects_more: false,
            state: Some(state),
            table: None,
        }
    }

    fn finish(&mut self, State { tally, mut spool, is_settled, .. }: State) -> Result<Table> {
        spool.finish();
        let is_settled = is_settled && !tally.has_spilled();
        let chosen = if is_settled { None } else { Some(self.choose(tally)?) };
        Ok(Table { selection: self.selection.clone(), spool, chosen, summary: Summary::default() })
    }

    fn choose(&mut self, tally: Tally<Versions>) -> Result<Vec<RoaringTreemap>> {
        let mut chosen = vec![RoaringTreemap::new(); self.partitions.len()];
        tally.drain(|_, versions| {
            if let Some((slot, offset)) = versions.latest() {
                chosen[slot].insert(offset.cast_unsigned());
            }
            for (slot, between) in versions.below_later_versions() {
                let Partition { gaps, superseded, .. } = &mut self.partitions[slot];
                let gaps = gaps.clone().unwrap_or_default();
                let first_gap = gaps.start.max(between.start);
                // The keys come in no order, so the lowest is named.
                if first_gap < gaps.end.min(between.end)
                    && superseded.as_ref().is_none_or(|known| between.end < known.end)
                {
                    *superseded = Some(first_gap..between.end);
                }
            }
            Ok(())
        })?;
        Ok(chosen)
    }
}

impl State {
    /// Keeps the records of which the partition has given no later version.
    fn add(&mut self, slot: Slot, copied: Copied) -> Result<()> {
        let mut is_kept = Vec::with_capacity(copied.totals.len());
        self.tally.add_all_with(copied.totals, |known, new| {
            let is_newer = known.is_none_or(|known| known.offset_in(slot) < new.offset_in(slot));
            self.is_settled &= !(is_newer && known.is_some());
            is_kept.push(is_newer);
        })?;

        self.scratch.clear();
        let mut rows = copied.rows.into_iter();
        let mut transactions = Vec::new();
        for batch in batch::batches(copied.batches.as_bytes()).map_while(Result::ok) {
            // Most records are dropped, so their bytes are not even brought into the cache.
            let mut rest = &batch.as_bytes()[HEADER_BYTES..];
            let mut transaction = None;
            let count = batch.record_count().unwrap_or(0) as usize;
            let kept = rows.by_ref().take(count).filter_map(|row| {
                let record = rest.split_off(..row.size as usize)?;
                let is_kept = row.is_last && is_kept[row.key_number as usize];
                is_kept.then(|| {
                    transaction = Some(row.transaction);
                    record
                })
            });
            copy_with(batch, kept, &mut self.scratch);
            transactions.extend(transaction);
        }
        let batches = batch::batches(&self.scratch).map_while(Result::ok);
        self.spool.append(slot, &self.scratch, batches.zip(transactions))
    }
}

impl Sink for Collecting {
    fn matcher_and_collector(&self, slot: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        // With several topics, the topic is part of the key.
        let topic = (self.selection.topics.len() > 1).then(|| self.selection.places[slot].0 as u32);
        (self.matcher.clone(), Box::new(Copier::new(slot, topic, self.naming.clone())))
    }

    fn accept(&mut self, slot: Slot, _: Range<i64>, mut output: JobOutput) -> Result<()> {
        let copied: Copied = output.take().unwrap_or_default();
        let partition = &mut self.partitions[slot];
        partition.null_keys += copied.null_keys;
        if let Some(last) = output.unsure.pop() {
            partition.unjudged.get_or_insert((last.offset, last.reason));
        }
        // What was added since the scan began cannot have held a version that it lacks.
        if let (Pass::Fixed, Some(lowest), Some(highest)) =
            (self.pass, output.gaps.first(), output.gaps.last())
        {
            partition.gaps.get_or_insert(highest.clone()).start = lowest.start;
        }
        self.state.as_mut().map_or(Ok(()), |state| state.add(slot, copied))
    }

    fn set_remaining(&mut self, _: Slot, _: RemainingMatches) -> Result<()> {
        Ok(())
    }

    fn peek(&mut self) -> Next {
        match (&self.state, &self.table) {
            (Some(_), _) => Next::Pass(Pass::Added),
            (None, Some(_)) => Next::Item,
            (None, None) => Next::End,
        }
    }

    fn has_item(&self) -> bool {
        self.table.is_some()
    }

    fn expect_more(&mut self) {
        self.expects_more = true;
    }

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.pass = pass;
        let has_more = std::mem::take(&mut self.expects_more);
        if let Some(state) = self.state.take_if(|_| !has_more) {
            self.table = Some(self.finish(state)?);
        }
        Ok(())
    }

    fn add_partition(&mut self) {
        unreachable!("a table does not follow");
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let Partition { null_keys, unjudged, superseded, .. } = self.partitions[slot].clone();
        SinkReport { null_keys, unjudged, superseded, ..SinkReport::of(Delivery::All) }
    }

    fn items_per_top_up(&self) -> usize {
        usize::MAX
    }
}

impl ItemSink<ErasedOutput> for Collecting {
    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.table.take()?))
    }
}

impl Demand for Collecting {
    fn wants(&self, _: Slot, _: Option<i64>) -> bool {
        self.is_wanted
    }
}
