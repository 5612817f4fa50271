//! Everything that goes to stdout.
//!
//! A [`Printer`] gives records to the `writer`, through the `relay` if there are many. That lays
//! them out as `columns`, `fields`, `json` or a `template`, into the one buffer of `output`.

pub(crate) mod absent;
pub(crate) mod bar;
mod columns;
pub(crate) mod counts;
mod fields;
pub(crate) mod json;
mod label;
mod listing;
mod output;
mod relay;
mod row;
mod shown;
mod style;
mod table;
mod template;
mod writer;

use std::sync::Arc;

use kseek::Record;

pub(crate) use self::label::{Label, Labels};
pub(crate) use self::listing::Listing;
pub(crate) use self::output::Output;
use self::relay::Relay;
pub(crate) use self::row::Row;
use self::shown::Reader;
use self::style::Sheet;
pub(crate) use self::table::{Column, Kind};
use self::writer::{Formatter, SharedOutput};
use crate::failure::{Failure, Result};
use crate::request::Search;
use crate::text::{words, write_number};

/// An answer that goes on after this many records is worth more threads.
const RELAY_AFTER_RECORDS: u64 = 10_000;

/// What a match that waits for its neighbours costs, beside its own size.
const CENTRE_BYTES: usize = 128;

/// Prints records in the layout that the flags ask for.
pub(crate) struct Printer {
    /// `None` if records are only counted.
    writer: Option<(Formatter, SharedOutput)>,
    /// What is yet to come before the first record.
    heading: Vec<u8>,
    reader: Arc<Reader>,
    relay: Option<Relay>,
    may_relay: bool,
    threads: Option<usize>,
    printed: u64,
    /// The records so far, if each is to come with its neighbours instead.
    withheld: Option<Withheld>,
}

struct Withheld {
    records: Vec<Record>,
    /// The memory that further records may take.
    room: usize,
}

impl Withheld {
    fn push(&mut self, record: Record) -> Result<()> {
        self.room = self.room.checked_sub(record.memory() + CENTRE_BYTES).ok_or_else(|| {
            let matches = words::count(self.records.len() as u64, "match", "matches");
            Failure::new(format!(
                "the matches that wait for their neighbours outgrow --memory after {matches}"
            ))
            .hint("give -n, narrow the search, or raise --memory")
        })?;
        self.records.push(record);
        Ok(())
    }
}

impl Printer {
    pub(crate) fn new(search: &Search<'_>, show_topic: bool, labels: Labels) -> Self {
        let flags = search.flags;
        let reader = Arc::new(Reader::new(search.decoding().clone(), flags.output.fields.len()));
        let (formatter, Sheet { output, heading }) =
            Formatter::new(flags, reader.clone(), show_topic, labels);
        let writer = (!flags.output.count).then(|| (formatter, SharedOutput::new(output)));
        let threads = flags.tuning.threads;
        let room = flags.tuning.memory_or_default();
        let withheld =
            matches!(labels, Labels::Context).then(|| Withheld { records: Vec::new(), room });
        Self {
            writer,
            heading,
            reader,
            relay: None,
            may_relay: true,
            threads,
            printed: 0,
            withheld,
        }
    }

    #[inline]
    pub(crate) fn print(&mut self, record: Record) -> Result<()> {
        self.printed += 1;
        match (&mut self.relay, &mut self.writer) {
            (Some(relay), _) => {
                if !relay.push(record) {
                    self.end_relay()?;
                }
            }
            _ if let Some(withheld) = &mut self.withheld => withheld.push(record)?,
            (None, Some((formatter, output))) => {
                output.write(&mut self.heading, |out| formatter.write(out, &record))?;
                if self.may_relay && self.printed == RELAY_AFTER_RECORDS {
                    self.relay = Relay::start(formatter, output, self.threads);
                }
            }
            (None, None) => {}
        }
        Ok(())
    }

    pub(crate) fn take_withheld(&mut self) -> Vec<Record> {
        self.withheld.take().map(|withheld| withheld.records).unwrap_or_default()
    }

    /// For a printer that was made with such labels.
    pub(crate) fn print_labelled(&mut self, record: &Record, label: Label) -> Result<()> {
        self.printed += 1;
        let Some((formatter, output)) = &mut self.writer else { return Ok(()) };
        output.write(&mut self.heading, |out| formatter.write_labelled(out, record, label))
    }

    /// From here on, records are of another source.
    pub(crate) fn decode_as(&mut self, search: &Search<'_>) {
        self.reader = Arc::new(self.reader.for_decoding(search.decoding().clone()));
        self.writer.iter_mut().for_each(|(formatter, _)| formatter.reader = self.reader.clone());
    }

    pub(crate) fn printed(&self) -> u64 {
        self.printed
    }

    /// What there is to say of keys, and of values, that did not decode.
    pub(crate) fn notes(&self) -> [Option<&str>; 2] {
        self.reader.notes()
    }

    /// Whether some record that was printed had this one of `--fields`, if that is a pointer.
    pub(crate) fn has_found(&self, field: usize) -> bool {
        self.reader.has_found(field)
    }

    /// What there is to say of fields that were shown as null although they may have a value.
    pub(crate) fn null_field(&self) -> Option<&str> {
        self.reader.null_field()
    }

    /// Sees to it that what has been printed shows, without waiting for more.
    pub(crate) fn flush(&mut self) -> Result<()> {
        match self.relay.as_mut().map(Relay::send) {
            Some(true) => Ok(()),
            Some(false) => self.end_relay(),
            None => self.writer.iter().try_for_each(|(_, output)| output.lock().flush()),
        }
    }

    /// Ends a complete answer. A count is only printed here, so it is never a partial one.
    ///
    /// Records that follow are written on the caller's thread, which then learns of a failure at
    /// once, however long the next record takes.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.end_relay()?;
        let Some((_, output)) = &self.writer else { return count(self.printed) };
        output.lock().record(|out| out.append(&mut self.heading))?;
        self.flush()
    }

    fn end_relay(&mut self) -> Result<()> {
        self.may_relay = false;
        self.relay.take().map_or(Ok(()), Relay::finish)
    }
}

impl Drop for Printer {
    /// What came before an error is still right, so it is printed. That error is the one to report.
    fn drop(&mut self) {
        let _ = self.end_relay();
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
