//! The choice between JSON, CSV and columns, for whatever has named fields.

use kseek::decode::{Field, Side};
use kseek::search::escape;

use super::label::Labels;
use super::output::Output;
use super::row::Dialect;
use super::table::{Column, Kind};
use crate::flags::SearchFlags;
use crate::text::Calendar;

/// How rows are written. JSON has none.
#[derive(Clone)]
pub(super) struct Style {
    pub(super) dialect: Dialect,
    pub(super) calendar: Calendar,
}

/// An output, and what has to come before its first row.
pub(super) struct Sheet {
    pub(super) output: Output,
    pub(super) heading: Vec<u8>,
}

impl Sheet {
    pub(super) fn raw() -> Self {
        Self { output: Output::raw(), heading: Vec::new() }
    }

    /// CSV is headed by the names, and a terminal by the columns.
    pub(super) fn new(
        flags: &SearchFlags,
        names: Vec<String>,
        mut columns: Vec<Column>,
        labels: Labels,
    ) -> (Self, Style) {
        let (mut sheet, mut dialect) = (Self::raw(), Dialect::Tabs);
        if flags.output.csv {
            dialect = Dialect::Csv;
            sheet.heading.extend(flags.output.csv_prefix());
            let mut row = dialect.row(&mut sheet.heading);
            labels.columns(false).iter().for_each(|label| row.text(&label.0.to_lowercase()));
            names.iter().for_each(|name| row.text(name));
            row.end();
        } else {
            columns.splice(..0, labels.columns(true).iter().copied());
            sheet.output = Output::json_or_columns(flags.report.json, columns);
        }
        let calendar = Calendar::new(sheet.output.is_table() && !flags.report.utc);
        (sheet, Style { dialect, calendar })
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
        Field::Topic => Column("TOPIC", Kind::Topic),
        Field::Partition => Column("PARTITION", Kind::Number),
        Field::Offset => Column("OFFSET", Kind::Number),
        Field::Time | Field::TimeBucket(_) => Column("TIME", Kind::Time),
        Field::WindowStart => Column("WINDOW_START", Kind::Time),
        Field::WindowEnd => Column("WINDOW_END", Kind::Time),
        Field::Transaction => Column("TRANSACTION", Kind::Word),
        Field::ProducerId => Column("PRODUCER", Kind::Number),
        Field::Whole(Side::Key) => Column("KEY", Kind::Key),
        Field::Whole(_) => Column("VALUE", Kind::Word),
        Field::Within(Side::Key, _) => named(Kind::Key),
        Field::Header(_) => named(Kind::Headers),
        _ => named(Kind::Word),
    }
}
