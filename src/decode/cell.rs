//! Fields' values as bytes that sort as the values do, and are equal only if those are.
//!
//! A cell is a tag and its contents. A group is its cells in a row, all but the last [closed](close).

use super::json::canonical;
use super::json::node::Node;
use super::memory::Meter;
use super::number;

const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const INTEGER: u8 = 3;
const NUMBER: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const COMPOSITE: u8 = 7;

/// After a zero, this says that the cell goes on. No tag is as great.
const GOES_ON: u8 = u8::MAX;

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
    /// Any JSON but null and a string, with members by name and numbers spelt plainly.
    Json(Vec<u8>),
}

pub(super) fn null(out: &mut Vec<u8>) {
    out.push(NULL);
}

pub(super) fn integer(out: &mut Vec<u8>, integer: Option<i64>) {
    match integer {
        Some(integer) => tagged(out, INTEGER, &(integer ^ i64::MIN).to_be_bytes()),
        None => null(out),
    }
}

/// Bytes as they are stored.
pub(super) fn bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => tagged(out, BYTES, bytes),
        None => null(out),
    }
}

/// Text that was decoded, which stored bytes may look like without being the same.
pub(super) fn text(out: &mut Vec<u8>, text: &[u8]) {
    tagged(out, TEXT, text);
}

/// Valid JSON. Gives `None` if it has no [canonical] form.
#[inline]
pub(super) fn json(out: &mut Vec<u8>, json: &str, meter: &Meter<'_>) -> Option<()> {
    if !json.starts_with(['{', '[']) {
        meter.add(json.len() + Node::copied_bytes(json)).ok()?;
    }
    match Node::of(json).ok()? {
        Node::String(string) => text(out, string.as_bytes()),
        Node::Null => null(out),
        Node::Boolean(_) => tagged(out, BOOLEAN, json.as_bytes()),
        Node::Number(digits) => {
            out.push(NUMBER);
            number::encode(digits, out)?;
        }
        Node::Composite(_) => {
            out.push(COMPOSITE);
            canonical::write(json, out, meter)?;
        }
    }
    Some(())
}

#[inline]
fn tagged(out: &mut Vec<u8>, tag: u8, contents: &[u8]) {
    out.push(tag);
    out.extend_from_slice(contents);
}

/// Ends the cell at `start` with a zero, so that it sorts before any that it is a prefix of.
pub(super) fn close(out: &mut Vec<u8>, start: usize) {
    let zeros = out[start..].iter().filter(|&&byte| byte == 0).count();
    if zeros > 0 {
        let end = out.len();
        out.resize(end + zeros, 0);
        let mut to = out.len();
        for from in (start..end).rev() {
            let byte = out[from];
            if byte == 0 {
                to -= 1;
                out[to] = GOES_ON;
            }
            to -= 1;
            out[to] = byte;
        }
    }
    out.push(0);
}

/// Reads back a group of so many cells. Any other bytes give cells that mean nothing.
pub(super) fn cells(mut group: &[u8], count: usize) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(count);
    let mut cell = Vec::new();
    while cells.len() + 1 < count {
        group = match group {
            [0, GOES_ON, rest @ ..] => {
                cell.push(0);
                rest
            }
            [0, rest @ ..] | rest @ [] => {
                cells.push(read(&std::mem::take(&mut cell)));
                rest
            }
            [byte, rest @ ..] => {
                cell.push(*byte);
                rest
            }
        };
    }
    cells.extend((count > 0).then(|| read(group)));
    cells
}

fn read(cell: &[u8]) -> Cell {
    match cell {
        [TEXT | BYTES, bytes @ ..] => Cell::Bytes(bytes.into()),
        [BOOLEAN | COMPOSITE, json @ ..] => Cell::Json(json.into()),
        [INTEGER, bytes @ ..] if let Ok(bytes) = bytes.try_into() => {
            Cell::Integer(i64::from_be_bytes(bytes) ^ i64::MIN)
        }
        [NUMBER, encoded @ ..] if !encoded.is_empty() => {
            let mut json = Vec::new();
            number::spell(encoded, &mut json);
            Cell::Json(json)
        }
        _ => Cell::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_sort_by_one_cell_after_another_and_come_back() {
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
                    bytes(&mut group, first);
                    close(&mut group, 0);
                    let start = group.len();
                    integer(&mut group, second);
                    close(&mut group, start);
                    bytes(&mut group, third);

                    let cell =
                        |it: Option<&[u8]>| it.map_or(Cell::Null, |it| Cell::Bytes(it.into()));
                    let second = second.map_or(Cell::Null, Cell::Integer);
                    assert_eq!(cells(&group, 3), [cell(first), second, cell(third)]);
                    groups.push(group);
                }
            }
        }
        assert!(groups.is_sorted_by(|a, b| a < b));
    }
}
