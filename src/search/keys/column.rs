//! Reads one column of a CSV or TSV file, as spreadsheets save them.
//!
//! The separator and the heading row are not known. Each possible separator gets its own reader,
//! and the first row in which some reader finds the column's name is the heading. Rows above it are
//! titles.

use std::io::Read;

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::file;
use super::spelling::{cleaned, trim};
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::escape;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// The most rows that may come before the heading.
const MAX_TITLE_ROWS: usize = 100;

/// A sentinel row that is appended to the input. If it shows up inside a cell, a quote was never
/// closed. It cannot be confused with data, since a key file has no NUL.
const END: &[u8] = b"\0";

pub(super) struct KeyCell<'a> {
    pub(super) text: &'a [u8],
    /// The line on which its row starts.
    pub(super) line: u32,
    /// Whether the cell equals the column's heading, as happens in files that were concatenated.
    pub(super) repeats_heading: bool,
}

/// Calls `take` with the cell of the column `name`, for each row below the heading that is not
/// blank.
pub(super) fn read(
    text: &[u8],
    name: &str,
    mut take: impl FnMut(KeyCell<'_>) -> Result<()>,
) -> Result<()> {
    // Excel names the separator in a first line such as `sep=;`.
    let (separators, skipped) = match text {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => {
            (&[*separator][..], "sep=,".len())
        }
        _ => (&SEPARATORS[..], 0),
    };
    let (mut rows, heading) = find_heading(&text[skipped..], separators, name.trim())?;
    let column = find_column(&heading, name.trim())?;
    let title = cleaned(&heading[column]);

    // The CSV reader's line numbers leave out blank lines, and are wrong after CR LF.
    let mut lines = file::lines(text).zip(1..).filter(|(line, _)| !line.is_empty());
    let mut row = ByteRecord::new();
    while rows.next(&mut row) {
        let start = skipped + row.position().map_or(0, csv::Position::byte) as usize;
        // `lines` is consumed as the rows go by, so each search continues from the last.
        let line = lines.find(|(line, _)| line.start >= start).map_or(0, |(_, number)| number);
        let taken = check_row(&row, heading.len()).and_then(|()| {
            let text = &row[column];
            take(KeyCell { text, line, repeats_heading: cleaned(text) == title })
        });
        taken.map_err(|failure| failure.within(format!("line {line}")))?;
    }
    Ok(())
}

struct RowReader<'a>(Reader<Box<dyn Read + 'a>>);

impl<'a> RowReader<'a> {
    fn new(text: &'a [u8], separator: u8) -> Self {
        let input = Box::new(text.chain(&b"\n"[..]).chain(END));
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        Self(builder.from_reader(input))
    }

    /// Reads the next row that is not blank. Returns false at the end of the file.
    fn next(&mut self, row: &mut ByteRecord) -> bool {
        while self.0.read_byte_record(row).expect("text in memory has rows of any length") {
            if row.iter().any(|cell| !trim(cell).is_empty()) {
                return !row.iter().eq([END]);
            }
        }
        false
    }
}

/// Returns a reader that is positioned after the heading, and the heading. If several separators
/// find the column in the same row, the one that gives the most cells wins.
fn find_heading<'a>(
    text: &'a [u8],
    separators: &[u8],
    name: &str,
) -> Result<(RowReader<'a>, ByteRecord)> {
    let mut readers: Vec<_> = separators.iter().map(|&it| RowReader::new(text, it)).collect();
    let mut widest = ByteRecord::new();
    for _ in 0..=MAX_TITLE_ROWS {
        let mut best: Option<(usize, ByteRecord)> = None;
        for (index, rows) in readers.iter_mut().enumerate() {
            let mut row = ByteRecord::new();
            if !rows.next(&mut row) {
                continue;
            }
            if !columns_named(&row, name).is_empty() {
                if best.as_ref().is_none_or(|(_, best)| row.len() > best.len()) {
                    best = Some((index, row));
                }
            } else if row.len() > widest.len() {
                widest = row;
            }
        }
        if let Some((index, heading)) = best {
            return Ok((readers.swap_remove(index), heading));
        }
    }
    if widest.is_empty() {
        return Err(Error::new("it is empty"));
    }
    check_row(&widest, widest.len())?;
    let is_other_charset = !name.is_ascii() && str::from_utf8(text).is_err();
    let kind = if is_other_charset {
        ErrorKind::UnknownColumnInOtherCharset
    } else {
        ErrorKind::UnknownColumn
    };
    Err(Error::new(format!("there is no column {}", escape::quoted(name.as_bytes())))
        .with_kind(kind)
        .with_candidates(widest.iter().map(escape::quoted)))
}

/// The numbers of the columns with exactly this name, or if there are none, with this name in any
/// case.
fn columns_named(heading: &ByteRecord, name: &str) -> Vec<usize> {
    let name = String::from_utf8_lossy(&cleaned(name.as_bytes())).into_owned();
    let named = |matches: &dyn Fn(&str) -> bool| {
        let is_named =
            |&column: &usize| matches(&String::from_utf8_lossy(&cleaned(&heading[column])));
        Vec::from_iter((0..heading.len()).filter(is_named))
    };
    match named(&|cell| cell == name) {
        none if none.is_empty() => named(&|cell| cell.to_lowercase() == name.to_lowercase()),
        exact => exact,
    }
}

fn find_column(heading: &ByteRecord, name: &str) -> Result<usize> {
    match columns_named(heading, name)[..] {
        _ if heading.as_slice().ends_with(END) => {
            Err(Error::new("a quote in the heading is never closed"))
        }
        [column] => Ok(column),
        _ => Err(Error::new(format!(
            "several columns are called {}",
            escape::quoted(name.as_bytes())
        ))),
    }
}

/// Fails if a row has an unclosed quote, or does not fit a heading of `width` cells.
fn check_row(row: &ByteRecord, width: usize) -> Result<()> {
    if row.as_slice().ends_with(END) {
        return Err(Error::new("a quote is never closed"));
    }
    // A missing or extra separator may have shifted the key's column. Extra empty cells are fine.
    if row.len() < width || row.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
        let cells = if row.len() == 1 { "1 cell".into() } else { format!("{} cells", row.len()) };
        return Err(Error::new(format!("the row has {cells}, and the heading has {width}")));
    }
    Ok(())
}
