//! The two passes that make record batches: one describes the records, and one converts them.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::column::BatchBuilder;
use super::layout::Layout;
use super::options::ArrowOptions;
use super::row::RowWriter;
use super::set_apart::SetApart;
use crate::blocking::without_limit;
use crate::decode::Side;
use crate::doubt::{Doubt, DoubtKind};
use crate::limits::MIB;
use crate::query::Query;
use crate::record::Page;
use crate::search::describe::{Description, describe};
use crate::search::error::{Error, ErrorKind, Result, Uncertainty};
use crate::search::export::Export;
use crate::search::matches::{MatchPages, Matches};
use crate::search::questions::Search;
use crate::search::repeat::Repeat;
use crate::search::runner::QueryRunner;
use crate::search::wait::Deadline;
use crate::summary::Summary;
use crate::system::keep_freed_memory;

/// A batch ends with the row that takes it to this size. A larger batch would not stay in the CPU's
/// cache until it is used.
const BATCH_BYTES: usize = 4 * MIB;

/// The records of a search as Arrow record batches, in the order of [`Search::read`]. It reads only
/// a limited amount ahead of the caller.
///
/// If the answer is not certain, the last item is an error of kind
/// [`Incomplete`](ErrorKind::Incomplete). Nothing follows any error.
///
/// ```
/// use kseek::search::{ArrowOptions, Search, Settings};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let settings = Settings::builder().log_dir("testdata/demo").load()?;
/// let batches = Search::builder(&settings, "orders").open()?.arrow(ArrowOptions::new())?;
/// assert!(batches.schema().field_with_name("value")?.data_type().is_nested());
/// let mut rows = 0;
/// for batch in batches {
///     rows += batch?.num_rows();
/// }
/// assert_eq!(rows, 368);
/// # Ok(())
/// # }
/// ```
#[must_use = "it reads nothing more until it is iterated"]
pub struct RecordBatches {
    pub(in crate::search) runner: Arc<QueryRunner>,
    pages: MatchPages,
    /// Converts the records that the workers have declined.
    writer: RowWriter,
    builder: BatchBuilder,
    description: Option<Description>,
    /// Whether the description was made for these batches, and not given.
    pub(in crate::search) has_own_description: bool,
    set_apart: SetApart,
    /// A page that did not fit in one batch, and how many of its rows have been taken.
    unfinished: Option<(Page, usize)>,
    state: State,
    /// The error that is to follow the last batch.
    error: Option<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Reading,
    Ended,
    /// A record that the scan has given could not be converted.
    Failed,
}

impl Search {
    /// Yields the records of [`read`](Self::read) as Arrow record batches.
    ///
    /// Unless the options are raw or have a description, this first [describes](Self::describe) the
    /// records, which [can be cancelled](crate::search::Search::cancel_on). The batches then
    /// have the same records, as if the ends had been [fixed](Self::fix_ends).
    ///
    /// # Errors
    ///
    /// If the first pass fails or is not certain, or the options name a column that does not exist.
    pub fn arrow(&self, options: ArrowOptions) -> Result<RecordBatches> {
        RecordBatches::new(&self.runner, self.read_query()?, self.runner.repeat.get(), options)
    }
}

impl Export {
    /// Yields the records of [`read`](Self::read) as Arrow record batches. Mark them as written only
    /// after the last batch, since the summary runs ahead of the batches until then.
    ///
    /// # Errors
    ///
    /// As for [`Search::arrow`].
    pub fn arrow(&self, options: ArrowOptions) -> Result<RecordBatches> {
        RecordBatches::new(&self.runner, self.unread(), None, options)
    }
}

impl RecordBatches {
    fn new(
        runner: &Arc<QueryRunner>,
        query: Query,
        repeat: Option<&Repeat>,
        mut options: ArrowOptions,
    ) -> Result<Self> {
        let mut repeat = repeat.cloned();
        let mut description = options.description.take();
        if options.is_raw && description.is_some() {
            return Err(Error::new("raw batches have no types to take from a description"));
        }
        let needs_first_pass = !options.is_raw && description.is_none();
        if needs_first_pass {
            let answer = describe(runner, query.clone(), repeat.get_or_insert_default(), false)?;
            if let Some(error) = answer.uncertainty.filter(|_| !is_only_outrun(&answer.summary)) {
                return Err(error);
            }
            description = Some(answer.value);
        }
        let decoding = &runner.decoding;
        let layout =
            Layout::new(&options, description.as_ref(), decoding, query.shows_transactions)?;
        let (set_apart, layout) = (SetApart::new(&layout), Arc::new(layout));
        let writer = RowWriter::new(layout.clone(), decoding.decoders().clone(), query.memory);
        let matches = match &repeat {
            Some(repeat) => Matches::repeated(runner, query, repeat),
            None => Matches::new(runner, query),
        };
        keep_freed_memory();
        let mut workers_writer = writer.clone();
        Ok(Self {
            runner: runner.clone(),
            pages: matches.into_pages(move |record, out| workers_writer.write(record, out).is_ok()),
            writer,
            builder: BatchBuilder::new(layout),
            description,
            has_own_description: needs_first_pass || options.is_first_pass,
            set_apart,
            unfinished: None,
            state: State::Reading,
            error: None,
        })
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.builder.schema.clone()
    }

    /// The description that the types come from. Raw batches have none.
    pub fn description(&self) -> Option<&Description> {
        self.description.as_ref()
    }

    /// How many rows so far have a reason in `key_error` or `value_error`, and the first reason.
    pub fn set_apart(&self, side: Side) -> Option<(u64, &str)> {
        self.set_apart.of(side)
    }

    /// Like `next`, but returns `Pending` if no batch is complete within about `limit`.
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<RecordBatch>>> {
        let deadline = Deadline::after(limit);
        // With no time to wait, one page is still taken, so that a caller always makes progress.
        let mut first_wait = Some(limit);
        self.next_with(|pages| match first_wait.take().or_else(|| deadline.remaining()) {
            Some(remaining) => pages.next_within(remaining),
            None => Poll::Pending,
        })
    }

    /// The ranges that are searched, and any reasons why records in them may have been missed. It is
    /// final after the last batch, and has a checkpoint only then.
    pub fn summary(&self) -> Summary {
        let mut summary = self.pages.summary();
        summary.is_incomplete |= self.state == State::Failed;
        if self.state != State::Ended {
            summary.checkpoint = None;
        }
        summary
    }

    fn next_with(
        &mut self,
        mut next_page: impl FnMut(&mut MatchPages) -> Poll<Option<Result<Page>>>,
    ) -> Poll<Option<Result<RecordBatch>>> {
        while self.state == State::Reading && self.builder.memory_size < BATCH_BYTES {
            let (page, taken) = match self.unfinished.take() {
                Some(unfinished) => unfinished,
                None => match ready!(next_page(&mut self.pages)) {
                    Some(Ok(page)) => (page, 0),
                    end => {
                        (self.state, self.error) = (State::Ended, end.and_then(Result::err));
                        break;
                    }
                },
            };
            match self.add(&page, taken) {
                Ok(taken) => self.unfinished = (taken < page.len()).then_some((page, taken)),
                Err(error) => (self.state, self.error) = (State::Failed, Some(self.explain(error))),
            }
        }
        let batch = (self.builder.rows > 0).then(|| self.builder.finish());
        let batch = batch.inspect(|batch| self.set_apart.add(batch));
        Poll::Ready(batch.map(Ok).or_else(|| self.error.take().map(Err)))
    }

    /// Adds the rows of a page after the first `taken`, until the batch is full. Returns how many
    /// have been taken then.
    fn add(&mut self, page: &Page, mut taken: usize) -> Result<usize> {
        let mut declined = Vec::new();
        for part in page.iter().skip(taken) {
            match part {
                Ok(row) => self.builder.push(row),
                Err(record) => {
                    declined.clear();
                    self.writer.write(&record.view(), &mut declined)?;
                    self.builder.push(&declined);
                }
            }
            taken += 1;
            if self.builder.memory_size >= BATCH_BYTES {
                break;
            }
        }
        Ok(taken)
    }

    /// The first pass has seen every record, except those that take the place of removed ones.
    fn explain(&self, error: Error) -> Error {
        if !self.has_own_description || *error.kind() != ErrorKind::NotAsDescribed {
            return error;
        }
        let message = format!(
            "the answer is incomplete: records were removed after the types were chosen, and a newer \
             one has other types ({error})"
        );
        Error::new(message)
            .with_uncertainty(Uncertainty::ChangedBetweenPasses)
            .with_hint("start a new read, of only the fields that you need or of raw bytes")
    }
}

/// Whether an answer is uncertain only because the cleaner has outrun it. A second pass reads on, and
/// may catch up.
fn is_only_outrun(summary: &Summary) -> bool {
    let mut doubts = summary.doubts().filter(Doubt::is_uncertain).peekable();
    doubts.peek().is_some() && doubts.all(|doubt| doubt.kind() == DoubtKind::Outrun)
}

impl Iterator for RecordBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        without_limit(self.next_with(|pages| Poll::Ready(pages.next())))
    }
}

impl FusedIterator for RecordBatches {}

impl fmt::Debug for RecordBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordBatches")
            .field("schema", &self.builder.schema)
            .finish_non_exhaustive()
    }
}
