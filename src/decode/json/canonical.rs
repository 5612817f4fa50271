//! One spelling for each JSON value.

use serde_json::value::RawValue;

use super::walk;
use crate::decode::number;
use crate::decode::pointer::Node;

/// Each level parses its part again, so depth multiplies the time.
const MAX_DEPTH: u32 = 64;

pub(crate) const NO_ONE_SPELLING: &str =
    "JSON with half a surrogate pair, a huge exponent or very deep nesting";

/// Appends valid JSON with no spaces, members by name, and the plainest numbers and strings.
///
/// Gives `None` for half a surrogate pair, an exponent past 32 bits, or nesting that is too deep.
pub(crate) fn write(json: &str, out: &mut Vec<u8>) -> Option<()> {
    write_at(0, true, json, out)
}

/// As [`write`], and a member that is null counts as missing.
pub(crate) fn write_without_nulls(json: &str, out: &mut Vec<u8>) -> Option<()> {
    write_at(0, false, json, out)
}

fn write_at(depth: u32, keeps_nulls: bool, json: &str, out: &mut Vec<u8>) -> Option<()> {
    let separate = |out: &mut Vec<u8>, index| out.extend((index > 0).then_some(b','));
    match Node::of(json).ok()? {
        Node::Null | Node::Boolean(_) => out.extend(json.as_bytes()),
        Node::String(text) => serde_json::to_writer(out, &text).ok()?,
        // Most are spelt plainly as they stand.
        Node::Number(digits) if digits.parse::<u64>().is_ok() => out.extend(digits.as_bytes()),
        Node::Number(digits) => {
            let mut encoded = Vec::new();
            number::encode(digits, &mut encoded)?;
            number::spell(&encoded, out);
        }
        Node::Composite(_) if depth == MAX_DEPTH => return None,
        Node::Composite(_) if json.starts_with('[') => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            out.push(b'[');
            for (index, element) in elements.into_iter().enumerate() {
                separate(out, index);
                write_at(depth + 1, keeps_nulls, element.get(), out)?;
            }
            out.push(b']');
        }
        Node::Composite(_) => {
            let mut members = Vec::new();
            walk::members(json.as_bytes(), |name, value| members.push((name.json, value))).ok()?;
            let named = members.into_iter().rev().map(|(name, value)| {
                let Ok(Node::String(name)) = Node::of(str::from_utf8(name).ok()?) else {
                    return None;
                };
                Some((name, str::from_utf8(value).ok()?))
            });
            // Of members with one name the last counts.
            let mut members: Vec<_> = named.collect::<Option<_>>()?;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.dedup_by(|a, b| a.0 == b.0);
            members.retain(|&(_, value)| keeps_nulls || value != "null");
            out.push(b'{');
            for (index, (name, value)) in members.into_iter().enumerate() {
                separate(out, index);
                serde_json::to_writer(&mut *out, &name).ok()?;
                out.push(b':');
                write_at(depth + 1, keeps_nulls, value, out)?;
            }
            out.push(b'}');
        }
    }
    Some(())
}
