//! Folding records where they are decoded, with no copy and no order across partitions.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::{
    Collector, Delivered, Demand, Found, Harvest, Next, Outlet, Outlook, Pass, Report, Sieve,
    Sifter, Sink,
};
use crate::batch::{Batch, DecodeError, Decoder};
use crate::engine::{MakeSink, Slot};
use crate::error::{Failure, Result, guarded};
use crate::record::RecordView;

type OnBatch<A> = Arc<dyn Fn(&mut A, Batch<'_>) + Send + Sync>;
type MakeCollector<A> = dyn Fn(Option<OnBatch<A>>) -> Box<dyn Collector> + Send + Sync;

/// How a fold turns records into accumulators of type `A`.
///
/// Each stretch of a partition gets an accumulator of its own, which takes that stretch's matches
/// in offset order, on a decoding thread and with no copy. The fold yields the accumulators, each
/// partition's in offset order, and every match is in exactly one of them.
///
/// A stretch may be read again and its first accumulator dropped, so the closures should change
/// nothing but that.
///
/// ```
/// use kseek::{Query, Reducer, logdir::LogDir};
///
/// # fn main() -> kseek::Result<()> {
/// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
/// let count = Reducer::new(|| 0, |count: &mut u64, _| *count += 1);
/// assert_eq!(orders.fold(Query::forward(), count).sum::<kseek::Result<u64>>()?, 368);
/// # Ok(())
/// # }
/// ```
pub struct Reducer<A> {
    make_collector: Arc<MakeCollector<A>>,
    on_batch: Option<OnBatch<A>>,
    accumulator: PhantomData<fn() -> A>,
}

impl<A: Send + Sync + 'static> Reducer<A> {
    /// Makes each accumulator with `start`, and adds each match to it with `step`. A panic counts
    /// as a [failure](Self::try_new).
    pub fn new(
        start: impl Fn() -> A + Send + Sync + 'static,
        step: impl Fn(&mut A, &RecordView<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self::try_new(start, move |accumulator, record| {
            step(accumulator, record);
            Ok(())
        })
    }

    /// Like [`new`](Self::new), for a step that can fail. The fold then ends at that record, with
    /// an error of kind [`Filter`](crate::ErrorKind::Filter), and a step that fails should leave
    /// the accumulator as it was.
    pub fn try_new(
        start: impl Fn() -> A + Send + Sync + 'static,
        step: impl Fn(&mut A, &RecordView<'_>) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let closures = Arc::new((start, step));
        let make_collector = move |on_batch| {
            Box::new(Folder { closures: closures.clone(), on_batch, accumulator: None }) as _
        };
        Self { make_collector: Arc::new(make_collector), on_batch: None, accumulator: PhantomData }
    }

    /// Also gives each batch that had a match to `step`, after its records.
    #[must_use]
    pub fn with_batches(self, step: impl Fn(&mut A, Batch<'_>) + Send + Sync + 'static) -> Self {
        Self { on_batch: Some(Arc::new(step)), ..self }
    }
}

impl<A> Clone for Reducer<A> {
    fn clone(&self) -> Self {
        let Self { make_collector, on_batch, accumulator } = self;
        let (make_collector, on_batch) = (make_collector.clone(), on_batch.clone());
        Self { make_collector, on_batch, accumulator: *accumulator }
    }
}

impl<A> fmt::Debug for Reducer<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reducer").finish_non_exhaustive()
    }
}

/// One job's accumulator. The closures are part of its type, so that they are inlined in the walk.
struct Folder<A, Start, Step> {
    closures: Arc<(Start, Step)>,
    on_batch: Option<OnBatch<A>>,
    accumulator: Option<A>,
}

impl<A, Start, Step> Collector for Folder<A, Start, Step>
where
    A: Send + Sync + 'static,
    Start: Fn() -> A + Send + Sync,
    Step: Fn(&mut A, &RecordView<'_>) -> Result<(), Failure> + Send + Sync,
{
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        sifter: &mut Sifter,
        decoder: &mut Decoder,
    ) -> Result<(), DecodeError> {
        if !is_visible {
            return sifter.skip();
        }
        let ((start, step), mut last) = (&*self.closures, None);
        sifter.each_match(batch, decoder, |record, _| {
            guarded("a reducer", || step(self.accumulator.get_or_insert_with(start), record))?;
            last = Some(record.offset());
            Ok(())
        })?;
        if let (Some(on_batch), Some(accumulator), Some(offset)) =
            (&self.on_batch, &mut self.accumulator, last)
            && let Err(cause) = guarded("a reducer", || {
                on_batch(accumulator, batch);
                Ok(())
            })
        {
            sifter.fail(offset + 1, &cause);
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        0
    }

    fn take(&mut self) -> Option<Found> {
        Some(Box::new(self.accumulator.take()?))
    }
}

/// The sink gives accumulators with their type erased, so that the pump is compiled once.
pub(crate) fn fold<A: 'static>(reducer: Reducer<A>) -> MakeSink<Found> {
    erased_fold(Box::new(move || (reducer.make_collector)(reducer.on_batch.clone())))
}

pub(crate) fn accumulator<A: 'static>(found: Found) -> A {
    *found.downcast().expect("a fold gives what its own reducer makes")
}

fn erased_fold(collector: Box<dyn Fn() -> Box<dyn Collector> + Send + Sync>) -> MakeSink<Found> {
    Box::new(|query, selection| {
        query.check_for_fold()?;
        Ok(Box::new(Folding {
            sieve: Arc::new(Sieve::new(query)),
            collector,
            follows: query.follow,
            is_live: false,
            sources: vec![Source::default(); selection.len()],
            finished: 0,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
        }))
    })
}

struct Folding {
    sieve: Arc<Sieve>,
    collector: Box<dyn Fn() -> Box<dyn Collector> + Send + Sync>,
    follows: bool,
    is_live: bool,
    /// By slot.
    sources: Vec<Source>,
    finished: usize,
    /// The accumulators whose offsets the scanner has accepted.
    waiting: VecDeque<(Slot, usize, Found)>,
    waiting_bytes: usize,
}

#[derive(Clone, Default)]
struct Source {
    is_finished: bool,
    /// Where each of its waiting accumulators starts.
    starts: VecDeque<i64>,
    unjudged: Option<(i64, Arc<str>)>,
}

impl Sink for Folding {
    fn tools(&self, _: Slot) -> (Arc<Sieve>, Box<dyn Collector>) {
        (self.sieve.clone(), (self.collector)())
    }

    fn accept(&mut self, slot: Slot, offsets: Range<i64>, harvest: Harvest) -> Result<()> {
        let source = &mut self.sources[slot];
        let first_unsure = harvest.unsure.into_iter().next().map(|it| (it.offset, it.reason));
        source.unjudged = source.unjudged.take().or(first_unsure);
        if let Some(accumulator) = harvest.found {
            source.starts.push_back(offsets.start);
            self.waiting.push_back((slot, harvest.bytes, accumulator));
            self.waiting_bytes += harvest.bytes;
        }
        Ok(())
    }

    fn set_outlook(&mut self, slot: Slot, outlook: Outlook) -> Result<()> {
        let is_finished = outlook == Outlook::Finished;
        let was_finished = std::mem::replace(&mut self.sources[slot].is_finished, is_finished);
        self.finished = self.finished + usize::from(is_finished) - usize::from(was_finished);
        Ok(())
    }

    fn peek(&mut self) -> Next {
        match self.has_item() {
            true => Next::Item,
            false if self.finished < self.sources.len() => Next::Waiting,
            false if self.follows && !self.is_live => Next::Pass(Pass::Live),
            false => Next::End,
        }
    }

    fn has_item(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.is_live = pass == Pass::Live;
        Ok(())
    }

    fn add_partition(&mut self) {
        self.sources.push(Source::default());
    }

    fn report(&self, slot: Slot) -> Report {
        let Source { starts, unjudged, .. } = &self.sources[slot];
        let delivered = starts.front().map_or(Delivered::All, |&start| Delivered::Below(start));
        Report { delivered, is_sated: false, null_keys: 0, unjudged: unjudged.clone() }
    }

    fn items_per_top_up(&self) -> usize {
        self.sources.len().div_ceil(16).max(1)
    }
}

impl Outlet<Found> for Folding {
    fn take(&mut self) -> Option<Found> {
        let (slot, bytes, accumulator) = self.waiting.pop_front()?;
        self.sources[slot].starts.pop_front();
        self.waiting_bytes -= bytes;
        Some(accumulator)
    }
}

impl Demand for Folding {
    fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }
}
