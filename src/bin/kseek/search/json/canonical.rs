//! One spelling for each JSON value.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::Scalar;
use crate::print::escape;
use crate::search::decimal;

/// Each level parses its part again, so depth multiplies the time.
const MAX_DEPTH: u32 = 64;

/// Appends valid JSON with no spaces, members by name, and the plainest numbers and strings.
///
/// Gives `None` for half a surrogate pair, an exponent past 32 bits, or nesting that is too deep.
pub(crate) fn write(json: &str, out: &mut Vec<u8>) -> Option<()> {
    write_at(0, json, out)
}

fn write_at(depth: u32, json: &str, out: &mut Vec<u8>) -> Option<()> {
    let separate = |out: &mut Vec<u8>, index| out.extend((index > 0).then_some(b','));
    match Scalar::of(json).ok()? {
        Some(Scalar::String(text)) => _ = escape::json_string(out, text.as_bytes()),
        Some(Scalar::Literal(word @ ("null" | "true" | "false"))) => out.extend(word.as_bytes()),
        Some(Scalar::Literal(number)) => {
            let mut encoded = Vec::new();
            decimal::encode(number, &mut encoded)?;
            decimal::spell(&encoded, out);
        }
        None if depth == MAX_DEPTH => return None,
        None if json.starts_with('[') => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            out.push(b'[');
            for (index, element) in elements.into_iter().enumerate() {
                separate(out, index);
                write_at(depth + 1, element.get(), out)?;
            }
            out.push(b']');
        }
        None => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            out.push(b'{');
            for (index, (name, value)) in members.into_iter().enumerate() {
                separate(out, index);
                escape::json_string(out, name.as_bytes());
                out.push(b':');
                write_at(depth + 1, value.get(), out)?;
            }
            out.push(b'}');
        }
    }
    Some(())
}
