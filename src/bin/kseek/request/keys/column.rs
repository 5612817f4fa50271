//! One column of a CSV or TSV file, as spreadsheets save them.

use std::io::Read;
use std::ops::Range;

use csv::{ReaderBuilder, StringRecord};

use crate::failure::{Failure, Result};
use crate::text::{escape, words};

/// Where a cell lies in the text that holds them all, and the line on which its row starts.
pub(super) type Cell = (Range<usize>, u64);

pub(super) const SEPARATORS: [u8; 3] = *b",;\t";

/// A last row, which a quote that is never closed swallows. A text file has no NUL of its own.
const END: &str = "\0";

pub(super) fn read(text: &str, name: &str) -> Result<(String, Vec<Cell>)> {
    // Excel's way of naming the separator.
    let (separators, skipped) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => {
            (&[*separator][..], "sep=,".len())
        }
        _ => (&SEPARATORS[..], 0),
    };
    let rows = |separator| rows(&text[skipped..], separator);
    let heading = |separator| rows(separator).next().unwrap_or_default();
    let fit = |&it: &u8| (!places(&heading(it), name).is_empty(), heading(it).len());
    let separator = separators.iter().copied().rev().max_by_key(fit).expect("there is one");

    let mut rows = rows(separator);
    let heading = rows.next().unwrap_or_default();
    let place = place(&heading, name)?;
    let (mut all, mut cells) = (String::new(), Vec::new());
    // The reader's own count leaves out blank lines, and lags behind CR LF.
    let mut lines = super::lines(text.as_bytes()).zip(1..).filter(|(line, _)| !line.is_empty());
    for row in rows.filter(|row| !is_end(row)) {
        let start = skipped + row.position().map_or(0, csv::Position::byte) as usize;
        let line = lines.find(|(line, _)| line.start >= start).map_or(0, |(_, number)| number);
        let key =
            key(&row, place, heading.len()).map_err(|it| it.within(format!("line {line}")))?;
        cells.push((all.len()..all.len() + key.len(), line));
        all.push_str(key);
    }
    Ok((all, cells))
}

/// The rows that are not blank.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(input);
    let rows = reader.into_records().map(|row| row.expect("text in memory has rows of any length"));
    rows.filter(|row| row.iter().any(|cell| !cell.trim().is_empty()))
}

fn is_end(row: &StringRecord) -> bool {
    row.iter().eq([END])
}

/// The columns of just this name, or failing those of this name in any case.
fn places(heading: &StringRecord, name: &str) -> Vec<usize> {
    let named = |is_it: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..heading.len()).filter(|&place| is_it(plain(&heading[place]))))
    };
    match named(&|cell| cell == name.trim()) {
        none if none.is_empty() => named(&|cell| cell.to_lowercase() == name.trim().to_lowercase()),
        exact => exact,
    }
}

fn place(heading: &StringRecord, name: &str) -> Result<usize> {
    let quoted = |text: &str| escape::quoted(text.as_bytes());
    match places(heading, name)[..] {
        _ if is_end(heading) => Err(Failure::new("it is empty")),
        _ if heading.as_slice().ends_with(END) => {
            Err(Failure::new("a quote in the heading is never closed"))
        }
        [place] => Ok(place),
        [] => Err(Failure::new(format!("there is no column {}", quoted(name))).hint(format!(
            "the first row must be the heading, and it has {}",
            words::list_as(heading, quoted)
        ))),
        _ => Err(format!("several columns are called {}", quoted(name)).into()),
    }
}

fn key(row: &StringRecord, place: usize, width: usize) -> Result<&str> {
    if row.as_slice().ends_with(END) {
        return Err(Failure::new("a quote is never closed"));
    }
    // A separator too many or too few may have shifted the column.
    if row.len() < width || row.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
        let cells = words::count(row.len() as u64, "cell", "cells");
        return Err(format!("the row has {cells}, and the heading has {width}").into());
    }
    let key = plain(&row[place]);
    let is_rounded =
        (key.contains("E+") || key.contains("e+")) && key.replace(',', ".").parse::<f64>().is_ok();
    if is_rounded {
        return Err(Failure::new(format!("a spreadsheet has rounded the key to {key}"))
            .hint("format the column as text, fill it again, and save it"));
    }
    Ok(key)
}

/// Without its padding, and what keeps a spreadsheet from taking it for a number or a formula.
fn plain(cell: &str) -> &str {
    // After a space, the reader takes quotes for text.
    let quoted =
        cell.strip_prefix(' ').and_then(|it| it.trim().strip_prefix('"')?.strip_suffix('"'));
    let cell = quoted.unwrap_or(cell).trim();
    let literal = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    let guarded = || cell.strip_prefix('\'').filter(|rest| escape::is_formula(rest.as_bytes()));
    literal.or_else(guarded).unwrap_or(cell)
}
