//! One column of a CSV or TSV file, as spreadsheets save them.

use std::io::Read;

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::file;
use super::spelling::{cleaned, trim};
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::escape;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How far down the heading is sought.
const MAX_TITLE_ROWS: usize = 100;

/// A last row, which a quote that is never closed swallows. A text file has no NUL of its own.
const END: &[u8] = b"\0";

pub(super) struct Cell<'a> {
    pub(super) text: &'a [u8],
    /// The line on which its row starts.
    pub(super) line: u32,
    /// Whether its row is the heading again, as in files that were joined.
    pub(super) repeats_heading: bool,
}

/// Gives `take` the column's cell in each row below the heading that is not blank.
pub(super) fn read(
    text: &[u8],
    name: &str,
    mut take: impl FnMut(Cell<'_>) -> Result<()>,
) -> Result<()> {
    // Excel's way of naming the separator.
    let (separators, skipped) = match text {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => {
            (&[*separator][..], "sep=,".len())
        }
        _ => (&SEPARATORS[..], 0),
    };
    let (mut rows, heading) = find_heading(&text[skipped..], separators, name.trim())?;
    let place = place(&heading, name.trim())?;
    let title = cleaned(&heading[place]);

    // The reader's own count leaves out blank lines, and lags behind CR LF.
    let mut lines = file::lines(text).zip(1..).filter(|(line, _)| !line.is_empty());
    let mut row = ByteRecord::new();
    while rows.next(&mut row) {
        let start = skipped + row.position().map_or(0, csv::Position::byte) as usize;
        let line = lines.find(|(line, _)| line.start >= start).map_or(0, |(_, number)| number);
        let taken = check(&row, heading.len()).and_then(|()| {
            let text = &row[place];
            take(Cell { text, line, repeats_heading: cleaned(text) == title })
        });
        taken.map_err(|failure| failure.within(format!("line {line}")))?;
    }
    Ok(())
}

struct Rows<'a>(Reader<Box<dyn Read + 'a>>);

impl<'a> Rows<'a> {
    fn new(text: &'a [u8], separator: u8) -> Self {
        let input = Box::new(text.chain(&b"\n"[..]).chain(END));
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        Self(builder.from_reader(input))
    }

    /// Reads the next row that is not blank, if there is one.
    fn next(&mut self, row: &mut ByteRecord) -> bool {
        while self.0.read_byte_record(row).expect("text in memory has rows of any length") {
            if row.iter().any(|cell| !trim(cell).is_empty()) {
                return !row.iter().eq([END]);
            }
        }
        false
    }
}

/// The first row in which some separator makes a cell of the name, and the rows that follow it.
fn find_heading<'a>(
    text: &'a [u8],
    separators: &[u8],
    name: &str,
) -> Result<(Rows<'a>, ByteRecord)> {
    let mut readers: Vec<_> = separators.iter().map(|&it| Rows::new(text, it)).collect();
    let mut widest = ByteRecord::new();
    for _ in 0..=MAX_TITLE_ROWS {
        let mut best: Option<(usize, ByteRecord)> = None;
        for (index, rows) in readers.iter_mut().enumerate() {
            let mut row = ByteRecord::new();
            if !rows.next(&mut row) {
                continue;
            }
            if !places(&row, name).is_empty() {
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
    check(&widest, widest.len())?;
    let is_other_charset = !name.is_ascii() && str::from_utf8(text).is_err();
    let kind = match is_other_charset {
        true => ErrorKind::UnknownColumnInOtherCharset,
        false => ErrorKind::UnknownColumn,
    };
    Err(Error::new(format!("there is no column {}", escape::quoted(name.as_bytes())))
        .with_kind(kind)
        .with_candidates(widest.iter().map(escape::quoted)))
}

/// The columns of just this name, or failing those of this name in any case.
fn places(heading: &ByteRecord, name: &str) -> Vec<usize> {
    let name = String::from_utf8_lossy(&cleaned(name.as_bytes())).into_owned();
    let named = |is_it: &dyn Fn(&str) -> bool| {
        let is_named = |&place: &usize| is_it(&String::from_utf8_lossy(&cleaned(&heading[place])));
        Vec::from_iter((0..heading.len()).filter(is_named))
    };
    match named(&|cell| cell == name) {
        none if none.is_empty() => named(&|cell| cell.to_lowercase() == name.to_lowercase()),
        exact => exact,
    }
}

fn place(heading: &ByteRecord, name: &str) -> Result<usize> {
    match places(heading, name)[..] {
        _ if heading.as_slice().ends_with(END) => {
            Err(Error::new("a quote in the heading is never closed"))
        }
        [place] => Ok(place),
        _ => Err(Error::new(format!(
            "several columns are called {}",
            escape::quoted(name.as_bytes())
        ))),
    }
}

fn check(row: &ByteRecord, width: usize) -> Result<()> {
    if row.as_slice().ends_with(END) {
        return Err(Error::new("a quote is never closed"));
    }
    // A separator too many or too few may have shifted the column.
    if row.len() < width || row.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
        let cells = if row.len() == 1 { "1 cell".into() } else { format!("{} cells", row.len()) };
        return Err(Error::new(format!("the row has {cells}, and the heading has {width}")));
    }
    Ok(())
}
