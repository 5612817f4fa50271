//! Everything that goes to stdout. Printing a record allocates nothing.

mod calendar;
pub(crate) mod escape;
pub(crate) mod json;
mod output;
mod row;
mod table;
mod template;

use kseek::Record;

pub(crate) use self::calendar::Calendar;
pub(crate) use self::output::Output;
pub(crate) use self::row::Row;
pub(crate) use self::table::{Column, Kind};
pub(crate) use self::template::Template;
use crate::decode::{Decoded, Decoders, Form};
use crate::failure::Result;
use crate::flags::SearchFlags;

/// Prints records in the layout that the flags ask for.
pub(crate) struct Printer {
    output: Output,
    layout: Layout,
    decoders: Decoders,
    scratch: [Vec<u8>; 2],
    printed: u64,
}

enum Layout {
    Columns(Columns),
    Json,
    Template(Template),
    Count,
}

/// A record with its key and value decoded.
struct Shown<'a> {
    record: &'a Record,
    key: Option<Decoded<'a>>,
    value: Option<Decoded<'a>>,
}

impl Printer {
    pub(crate) fn new(flags: &SearchFlags, decoders: Decoders, show_topic: bool) -> Self {
        let (layout, output) = if flags.output.count {
            (Layout::Count, Output::raw())
        } else if flags.report.json {
            (Layout::Json, Output::raw())
        } else if let Some(template) = &flags.output.format {
            (Layout::Template(template.clone()), Output::raw())
        } else {
            let show_headers = flags.output.headers;
            let output = Output::columns(Columns::headings(show_topic, show_headers));
            let calendar = Calendar::new(output.is_table() && !flags.report.utc);
            (Layout::Columns(Columns { show_topic, show_headers, calendar }), output)
        };
        Self { output, layout, decoders, scratch: Default::default(), printed: 0 }
    }

    #[inline]
    pub(crate) fn print(&mut self, record: &Record) -> Result<()> {
        self.printed += 1;
        if matches!(self.layout, Layout::Count) {
            return Ok(());
        }
        let [key_scratch, value_scratch] = &mut self.scratch;
        let key = self.decoders.key.decode(&record.borrowed(), key_scratch)?;
        let value = self.decoders.value.decode(&record.borrowed(), value_scratch)?;
        let shown = Shown { record, key, value };
        self.output.record(|out| match &mut self.layout {
            Layout::Columns(columns) => columns.write(out, &shown),
            Layout::Json => json::record(out, &shown),
            Layout::Template(template) => template.write(out, &shown),
            Layout::Count => {}
        })
    }

    pub(crate) fn printed(&self) -> u64 {
        self.printed
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    /// Ends a complete answer. A count is only printed here, so it is never a partial one.
    pub(crate) fn finish(&mut self) -> Result<()> {
        if matches!(self.layout, Layout::Count) {
            self.output.record(|out| count(out, self.printed))?;
        }
        self.flush()
    }
}

pub(crate) fn count(out: &mut Vec<u8>, count: impl itoa::Integer) {
    escape::number(out, count);
    out.push(b'\n');
}

/// The default layout.
struct Columns {
    show_topic: bool,
    show_headers: bool,
    calendar: Calendar,
}

impl Columns {
    fn headings(show_topic: bool, show_headers: bool) -> Vec<Column> {
        let mut columns = Vec::from_iter(show_topic.then_some(Column("TOPIC", Kind::Topic)));
        columns.extend([
            Column("PARTITION", Kind::Number),
            Column("OFFSET", Kind::Number),
            Column("TIME", Kind::Time),
            Column("KEY", Kind::Key),
            Column("VALUE", Kind::Value),
        ]);
        columns.extend(show_headers.then_some(Column("HEADERS", Kind::Headers)));
        columns.extend([Column("", Kind::Error); 2]);
        columns
    }

    fn write(&mut self, out: &mut Vec<u8>, Shown { record, key, value }: &Shown<'_>) {
        let mut row = Row::new(out);
        if self.show_topic {
            row.text(record.topic());
        }
        row.number(Some(record.partition()));
        row.number(Some(record.offset()));
        row.time(record.timestamp(), &mut self.calendar);
        row.bytes(key.as_ref().map(|key| key.bytes));
        row.bytes(value.as_ref().map(|value| value.bytes));
        if self.show_headers {
            template::headers(row.cell(), record.headers(), row::NULL.as_bytes(), escape::text);
        }
        for (label, decoded) in [("key_error: ", key), ("value_error: ", value)] {
            if let Some(Decoded { form: Form::Failed(reason), .. }) = decoded {
                let cell = row.cell();
                cell.extend(label.as_bytes());
                escape::text(cell, reason.as_bytes());
            }
        }
        row.end();
    }
}
