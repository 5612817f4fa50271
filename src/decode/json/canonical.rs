//! One spelling for each JSON value.

use std::borrow::Cow;

use super::node::Node;
use super::walk;
use crate::decode::memory::{Meter, Output, allocation};
use crate::decode::number;

/// Each level parses its part again, so depth multiplies the time.
const MAX_DEPTH: u32 = 64;

pub(crate) const NO_ONE_SPELLING: &str =
    "JSON with half a surrogate pair, a huge exponent or very deep nesting";

/// Appends valid JSON with no spaces, members by name, and the plainest numbers and strings.
///
/// Gives `None` for half a surrogate pair, an exponent past 32 bits, nesting that is too deep, or
/// a lack of memory.
pub(in crate::decode) fn write(json: &str, out: &mut Vec<u8>, meter: &Meter<'_>) -> Option<()> {
    Canonical { keeps_nulls: true, out: Output::new(out, meter), meter }.value(json, 0)
}

/// As [`write`], and a member that is null counts as missing.
pub(in crate::decode) fn write_without_nulls(
    json: &str,
    out: &mut Vec<u8>,
    meter: &Meter<'_>,
) -> Option<()> {
    Canonical { keeps_nulls: false, out: Output::new(out, meter), meter }.value(json, 0)
}

struct Canonical<'a> {
    keeps_nulls: bool,
    out: Output<'a, 'a>,
    meter: &'a Meter<'a>,
}

/// A name and its value.
type Member<'a> = (Cow<'a, str>, &'a str);

impl Canonical<'_> {
    fn value(&mut self, json: &str, depth: u32) -> Option<()> {
        let _text = self.meter.hold(Node::copied_bytes(json)).ok()?;
        match Node::of(json).ok()? {
            Node::Null | Node::Boolean(_) => self.out.extend(json.as_bytes()),
            Node::String(text) => serde_json::to_writer(&mut self.out, &text).ok()?,
            // Most are spelt plainly as they stand.
            Node::Number(digits) if digits.parse::<u64>().is_ok() => {
                self.out.extend(digits.as_bytes());
            }
            Node::Number(digits) => {
                // They are encoded, unpacked and spelt.
                let _digits = self.meter.hold(3 * digits.len()).ok()?;
                let mut encoded = Vec::new();
                number::encode(digits, &mut encoded)?;
                if self.out.has_room(digits.len()) {
                    number::spell(&encoded, self.out.bytes);
                }
            }
            Node::Composite(_) if depth == MAX_DEPTH => return None,
            Node::Composite(_) if json.starts_with('[') => self.array(json, depth)?,
            Node::Composite(_) => self.object(json, depth)?,
        }
        Some(())
    }

    fn array(&mut self, json: &str, depth: u32) -> Option<()> {
        let mut is_first = true;
        self.out.push(b'[');
        walk::elements(json, |element| {
            if !std::mem::take(&mut is_first) {
                self.out.push(b',');
            }
            self.value(element, depth + 1)
        })?;
        self.out.push(b']');
        Some(())
    }

    fn object(&mut self, json: &str, depth: u32) -> Option<()> {
        let mut held = self.meter.hold(0).ok()?;
        let mut members: Vec<Member<'_>> = Vec::new();
        let mut add = |name, value| {
            let Ok(Node::String(name)) = Node::of(str::from_utf8(name).ok()?) else { return None };
            let copy = if matches!(name, Cow::Owned(_)) { allocation(name.len()) } else { 0 };
            held.add(size_of::<Member<'_>>() + copy).ok()?;
            members.push((name, str::from_utf8(value).ok()?));
            Some(())
        };
        let mut added = Some(());
        walk::members(json.as_bytes(), |name, value| {
            added = added.and_then(|()| add(name.json, value));
        })
        .ok()?;
        added?;

        // Of members with one name the last counts. A stable sort would take a second vector.
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.as_ptr().cmp(&a.1.as_ptr())));
        members.dedup_by(|a, b| a.0 == b.0);
        members.retain(|&(_, value)| self.keeps_nulls || value != "null");
        self.out.push(b'{');
        for (index, (name, value)) in members.into_iter().enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            serde_json::to_writer(&mut self.out, &name).ok()?;
            self.out.push(b':');
            self.value(value, depth + 1)?;
        }
        self.out.push(b'}');
        Some(())
    }
}
