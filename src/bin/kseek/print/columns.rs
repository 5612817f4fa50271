//! Formats whole records as tab-separated columns, which is the default, or as CSV.

use kseek::decode::{Field, Side, Windowing};
use kseek::search::escape;

use super::decoded::DecodedRecord;
use super::label::Labels;
use super::row::{self, Dialect};
use super::style::{self, HeadedOutput, RowStyle};
use super::table::{Column, ColumnKind};
use crate::flags::SearchFlags;

/// Writes a record's topic, partition, offset, time, key and value, and any optional columns.
#[derive(Clone)]
pub(super) struct Columns {
    show_topic: bool,
    show_headers: bool,
    show_transactions: bool,
    /// The kind of Kafka Streams window that keys end in, which adds columns for its times.
    windowing: Option<Windowing>,
    style: RowStyle,
    /// A buffer for the headers' cell in CSV.
    cell: Vec<u8>,
}

impl Columns {
    /// Returns the formatter, and the stdout writer and CSV heading that suit it. `labels` says
    /// which columns go in front, such as the mark on a match under `-C`.
    pub(super) fn new(
        flags: &SearchFlags,
        show_topic: bool,
        windowing: Option<Windowing>,
        labels: Labels,
    ) -> (Self, HeadedOutput) {
        let mut fields = Vec::from_iter(show_topic.then_some(Field::Topic));
        fields.extend([Field::Partition, Field::Offset, Field::Time]);
        let show_transactions = flags.output.show_transactions;
        if show_transactions {
            fields.extend([Field::Transaction, Field::ProducerId]);
        }
        fields.push(Field::Whole(Side::Key));
        fields.extend(windowing.map(|_| Field::WindowStart));
        fields.extend((windowing == Some(Windowing::Session)).then_some(Field::WindowEnd));
        let mut names = Vec::from_iter(fields.iter().map(Field::to_string));
        let mut columns = Vec::from_iter(fields.iter().map(style::column));

        let show_headers = flags.output.headers;
        names.push("value".into());
        columns.push(Column("VALUE", ColumnKind::Value));
        names.extend(show_headers.then(|| "headers".into()));
        columns.extend(show_headers.then_some(Column("HEADERS", ColumnKind::Headers)));
        // One column for the key's decoding error, and one for the value's.
        columns.extend([Column("", ColumnKind::Error); 2]);
        let (headed, style) = HeadedOutput::new(flags, names, columns, labels);
        (
            Self {
                show_topic,
                show_headers,
                show_transactions,
                windowing,
                style,
                cell: Vec::new(),
            },
            headed,
        )
    }

    pub(super) fn write(&mut self, out: &mut Vec<u8>, decoded_record: &mut DecodedRecord<'_>) {
        let record = decoded_record.record;
        let RowStyle { dialect, timestamps } = &mut self.style;
        let mut row = dialect.row(out);
        if self.show_topic {
            row.text(record.topic());
        }
        row.number(Some(record.partition()));
        row.number(Some(record.offset()));
        row.time(record.timestamp(), timestamps);
        if self.show_transactions {
            row.bytes(record.transaction().map(|state| state.name().as_bytes()));
            row.number(record.producer_id());
        }
        row.bytes(decoded_record.key);
        if let Some(windowing) = self.windowing {
            let window = decoded_record.window();
            row.time(window.map(|it| it.start()), timestamps);
            if windowing == Windowing::Session {
                row.time(window.and_then(|it| it.end()), timestamps);
            }
        }
        row.bytes(decoded_record.value);
        if *dialect == Dialect::Csv {
            if self.show_headers {
                self.cell.clear();
                decoded_record.join_headers(&mut self.cell, b"", Vec::extend_from_slice);
                row.bytes(Some(&self.cell[..]).filter(|cell| !cell.is_empty()));
            }
            // All CSV rows must have the same number of cells, so decoding errors get only a note.
            return row.end();
        }
        if self.show_headers {
            decoded_record.join_headers(row.cell(), row::NULL.as_bytes(), escape::text);
        }
        for (label, error) in ["key_error: ", "value_error: "].iter().zip(&decoded_record.errors) {
            if let Some(reason) = error {
                let cell = row.cell();
                cell.extend(label.as_bytes());
                escape::text(cell, reason.to_string().as_bytes());
            }
        }
        row.end();
    }
}
