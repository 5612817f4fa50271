//! Everything that goes to stdout.
//!
//! A [`Printer`] gives records to the `writer`, through the `relay` if there are many. That lays
//! them out as `columns`, `json` or a `template`, into the one buffer of `output`.

pub(crate) mod bar;
mod calendar;
mod columns;
pub(crate) mod counts;
pub(crate) mod escape;
pub(crate) mod json;
mod output;
mod relay;
mod row;
mod table;
mod template;
mod writer;

use kseek::Record;

pub(crate) use self::calendar::Calendar;
pub(crate) use self::output::Output;
use self::relay::Relay;
pub(crate) use self::row::Row;
pub(crate) use self::table::{Column, Kind};
pub(crate) use self::template::Template;
use self::writer::{Formatter, SharedOutput};
use crate::decode::Decoders;
use crate::failure::Result;
use crate::flags::SearchFlags;

/// An answer that goes on after this many records is worth more threads.
const RELAY_AFTER_RECORDS: u64 = 10_000;

/// Prints records in the layout that the flags ask for.
pub(crate) struct Printer {
    /// `None` if records are only counted.
    writer: Option<(Formatter, SharedOutput)>,
    relay: Option<Relay>,
    may_relay: bool,
    threads: Option<usize>,
    printed: u64,
}

impl Printer {
    pub(crate) fn new(flags: &SearchFlags, decoders: Decoders, show_topic: bool) -> Self {
        let writer = (!flags.output.count).then(|| Formatter::new(flags, decoders, show_topic));
        Self { writer, relay: None, may_relay: true, threads: flags.tuning.threads, printed: 0 }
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
            (None, Some((formatter, output))) => {
                let mut formatted = Ok(());
                output
                    .lock()
                    .record(|out| formatted = formatter.write(out, &record))
                    .and(formatted)?;
                if self.may_relay && self.printed == RELAY_AFTER_RECORDS {
                    self.relay = Relay::start(formatter, output, self.threads);
                }
            }
            (None, None) => {}
        }
        Ok(())
    }

    pub(crate) fn printed(&self) -> u64 {
        self.printed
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
        if self.writer.is_some() { self.flush() } else { count(self.printed) }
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
        escape::number(out, count);
        out.push(b'\n');
    })?;
    output.flush()
}
