//! The [`Visitor`] trait, to which every encoding reports the values that it decodes, as a stream
//! of JSON-like events.
//!
//! A visitor says which members and elements it wants. The others are decoded into [`Skip`], which
//! makes the same checks and converts nothing, so whether a record decodes never depends on the
//! visitor.

mod limits;
mod writer;

use std::fmt::Display;

pub(super) use self::limits::*;
pub(super) use self::writer::{JsonWriter, Style, widen};
use super::json;
use super::time::{Time, TimeKind};

/// A value that is neither an object nor an array. Nothing is formatted unless a visitor wants it.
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
    /// The digits of a decimal. It is shown as a string, since most JSON parsers would lose digits
    /// of a number.
    Decimal(&'a dyn Display),
    /// A decimal in a Kafka Connect envelope: its digits, and the base64 that it is stored as.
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

/// Receives the events of one decoded key or value. If decoding fails, the events so far must be
/// discarded.
pub(super) trait Visitor {
    fn leaf(&mut self, leaf: Leaf<'_>);

    fn begin(&mut self, composite: Composite);

    fn end(&mut self, composite: Composite);

    /// Announces a member of the open object, and returns whether its value is wanted.
    fn member(&mut self, name: &str) -> bool;

    /// Announces an element of the open array, and returns whether it is wanted.
    fn element(&mut self, index: usize) -> bool;

    /// Announces that the next value is a decimal which is encoded as an object, such as Debezium's
    /// `{"scale":…,"value":…}`. The visitor either uses `digits` as the value and returns false, or
    /// returns true to receive the object.
    fn decimal_object(&mut self, digits: &dyn Display) -> bool;

    /// Receives a value that is stored as JSON text. The visitor must validate the text, and return
    /// an error message if it is not valid.
    fn json(&mut self, text: &[u8]) -> Result<(), String>;

    /// Like [`member`](Self::member), for a Protobuf field that is not stored and so has its type's
    /// default value.
    #[inline]
    fn default_member(&mut self, name: &str) -> bool {
        self.member(name)
    }

    /// Announces the schema by which the whole key or value is about to be decoded.
    #[inline]
    fn schema(&mut self, _: &impl DeclaredTypes) {}

    /// Announces that the next object is a map: its schema does not fix the names of its members.
    #[inline]
    fn expect_map(&mut self) {}

    /// Announces that the schema calls the next leaf a UUID.
    #[inline]
    fn expect_uuid(&mut self) {}

    /// Announces a member, and gives the visitor its value if that is wanted.
    #[inline]
    fn leaf_member(&mut self, name: &str, leaf: Leaf<'_>) {
        if self.member(name) {
            self.leaf(leaf);
        }
    }
}

/// A schema, as the source of the types of fields that no record has a value for.
pub(super) trait DeclaredTypes {
    /// Gives the visitor an array of made-up values that have every field and type of the schema.
    /// A field that can have several types occurs once for each. A type is not repeated inside
    /// itself. Returns `None` if there would be more than [`MAX_DECLARED_VALUES`].
    fn visit_types(&self, visitor: &mut impl Visitor) -> Option<()>;
}

/// The visitor that wants no value, with which a record is only validated.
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

/// Evaluates `$read` with `$visitor` if the value is wanted, and with [`Skip`] in its place if not.
/// This is a macro because a closure cannot be generic over the visitor's type.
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
