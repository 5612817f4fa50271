//! Everything that goes to stdout.
//!
//! A [`Printer`] gives records to the `writer`, through the `parallel` if there are many. That lays
//! them out as `columns`, `fields`, `json` or a `template`, into the one buffer of `output`.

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

/// An answer that goes on after this many records is worth more threads.
const PARALLEL_AFTER_RECORDS: u64 = 10_000;

/// Prints records in the layout that the flags ask for.
pub(crate) struct Printer {
    /// `None` if records are only counted.
    writer: Option<(Formatter, SharedOutput)>,
    /// What is yet to come before the first record.
    heading: Vec<u8>,
    decoder: Arc<OutputDecoder>,
    parallel: Option<ParallelPrinter>,
    may_go_parallel: bool,
    threads: Option<usize>,
    printed: u64,
}

impl Printer {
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
                if !parallel.push(record) {
                    self.end_parallel()?;
                }
            }
            (None, Some((formatter, output))) => {
                output.write(&mut self.heading, |out| formatter.write(out, &record))?;
                if self.may_go_parallel && self.printed == PARALLEL_AFTER_RECORDS {
                    self.parallel = ParallelPrinter::start(formatter, output, self.threads);
                }
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// For a printer that was made with such labels.
    pub(crate) fn print_labelled(&mut self, record: &Record, label: Label) -> Result<()> {
        self.printed += 1;
        let Some((formatter, output)) = &mut self.writer else { return Ok(()) };
        output.write(&mut self.heading, |out| formatter.write_labelled(out, record, label))
    }

    /// From here on, records are of another source.
    pub(crate) fn set_decoding(&mut self, decoding: &Decoding) {
        self.decoder = Arc::new(self.decoder.for_decoding(decoding.clone()));
        if let Some((formatter, _)) = &mut self.writer {
            formatter.decoder = self.decoder.clone();
        }
    }

    pub(crate) fn printed(&self) -> u64 {
        self.printed
    }

    /// What there is to say of keys, and of values, that did not decode.
    pub(crate) fn notes(&self) -> [Option<&str>; 2] {
        self.decoder.notes()
    }

    /// Whether some record that was printed had this one of `--fields`, if that is a pointer.
    pub(crate) fn has_found(&self, field: usize) -> bool {
        self.decoder.has_found(field)
    }

    /// What there is to say of fields that were shown as null although they may have a value.
    pub(crate) fn null_field(&self) -> Option<&str> {
        self.decoder.null_field()
    }

    /// Sees to it that what has been printed shows, without waiting for more.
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

    /// Ends a complete answer. A count is only printed here, so it is never a partial one.
    ///
    /// Records that follow are written on the caller's thread, which then learns of a failure at
    /// once, however long the next record takes.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.end_parallel()?;
        let Some((_, output)) = &self.writer else { return count(self.printed) };
        output.lock().record(|out| out.append(&mut self.heading))?;
        self.flush()
    }

    fn end_parallel(&mut self) -> Result<()> {
        self.may_go_parallel = false;
        self.parallel.take().map_or(Ok(()), ParallelPrinter::finish)
    }
}

impl Drop for Printer {
    /// What came before an error is still right, so it is printed. That error is the one to report.
    fn drop(&mut self) {
        let _ = self.end_parallel();
    }
}

pub(crate) fn count(count: impl itoa::Integer) -> Result<()> {
    let mut output = Output::raw();
    output.record(|out| {
        write_number(out, count);
        out.push(b'\n');
    })?;
    output.flush()
}
