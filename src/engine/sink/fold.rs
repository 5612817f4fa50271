//! Folding records where they are decoded, with no copy and no order across partitions.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{
    ChunkMatcher, Collector, Delivery, Demand, ErasedOutput, ItemSink, JobOutput, Matcher, Next,
    Pass, RemainingMatches, Sink, SinkReport,
};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::engine::{MakeSink, Slot};
use crate::error::{BoxError, Error, ErrorKind, Result, guarded};
use crate::record::RecordView;

type OnBatch<A> = Arc<dyn Fn(&mut A, Batch<'_>) + Send + Sync>;
type MakeCollector<A> = dyn Fn(Options<A>) -> Box<dyn Collector> + Send + Sync;

/// The parts of a reducer that are called once for each batch.
struct Options<A> {
    on_batch: Option<OnBatch<A>>,
    memory: fn(&A) -> usize,
}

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
    options: Options<A>,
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
    /// an error of kind [`Reducer`](crate::ErrorKind::Reducer), and a step that fails should leave
    /// the accumulator as it was.
    pub fn try_new(
        start: impl Fn() -> A + Send + Sync + 'static,
        step: impl Fn(&mut A, &RecordView<'_>) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let closures = Arc::new((start, step));
        let make_collector = move |options| {
            Box::new(Folder { closures: closures.clone(), options, accumulator: None }) as _
        };
        let options = Options { on_batch: None, memory: |_| 0 };
        Self { make_collector: Arc::new(make_collector), options }
    }

    /// Also gives each batch that had a match to `step`, after its records. A
    /// [table](crate::Query)'s batches hold only its own records, with no compression.
    #[must_use]
    pub fn with_batches(
        mut self,
        step: impl Fn(&mut A, Batch<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.options.on_batch = Some(Arc::new(step));
        self
    }

    /// Says how many bytes an accumulator holds, so that the fold can keep within the query's
    /// [`memory`](crate::Query::memory). Give it for one that grows with its records. It is called
    /// after each batch.
    #[must_use]
    pub fn with_memory(mut self, memory: fn(&A) -> usize) -> Self {
        self.options.memory = memory;
        self
    }
}

impl<A> Clone for Options<A> {
    fn clone(&self) -> Self {
        Self { on_batch: self.on_batch.clone(), memory: self.memory }
    }
}

impl<A> Clone for Reducer<A> {
    fn clone(&self) -> Self {
        Self { make_collector: self.make_collector.clone(), options: self.options.clone() }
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
    options: Options<A>,
    accumulator: Option<A>,
}

impl<A, Start, Step> Collector for Folder<A, Start, Step>
where
    A: Send + Sync + 'static,
    Start: Fn() -> A + Send + Sync,
    Step: Fn(&mut A, &RecordView<'_>) -> Result<(), BoxError> + Send + Sync,
{
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        if !is_visible {
            return chunk_matcher.skip();
        }
        let ((start, step), mut last) = (&*self.closures, None);
        chunk_matcher.each_match(batch, decoder, |record, _| {
            run_reducer(|| step(self.accumulator.get_or_insert_with(start), record))?;
            last = Some(record.offset());
            Ok(())
        })?;
        if let (Some(on_batch), Some(accumulator), Some(offset)) =
            (&self.options.on_batch, &mut self.accumulator, last)
            && let Err(cause) = run_reducer(|| {
                on_batch(accumulator, batch);
                Ok(())
            })
        {
            chunk_matcher.fail(offset + 1, cause);
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.accumulator.as_ref().map_or(0, self.options.memory)
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.accumulator.take()?))
    }
}

#[inline(always)]
fn run_reducer(step: impl FnOnce() -> Result<(), BoxError>) -> Result<()> {
    guarded("a reducer", step).map_err(|cause| Error::from_closure(ErrorKind::Reducer, cause))
}

/// The sink gives accumulators with their type erased, so that the pump is compiled once.
pub(crate) fn fold<A: 'static>(reducer: Reducer<A>) -> MakeSink<ErasedOutput> {
    erased_fold(Box::new(move || (reducer.make_collector)(reducer.options.clone())))
}

pub(crate) fn accumulator<A: 'static>(found: ErasedOutput) -> A {
    *found.downcast().expect("a fold gives what its own reducer makes")
}

fn erased_fold(
    collector: Box<dyn Fn() -> Box<dyn Collector> + Send + Sync>,
) -> MakeSink<ErasedOutput> {
    Box::new(|query, selection| {
        query.check_for_fold()?;
        Ok(Box::new(Folding {
            matcher: Arc::new(Matcher::new(query)),
            collector,
            follows: query.follow,
            is_live: false,
            expects_more: false,
            sources: vec![Source::default(); selection.len()],
            finished: 0,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
        }))
    })
}

struct Folding {
    matcher: Arc<Matcher>,
    collector: Box<dyn Fn() -> Box<dyn Collector> + Send + Sync>,
    follows: bool,
    is_live: bool,
    expects_more: bool,
    /// By slot.
    sources: Vec<Source>,
    finished: usize,
    /// The accumulators whose offsets the scanner has accepted.
    waiting: VecDeque<(Slot, usize, ErasedOutput)>,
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
    fn matcher_and_collector(&self, _: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        (self.matcher.clone(), (self.collector)())
    }

    fn accept(&mut self, slot: Slot, offsets: Range<i64>, output: JobOutput) -> Result<()> {
        let source = &mut self.sources[slot];
        let first_unsure = output.unsure.into_iter().next().map(|it| (it.offset, it.reason));
        source.unjudged = source.unjudged.take().or(first_unsure);
        if let Some(accumulator) = output.found {
            source.starts.push_back(offsets.start);
            // The batches' size stands in for an accumulator that does not tell its own.
            let bytes = output.bytes.max(output.memory_size);
            self.waiting.push_back((slot, bytes, accumulator));
            self.waiting_bytes += bytes;
        }
        Ok(())
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        let is_finished = remaining == RemainingMatches::Finished;
        let was_finished = std::mem::replace(&mut self.sources[slot].is_finished, is_finished);
        self.finished = self.finished + usize::from(is_finished) - usize::from(was_finished);
        Ok(())
    }

    fn peek(&mut self) -> Next {
        match self.has_item() {
            true => Next::Item,
            false if self.finished < self.sources.len() => Next::Waiting,
            false if self.follows && !self.is_live => Next::Pass(Pass::Live),
            false if self.expects_more => Next::Pass(Pass::Added),
            false => Next::End,
        }
    }

    fn has_item(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.is_live = pass == Pass::Live;
        self.expects_more = false;
        Ok(())
    }

    fn expect_more(&mut self) {
        self.expects_more = true;
    }

    fn add_partition(&mut self) {
        self.sources.push(Source::default());
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let Source { starts, unjudged, .. } = &self.sources[slot];
        let delivered = starts.front().map_or(Delivery::All, |&start| Delivery::Below(start));
        SinkReport { unjudged: unjudged.clone(), ..SinkReport::of(delivered) }
    }

    fn items_per_top_up(&self) -> usize {
        self.sources.len().div_ceil(16).max(1)
    }
}

impl ItemSink<ErasedOutput> for Folding {
    fn take(&mut self) -> Option<ErasedOutput> {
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
