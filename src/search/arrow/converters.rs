//! Converts consecutive records to batches, on several threads, and keeps their order.
//!
//! Rows can be far larger than their records. So each input that has been converted sets the size of
//! the 16th after it. That does not depend on threads or timing, so neither does where a batch ends. If
//! an input still proves too large for one batch, its rest is converted once the batches before it have
//! been taken.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::copies::{Copies, Input};
use super::layout::Layout;
use super::refusal::Refusal;
use super::row::{BatchBuilder, RowLimits};
use crate::decode::Decoders;
use crate::limits::{KIB, MIB};
use crate::query::Query;
use crate::search::error::Error;
use crate::system::{Background, BackgroundThreads, max_threads};

/// The usual size of a batch, and the most for its input. A larger one would not stay in the CPU's
/// cache until it is used. A batch ends with the row that takes it to twice its usual size.
const BATCH_BYTES: usize = 2 * MIB;

/// Each array of a batch costs as much as many cells. So a wide table's batches have this much for
/// each array, up to a limit.
const BYTES_PER_ARRAY: usize = 2 * KIB;
const WIDE_BATCH_BYTES: usize = 16 * MIB;

/// The most inputs that are converted at once. An input sets the size of the one this far after it.
const MAX_THREADS: usize = 16;

/// The bounds on the limit for one row's nulls. The offsets in an Arrow array have 31 bits.
const MIN_LIMIT_BYTES: usize = 16 * MIB;
const MAX_LIMIT_BYTES: usize = 1024 * MIB;

pub(super) struct Converters {
    layout: Arc<Layout>,
    pub(super) schema: SchemaRef,
    decoders: Decoders,
    row_limits: RowLimits,
    /// The usual size of a batch.
    batch_bytes: usize,
    threads: BackgroundThreads,
    /// The sizes for the next inputs. The first input sets [`MAX_THREADS`] of them.
    input_sizes: VecDeque<usize>,
    /// The memory of the batches that have been taken of the first running input.
    taken_bytes: usize,
    /// The records for the next thread.
    input: Input,
    /// The conversions that have begun, in order.
    running: VecDeque<Background<Conversion>>,
    /// Builders that have been used before, and so know what sizes their buffers need.
    idle: Vec<BatchBuilder>,
}

/// What one thread has made of its input.
struct Conversion {
    batch: RecordBatch,
    memory_size: usize,
    /// The records that are not in the batch, and the error if the first of them never can be.
    rest: Input,
    error: Option<Error>,
    builder: BatchBuilder,
}

impl Converters {
    /// Keeps to the query's threads, and to about a quarter of its memory.
    pub(super) fn new(layout: Layout, decoders: Decoders, query: &Query) -> Self {
        let null_bytes = query.memory.clamp(MIN_LIMIT_BYTES, MAX_LIMIT_BYTES);
        let arrays: usize = layout.columns.iter().map(|it| it.column_type.arrays()).sum();
        let batch_bytes = (arrays * BYTES_PER_ARRAY).clamp(BATCH_BYTES, WIDE_BATCH_BYTES);
        // A thread holds an input and a batch.
        let threads_for_memory = (query.memory / 4 / (3 * batch_bytes)).clamp(1, MAX_THREADS);
        Self {
            schema: layout.schema(),
            layout: Arc::new(layout),
            decoders,
            row_limits: RowLimits { null_bytes, bytes: MAX_LIMIT_BYTES },
            batch_bytes,
            threads: BackgroundThreads::new(
                "kseek-arrow",
                max_threads(query.threads).min(threads_for_memory),
            ),
            input_sizes: VecDeque::from([BATCH_BYTES]),
            taken_bytes: 0,
            input: Input::default(),
            running: VecDeque::new(),
            idle: Vec::new(),
        }
    }

    pub(super) fn has_room(&self) -> bool {
        !self.input_sizes.is_empty() && self.running.len() < self.threads.capacity()
    }

    /// Whether [`next_within`](Self::next_within) would not have to wait for a thread.
    pub(super) fn has_batch(&self) -> bool {
        self.running.front().is_some_and(|first| first.wait(Duration::ZERO))
    }

    pub(super) fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Takes the copies, or as many as complete an input, and returns those that are left.
    /// There must be [room](Self::has_room).
    pub(super) fn add(&mut self, copies: Copies) -> Option<Copies> {
        let size = self.input_sizes[0];
        let rest = self.input.add(copies, size);
        if self.input.added_bytes >= size {
            self.end_input();
        }
        rest
    }

    /// Starts to convert the records that have been added, if there are any.
    pub(super) fn end_input(&mut self) {
        if !self.input.is_empty() {
            self.input_sizes.pop_front();
            let input = mem::take(&mut self.input);
            let conversion = self.start(input, false);
            self.running.push_back(conversion);
        }
    }

    /// Waits for the next batch, which may have no rows. If an error comes with it, nothing follows.
    /// Returns `None` if no conversion is running.
    pub(super) fn next_within(
        &mut self,
        limit: Duration,
    ) -> Poll<Option<(RecordBatch, Option<Error>)>> {
        let Some(first) = self.running.pop_front_if(|first| first.wait(limit)) else {
            return if self.is_running() { Poll::Pending } else { Poll::Ready(None) };
        };
        let Conversion { batch, memory_size, rest, error, builder } = first.join();
        self.idle.push(builder);
        self.taken_bytes += memory_size;
        if error.is_some() {
            self.running.clear();
        } else if rest.is_empty() {
            let growth = mem::take(&mut self.taken_bytes) as f64 / rest.added_bytes as f64;
            let size = BATCH_BYTES.min((self.batch_bytes as f64 / growth) as usize);
            self.input_sizes.resize(MAX_THREADS - self.running.len(), size);
        } else {
            let conversion = self.start(rest, true);
            self.running.push_front(conversion);
        }
        Poll::Ready(Some((batch, error)))
    }

    /// `is_next` says whether all the batches before this one have been taken.
    fn start(&mut self, mut input: Input, is_next: bool) -> Background<Conversion> {
        let new_builder = || BatchBuilder::new(self.layout.clone(), self.decoders.clone());
        let mut builder = self.idle.pop().unwrap_or_else(new_builder);
        let (schema, max_bytes) = (self.schema.clone(), 2 * self.batch_bytes);
        // glibc keeps freed memory for each thread that has allocated it, so only this one allocates.
        builder.reserve(max_bytes);
        // A row that is larger than a batch waits its turn, so that only one thread builds such rows.
        let null_bytes = max_bytes.min(self.row_limits.null_bytes);
        let small_rows = RowLimits { null_bytes, bytes: max_bytes };
        let limits = if is_next { self.row_limits } else { small_rows };
        self.threads.start(move || {
            let mut error = None;
            input.take_while(|record| {
                if builder.memory_size >= max_bytes {
                    return false;
                }
                let Err(refusal) = builder.push(record, limits) else { return true };
                if is_next || !matches!(*refusal, Refusal::TooLarge) {
                    error = Some(refusal.explain(record));
                }
                false
            });
            let memory_size = builder.memory_size;
            Conversion { batch: builder.finish(schema), memory_size, rest: input, error, builder }
        })
    }
}
