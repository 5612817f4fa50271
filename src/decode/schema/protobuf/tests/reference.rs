//! A simple and slow reader, which leaves parsing and the well-known types to prost-reflect.

use std::borrow::Cow;
use std::collections::BTreeSet;

use prost_reflect::{
    DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, SerializeOptions,
    Value as Field,
};

use crate::decode::decimal::Decimal;
use crate::decode::error::Reason;
use crate::decode::schema::protobuf::simplify::declared_name;
use crate::decode::schema::protobuf::well_known::WellKnown;
use crate::decode::time::Time;
use crate::decode::visit::{Composite, DecodeLimits, Leaf, Visitor, or_skip, widen};

const OPTIONS: SerializeOptions =
    SerializeOptions::new().stringify_64_bit_integers(false).use_proto_field_name(true);

/// Decodes `bytes` as a message of the given type into `visitor`.
pub(super) fn read(
    descriptor: MessageDescriptor,
    bytes: &[u8],
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    MessageReader { limits: DecodeLimits::default() }.message(&parse(descriptor, bytes)?, visitor)
}

fn parse(descriptor: MessageDescriptor, bytes: &[u8]) -> Result<DynamicMessage, String> {
    DynamicMessage::decode(descriptor.clone(), bytes).map_err(|error| {
        let why = error.to_string().replace("failed to decode Protobuf message: ", "");
        format!("not a {}: {why}", descriptor.full_name())
    })
}

struct MessageReader {
    limits: DecodeLimits,
}

impl MessageReader {
    fn message(
        &mut self,
        message: &DynamicMessage,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        if let Some(json) = special_json(message) {
            match as_time(message).zip(str::from_utf8(&json).ok()) {
                Some((time, text)) => visitor.leaf(Leaf::Time(&time, &text.trim_matches('"'))),
                None => visitor.json(&json)?,
            }
            return Ok(());
        }
        let number = as_decimal(message);
        self.limits.add_value(number.as_ref().map_or(0, String::len))?;
        // A decimal is offered to the visitor as a number first. The visitor returns whether it
        // wants the message's fields.
        let is_wanted = number.is_none_or(|number| visitor.decimal_object(&number));
        or_skip!(is_wanted, visitor => self.nest(Composite::Object, visitor, |reader, visitor| {
            match well_known(&message.descriptor()) {
                Some(WellKnown::Any) => reader.any(message, visitor),
                _ => reader.fields(message, visitor),
            }
        }))
    }

    /// Visits a message's fields. An absent field that has no presence (a plain proto3 scalar, a
    /// list or a map) is shown with its default, so that a filter can match that value.
    fn fields(
        &mut self,
        message: &DynamicMessage,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        for field in message.descriptor().fields() {
            let name = declared_name(field.name());
            let is_wanted = if message.has_field(&field) {
                visitor.member(name)
            } else if field.supports_presence() {
                continue;
            } else {
                visitor.default_member(name)
            };
            self.limits.add_value(name.len())?;
            let value = message.get_field(&field);
            or_skip!(is_wanted, visitor => self.field(&value, &field.kind(), visitor))?;
        }
        for (field, value) in message.extensions() {
            let name = field.json_name();
            self.limits.add_value(name.len())?;
            or_skip!(visitor.member(name), visitor => self.field(value, &field.kind(), visitor))?;
        }
        let unknown: BTreeSet<_> = message.unknown_fields().map(|field| field.number()).collect();
        if !unknown.is_empty() && visitor.member("@unknown_fields") {
            visitor.json(&serde_json::to_vec(&unknown).expect("numbers are JSON"))?;
        }
        Ok(())
    }

    fn field(
        &mut self,
        field: &Field,
        kind: &Kind,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        let mut text_bytes = 0;
        match *field {
            Field::Bool(value) => visitor.leaf(Leaf::Boolean(value)),
            Field::I32(value) => visitor.leaf(Leaf::Integer(value.into())),
            Field::I64(value) => visitor.leaf(Leaf::Integer(value)),
            Field::U32(value) => visitor.leaf(Leaf::Unsigned(value.into())),
            Field::U64(value) => visitor.leaf(Leaf::Unsigned(value)),
            Field::F32(value) => visitor.leaf(Leaf::Float(value)),
            Field::F64(value) => visitor.leaf(Leaf::Double(value)),
            Field::String(ref value) => visitor.leaf(Leaf::String(value)),
            Field::Bytes(ref value) => visitor.leaf(Leaf::Bytes(value)),
            Field::EnumNumber(number) => {
                let symbol = kind.as_enum().and_then(|it| it.get_value(number));
                // A number that has no declared symbol gets an empty name, and is shown as a
                // number.
                let name = symbol.as_ref().map_or("", |symbol| declared_name(symbol.name()));
                text_bytes = name.len();
                visitor.leaf(if name.is_empty() {
                    Leaf::Integer(number.into())
                } else {
                    Leaf::String(name)
                });
            }
            Field::Message(ref value) => self.message(value, visitor)?,
            Field::List(ref items) => self.nest(Composite::Array, visitor, |reader, visitor| {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    or_skip!(visitor.element(index), visitor => reader.field(item, kind, visitor))
                })
            })?,
            Field::Map(ref entries) => {
                let entry = kind.as_message().ok_or("a map has no entry type")?;
                let kind = &entry.map_entry_value_field().kind();
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_unstable_by_key(|&(key, _)| key);
                self.nest(Composite::Object, visitor, |reader, visitor| {
                    entries.into_iter().try_for_each(|(key, value)| {
                        let is_wanted = visitor.member(&map_key(key));
                        or_skip!(is_wanted, visitor => reader.field(value, kind, visitor))
                    })
                })?;
            }
        }
        self.limits.add_value(text_bytes)
    }

    /// Visits the members of an `Any`: `@type`, and then the packed message's fields, or its bytes
    /// as `value` if the schema lacks its type.
    fn any(&mut self, any: &DynamicMessage, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let url = any.get_field_by_number(1);
        let bytes = any.get_field_by_number(2);
        let url = url.as_deref().and_then(Field::as_str).unwrap_or_default();
        let bytes = bytes.as_deref().and_then(Field::as_bytes).map_or(&[][..], |bytes| bytes);
        self.limits.add_value(bytes.len())?;
        visitor.leaf_member("@type", Leaf::String(url));
        let name = url.rsplit_once('/').map_or(url, |(_, name)| name);
        let Some(descriptor) = any.descriptor().parent_pool().get_message_by_name(name) else {
            visitor.leaf_member("value", Leaf::Bytes(bytes));
            return Ok(());
        };
        let is_special = well_known(&descriptor).is_some();
        let packed = parse(descriptor, bytes)?;
        if is_special {
            or_skip!(visitor.member("value"), visitor => self.message(&packed, visitor))
        } else {
            self.fields(&packed, visitor)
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
}

/// Returns the special JSON form of a well-known type. Returns `None` for any other type, and for a
/// value that has no such form, such as a time out of range, whose fields can still be shown.
fn special_json(message: &DynamicMessage) -> Option<Vec<u8>> {
    well_known(&message.descriptor()).filter(|&it| it != WellKnown::Any)?;
    let mut json = Vec::new();
    message.serialize_with_options(&mut serde_json::Serializer::new(&mut json), &OPTIONS).ok()?;
    // prost-reflect writes null for a wrapped number that is not finite.
    if matches!(message.descriptor().name(), "FloatValue" | "DoubleValue") && json == b"null" {
        let value = message.get_field_by_number(1)?;
        let number = value.as_f64().or(value.as_f32().map(f64::from))?;
        let sign = if number < 0.0 { "-" } else { "" };
        let name = if number.is_nan() { "NaN" } else { "Infinity" };
        return Some(format!(r#""{sign}{name}""#).into());
    }
    // A float is written in the notation of a double with the same digits.
    if message.descriptor().name() == "FloatValue"
        && let Ok(float) = serde_json::from_slice(&json)
    {
        return serde_json::to_vec(&widen(float)).ok();
    }
    Some(json)
}

fn well_known(descriptor: &MessageDescriptor) -> Option<WellKnown> {
    WellKnown::named(descriptor.full_name())
}

/// Returns the time in a `google.protobuf.Timestamp`, or `None` for any other message.
fn as_time(message: &DynamicMessage) -> Option<Time> {
    if well_known(&message.descriptor()) != Some(WellKnown::Timestamp) {
        return None;
    }
    let field = |number| message.get_field_by_number(number);
    Time::from_seconds(field(1)?.as_i64()?, field(2)?.as_i32()?.into())
}

/// Returns the number in Google's, Confluent's or Debezium's decimal message, as text.
fn as_decimal(message: &DynamicMessage) -> Option<String> {
    let descriptor = message.descriptor();
    let field = |number| message.get_field_by_number(number);
    // The field numbers of the unscaled value and of the scale.
    let [unscaled, scale] = match descriptor.full_name() {
        "google.type.Decimal" => return Some(field(1)?.as_str()?.to_owned()),
        "confluent.type.Decimal" => [1, 3],
        // Connect's converter nests this type in the row's message, so its full name varies.
        _ if descriptor.name() == "VariableScaleDecimal" => [2, 1],
        _ => return None,
    };
    Some(Decimal::new(field(unscaled)?.as_bytes()?, field(scale)?.as_i32()?.into())?.to_string())
}

fn map_key(key: &MapKey) -> Cow<'_, str> {
    match key {
        MapKey::Bool(key) => key.to_string().into(),
        MapKey::I32(key) => key.to_string().into(),
        MapKey::I64(key) => key.to_string().into(),
        MapKey::U32(key) => key.to_string().into(),
        MapKey::U64(key) => key.to_string().into(),
        MapKey::String(key) => key.into(),
    }
}
