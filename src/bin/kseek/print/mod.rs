//! Everything that goes to stdout.
//!
//! A [`Printer`] passes each record to a `Formatter`, which writes it as columns, chosen fields,
//! JSON or a template into the buffer of an [`Output`]. A long answer is formatted on several
//! threads by a `ParallelPrinter`.

pub(crate) mod absent;
pub(crate) mod bar;
mod columns;
pub(crate) mod counts;
mod decoded;
mod fields;
mod formatter;
pub(crate) mod json;
mod label;
mod listing;
mod output;
mod parallel;
mod row;
mod style;
mod table;
mod template;

use std::sync::Arc;

use kseek::Record;
use kseek::search::Decoding;

use self::decoded::OutputDecoder;
use self::formatter::{Formatter, SharedOutput};
pub(crate) use self::label::{Label, Labels};
pub(crate) use self::listing::Listing;
pub(crate) use self::output::Output;
use self::parallel::ParallelPrinter;
pub(crate) use self::row::Row;
use self::style::HeadedOutput;
pub(crate) use self::table::{Column, ColumnKind};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::write_number;

/// Formatting moves to other threads after this many records.
const PARALLEL_AFTER_RECORDS: u64 = 10_000;

/// Prints records in the layout that the flags ask for.
pub(crate) struct Printer {
    /// `None` if records are only counted.
    writer: Option<(Formatter, SharedOutput)>,
    /// The CSV heading, until it has been written.
    heading: Vec<u8>,
    decoder: Arc<OutputDecoder>,
    parallel: Option<ParallelPrinter>,
    /// False once the answer is finished or a worker has failed. Records are then formatted on the
    /// caller's thread.
    may_go_parallel: bool,
    /// The value of `--threads`.
    threads: Option<usize>,
    printed: u64,
}

impl Printer {
    /// `show_topic` adds a column for the topic's name.
    pub(crate) fn new(
        flags: &SearchFlags,
        decoding: &Decoding,
        show_topic: bool,
        labels: Labels,
    ) -> Self {
        let decoder = Arc::new(OutputDecoder::new(decoding.clone(), flags.output.fields.len()));
        let (formatter, HeadedOutput { output, heading }) =
            Formatter::new(flags, decoder.clone(), show_topic, labels);
        let writer = (!flags.output.count).then(|| (formatter, SharedOutput::new(output)));
        let threads = flags.tuning.threads;
        Self {
            writer,
            heading,
            decoder,
            parallel: None,
            may_go_parallel: true,
            threads,
            printed: 0,
        }
    }

    #[inline]
    pub(crate) fn print(&mut self, record: Record) -> Result<()> {
        self.printed += 1;
        match (&mut self.parallel, &mut self.writer) {
            (Some(parallel), _) => {
                // A worker has stopped if this is false, and `end_parallel` returns its error.
                if !parallel.push(record) {
                    self.end_parallel()?;
                }
            }
            (None, Some((formatter, output))) => {
                output.write(&mut self.heading, |out| formatter.write(out, &record.view()))?;
                if self.may_go_parallel && self.printed == PARALLEL_AFTER_RECORDS {
                    self.parallel = ParallelPrinter::start(formatter, output, self.threads);
                }
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// Prints a record with a label of the kind that was given to [`new`](Self::new).
    pub(crate) fn print_labelled(&mut self, record: &Record, label: Label) -> Result<()> {
        self.printed += 1;
        let Some((formatter, output)) = &mut self.writer else { return Ok(()) };
        output.write(&mut self.heading, |out| formatter.write_labelled(out, &record.view(), label))
    }

    /// Changes the decoders for the records that follow.
    pub(crate) fn set_decoding(&mut self, decoding: &Decoding) {
        self.decoder = Arc::new(self.decoder.for_decoding(decoding.clone()));
        if let Some((formatter, _)) = &mut self.writer {
            formatter.decoder = self.decoder.clone();
        }
    }

    pub(crate) fn printed(&self) -> u64 {
        self.printed
    }

    /// The note on keys that did not decode, and the note on values, if there were any.
    pub(crate) fn notes(&self) -> [Option<&str>; 2] {
        self.decoder.notes()
    }

    /// For the JSON pointer at this position in `--fields`: whether some printed record had the
    /// field.
    pub(crate) fn has_found(&self, field: usize) -> bool {
        self.decoder.has_found(field)
    }

    /// The message about fields that were shown as null because their record does not decode, if
    /// any were.
    pub(crate) fn null_field(&self) -> Option<&str> {
        self.decoder.null_field()
    }

    /// Starts writing all that has been printed to stdout, without waiting for a full buffer.
    pub(crate) fn flush(&mut self) -> Result<()> {
        match self.parallel.as_mut().map(ParallelPrinter::send) {
            Some(true) => Ok(()),
            Some(false) => self.end_parallel(),
            None => match &self.writer {
                Some((_, output)) => output.lock().flush(),
                None => Ok(()),
            },
        }
    }

    /// Ends a complete answer. A count is printed only here, so a failure never leaves a partial
    /// count.
    ///
    /// Records that are printed afterwards, by `--follow`, are written on the caller's thread. The
    /// caller then learns of a failed write at once, however long the next record takes to come.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.end_parallel()?;
        let Some((_, output)) = &self.writer else { return count(self.printed) };
        output.lock().record(|out| out.append(&mut self.heading))?;
        self.flush()
    }

    /// Waits for the worker threads, if there are any, and returns their first error.
    fn end_parallel(&mut self) -> Result<()> {
        self.may_go_parallel = false;
        self.parallel.take().map_or(Ok(()), ParallelPrinter::finish)
    }
}

impl Drop for Printer {
    /// Prints the records that came before an error. A failure to do so is ignored, so that it does
    /// not hide that error.
    fn drop(&mut self) {
        let _ = self.end_parallel();
    }
}

/// Prints the result of `--count`.
pub(crate) fn count(count: impl itoa::Integer) -> Result<()> {
    let mut output = Output::raw();
    output.record(|out| {
        write_number(out, count);
        out.push(b'\n');
    })?;
    output.flush()
}
