//! The counts of `--count-by`, as columns or JSON.

use kseek::aggregate::Count;

use super::bar::bar;
use super::{Calendar, Column, Kind, Output, Row, escape};
use crate::failure::Result;
use crate::flags::ReportFlags;
use crate::flags::field::Field;
use crate::group::{self, Cell};

/// Bars are scaled to the greatest of this many rows, which is more than anyone looks at.
const SCALED_ROWS: usize = 10_000;

/// Gives whether there were any.
pub(crate) fn print(
    mut counts: impl Iterator<Item = kseek::Result<Count>>,
    fields: &[Field],
    flags: ReportFlags,
) -> Result<bool> {
    let mut columns: Vec<_> = fields.iter().map(column).collect();
    columns.extend(["RECORDS", "BYTES"].map(|name| Column(name, Kind::Number)));
    columns.push(Column("", Kind::Word));
    let mut output = Output::json_or_columns(flags.json, columns);
    let is_table = output.is_table();
    let mut calendar = Calendar::new(is_table && !flags.utc);

    let ahead = counts.by_ref().take(if is_table { SCALED_ROWS } else { 1 });
    let ahead = ahead.collect::<kseek::Result<Vec<_>>>()?;
    let Some(greatest) = ahead.iter().map(Count::records).max() else { return Ok(false) };
    for count in ahead.into_iter().map(Ok).chain(counts) {
        let count = count?;
        let cells = group::cells(count.group(), fields.len());
        output.record(|out| {
            if flags.json {
                return as_json(out, &cells, &count);
            }
            let mut row = Row::new(out);
            for (cell, field) in cells.iter().zip(fields) {
                match (cell, field) {
                    (Cell::Null, _) => row.bytes(None),
                    (&Cell::Integer(time), Field::Time | Field::TimeBucket { .. }) => {
                        row.time(Some(time), &mut calendar);
                    }
                    (&Cell::Integer(number), _) => row.number(Some(number)),
                    (Cell::Bytes(bytes) | Cell::Json(bytes), _) => row.bytes(Some(bytes)),
                }
            }
            row.number(Some(count.records()));
            row.number(Some(count.bytes()));
            if is_table {
                row.text(&bar(count.records(), greatest));
            }
            row.end();
        })?;
    }
    output.flush().map(|()| true)
}

fn column(field: &Field) -> Column {
    // Headings last as long as the process.
    let named = |name: String| {
        let mut heading = Vec::new();
        escape::text(&mut heading, name.as_bytes());
        String::from_utf8_lossy(&heading).into_owned().leak()
    };
    match field {
        Field::Topic => Column("TOPIC", Kind::Topic),
        Field::Partition => Column("PARTITION", Kind::Number),
        Field::Offset => Column("OFFSET", Kind::Number),
        Field::Time | Field::TimeBucket { .. } => Column("TIME", Kind::Time),
        Field::Key(None) => Column("KEY", Kind::Key),
        Field::Value(None) => Column("VALUE", Kind::Word),
        Field::Key(Some(pointer)) => Column(named(format!("key:{pointer}")), Kind::Key),
        Field::Value(Some(pointer)) => Column(named(pointer.to_string()), Kind::Word),
        Field::Header(name) => Column(named(format!("header:{name}")), Kind::Headers),
    }
}

fn as_json(out: &mut Vec<u8>, cells: &[Cell], count: &Count) {
    let is_binary = |cell: &Cell| matches!(cell, Cell::Bytes(it) if str::from_utf8(it).is_err());
    out.extend(br#"{"by":"#);
    array(out, cells, |out, cell| match cell {
        Cell::Null => out.extend(b"null"),
        Cell::Integer(number) => escape::number(out, *number),
        Cell::Bytes(bytes) => _ = escape::json_string(out, bytes),
        Cell::Json(json) => out.extend(json),
    });
    if cells.iter().any(is_binary) {
        out.extend(br#","by_encoding":"#);
        array(out, cells, |out, cell| {
            out.extend(if is_binary(cell) { r#""base64""# } else { "null" }.as_bytes());
        });
    }
    out.extend(br#","records":"#);
    escape::number(out, count.records());
    out.extend(br#","bytes":"#);
    escape::number(out, count.bytes());
    out.extend(b"}\n");
}

fn array(out: &mut Vec<u8>, cells: &[Cell], write: impl Fn(&mut Vec<u8>, &Cell)) {
    for (index, cell) in cells.iter().enumerate() {
        out.push(if index == 0 { b'[' } else { b',' });
        write(out, cell);
    }
    out.push(b']');
}
