//! Records as tab-separated columns, which is the default.

use super::calendar::Calendar;
use super::row::{self, Row};
use super::table::{Column, Kind};
use super::writer::Shown;
use super::{escape, template};
use crate::decode::{Decoded, Form};

#[derive(Clone)]
pub(super) struct Columns {
    pub(super) show_topic: bool,
    pub(super) show_headers: bool,
    pub(super) calendar: Calendar,
}

impl Columns {
    pub(super) fn headings(show_topic: bool, show_headers: bool) -> Vec<Column> {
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

    pub(super) fn write(&mut self, out: &mut Vec<u8>, Shown { record, key, value }: &Shown<'_>) {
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
