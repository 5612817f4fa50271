//! `kseek read --checkpoint`: prints what is new since the last run.
//!
//! Each page of records is printed whole and flushed, and is then marked as written. However the run
//! ends, the last mark is what is saved.

use std::error::Error as _;
use std::task::Poll;
use std::time::{Duration, Instant};

use kseek::search::{self, Export, MatchPages};
use kseek::{CheckpointFile, ErrorKind};

use super::outcome::Outcome;
use super::presenter::Presenter;
use crate::failure::{Failure, Result};
use crate::interrupt::{self, StopSignals};
use crate::print;

/// How often the checkpoint is saved under `--follow`.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// How often a run that waits for records checks whether it is to stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(200);

struct ExportRun<'a, 'b> {
    presenter: &'a mut Presenter<'b>,
    export: Export,
    pages: MatchPages,
    follows: bool,
}

pub(super) fn run(
    presenter: &mut Presenter<'_>,
    file: CheckpointFile,
    follows: bool,
) -> Result<Outcome> {
    let export = presenter.search.export(file).map_err(explain)?;
    presenter.note_limits_of_answer(export.start_summary());
    // A template need not write lines.
    if presenter.request.flags.output.format.is_none() {
        print::end_unfinished_line()?;
    }
    let pages = presenter.printer.pages(if follows { export.follow() } else { export.read() });
    let mut run = ExportRun { presenter, export, pages, follows };
    let printed = run.print(&StopSignals::catch());
    // A reader that has gone may have dropped what it was sent, so then nothing is saved.
    let saved = if let Err(Failure::ClosedPipe) = printed { Ok(()) } else { run.save() };
    match printed.and_then(|outcome| saved.map(|()| outcome)) {
        Err(Failure::ClosedPipe) => Err(Failure::new(
            "the output was closed, so the next run repeats what was printed since the checkpoint",
        )),
        result => result,
    }
}

impl ExportRun<'_, '_> {
    /// Prints pages until the scan ends, something fails or a signal comes.
    fn print(&mut self, signals: &StopSignals) -> Result<Outcome> {
        let mut last_save = Instant::now();
        while self.presenter.report.is_certain() {
            if let Some(signal) = signals.received() {
                self.mark_written();
                return Ok(Outcome::Interrupted(signal));
            }
            if self.follows && last_save.elapsed() >= SAVE_INTERVAL {
                self.mark_written();
                self.save()?;
                self.presenter.note_doubts_while_following(&self.pages.summary());
                last_save = Instant::now();
                continue;
            }
            match self.pages.next_within(STOP_CHECK_INTERVAL) {
                Poll::Ready(Some(Ok(page))) => {
                    // A checkpoint cannot stop inside a page, so none of a bad page is printed.
                    self.presenter.printer.check_page(&page)?;
                    self.presenter.note_undecodable();
                    self.presenter.report.check_certainty()?;
                    self.presenter.printer.print_page(&page)?;
                    self.presenter.printer.flush()?;
                    self.mark_written();
                }
                Poll::Ready(end) => {
                    self.mark_written();
                    self.presenter.report.defer_incomplete(end.transpose())?;
                    break;
                }
                Poll::Pending if interrupt::is_pipe_closed() => return Err(Failure::ClosedPipe),
                Poll::Pending => {}
            }
        }
        self.presenter.conclude(&self.pages.summary())?;
        Ok(Outcome::Done)
    }

    fn mark_written(&mut self) {
        self.export.mark_written(&self.pages.summary());
    }

    /// Saves the last mark, once the output is as durable as it can be made.
    fn save(&mut self) -> Result<()> {
        if interrupt::is_pipe_closed() {
            return Err(Failure::ClosedPipe);
        }
        print::sync_stdout()?;
        self.presenter.report.defer_incomplete(self.export.save()).map(drop)
    }
}

/// Adds the way out to an error that says that the checkpoint does not fit the log.
pub(super) fn explain(error: search::Error) -> Failure {
    let cause = error.source().and_then(|it| it.downcast_ref::<kseek::Error>());
    if cause.is_some_and(|it| it.kind() == ErrorKind::LogChanged) {
        return Failure::from(error).hint(
            "one run with --lenient goes on past deleted records; to start again, remove the \
             checkpoint's file, and say where with --since or --from",
        );
    }
    error.into()
}
