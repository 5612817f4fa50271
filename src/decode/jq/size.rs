//! The memory that jaq takes to parse JSON, estimated from the text.

use jaq_json::Val;

use crate::decode::memory::{allocation, hash_table, vector};

/// The parser, and much else in jaq, recurses.
pub(super) const MAX_NESTING: usize = 256;

/// What each kind of value takes beside its contents.
const ARRAY_BYTES: usize = allocation(40);
const OBJECT_BYTES: usize = allocation(80);
const STRING_BYTES: usize = allocation(32) + allocation(24);
const NUMBER_BYTES: usize = allocation(48);

/// A name, a value and a hash.
const MEMBER_BYTES: usize = 2 * size_of::<Val>() + 8;

/// Whole numbers of up to so many digits take no memory of their own.
const SMALL_NUMBER_DIGITS: usize = 18;

/// For valid JSON. Gives `None` if it nests too deep.
pub(super) fn parsed_bytes(mut json: &[u8]) -> Option<usize> {
    let mut bytes = 0;
    // The count of items so far in each object and array that is open.
    let mut open = [0_usize; MAX_NESTING + 1];
    let mut depth = 0;
    while let Some((&first, rest)) = json.split_first() {
        json = rest;
        match first {
            b'{' | b'[' => {
                depth += 1;
                let is_empty = matches!(rest.trim_ascii_start(), [b'}' | b']', ..]);
                *open.get_mut(depth)? = usize::from(!is_empty);
            }
            b',' => open[depth] += 1,
            b']' => {
                bytes += ARRAY_BYTES + vector(open[depth], size_of::<Val>());
                depth -= 1;
            }
            b'}' => {
                let members = open[depth];
                bytes += OBJECT_BYTES + vector(members, MEMBER_BYTES) + hash_table(members, 8);
                depth -= 1;
            }
            b'"' => {
                let length = string_length(rest);
                bytes += string_bytes(length);
                json = rest.get(length + 1..).unwrap_or_default();
            }
            b'0'..=b'9' => {
                let is_part =
                    |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
                let (more, after) = rest.split_at(rest.iter().take_while(is_part).count());
                if more.len() >= SMALL_NUMBER_DIGITS || !more.iter().all(u8::is_ascii_digit) {
                    bytes += NUMBER_BYTES + allocation(more.len() + 1);
                }
                json = after;
            }
            _ => {}
        }
    }
    Some(bytes)
}

pub(super) fn string_bytes(length: usize) -> usize {
    STRING_BYTES + allocation(length)
}

/// Up to the closing quote.
fn string_length(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        match text.get(length) {
            None | Some(b'"') => return length,
            Some(b'\\') => length += 2,
            Some(_) => length += 1,
        }
    }
}
