//! Everything that goes to stdout.
//!
//! A [`Printer`] passes each record to a `Formatter`, which writes it as columns, chosen fields, a
//! block, JSON or a template into the buffer of an [`Output`]. In a long answer, the scan's workers run
//! copies of that formatter, and the printer only writes their texts.

pub(crate) mod absent;
pub(crate) mod arrow;
pub(crate) mod bar;
mod blocks;
mod colour;
mod columns;
pub(crate) mod counts;
mod decoded;
mod fields;
mod formatter;
pub(crate) mod json;
mod label;
mod listing;
mod output;
mod row;
mod style;
mod table;
mod template;
mod versions;

use std::io::IoSlice;

use kseek::search::{Decoding, Grep, MatchPages, Matches};
use kseek::{Page, Record};

use self::blocks::Blocks;
use self::decoded::OutputDecoder;
use self::formatter::Formatter;
pub(crate) use self::label::{Label, Labels};
pub(crate) use self::listing::Listing;
pub(crate) use self::output::{Output, end_unfinished_line, sync_stdout};
pub(crate) use self::row::Row;
use self::style::HeadedOutput;
pub(crate) use self::table::{Column, ColumnKind};
pub(crate) use self::versions::History;
use self::versions::Versions;
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::write_number;

/// Prints records in the layout that the flags ask for.
pub(crate) struct Printer {
    formatter: Formatter,
    /// `None` if records are only counted.
    output: Option<Output>,
    /// The CSV heading, until it has been written.
    heading: Vec<u8>,
    printed: u64,
    /// Set if a record's layout depends on the records beside it.
    versions: Option<Versions>,
}

impl Printer {
    /// `show_topic` adds a column for the topic's name.
    pub(crate) fn new(
        flags: &SearchFlags,
        decoding: &Decoding,
        show_topic: bool,
        labels: Labels,
    ) -> Self {
        let decoder = OutputDecoder::new(decoding.clone(), flags.output.fields.len());
        let (formatter, HeadedOutput { output, heading }) =
            Formatter::new(flags, decoder, show_topic, labels);
        let output = (!flags.output.count).then_some(output);
        Self { formatter, output, heading, printed: 0, versions: None }
    }

    /// Says that the records are the versions of keys. Blocks then mark what changed, and in a table
    /// of whole records, one that does not fit a row becomes a block.
    pub(crate) fn show_versions(&mut self, flags: &SearchFlags, history: History) {
        if flags.output.pretty || (self.is_table() && flags.output.fields.is_empty()) {
            self.versions = Some(Versions::new(Blocks::new(flags), history));
        }
    }

    /// Marks the matches of `--word` and of `grep`, in the layouts that are for people.
    pub(crate) fn highlight(&mut self, flags: &SearchFlags, grep: Option<&Grep>) -> Result<()> {
        if (grep.is_some() || !flags.filters.word.is_empty())
            && (flags.output.pretty || self.is_table())
            && let Some(output) = &mut self.output
        {
            let of_grep = grep.map(Grep::highlighter).transpose()?.unwrap_or_default();
            let highlighter =
                flags.filters.word.iter().try_fold(of_grep, |all, it| all.word(it))?;
            self.formatter.highlight(&highlighter);
            output.highlight(highlighter);
        }
        Ok(())
    }

    /// Whether only the part around a match has been shown of some value.
    pub(crate) fn has_cut_values(&self) -> bool {
        self.output.as_ref().is_some_and(Output::has_cut_values)
    }

    #[inline]
    pub(crate) fn print(&mut self, record: &Record) -> Result<()> {
        if let (Some(versions), Some(output)) = (&mut self.versions, &mut self.output) {
            self.printed += 1;
            return versions.print(record, &mut self.formatter, output);
        }
        self.print_with(|formatter, out| formatter.write(out, &record.view()))
    }

    /// Prints a record with a label of the kind that was given to [`new`](Self::new).
    pub(crate) fn print_labelled(&mut self, record: &Record, label: Label) -> Result<()> {
        self.print_with(|formatter, out| formatter.write_labelled(out, &record.view(), label))
    }

    /// Has the scan's workers format the matches, for [`print_page`](Self::print_page).
    pub(crate) fn pages(&self, matches: Matches) -> MatchPages {
        if self.versions.is_some() {
            // A worker does not see the record before, so it declines every record.
            return matches.into_pages(|_, _| false);
        }
        let mut formatter = self.formatter.for_reading_ahead();
        matches.into_pages(move |record, out| formatter.write_ahead(out, record))
    }

    pub(crate) fn print_page(&mut self, page: &Page) -> Result<()> {
        if let Some(output) = &mut self.output
            && self.heading.is_empty()
            && let Ok(texts) =
                page.iter().map(|it| it.map(IoSlice::new)).collect::<Result<Vec<_>, _>>()
        {
            self.printed += texts.len() as u64;
            return output.records(texts);
        }
        page.iter().try_for_each(|part| match part {
            Ok(text) => self.print_with(|_, out| {
                out.extend_from_slice(text);
                Ok(())
            }),
            Err(record) => self.print(record),
        })
    }

    /// Meets every error and note that printing the page would, but prints nothing.
    pub(crate) fn check_page(&mut self, page: &Page) -> Result<()> {
        let mut text = Vec::new();
        page.iter().filter_map(Result::err).try_for_each(|record| {
            text.clear();
            self.formatter.write(&mut text, &record.view())
        })
    }

    /// Changes the decoders for the records that follow.
    pub(crate) fn set_decoding(&mut self, decoding: &Decoding) {
        self.formatter.decoder.decoding = decoding.clone().into();
    }

    pub(crate) fn printed(&self) -> u64 {
        self.printed
    }

    /// The note on keys that did not decode, and the note on values, if there were any.
    pub(crate) fn notes(&self) -> [Option<&str>; 2] {
        self.formatter.decoder.notes()
    }

    /// For the JSON pointer at this position in `--fields`: whether some printed record had the
    /// field.
    pub(crate) fn has_found(&self, field: usize) -> bool {
        self.formatter.decoder.has_found(field)
    }

    /// The message about fields that were shown as null because their record does not decode, if
    /// any were.
    pub(crate) fn null_field(&self) -> Option<&str> {
        self.formatter.decoder.null_field()
    }

    /// Writes all that has been printed to stdout, without waiting for a full buffer.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.output.as_mut().map_or(Ok(()), Output::flush)
    }

    /// Ends a complete answer. A count is printed only here, so a failure never leaves a partial
    /// count.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.finish_versions()?;
        let Some(output) = &mut self.output else { return count(self.printed) };
        output.record(|out| out.append(&mut self.heading))?;
        output.flush()
    }

    fn finish_versions(&mut self) -> Result<()> {
        match (&mut self.versions, &mut self.output) {
            (Some(versions), Some(output)) => versions.finish(&self.formatter.decoder, output),
            _ => Ok(()),
        }
    }

    fn is_table(&self) -> bool {
        self.output.as_ref().is_some_and(Output::is_table)
    }

    /// Prints one record, which `format` appends. The CSV heading goes before the first.
    #[inline]
    fn print_with(
        &mut self,
        format: impl FnOnce(&mut Formatter, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.printed += 1;
        let Some(output) = &mut self.output else { return Ok(()) };
        let mut formatted = Ok(());
        let written = output.record(|out| {
            if !self.heading.is_empty() {
                out.append(&mut self.heading);
            }
            formatted = format(&mut self.formatter, out);
        });
        written.and(formatted)
    }
}

impl Drop for Printer {
    /// Prints a version that was waiting for the one before it when an error came.
    fn drop(&mut self) {
        let _ = self.finish_versions();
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
