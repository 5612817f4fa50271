//! The two passes that make record batches: one describes the records, and one converts them.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::converters::Converters;
use super::copies::{Copier, Copies};
use super::layout::Layout;
use super::options::ArrowOptions;
use super::set_apart::SetApart;
use crate::decode::Side;
use crate::doubt::{Doubt, DoubtKind};
use crate::query::Query;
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

/// How long to wait for the scan at a time while a batch is being built, and at other times.
const SHORT_WAIT: Duration = Duration::from_millis(1);
const LONG_WAIT: Duration = Duration::from_secs(3600);

/// The longest that a finished batch is held back, so that the next ones can be started.
const REFILL_WAIT: Duration = Duration::from_millis(3);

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
    /// The records of a page that the converters have not taken.
    rest_of_page: Option<Copies>,
    copier: Copier,
    converters: Converters,
    description: Option<Description>,
    /// Whether the description was made for these batches, and not given.
    pub(in crate::search) has_own_description: bool,
    set_apart: SetApart,
    state: State,
    /// The error that is to follow the last batch.
    error: Option<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Reading,
    /// The scan has ended, but its last records may not have been converted.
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
        let (set_apart, copier) = (SetApart::new(&layout), Copier::new(&layout));
        let converters = Converters::new(layout, decoding.decoders().clone(), &query);
        let matches = match &repeat {
            Some(repeat) => Matches::repeated(runner, query, repeat),
            None => Matches::new(runner, query),
        };
        keep_freed_memory();
        let pages = matches.into_pages(move |record, out| {
            copier.copy(record, out);
            true
        });
        Ok(Self {
            runner: runner.clone(),
            pages,
            rest_of_page: None,
            copier,
            converters,
            description,
            has_own_description: needs_first_pass || options.is_first_pass,
            set_apart,
            state: State::Reading,
            error: None,
        })
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.converters.schema.clone()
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
        loop {
            self.start_conversions(deadline, Converters::has_batch);
            let converted =
                ready!(self.converters.next_within(deadline.remaining().unwrap_or_default()));
            let Some((batch, error)) = converted else {
                return match self.state {
                    State::Reading => Poll::Pending,
                    State::Ended | State::Failed => Poll::Ready(self.error.take().map(Err)),
                };
            };
            if let Some(error) = error {
                (self.state, self.error) = (State::Failed, Some(self.explain(error)));
            }
            if batch.num_rows() > 0 {
                // The next batches are built while the caller uses this one.
                let wait = REFILL_WAIT.min(deadline.remaining().unwrap_or_default());
                self.start_conversions(Deadline::after(wait), |_| false);
                self.set_apart.add(&batch);
                return Poll::Ready(Some(Ok(batch)));
            }
        }
    }

    /// The ranges that are searched, and any reasons why records in them may have been missed. It is
    /// final after the last batch, and has a checkpoint only then.
    pub fn summary(&self) -> Summary {
        let mut summary = self.pages.summary();
        summary.is_incomplete |= self.state == State::Failed;
        if self.state != State::Ended || self.converters.is_running() {
            summary.checkpoint = None;
        }
        summary
    }

    /// Gives the converters the records that they have room for, until the deadline or until `is_enough`.
    /// It tries for one page even then, so that a caller with no time to wait makes progress.
    fn start_conversions(&mut self, deadline: Deadline, is_enough: fn(&Converters) -> bool) {
        let remaining = |converters: &_| deadline.remaining().filter(|_| !is_enough(converters));
        while self.state == State::Reading && self.converters.has_room() {
            let longest = if self.converters.is_running() { SHORT_WAIT } else { LONG_WAIT };
            let wait = longest.min(remaining(&self.converters).unwrap_or_default());
            let next = match self.rest_of_page.take() {
                Some(copies) => Poll::Ready(Some(Ok(copies))),
                None => self.pages.next_within(wait).map_ok(|page| self.copier.complete(page)),
            };
            match next {
                Poll::Ready(Some(Ok(copies))) => self.rest_of_page = self.converters.add(copies),
                Poll::Ready(end) => {
                    self.converters.end_input();
                    (self.state, self.error) = (State::Ended, end.and_then(Result::err));
                }
                Poll::Pending => {}
            }
            if remaining(&self.converters).is_none() {
                break;
            }
        }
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
        loop {
            if let Poll::Ready(next) = self.next_within(LONG_WAIT) {
                return next;
            }
        }
    }
}

impl FusedIterator for RecordBatches {}

impl fmt::Debug for RecordBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordBatches")
            .field("schema", &self.converters.schema)
            .finish_non_exhaustive()
    }
}
