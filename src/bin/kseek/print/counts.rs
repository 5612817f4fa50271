//! Prints the counts of `--count-by` as columns, CSV or JSON.
//!
//! A group is the records that have the same value in each counted field, and gets one row.

use kseek::decode::{Cell, Field};
use kseek::search::{self, GroupCount, escape};

use super::bar::bar;
use super::label::Labels;
use super::style::{self, HeadedOutput, RowStyle};
use super::table::{Column, ColumnKind};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::write_number;

/// Bars are scaled to the greatest count among this many first rows, so that the rest can be
/// streamed.
const SCALED_ROWS: usize = 10_000;

/// Prints a row for each group, and returns whether there was any. `fields` are those counted by.
pub(crate) fn print(
    mut counts: impl Iterator<Item = search::Result<GroupCount>>,
    fields: &[Field],
    flags: &SearchFlags,
) -> Result<bool> {
    let mut columns: Vec<_> = fields.iter().map(style::column).collect();
    columns.extend(["RECORDS", "BYTES"].map(|name| Column(name, ColumnKind::Number)));
    // The last column holds the bar, which is drawn only on a terminal.
    columns.push(Column("", ColumnKind::Word));
    let names = fields.iter().map(Field::to_string).chain(["records", "bytes"].map(String::from));
    let (HeadedOutput { mut output, heading }, RowStyle { dialect, mut timestamps }) =
        HeadedOutput::new(flags, names.collect(), columns, Labels::None);
    let is_table = output.is_table();

    // The first groups are read before anything is printed. On a terminal they scale the bars.
    let ahead = counts.by_ref().take(if is_table { SCALED_ROWS } else { 1 });
    let ahead = ahead.collect::<search::Result<Vec<_>>>()?;
    output.record(|out| out.extend(heading))?;
    let Some(greatest) = ahead.iter().map(GroupCount::records).max() else {
        return output.flush().map(|()| false);
    };
    for count in ahead.into_iter().map(Ok).chain(counts) {
        let count = count?;
        let cells = count.cells();
        output.record(|out| {
            if flags.report.json {
                return as_json(out, cells, &count);
            }
            let mut row = dialect.row(out);
            for (cell, field) in cells.iter().zip(fields) {
                match (cell, field) {
                    (
                        &Cell::Integer(number),
                        Field::Partition | Field::Offset | Field::ProducerId,
                    ) => row.number(Some(number)),
                    // Every other integer field is a time.
                    (&Cell::Integer(time), _) => row.time(Some(time), &mut timestamps),
                    (Cell::Bytes(bytes) | Cell::Json(bytes), _) => row.bytes(Some(bytes)),
                    _ => row.bytes(None),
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

fn as_json(out: &mut Vec<u8>, cells: &[Cell], count: &GroupCount) {
    let is_binary = |cell: &Cell| matches!(cell, Cell::Bytes(it) if str::from_utf8(it).is_err());
    out.extend(br#"{"by":"#);
    array(out, cells, |out, cell| match cell {
        Cell::Integer(number) => write_number(out, *number),
        Cell::Bytes(bytes) => _ = escape::json_string(out, bytes),
        Cell::Json(json) => escape::json_document(out, json),
        _ => out.extend(b"null"),
    });
    if cells.iter().any(is_binary) {
        out.extend(br#","by_encoding":"#);
        array(out, cells, |out, cell| {
            out.extend(if is_binary(cell) { r#""base64""# } else { "null" }.as_bytes());
        });
    }
    out.extend(br#","records":"#);
    write_number(out, count.records());
    out.extend(br#","bytes":"#);
    write_number(out, count.bytes());
    out.extend(b"}\n");
}

fn array(out: &mut Vec<u8>, cells: &[Cell], write: impl Fn(&mut Vec<u8>, &Cell)) {
    for (index, cell) in cells.iter().enumerate() {
        out.push(if index == 0 { b'[' } else { b',' });
        write(out, cell);
    }
    out.push(b']');
}
