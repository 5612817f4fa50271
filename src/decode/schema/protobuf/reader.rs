//! Passes a Protobuf message to a visitor as JSON values.
//!
//! `or_skip!` still reads a value that the visitor does not want, but does not show it to the
//! visitor.

use std::borrow::Cow;
use std::cell::Cell;

use super::declared::DeclaredMessage;
use super::message::{Fields, Message, Value, Values};
use super::parser::Parser;
use super::plan::{Cardinality, DecimalForm, Field, Kind, MessageType, Plan};
use super::scalar::{Scalar, ScalarType};
use super::special_form;
use super::well_known::WellKnown;
use crate::decode::decimal::Decimal;
use crate::decode::error::Reason;
use crate::decode::memory::MemoryTracker;
use crate::decode::time::Time;
use crate::decode::visit::{Composite, DecodeLimits, JsonWriter, Leaf, Style, Visitor, or_skip};
use crate::limits::KIB;

/// A thread keeps its buffer for JSON text only up to this size.
const MAX_KEPT_BYTES: usize = 64 * KIB;

/// Decodes `bytes` as a message of the given type into `visitor`.
pub(super) fn read(
    plan: &Plan,
    type_: &MessageType,
    bytes: &[u8],
    tracker: &MemoryTracker<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    visitor.schema(&DeclaredMessage(plan, type_));
    let mut parser = Parser::new(plan, bytes, tracker)?;
    let message = Message::new(plan, parser.parse(type_)?, type_);
    MessageReader { plan, limits: DecodeLimits::default(), tracker }.message(message, visitor)
}

/// Passes a parsed message to a visitor.
struct MessageReader<'a> {
    plan: &'a Plan,
    /// Limits the depth and the size of the decoded value.
    limits: DecodeLimits,
    tracker: &'a MemoryTracker<'a>,
}

impl MessageReader<'_> {
    fn message(&mut self, message: Message<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let well_known = message.type_.well_known;
        if well_known.is_some() && self.special(message, visitor)? {
            return Ok(());
        }
        let fields = message.fields();
        let number = as_decimal(message.type_, &fields);
        self.limits.add_value(number.as_deref().map_or(0, str::len))?;
        // A decimal is offered to the visitor as a number first. The visitor returns whether it
        // wants the message's fields.
        let is_wanted = number.is_none_or(|number| visitor.decimal_object(&number));
        or_skip!(is_wanted, visitor => self.nest(Composite::Object, visitor, |reader, visitor| {
            match well_known {
                Some(WellKnown::Any) => reader.any(&fields, visitor),
                _ => reader.fields(&fields, visitor),
            }
        }))
    }

    /// Visits the special form of a well-known type, and returns whether the message has one.
    fn special(&self, message: Message<'_>, visitor: &mut impl Visitor) -> Result<bool, Reason> {
        if message.type_.well_known == Some(WellKnown::Timestamp)
            && let Some(stamp) = special_form::timestamp(&message.fields())
            && let Some(time) = Time::from_seconds(stamp.seconds, stamp.nanos.into())
        {
            visitor.leaf(Leaf::Time(&time, &stamp));
            return Ok(true);
        }
        // Any part of the value may prove to have no special form, so it is written out first.
        self.json(visitor, |writer| {
            special_form::visit_form(message, 0, self.tracker, writer).is_ok()
        })
    }

    /// Visits a message's fields. An absent field that has no presence (a plain proto3 scalar, a
    /// list or a map) is shown with its default, so that a filter can match that value.
    fn fields(&mut self, fields: &Fields<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        for values in fields.iter() {
            let Field { name, has_presence, is_extension, .. } = values.field;
            let is_wanted = if values.is_set() {
                visitor.member(name)
            } else if *has_presence || *is_extension {
                continue;
            } else {
                visitor.default_member(name)
            };
            self.limits.add_value(name.len())?;
            or_skip!(is_wanted, visitor => self.field(values, visitor))?;
        }
        if fields.has_unknown() && visitor.member("@unknown_fields") {
            self.json(visitor, |writer| {
                writer.begin(Composite::Array);
                for (index, number) in fields.unknown().enumerate() {
                    writer.element(index);
                    writer.leaf(Leaf::Unsigned(number.into()));
                }
                writer.end(Composite::Array);
                true
            })?;
        }
        Ok(())
    }

    #[inline]
    fn field(&mut self, values: Values<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        match values.field.cardinality {
            Cardinality::Single => self.value(values.single(), values.field, visitor),
            Cardinality::List => self.list(values, visitor),
            Cardinality::Map => self.map(values, visitor),
        }
    }

    fn list(&mut self, values: Values<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        self.nest(Composite::Array, visitor, |reader, visitor| {
            values.elements().enumerate().try_for_each(|(index, value)| {
                let is_wanted = visitor.element(index);
                or_skip!(is_wanted, visitor => reader.value(value, values.field, visitor))
            })
        })?;
        self.limits.add_value(0)
    }

    fn map(&mut self, entries: Values<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        visitor.expect_map();
        self.nest(Composite::Object, visitor, |reader, visitor| {
            entries.try_for_each_entry(reader.tracker, |key, values| {
                or_skip!(visitor.member(key), visitor => reader.field(values, visitor))
            })
        })?;
        self.limits.add_value(0)
    }

    #[inline]
    fn value(
        &mut self,
        value: Value<'_>,
        field: &Field,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        match (value, field.kind) {
            (Value::Scalar(Scalar::Enum(number)), Kind::Scalar(ScalarType::Enum(index)))
                if let Some(symbol) = self.plan.enums[index].symbol(number) =>
            {
                visitor.leaf(Leaf::String(symbol));
                return self.limits.add_value(symbol.len());
            }
            (Value::Scalar(scalar), _) => visitor.leaf(scalar.leaf()),
            (Value::Message(message), _) => self.message(message, visitor)?,
        }
        self.limits.add_value(0)
    }

    /// Visits the members of an `Any`: `@type`, and then the packed message's fields, or its bytes
    /// as `value` if the schema lacks its type.
    fn any(&mut self, any: &Fields<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let url = if let Some(Scalar::String(url)) = any.scalar(1) { url } else { "" };
        let bytes = if let Some(Scalar::Bytes(bytes)) = any.scalar(2) { bytes } else { &[] };
        self.limits.add_value(bytes.len())?;
        visitor.leaf_member("@type", Leaf::String(url));
        let name = url.rsplit_once('/').map_or(url, |(_, name)| name);
        let Some(type_) = self.plan.index_of(name).map(|index| &self.plan.messages[index]) else {
            visitor.leaf_member("value", Leaf::Bytes(bytes));
            return Ok(());
        };
        let mut parser = Parser::new(self.plan, bytes, self.tracker)?;
        let packed = Message::new(self.plan, parser.parse(type_)?, type_);
        if type_.well_known.is_some() {
            or_skip!(visitor.member("value"), visitor => self.message(packed, visitor))
        } else {
            self.fields(&packed.fields(), visitor)
        }
    }

    /// Visits an object or array whose members `contents` supplies, and counts its level against
    /// the depth limit.
    fn nest<V: Visitor>(
        &mut self,
        composite: Composite,
        visitor: &mut V,
        contents: impl FnOnce(&mut Self, &mut V) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        self.limits.enter()?;
        visitor.begin(composite);
        contents(self, visitor)?;
        visitor.end(composite);
        self.limits.leave();
        Ok(())
    }

    /// Gives the visitor the JSON text that `write` makes, unless that returns false. Returns what
    /// `write` returned.
    fn json(
        &self,
        visitor: &mut impl Visitor,
        write: impl FnOnce(&mut JsonWriter<'_, '_>) -> bool,
    ) -> Result<bool, Reason> {
        thread_local!(static TEXT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut text = TEXT.take();
        let is_written = write(&mut JsonWriter::new(&mut text, Style::Display, self.tracker));
        self.tracker.check()?;
        if is_written {
            visitor.json(&text)?;
        }
        if text.capacity() <= MAX_KEPT_BYTES {
            TEXT.set(text);
        }
        Ok(is_written)
    }
}

/// Returns the number in Google's, Confluent's or Debezium's decimal message, as text.
#[inline]
fn as_decimal<'a>(type_: &MessageType, fields: &'a Fields<'_>) -> Option<Cow<'a, str>> {
    let (unscaled, scale) = match type_.decimal_form()? {
        DecimalForm::Text => {
            let Scalar::String(digits) = fields.scalar(1)? else { return None };
            return Some(digits.into());
        }
        DecimalForm::Scaled { unscaled, scale } => {
            (fields.scalar(unscaled)?, fields.scalar(scale)?)
        }
    };
    let (Scalar::Bytes(unscaled), Scalar::I32(scale)) = (unscaled, scale) else { return None };
    Some(Decimal::new(unscaled, scale.into())?.to_string().into())
}
