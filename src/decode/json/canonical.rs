//! Writes JSON in a canonical form, so that equal values have equal bytes.
//!
//! The form has no white space, members are sorted by name, and numbers and strings are in their
//! plainest notation: `{"b": 1.50, "a": "\u0041"}` becomes `{"a":"A","b":1.5}`.

use std::borrow::Cow;

use super::node::Node;
use super::scanner;
use crate::decode::memory::{MemoryTracker, TrackedBuffer, allocation};
use crate::decode::number;

/// The deepest nesting that has a canonical form. Each level scans its contents again, so the time
/// grows with the depth.
const MAX_DEPTH: u32 = 64;

/// The error message for JSON that cannot be made canonical.
pub(crate) const NO_CANONICAL_FORM: &str =
    "JSON with half a surrogate pair, a huge exponent or very deep nesting";

/// Appends the canonical form of valid JSON.
///
/// Returns `None` if the JSON has half a surrogate pair or an exponent of more than 32 bits, or
/// nests too deeply. If the memory limit is exceeded, the output is cut short and `tracker` records
/// that, so the caller must check `tracker` too.
pub(in crate::decode) fn write(
    json: &str,
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Option<()> {
    CanonicalWriter { keeps_nulls: true, out: TrackedBuffer::new(out, tracker), tracker }
        .value(json, 0)
}

/// Like [`write()`], but leaves out members whose value is null.
pub(in crate::decode) fn write_without_nulls(
    json: &str,
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Option<()> {
    CanonicalWriter { keeps_nulls: false, out: TrackedBuffer::new(out, tracker), tracker }
        .value(json, 0)
}

struct CanonicalWriter<'a> {
    keeps_nulls: bool,
    out: TrackedBuffer<'a, 'a>,
    tracker: &'a MemoryTracker<'a>,
}

/// A member of an object, with its name unescaped and its value as JSON text.
struct ObjectMember<'a> {
    name: Cow<'a, str>,
    value: &'a str,
}

impl CanonicalWriter<'_> {
    fn value(&mut self, json: &str, depth: u32) -> Option<()> {
        let _text = self.tracker.reserve(Node::copied_bytes(json)).ok()?;
        match Node::of(json).ok()? {
            Node::Null | Node::Boolean(_) => self.out.extend(json.as_bytes()),
            Node::String(text) => serde_json::to_writer(&mut self.out, &text).ok()?,
            // An unsigned integer is already canonical, and most numbers are such.
            Node::Number(digits) if digits.parse::<u64>().is_ok() => {
                self.out.extend(digits.as_bytes());
            }
            Node::Number(digits) => {
                // The digits are copied three times: encoded, unpacked and written.
                let _digits = self.tracker.reserve(3 * digits.len()).ok()?;
                let mut encoded = Vec::new();
                number::encode(digits, &mut encoded)?;
                if self.out.try_count(digits.len()) {
                    number::write_canonical(&encoded, self.out.bytes);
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
        scanner::elements(json, |element| {
            if !std::mem::take(&mut is_first) {
                self.out.push(b',');
            }
            self.value(element, depth + 1)
        })?;
        self.out.push(b']');
        Some(())
    }

    fn object(&mut self, json: &str, depth: u32) -> Option<()> {
        let mut reservation = self.tracker.reserve(0).ok()?;
        let mut members: Vec<ObjectMember<'_>> = Vec::new();
        let mut add = |name, value| {
            let Ok(Node::String(name)) = Node::of(str::from_utf8(name).ok()?) else { return None };
            let copy = if matches!(name, Cow::Owned(_)) { allocation(name.len()) } else { 0 };
            reservation.add(size_of::<ObjectMember<'_>>() + copy).ok()?;
            members.push(ObjectMember { name, value: str::from_utf8(value).ok()? });
            Some(())
        };
        let mut added = Some(());
        scanner::members(json.as_bytes(), |name, value| {
            added = added.and_then(|()| add(name.json(), value));
        })
        .ok()?;
        added?;

        // If a name is repeated the last member counts, and `dedup_by` keeps the first. So equal
        // names are sorted by descending address in the document. A stable sort would allocate a
        // second vector.
        members.sort_unstable_by(|a, b| {
            a.name.cmp(&b.name).then(b.value.as_ptr().cmp(&a.value.as_ptr()))
        });
        members.dedup_by(|a, b| a.name == b.name);
        members.retain(|member| self.keeps_nulls || member.value != "null");
        self.out.push(b'{');
        for (index, ObjectMember { name, value }) in members.into_iter().enumerate() {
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
