//! What a decoder tells of a record, as it reads it.
//!
//! A visitor says which members and elements it wants. The others are read with [`Skip`], which makes
//! the same checks and converts nothing, so whether a record decodes never depends on the visitor.

mod budget;
mod writer;

use std::fmt::Display;

pub(super) use self::budget::*;
pub(super) use self::writer::{Style, Writer, widen};
use super::json;
use super::time::{Time, TimeKind};

/// A value with no parts. Nothing is formatted until a visitor wants it.
#[derive(Clone, Copy)]
pub(super) enum Leaf<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    String(&'a str),
    Bytes(&'a [u8]),
    /// A UUID or the like, which is shown as a string.
    Text(&'a dyn Display),
    /// A date or a time, and the string that it is shown as.
    Time(&'a Time, &'a dyn Display),
    /// A time that is shown as the number that is stored. `unit` is in nanoseconds.
    TimeCount {
        count: i64,
        kind: TimeKind,
        unit: i64,
    },
    /// A string that a schema says is a time.
    TimeText(&'a str),
    /// The digits of a number, which is shown as a string since most readers of JSON lose some.
    Decimal(&'a dyn Display),
    /// A decimal in Connect's envelope, and the string that it is stored as.
    Base64Decimal {
        digits: &'a str,
        base64: &'a str,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Composite {
    Object,
    Array,
}

/// Takes one value. After an error in the record, what it has been told means nothing.
pub(super) trait Visitor {
    fn leaf(&mut self, leaf: Leaf<'_>);

    fn begin(&mut self, composite: Composite);

    fn end(&mut self, composite: Composite);

    /// Whether the value of this member, which comes next, is wanted.
    fn member(&mut self, name: &str) -> bool;

    /// Whether this element, which comes next, is wanted.
    fn element(&mut self, index: usize) -> bool;

    /// The next value is an object that stands for this number. Says whether it is still wanted.
    fn decimal_object(&mut self, digits: &dyn Display) -> bool;

    /// A value that is stored as JSON, and has not been checked.
    fn json(&mut self, text: &[u8]) -> Result<(), String>;

    /// As [`member`](Self::member), for one that is not stored and so has its type's default.
    #[inline]
    fn default_member(&mut self, name: &str) -> bool {
        self.member(name)
    }

    /// A member whose value is at hand.
    #[inline]
    fn leaf_member(&mut self, name: &str, leaf: Leaf<'_>) {
        if self.member(name) {
            self.leaf(leaf);
        }
    }
}

/// Wants nothing.
pub(super) struct Skip;

impl Visitor for Skip {
    #[inline]
    fn leaf(&mut self, _: Leaf<'_>) {}

    #[inline]
    fn begin(&mut self, _: Composite) {}

    #[inline]
    fn end(&mut self, _: Composite) {}

    #[inline]
    fn member(&mut self, _: &str) -> bool {
        false
    }

    #[inline]
    fn element(&mut self, _: usize) -> bool {
        false
    }

    #[inline]
    fn decimal_object(&mut self, _: &dyn Display) -> bool {
        false
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        json::check(text)
    }
}

/// Evaluates `read` with the visitor if the value is wanted, and with [`Skip`] if not. A closure
/// could not take both.
macro_rules! or_skip {
    ($is_wanted:expr, $visitor:ident => $read:expr) => {
        if $is_wanted {
            $read
        } else {
            let $visitor = &mut $crate::decode::visit::Skip;
            $read
        }
    };
}
pub(super) use or_skip;
