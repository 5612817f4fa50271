//! Everything that goes to stderr: errors, notes, progress and statistics.
//!
//! An answer that is not certain is still printed. Its error is deferred: it is kept until the
//! command has ended, and is then shown with exit code 2.
//!
//! A note is a remark that does not change the exit code. A doubt is one reason why a scan's answer
//! may lack records.

pub(crate) mod doubt_notes;
mod meter;
pub(crate) mod progress;
mod stderr;
mod verbose;

use std::error::Error as _;
use std::slice;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anstyle::AnsiColor;
use kseek::blocking::Source;
use kseek::search::{self, SearchEvent, Settings, TopicSource};
use kseek::{Doubt, DoubtKind, Monitor, Stats, Summary};

use self::meter::WorkMeter;
pub(crate) use self::meter::range_offsets;
use self::progress::Progress;
use crate::failure::{Failure, Result, UNDECODED_FIELDS_HINT, warning_text};
use crate::flags::ReportFlags;

pub(crate) struct Report {
    shared: Arc<SharedReport>,
    /// The deferred error: the first reason why the answer is not certain.
    uncertainty: Option<Failure>,
    /// The doubt that the deferred error describes, and that therefore needs no note.
    doubt_in_error: Option<DoubtId>,
}

/// The part of a report that a search's event callback uses too.
struct SharedReport {
    flags: ReportFlags,
    meter: Mutex<WorkMeter>,
    /// The progress line of the search's current scan.
    progress: Mutex<Option<Progress>>,
}

/// Tells doubts apart, so that each is reported once.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct DoubtId {
    kind: DoubtKind,
    topic: String,
    partition: i32,
}

impl DoubtId {
    pub(crate) fn of(doubt: &Doubt) -> Self {
        Self { kind: doubt.kind(), topic: doubt.topic().into(), partition: doubt.partition() }
    }

    /// The doubt that an error describes, if it describes one.
    fn in_error(error: &search::Error) -> Option<Self> {
        let error: &kseek::Error = error.source()?.downcast_ref()?;
        Some(Self {
            kind: error.doubt()?,
            topic: error.topic()?.into(),
            partition: error.partition()?,
        })
    }
}

impl Report {
    pub(crate) fn new(flags: ReportFlags) -> Self {
        if flags.verbose {
            verbose::show();
        }
        let meter = Mutex::new(WorkMeter::new());
        let shared = Arc::new(SharedReport { flags, meter, progress: Mutex::new(None) });
        Self { shared, uncertainty: None, doubt_in_error: None }
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.shared.flags.quiet
    }

    pub(crate) fn note(&self, message: &str) {
        self.shared.note(message);
    }

    /// The callback that turns a search's events into notes, progress and statistics. `advice` is
    /// shown on the progress line.
    pub(crate) fn event_handler(
        &self,
        advice: Option<&'static str>,
    ) -> impl Fn(SearchEvent<'_>) + use<> {
        let shared = self.shared.clone();
        move |event| shared.handle(event, advice)
    }

    /// Opens a source for a command that has no search, and counts its work for `--stats`.
    pub(crate) fn open_source(&self, settings: &Settings) -> Result<TopicSource> {
        for warning in settings.warnings() {
            self.note(&warning_text(warning));
        }
        let source = settings.open()?;
        self.meter_source(&source);
        Ok(source)
    }

    /// Counts a source's work for `--stats`.
    pub(crate) fn meter_source(&self, source: &Source) {
        lock(&self.shared.meter).add_source(source);
    }

    /// Passes on an item or a failure. An error of kind `Incomplete` is deferred, and gives `None`.
    #[inline]
    pub(crate) fn defer_incomplete<T>(
        &mut self,
        item: Result<T, impl Into<search::Error>>,
    ) -> Result<Option<T>> {
        match item.map_err(Into::into) {
            Ok(item) => Ok(Some(item)),
            Err(error) if *error.kind() == search::ErrorKind::Incomplete => {
                self.defer(Some(error));
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Passes on an answer's value and summary. If it is not certain, its error is deferred.
    pub(crate) fn defer_answer<T>(&mut self, answer: search::Answer<T>) -> (T, Summary) {
        let summary = answer.summary().clone();
        let (value, uncertainty) = answer.into_parts();
        self.defer(uncertainty);
        (value, summary)
    }

    /// Defers an answer's error, if it has one and no error has been deferred before.
    pub(crate) fn defer(&mut self, uncertainty: Option<search::Error>) {
        if let Some(error) = uncertainty
            && self.is_certain()
        {
            self.doubt_in_error = DoubtId::in_error(&error);
            self.uncertainty = Some(error.into());
        }
    }

    /// Reports that `--fields` showed null for a record that does not decode: as a note with
    /// `--lenient`, and otherwise as a deferred error.
    pub(crate) fn undecoded_fields(&mut self, message: &str, is_lenient: bool) {
        if is_lenient {
            self.note(message);
        } else {
            self.uncertainty.get_or_insert(Failure::new(message).hint(UNDECODED_FIELDS_HINT));
        }
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.uncertainty.is_none()
    }

    /// Fails with the deferred error, if there is one, and clears it.
    pub(crate) fn check_certainty(&mut self) -> Result<()> {
        self.uncertainty.take().map_or(Ok(()), Err)
    }

    /// Shows a scan's progress until the result is dropped.
    pub(crate) fn progress(&self, monitor: Monitor) -> Option<Progress> {
        self.progress_of(vec![monitor], None)
    }

    /// Shows the joint progress of several scans, with advice on how to finish sooner.
    pub(crate) fn progress_of(
        &self,
        monitors: Vec<Monitor>,
        advice: Option<&'static str>,
    ) -> Option<Progress> {
        if self.is_quiet() { None } else { Progress::start(monitors, advice) }
    }

    /// Records the ranges that the answer covers, for `--stats`.
    pub(crate) fn set_coverage(&self, summaries: &[Summary]) {
        lock(&self.shared.meter).set_coverage(summaries);
    }

    /// Gives a note, once, if a broker's quota is slowing reads down.
    pub(crate) fn check_throttling(&self) {
        self.shared.check_throttling();
    }

    /// Leaves all later reads out of `--stats`, and returns the bytes that have been read.
    pub(crate) fn stop_metering(&self) -> u64 {
        self.shared.stop_metering();
        lock(&self.shared.meter).total(Stats::bytes_read)
    }

    /// Prints the line of `--stats`, if it was asked for.
    pub(crate) fn finish(self) {
        self.shared.stop_metering();
        let flags = self.shared.flags;
        if flags.stats {
            let meter = lock(&self.shared.meter);
            let text = if flags.json { meter.to_json() } else { meter.to_text() };
            stderr::write(&(text + "\n"));
        }
    }
}

impl SharedReport {
    fn handle(&self, event: SearchEvent<'_>, advice: Option<&'static str>) {
        match event {
            SearchEvent::Warning(warning) => self.note(&warning_text(warning)),
            SearchEvent::Opened(source) => lock(&self.meter).add_source(source),
            SearchEvent::ScanStarted(monitor) if !self.flags.quiet => {
                *lock(&self.progress) = Progress::start(vec![monitor.clone()], advice);
            }
            SearchEvent::Waiting => self.check_throttling(),
            SearchEvent::ScanFinished(summary) => {
                *lock(&self.progress) = None;
                lock(&self.meter).set_coverage(slice::from_ref(summary));
            }
            // The records that are sampled to explain an answer do not count for `--stats`.
            SearchEvent::SampleStarted => self.stop_metering(),
            _ => {}
        }
    }

    fn note(&self, message: &str) {
        if !self.flags.quiet {
            stderr::line("note", AnsiColor::Yellow, message);
        }
    }

    fn check_throttling(&self) {
        if lock(&self.meter).is_newly_throttled() {
            self.note("reads are throttled by a broker's quota, so this takes longer");
        }
    }

    fn stop_metering(&self) {
        self.check_throttling();
        lock(&self.meter).stop();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn error(message: &str, hints: impl IntoIterator<Item = String>) {
    stderr::line("error", AnsiColor::Red, message);
    for hint in hints {
        stderr::line("hint", AnsiColor::Cyan, &hint);
    }
}
