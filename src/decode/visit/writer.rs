//! The [`Visitor`] that writes JSON text.

use std::fmt::Display;
use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde_json::to_writer;

use super::{Composite, Leaf, Visitor};
use crate::decode::json;
use crate::decode::memory::{MemoryTracker, TrackedBuffer};

/// How decimals and default values are written.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::decode) enum Style {
    /// For output. A decimal is a string, or the object that it is stored as.
    Display,
    /// For comparisons. A decimal is a number.
    Compared,
    /// Like `Compared`, but without the members that are not stored and only have their default
    /// value.
    ComparedWithoutDefaults,
}

/// Writes one line of JSON with no white space.
pub(in crate::decode) struct JsonWriter<'a, 'm> {
    pub(in crate::decode) out: TrackedBuffer<'a, 'm>,
    style: Style,
    /// Whether the output so far might be different in another [`Style`]. This is reliable only in
    /// the two styles for comparisons.
    pub(in crate::decode) depends_on_style: bool,
}

impl<'a, 'm> JsonWriter<'a, 'm> {
    /// Clears `out`, and writes to it.
    #[inline]
    pub(in crate::decode) fn new(
        out: &'a mut Vec<u8>,
        style: Style,
        tracker: &'m MemoryTracker<'m>,
    ) -> Self {
        out.clear();
        Self { out: TrackedBuffer::new(out, tracker), style, depends_on_style: false }
    }

    /// Writes a decimal as a number. A decimal that is stored as text may not be a valid number,
    /// and is then written as a string.
    fn number(&mut self, digits: &dyn Display) {
        let start = self.out.bytes.len();
        self.depends_on_style = true;
        _ = write!(self.out, "{digits}");
        let written = &self.out.bytes[start..];
        if !matches!(written, [b'-' | b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9'])
            || !json::is_valid(written)
        {
            self.out.bytes.truncate(start);
            self.leaf(Leaf::Text(digits));
        }
    }
}

impl Visitor for JsonWriter<'_, '_> {
    #[inline]
    fn leaf(&mut self, leaf: Leaf<'_>) {
        let out = &mut self.out;
        let written = match leaf {
            Leaf::Null => to_writer(out, &()),
            Leaf::Boolean(boolean) => to_writer(out, &boolean),
            Leaf::Integer(integer) | Leaf::TimeCount { count: integer, .. } => {
                to_writer(out, &integer)
            }
            Leaf::Unsigned(integer) => to_writer(out, &integer),
            Leaf::Float(float) => double(out, widen(float)),
            Leaf::Double(number) => double(out, number),
            Leaf::String(text) | Leaf::TimeText(text) => to_writer(out, text),
            Leaf::Bytes(bytes) => {
                to_writer(out, &format_args!("{}", Base64Display::new(bytes, &BASE64_STANDARD)))
            }
            Leaf::Decimal(digits) if self.style != Style::Display => {
                return self.number(digits);
            }
            Leaf::Base64Decimal { digits, .. } => return self.leaf(Leaf::Decimal(&digits)),
            Leaf::Text(text) | Leaf::Time(_, text) | Leaf::Decimal(text) => {
                to_writer(out, &format_args!("{text}"))
            }
        };
        written.expect("the output takes any bytes");
    }

    #[inline]
    fn begin(&mut self, composite: Composite) {
        self.out.push(match composite {
            Composite::Object => b'{',
            Composite::Array => b'[',
        });
    }

    #[inline]
    fn end(&mut self, composite: Composite) {
        self.out.push(match composite {
            Composite::Object => b'}',
            Composite::Array => b']',
        });
    }

    #[inline]
    fn member(&mut self, name: &str) -> bool {
        // No value ends in an opening brace, so a brace means that this is the first member.
        if self.out.bytes.last() != Some(&b'{') {
            self.out.push(b',');
        }
        self.leaf(Leaf::String(name));
        self.out.push(b':');
        true
    }

    #[inline]
    fn element(&mut self, index: usize) -> bool {
        if index > 0 {
            self.out.push(b',');
        }
        true
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        if self.style != Style::Display {
            self.number(digits);
        }
        self.style == Style::Display
    }

    fn default_member(&mut self, name: &str) -> bool {
        self.depends_on_style = true;
        self.style != Style::ComparedWithoutDefaults && self.member(name)
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        // Past the memory limit, the text is still validated but is not written.
        if self.out.try_count(text.len()) {
            json::compact(text, self.out.bytes)
        } else {
            json::check(text)
        }
    }
}

/// Converts a float to a double by way of its shortest decimal notation, so that 0.1 does not
/// become 0.10000000149011612.
pub(in crate::decode) fn widen(float: f32) -> f64 {
    float.to_string().parse().unwrap_or(float.into())
}

/// Writes a double. The infinities and NaN become strings, since JSON has no number for them and
/// `null` would lose their value.
fn double(out: &mut TrackedBuffer<'_, '_>, double: f64) -> serde_json::Result<()> {
    match double {
        f64::INFINITY => to_writer(out, "Infinity"),
        f64::NEG_INFINITY => to_writer(out, "-Infinity"),
        _ if double.is_nan() => to_writer(out, "NaN"),
        _ => to_writer(out, &double),
    }
}
