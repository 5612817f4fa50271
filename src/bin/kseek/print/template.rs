//! `--format`: fills in a template with a record's fields, without escaping them. As in kcat, a
//! null key or value has the length -1, and a missing timestamp is -1.

use super::decoded::DecodedRecord;
use crate::flags::template::{Piece, Template};
use crate::text::write_number;

/// The lengths `%K`, `%S` and `%R` are those of what `%k` and `%s` print, so that they can be used
/// as length prefixes.
pub(super) fn write(
    Template(pieces): &Template,
    out: &mut Vec<u8>,
    decoded_record: &mut DecodedRecord<'_>,
) {
    let DecodedRecord { record, key, value, .. } = *decoded_record;
    let length = |part: Option<&[u8]>| part.map_or(-1, |bytes| bytes.len() as i32);
    for piece in pieces {
        match *piece {
            Piece::Byte(byte) => out.push(byte),
            Piece::Topic => out.extend(record.topic().as_bytes()),
            Piece::Partition => write_number(out, record.partition()),
            Piece::Offset => write_number(out, record.offset()),
            Piece::Timestamp => write_number(out, record.timestamp().unwrap_or(-1)),
            Piece::Key => out.extend(key.unwrap_or_default()),
            Piece::Value => out.extend(value.unwrap_or_default()),
            Piece::KeyLength => write_number(out, length(key)),
            Piece::ValueLength => write_number(out, length(value)),
            Piece::BinaryValueLength => out.extend(length(value).to_be_bytes()),
            Piece::Headers => decoded_record.join_headers(out, b"NULL", Vec::extend_from_slice),
        }
    }
}
