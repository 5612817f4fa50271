//! The choice between JSON, CSV and columns, for whatever has named fields.

use kseek::decode::{Field, Side};
use kseek::search::escape;

use super::label::Labels;
use super::output::Output;
use super::row::Dialect;
use super::table::{Column, ColumnKind};
use crate::flags::SearchFlags;
use crate::text::TimestampWriter;

/// How rows are written. JSON has none.
#[derive(Clone)]
pub(super) struct RowStyle {
    pub(super) dialect: Dialect,
    pub(super) timestamps: TimestampWriter,
}

/// An output, and what has to come before its first row.
pub(super) struct HeadedOutput {
    pub(super) output: Output,
    pub(super) heading: Vec<u8>,
}

impl HeadedOutput {
    pub(super) fn raw() -> Self {
        Self { output: Output::raw(), heading: Vec::new() }
    }

    /// CSV is headed by the names, and a terminal by the columns.
    pub(super) fn new(
        flags: &SearchFlags,
        names: Vec<String>,
        mut columns: Vec<Column>,
        labels: Labels,
    ) -> (Self, RowStyle) {
        let (mut headed, mut dialect) = (Self::raw(), Dialect::Tabs);
        if flags.output.csv {
            dialect = Dialect::Csv;
            headed.heading.extend(flags.output.csv_prefix());
            let mut row = dialect.row(&mut headed.heading);
            labels.columns(false).iter().for_each(|label| row.text(&label.0.to_lowercase()));
            names.iter().for_each(|name| row.text(name));
            row.end();
        } else {
            columns.splice(..0, labels.columns(true).iter().copied());
            headed.output = Output::json_or_columns(flags.report.json, columns);
        }
        let timestamps = TimestampWriter::new(headed.output.is_table() && !flags.report.utc);
        (headed, RowStyle { dialect, timestamps })
    }
}

pub(super) fn column(field: &Field) -> Column {
    // Headings last as long as the process.
    let named = |kind| {
        let mut heading = Vec::new();
        escape::text(&mut heading, field.to_string().as_bytes());
        Column(String::from_utf8_lossy(&heading).into_owned().leak(), kind)
    };
    match field {
        Field::Topic => Column("TOPIC", ColumnKind::Topic),
        Field::Partition => Column("PARTITION", ColumnKind::Number),
        Field::Offset => Column("OFFSET", ColumnKind::Number),
        Field::Time | Field::TimeBucket(_) => Column("TIME", ColumnKind::Time),
        Field::WindowStart => Column("WINDOW_START", ColumnKind::Time),
        Field::WindowEnd => Column("WINDOW_END", ColumnKind::Time),
        Field::Transaction => Column("TRANSACTION", ColumnKind::Word),
        Field::ProducerId => Column("PRODUCER", ColumnKind::Number),
        Field::Whole(Side::Key) => Column("KEY", ColumnKind::Key),
        Field::Whole(_) => Column("VALUE", ColumnKind::Word),
        Field::Within(Side::Key, _) => named(ColumnKind::Key),
        Field::Header(_) => named(ColumnKind::Headers),
        _ => named(ColumnKind::Word),
    }
}
