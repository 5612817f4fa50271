//! Each key's latest record, in two passes: one to choose their offsets, and one to read those.
//!
//! Only offsets are kept between the two, so the records may be any number of times the memory.

mod choose;
mod versions;

use std::ops::Range;
use std::sync::Arc;

use choose::{Choosing, Chosen};
use roaring::RoaringTreemap;
use versions::{Noted, Noting, Versions};

use super::tally::Tally;
use crate::engine::sink::{
    Collector, Delivered, Demand, Harvest, Next, Outlet, Outlook, Pass, Report, Sieve, Sink,
};
use crate::engine::{MakeSink, Slot};
use crate::error::{Error, ErrorKind, Result};
use crate::query::Naming;

/// Puts a table in front of a sink, if the query asks for one.
pub(crate) fn table<T: 'static>(make_sink: MakeSink<T>) -> MakeSink<T> {
    Box::new(|query, selection| {
        let inner = make_sink(query, selection)?;
        if !query.is_table {
            return Ok(inner);
        }
        let slots = selection.len();
        let first_pass = FirstPass {
            sieve: Arc::new(Sieve::new(query).without_filters()),
            naming: query.naming.clone(),
            // The reads may take half, and growing takes some more for a moment.
            tally: Tally::new(query.memory / 8 * 3),
            topics: selection.places.iter().map(|&(topic, _)| topic as u32).collect(),
            has_topics: selection.topics.len() > 1,
            rechecks: query.until.is_none(),
            is_finished: vec![false; slots],
            unfinished: slots,
        };
        let (first_pass, null_keys) = (Some(first_pass), vec![0; slots]);
        Ok(Box::new(Table { inner, first_pass, chosen: Vec::new(), null_keys, has_ended: false }))
    })
}

struct Table<T> {
    /// It is given the second pass.
    inner: Box<dyn Outlet<T>>,
    first_pass: Option<FirstPass>,
    /// By slot, once the first pass is over.
    chosen: Vec<Arc<RoaringTreemap>>,
    null_keys: Vec<u64>,
    has_ended: bool,
}

struct FirstPass {
    sieve: Arc<Sieve>,
    naming: Option<Arc<Naming>>,
    tally: Tally<Versions>,
    /// Each slot's topic, which is part of the key if there are several.
    topics: Vec<u32>,
    has_topics: bool,
    /// Compaction can remove a key ahead of the scan, so what has been added is read as well.
    rechecks: bool,
    is_finished: Vec<bool>,
    unfinished: usize,
}

impl<T> Table<T> {
    fn choose(&mut self, first_pass: FirstPass) -> Result<()> {
        let mut chosen = vec![RoaringTreemap::new(); first_pass.topics.len()];
        first_pass.tally.drain(|_, versions| {
            let (slot, offset) = versions.latest();
            chosen[slot].insert(offset.cast_unsigned());
            Ok(())
        })?;
        self.chosen = chosen.into_iter().map(Arc::new).collect();
        Ok(())
    }
}

impl<T> Sink for Table<T> {
    fn tools(&self, slot: Slot) -> (Arc<Sieve>, Box<dyn Collector>) {
        if let Some(FirstPass { sieve, naming, topics, has_topics, .. }) = &self.first_pass {
            let noting = Noting::new(slot, has_topics.then(|| topics[slot]), naming.clone());
            return (sieve.clone(), Box::new(noting));
        }
        let (sieve, inner) = self.inner.tools(slot);
        (sieve, Box::new(Choosing::new(inner, self.chosen[slot].clone())))
    }

    fn accept(&mut self, slot: Slot, offsets: Range<i64>, mut harvest: Harvest) -> Result<()> {
        if let Some(first_pass) = &mut self.first_pass {
            let Noted { totals, null_keys } = harvest.take().unwrap_or_default();
            self.null_keys[slot] += null_keys;
            return first_pass.tally.add_all(totals);
        }
        let Chosen { found, seen } = harvest.take().unwrap_or_default();
        let expected = offsets.start.cast_unsigned()..offsets.end.cast_unsigned();
        if seen < self.chosen[slot].range_cardinality(expected) {
            let message = "a key's latest record was compacted away before it could be read, \
                           so the table would lack that key; try again";
            return Err(Error::new(ErrorKind::LogChanged, message));
        }
        harvest.found = found;
        self.inner.accept(slot, offsets, harvest)
    }

    fn set_outlook(&mut self, slot: Slot, outlook: Outlook) -> Result<()> {
        let Some(pass) = &mut self.first_pass else { return self.inner.set_outlook(slot, outlook) };
        let is_finished = outlook == Outlook::Finished;
        let was_finished = std::mem::replace(&mut pass.is_finished[slot], is_finished);
        pass.unfinished = pass.unfinished + usize::from(was_finished) - usize::from(is_finished);
        Ok(())
    }

    fn peek(&mut self) -> Next {
        let next = self.inner.peek();
        self.has_ended = next == Next::End;
        match &self.first_pass {
            Some(_) if self.has_ended => next,
            Some(FirstPass { unfinished: 1.., .. }) => Next::Waiting,
            Some(FirstPass { rechecks: true, .. }) => Next::Pass(Pass::Added),
            Some(_) => Next::Pass(Pass::Whole),
            None => next,
        }
    }

    #[inline]
    fn has_item(&self) -> bool {
        self.inner.has_item()
    }

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.first_pass.iter_mut().for_each(|first_pass| first_pass.rechecks = false);
        self.first_pass.take_if(|_| pass == Pass::Whole).map_or(Ok(()), |it| self.choose(it))
    }

    fn add_partition(&mut self) {
        unreachable!("a table does not follow");
    }

    fn report(&self, slot: Slot) -> Report {
        let report = self.inner.report(slot);
        // Part of a table is not all that lies below some offset.
        let is_whole = self.has_ended && self.first_pass.is_none() && self.lane_limit().is_none();
        let delivered = if is_whole { Delivered::All } else { Delivered::Scattered };
        Report { delivered, is_sated: false, null_keys: self.null_keys[slot], ..report }
    }

    fn items_per_top_up(&self) -> usize {
        self.inner.items_per_top_up()
    }

    fn progress(&self, of_pass: f64) -> f64 {
        of_pass.midpoint(if self.first_pass.is_some() { 0.0 } else { 1.0 })
    }
}

impl<T> Outlet<T> for Table<T> {
    #[inline]
    fn take(&mut self) -> Option<T> {
        self.inner.take()
    }
}

/// In the first pass the inner sink has had nothing, so it wants everything.
impl<T> Demand for Table<T> {
    fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        self.inner.wants(slot, threshold)
    }

    fn waiting_weight(&self, slot: Slot) -> usize {
        self.inner.waiting_weight(slot)
    }

    fn waiting_bytes(&self) -> usize {
        self.inner.waiting_bytes()
    }

    fn lane_limit(&self) -> Option<u64> {
        self.inner.lane_limit().filter(|_| self.first_pass.is_none())
    }
}
