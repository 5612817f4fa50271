//! Everything that goes to stderr: errors, notes, progress and statistics.

pub(crate) mod caveats;
mod events;
pub(crate) mod progress;
mod stderr;

use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use kseek::blocking::Source;
use kseek::{DoubtKind, ErrorKind, Monitor, PartitionSummary, Stats, Summary};
use serde_json::json;

use self::progress::Progress;
use self::stderr::{line, write};
use crate::failure::{Failure, Result};
use crate::flags::ReportFlags;
use crate::text::words;

pub(crate) struct Report {
    flags: ReportFlags,
    started: Instant,
    sources: Vec<Source>,
    /// Of the sources that are no longer metered.
    stats: Vec<Stats>,
    hidden_offsets: u64,
    until_cuts: u64,
    range_offsets: u64,
    indexed_offsets: u64,
    noted_throttling: bool,
    /// Why the run is to fail, once it has printed what it found.
    uncertainty: Option<Failure>,
    /// The doubt which that names, and which therefore needs no note.
    named_doubt: Option<(DoubtKind, String, i32)>,
}

impl Report {
    pub(crate) fn new(flags: ReportFlags) -> Self {
        if flags.verbose {
            events::show();
        }
        Self {
            flags,
            started: Instant::now(),
            sources: Vec::new(),
            stats: Vec::new(),
            hidden_offsets: 0,
            until_cuts: 0,
            range_offsets: 0,
            indexed_offsets: 0,
            noted_throttling: false,
            uncertainty: None,
            named_doubt: None,
        }
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.flags.quiet
    }

    pub(crate) fn note(&self, message: &str) {
        if !self.flags.quiet {
            line("note", AnsiColor::Yellow, message);
        }
    }

    /// Passes an item on. An error which only says that the answer is not certain is kept for the
    /// end of the run, so that what was found is still printed.
    pub(crate) fn unless_uncertain<T>(&mut self, item: kseek::Result<T>) -> Result<Option<T>> {
        match item {
            Ok(item) => Ok(Some(item)),
            Err(error) if error.kind() == ErrorKind::Incomplete => {
                if self.is_certain() {
                    let place = error.topic().map(String::from).zip(error.partition());
                    self.named_doubt =
                        error.doubt().zip(place).map(|(kind, it)| (kind, it.0, it.1));
                }
                self.fail_at_end(error.into());
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Says that some records which do not decode were taken to have null fields.
    pub(crate) fn undecoded_fields(&mut self, message: &str, is_lenient: bool) {
        if is_lenient {
            self.note(message);
        } else {
            self.fail_at_end(
                Failure::new(message).hint("give their format or schema, or add --lenient"),
            );
        }
    }

    /// Has the run fail once it has printed what it found.
    pub(crate) fn fail_at_end(&mut self, failure: Failure) {
        self.uncertainty.get_or_insert(failure);
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.uncertainty.is_none()
    }

    /// Fails if the answer is not certain.
    pub(crate) fn check_certainty(&mut self) -> Result<()> {
        self.uncertainty.take().map_or(Ok(()), Err)
    }

    /// Shows a scan's progress until the result is dropped.
    pub(crate) fn progress(&self, monitor: Monitor) -> Option<Progress> {
        self.progress_of(vec![monitor], None)
    }

    /// The same for scans that make one answer, with a word on how to finish sooner.
    pub(crate) fn progress_of(
        &self,
        monitors: Vec<Monitor>,
        shortcut: Option<&'static str>,
    ) -> Option<Progress> {
        if self.flags.quiet { None } else { Progress::start(monitors, shortcut) }
    }

    /// Counts this source's work from its first request on.
    pub(crate) fn meter(&mut self, source: &Source) {
        self.sources.push(source.clone());
    }

    /// Leaves later reads, such as a sample for a note, out of the cost of the answer.
    pub(crate) fn stop_metering(&mut self) {
        self.check_throttling();
        self.stats.extend(self.sources.drain(..).map(|source| source.stats()));
    }

    /// Of the ranges that make the answer.
    pub(crate) fn count_coverage(&mut self, summaries: &[Summary]) {
        let sum =
            |count: fn(&Summary) -> u64| summaries.iter().map(count).fold(0, u64::saturating_add);
        let doubts = |kind| {
            summaries.iter().flat_map(Summary::doubts).filter(move |doubt| doubt.kind() == kind)
        };
        self.hidden_offsets = doubts(kseek::DoubtKind::OpenTransaction)
            .map(|doubt| doubt.offsets().end.abs_diff(doubt.offsets().start))
            .fold(0, u64::saturating_add);
        self.until_cuts = doubts(kseek::DoubtKind::UntilCut).count() as u64;
        (self.range_offsets, self.indexed_offsets) =
            (sum(range_offsets), sum(Summary::indexed_offsets));
    }

    /// Says so, once, if a quota is the reason for the wait.
    pub(crate) fn check_throttling(&mut self) {
        let throttled = |source: &Source| source.stats().throttled() > Duration::ZERO;
        if !self.noted_throttling && self.sources.iter().any(throttled) {
            self.noted_throttling = true;
            self.note("reads are throttled by a broker's quota, so this takes longer");
        }
    }

    /// Prints the last line, if `--stats` asks for one.
    pub(crate) fn finish(mut self) {
        self.stop_metering();
        if self.flags.stats {
            let text = if self.flags.json { self.stats_as_json() } else { self.stats_in_words() };
            write(&(text + "\n"));
        }
    }

    /// What the answer cost, once metering has stopped.
    pub(crate) fn bytes_read(&self) -> u64 {
        self.total(Stats::bytes_read)
    }

    fn total(&self, count: fn(&Stats) -> u64) -> u64 {
        self.stats.iter().map(count).sum()
    }

    fn stats_as_json(&self) -> String {
        let object = json!({
            "requests": self.total(Stats::requests),
            "bytes_read": self.total(Stats::bytes_read),
            "batches_skipped": self.total(Stats::batches_skipped),
            "records_examined": self.total(Stats::records_examined),
            "elapsed_ms": self.started.elapsed().as_millis(),
            "hidden_offsets": self.hidden_offsets,
            "until_cuts": self.until_cuts,
            "retries": self.total(Stats::retries),
            "throttled_ms": self.stats.iter().map(Stats::throttled).sum::<Duration>().as_millis(),
            "range_offsets": self.range_offsets,
            "indexed_offsets": self.indexed_offsets,
        });
        object.to_string()
    }

    fn stats_in_words(&self) -> String {
        let mut text = format!(
            "stats: {}, {} read, {} examined, {} skipped, {} ms",
            words::count(self.total(Stats::requests), "request", "requests"),
            words::size(self.total(Stats::bytes_read)),
            words::count(self.total(Stats::records_examined), "record", "records"),
            words::count(self.total(Stats::batches_skipped), "batch", "batches"),
            self.started.elapsed().as_millis(),
        );
        if self.total(Stats::retries) > 0 {
            text += &format!(", {}", words::count(self.total(Stats::retries), "retry", "retries"));
        }
        if self.indexed_offsets > 0 {
            let range = words::count(self.range_offsets, "offset", "offsets");
            text += &format!("; the index covered {} of {range}", self.indexed_offsets);
        }
        text
    }
}

/// How many offsets an answer covers.
pub(crate) fn range_offsets(summary: &Summary) -> u64 {
    let ranges = summary.partitions().iter().map(PartitionSummary::range);
    ranges.fold(0, |sum, range| sum.saturating_add(range.end.abs_diff(range.start)))
}

pub(crate) fn error(message: &str, next_steps: impl IntoIterator<Item = String>) {
    line("error", AnsiColor::Red, message);
    next_steps.into_iter().for_each(|step| line("hint", AnsiColor::Cyan, &step));
}
