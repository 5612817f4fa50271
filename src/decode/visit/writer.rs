//! The visitor that writes JSON.

use std::fmt::Display;
use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde_json::to_writer;

use super::{Composite, Leaf, Visitor};
use crate::decode::json;
use crate::decode::memory::{Meter, Output};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::decode) enum Style {
    /// Decimals are strings, or their parts.
    Shown,
    /// Decimals are numbers.
    Compared,
    /// As `Compared`, and members that only have their default are left out.
    Least,
}

/// Writes one line with no spaces.
pub(in crate::decode) struct Writer<'a, 'm> {
    pub(in crate::decode) out: Output<'a, 'm>,
    style: Style,
    /// Whether another style would have written something else.
    pub(in crate::decode) has_styled: bool,
}

impl<'a, 'm> Writer<'a, 'm> {
    #[inline]
    pub(in crate::decode) fn new(out: &'a mut Vec<u8>, style: Style, meter: &'m Meter<'m>) -> Self {
        out.clear();
        Self { out: Output::new(out, meter), style, has_styled: false }
    }

    /// A decimal that is stored as text may be no number, and then stays text.
    fn number(&mut self, digits: &dyn Display) {
        let start = self.out.bytes.len();
        self.has_styled = true;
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

impl Visitor for Writer<'_, '_> {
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
            Leaf::Decimal(digits) if self.style != Style::Shown => {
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
        // No value ends in an opening brace.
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
        if self.style != Style::Shown {
            self.number(digits);
        }
        self.style == Style::Shown
    }

    fn default_member(&mut self, name: &str) -> bool {
        self.has_styled = true;
        self.style != Style::Least && self.member(name)
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        if self.out.has_room(text.len()) {
            json::compact(text, self.out.bytes)
        } else {
            json::check(text)
        }
    }
}

/// By way of the shortest decimal, so that 0.1 does not become 0.10000000149011612.
pub(in crate::decode) fn widen(float: f32) -> f64 {
    float.to_string().parse().unwrap_or(float.into())
}

/// JSON has no number for these three, and `null` would lose them.
fn double(out: &mut Output<'_, '_>, double: f64) -> serde_json::Result<()> {
    match double {
        f64::INFINITY => to_writer(out, "Infinity"),
        f64::NEG_INFINITY => to_writer(out, "-Infinity"),
        _ if double.is_nan() => to_writer(out, "NaN"),
        _ => to_writer(out, &double),
    }
}
