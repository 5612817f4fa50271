//! Sets up the output of named fields as CSV, columns or JSON, according to the flags.

use kseek::decode::{Field, Side};
use kseek::search::escape;

use super::label::Labels;
use super::output::Output;
use super::row::Dialect;
use super::table::{Column, ColumnKind};
use crate::flags::SearchFlags;
use crate::text::TimestampWriter;

/// How the cells of a row are written. JSON output does not use it.
#[derive(Clone)]
pub(super) struct RowStyle {
    pub(super) dialect: Dialect,
    pub(super) timestamps: TimestampWriter,
}

/// An output, and the bytes to write before its first row: the heading of CSV, or nothing.
pub(super) struct HeadedOutput {
    pub(super) output: Output,
    pub(super) heading: Vec<u8>,
}

impl HeadedOutput {
    /// An output with no heading and no table layout.
    pub(super) fn raw() -> Self {
        Self { output: Output::raw(), heading: Vec::new() }
    }

    /// `names` are the headings for CSV, and `columns` those for a terminal. `labels` adds columns
    /// in front, such as the mark on a match under `-C`.
    pub(super) fn new(
        flags: &SearchFlags,
        names: Vec<String>,
        mut columns: Vec<Column>,
        labels: Labels,
    ) -> (Self, RowStyle) {
        let mut headed = Self::raw();
        let mut dialect = Dialect::Tabs;
        if flags.output.csv {
            dialect = Dialect::Csv;
            headed.heading.extend(flags.output.csv_prefix());
            let mut row = dialect.row(&mut headed.heading);
            // The argument says whether the columns are for a terminal.
            for Column(heading, _) in labels.columns(false) {
                row.text(&heading.to_lowercase());
            }
            for name in &names {
                row.text(name);
            }
            row.end();
        } else {
            columns.splice(..0, labels.columns(true).iter().copied());
            headed.output = Output::json_or_columns(flags.report.json, columns);
        }
        let timestamps = TimestampWriter::new(headed.output.is_table() && !flags.report.utc);
        (headed, RowStyle { dialect, timestamps })
    }
}

/// The heading and the kind of a field's column on a terminal.
pub(super) fn column(field: &Field) -> Column {
    // The heading is leaked, since it is needed until the process ends.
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
        Field::Whole(_) => Column("VALUE", ColumnKind::Field),
        Field::Within(Side::Key, _) => named(ColumnKind::Key),
        Field::Within(..) => named(ColumnKind::Field),
        Field::Header(_) => named(ColumnKind::Headers),
        _ => named(ColumnKind::Word),
    }
}
