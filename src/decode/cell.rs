//! Encodes the values of fields as bytes that sort as the values do, and are equal only if the
//! values are equal.
//!
//! A cell is the value of one field: a tag byte for its type, and then its contents. A group, which
//! is the key under which records are counted, is one cell for each field, concatenated. Each cell
//! but the last is [terminated](terminate), so that groups sort by their first cell, then by their
//! second, and so on.

use super::json::canonical;
use super::json::node::Node;
use super::memory::MemoryTracker;
use super::number;

/// The tags. Cells of different types sort in this order.
const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const INTEGER: u8 = 3;
const NUMBER: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const COMPOSITE: u8 = 7;

/// Follows a zero byte within a cell, to tell it from the zero that ends the cell. The ending zero
/// is followed by the next cell's tag, which is smaller than this, so the shorter cell sorts first.
const ESCAPED_ZERO: u8 = u8::MAX;

/// The value of one field in a [group](super::Grouping).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cell {
    /// Null, missing, or not decoded.
    Null,
    /// A partition, an offset or a time.
    Integer(i64),
    /// A string, or stored bytes.
    Bytes(Vec<u8>),
    /// Any JSON but null and a string, in canonical form: members are sorted by name, and numbers
    /// are in their plainest notation.
    Json(Vec<u8>),
}

pub(super) fn write_null(out: &mut Vec<u8>) {
    out.push(NULL);
}

/// Appends an integer cell, or a null cell for `None`. Flipping the sign bit makes the big-endian
/// bytes sort as signed numbers do.
pub(super) fn write_integer(out: &mut Vec<u8>, integer: Option<i64>) {
    match integer {
        Some(integer) => write_tagged(out, INTEGER, &(integer ^ i64::MIN).to_be_bytes()),
        None => write_null(out),
    }
}

/// Appends a cell of bytes as they are stored in the record, or a null cell for `None`.
pub(super) fn write_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => write_tagged(out, BYTES, bytes),
        None => write_null(out),
    }
}

/// Appends a cell of decoded text. It has a tag of its own, so that it differs from stored bytes
/// that happen to look the same.
pub(super) fn write_text(out: &mut Vec<u8>, text: &[u8]) {
    write_tagged(out, TEXT, text);
}

/// Appends a cell for valid JSON. Returns `None` if the JSON has no [canonical] form.
#[inline]
pub(super) fn write_json(out: &mut Vec<u8>, json: &str, tracker: &MemoryTracker<'_>) -> Option<()> {
    if !json.starts_with(['{', '[']) {
        tracker.add(json.len() + Node::copied_bytes(json)).ok()?;
    }
    match Node::of(json).ok()? {
        Node::String(string) => write_text(out, string.as_bytes()),
        Node::Null => write_null(out),
        Node::Boolean(_) => write_tagged(out, BOOLEAN, json.as_bytes()),
        Node::Number(digits) => {
            out.push(NUMBER);
            number::encode(digits, out)?;
        }
        Node::Composite(_) => {
            out.push(COMPOSITE);
            canonical::write(json, out, tracker)?;
        }
    }
    Some(())
}

#[inline]
fn write_tagged(out: &mut Vec<u8>, tag: u8, contents: &[u8]) {
    out.push(tag);
    out.extend_from_slice(contents);
}

/// Ends the cell that begins at `out[start]` with a zero, so that it sorts before any longer cell
/// that begins with the same bytes. Zeros within the cell are escaped in place.
pub(super) fn terminate(out: &mut Vec<u8>, start: usize) {
    let zeros = out[start..].iter().filter(|&&byte| byte == 0).count();
    if zeros > 0 {
        let end = out.len();
        out.resize(end + zeros, 0);
        let mut to = out.len();
        for from in (start..end).rev() {
            let byte = out[from];
            if byte == 0 {
                to -= 1;
                out[to] = ESCAPED_ZERO;
            }
            to -= 1;
            out[to] = byte;
        }
    }
    out.push(0);
}

/// Decodes a group of `count` cells. Bytes that are not such a group give meaningless cells.
pub(super) fn parse_group(mut group: &[u8], count: usize) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(count);
    let mut cell = Vec::new();
    while cells.len() + 1 < count {
        group = match group {
            [0, ESCAPED_ZERO, rest @ ..] => {
                cell.push(0);
                rest
            }
            [0, rest @ ..] | rest @ [] => {
                cells.push(parse_cell(&std::mem::take(&mut cell)));
                rest
            }
            [byte, rest @ ..] => {
                cell.push(*byte);
                rest
            }
        };
    }
    if count > 0 {
        cells.push(parse_cell(group));
    }
    cells
}

fn parse_cell(cell: &[u8]) -> Cell {
    match cell {
        [TEXT | BYTES, bytes @ ..] => Cell::Bytes(bytes.into()),
        [BOOLEAN | COMPOSITE, json @ ..] => Cell::Json(json.into()),
        [INTEGER, bytes @ ..] if let Ok(bytes) = bytes.try_into() => {
            Cell::Integer(i64::from_be_bytes(bytes) ^ i64::MIN)
        }
        [NUMBER, encoded @ ..] if !encoded.is_empty() => {
            let mut json = Vec::new();
            number::write_canonical(encoded, &mut json);
            Cell::Json(json)
        }
        _ => Cell::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_sort_cell_by_cell_and_round_trip() {
        let values: [Option<&[u8]>; 8] = [
            None,
            Some(b""),
            Some(b"\0"),
            Some(b"\0\0"),
            Some(b"\0\xff"),
            Some(b"\x01"),
            Some(b"a"),
            Some(b"a\0"),
        ];
        let mut groups = Vec::new();
        for first in values {
            for second in [None, Some(i64::MIN), Some(-1), Some(0), Some(255), Some(256)] {
                for third in values {
                    let mut group = Vec::new();
                    write_bytes(&mut group, first);
                    terminate(&mut group, 0);
                    let start = group.len();
                    write_integer(&mut group, second);
                    terminate(&mut group, start);
                    write_bytes(&mut group, third);

                    let cell =
                        |it: Option<&[u8]>| it.map_or(Cell::Null, |it| Cell::Bytes(it.into()));
                    let second = second.map_or(Cell::Null, Cell::Integer);
                    assert_eq!(parse_group(&group, 3), [cell(first), second, cell(third)]);
                    groups.push(group);
                }
            }
        }
        assert!(groups.is_sorted_by(|a, b| a < b));
    }
}
