//! The caller's side of a fold: a [`Reducer`], and the collector that runs it in a *job*, which
//! decodes and matches the bytes of one read. The thread that decodes a record also folds it, so
//! records are not copied.

use std::fmt;
use std::sync::Arc;

use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::engine::job::{ChunkMatcher, Collector, ErasedOutput};
use crate::error::{BoxError, Error, ErrorKind, Result, guarded};
use crate::record::RecordView;

type OnBatch<A> = Arc<dyn Fn(&mut A, Batch<'_>) + Send + Sync>;
type MakeCollector<A> = dyn Fn(BatchCallbacks<A>) -> Box<dyn Collector> + Send + Sync;

/// Takes an accumulator in place of the caller.
pub(super) type Consumer = Arc<dyn Fn(ErasedOutput) -> Result<()> + Send + Sync>;

/// The parts of a reducer that are called once for each batch.
struct BatchCallbacks<A> {
    on_batch: Option<OnBatch<A>>,
    memory: fn(&A) -> usize,
}

/// How a fold turns records into accumulators of type `A`.
///
/// Each read of a partition gets an accumulator of its own, to which that read's matches are added
/// in offset order. This happens on a decoding thread, and records are not copied. The fold yields
/// each partition's accumulators in offset order, and every match is in exactly one accumulator.
///
/// The fold may drop an accumulator and read the same offsets again, so the closures should change
/// nothing but the accumulator.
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
    callbacks: BatchCallbacks<A>,
    /// If this is set, `A` is `()`, and the collectors make the type that the consumer takes.
    pub(super) consumer: Option<Consumer>,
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
    /// an error of kind [`Reducer`](crate::ErrorKind::Reducer). A step that fails should leave the
    /// accumulator as it was.
    pub fn try_new(
        start: impl Fn() -> A + Send + Sync + 'static,
        step: impl Fn(&mut A, &RecordView<'_>) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let closures = Arc::new((start, step));
        let make_collector = move |callbacks| {
            Box::new(FoldCollector { closures: closures.clone(), callbacks, accumulator: None })
                as _
        };
        let callbacks = BatchCallbacks { on_batch: None, memory: |_| 0 };
        Self { make_collector: Arc::new(make_collector), callbacks, consumer: None }
    }

    /// Also passes each batch that had a match to `step`, after the batch's records. In a fold over
    /// a [table](crate::Query), batches hold only the table's records, and are not compressed.
    #[must_use]
    pub fn with_batches(
        mut self,
        step: impl Fn(&mut A, Batch<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.on_batch = Some(Arc::new(step));
        self
    }

    /// Sets a function that returns how many bytes an accumulator holds, so that the fold can keep
    /// within the query's [`memory`](crate::Query::memory). Use it if an accumulator grows with its
    /// records. The function is called after each batch.
    #[must_use]
    pub fn with_memory(mut self, memory: fn(&A) -> usize) -> Self {
        self.callbacks.memory = memory;
        self
    }

    /// Has the worker threads pass each accumulator to `consume`, in no order and several at once.
    /// The fold yields `()` for each, and ends only when all have been consumed.
    pub(crate) fn consumed_by(
        self,
        consume: impl Fn(A) -> Result<()> + Send + Sync + 'static,
    ) -> Reducer<()> {
        let restore = |output: ErasedOutput| output.downcast().expect("it is this reducer's");
        Reducer {
            make_collector: Arc::new(move |_| self.collector()),
            callbacks: BatchCallbacks { on_batch: None, memory: |()| 0 },
            consumer: Some(Arc::new(move |output| consume(*restore(output)))),
        }
    }
}

impl<A> Reducer<A> {
    /// Makes the collector for one job.
    pub(super) fn collector(&self) -> Box<dyn Collector> {
        (self.make_collector)(self.callbacks.clone())
    }
}

impl<A> Clone for BatchCallbacks<A> {
    fn clone(&self) -> Self {
        Self { on_batch: self.on_batch.clone(), memory: self.memory }
    }
}

impl<A> Clone for Reducer<A> {
    fn clone(&self) -> Self {
        Self {
            make_collector: self.make_collector.clone(),
            callbacks: self.callbacks.clone(),
            consumer: self.consumer.clone(),
        }
    }
}

impl<A> fmt::Debug for Reducer<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reducer").finish_non_exhaustive()
    }
}

/// Folds one job's matches. The closures are type parameters so that they are inlined into the loop
/// over records.
struct FoldCollector<A, Start, Step> {
    closures: Arc<(Start, Step)>,
    callbacks: BatchCallbacks<A>,
    /// Created at the first match.
    accumulator: Option<A>,
}

impl<A, Start, Step> Collector for FoldCollector<A, Start, Step>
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
        let (start, step) = &*self.closures;
        let mut last_offset = None;
        chunk_matcher.each_match(batch, decoder, |record, _| {
            run_reducer(|| step(self.accumulator.get_or_insert_with(start), record))?;
            last_offset = Some(record.offset());
            Ok(())
        })?;
        if let (Some(on_batch), Some(accumulator), Some(offset)) =
            (&self.callbacks.on_batch, &mut self.accumulator, last_offset)
            && let Err(cause) = run_reducer(|| {
                on_batch(accumulator, batch);
                Ok(())
            })
        {
            // The batch's matches are already in the accumulator, so the failure lies after them.
            chunk_matcher.fail(offset + 1, cause);
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.accumulator.as_ref().map_or(0, self.callbacks.memory)
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.accumulator.take()?))
    }
}

/// Runs one of the caller's closures, and turns its error or panic into an [`Error`].
#[inline(always)]
fn run_reducer(step: impl FnOnce() -> Result<(), BoxError>) -> Result<()> {
    guarded("a reducer", step).map_err(|cause| Error::from_closure(ErrorKind::Reducer, cause))
}
