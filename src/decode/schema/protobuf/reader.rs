//! Protobuf messages, told as JSON.
//!
//! prost-reflect's own mapping would recurse without limit through `Any`, fail on an `Any` whose
//! type it lacks and hide unknown fields, so it is used only for the other well-known types.

use std::borrow::Cow;
use std::collections::BTreeSet;

use prost_reflect::{
    DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, SerializeOptions,
    Value as Field,
};

use super::reduce::declared;
use super::size::{MAX_BYTES_PER_BYTE, parsed_bytes};
use super::well_known::{has_own_form, own_form_name, well_known};
use crate::decode::decimal::Decimal;
use crate::decode::error::Reason;
use crate::decode::memory::{Held, Meter, Output, on_new_thread};
use crate::decode::time::Time;
use crate::decode::visit::{Budget, Composite, Leaf, Visitor, or_skip};

const OPTIONS: SerializeOptions =
    SerializeOptions::new().stringify_64_bit_integers(false).use_proto_field_name(true);

pub(super) fn read(
    of: MessageDescriptor,
    bytes: &[u8],
    meter: &Meter<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    let (message, _held) = parse(of, bytes, meter)?;
    Reader { budget: Budget::default(), meter }.message(&message, visitor)
}

fn parse<'m>(
    of: MessageDescriptor,
    bytes: &[u8],
    meter: &'m Meter<'m>,
) -> Result<(DynamicMessage, Held<'m>), Reason> {
    // A small message is not worth the pass that a close estimate takes.
    let most = bytes.len().saturating_mul(MAX_BYTES_PER_BYTE);
    let size = if most <= meter.large_bytes() / 4 { most } else { parsed_bytes(&of, bytes) };
    let held = meter.hold(size)?;
    let decode = || DynamicMessage::decode(of.clone(), bytes);
    let message = if size > meter.large_bytes() { on_new_thread(decode) } else { decode() };
    let message = message.map_err(|error| {
        let why = error.to_string();
        let why = why.trim_start_matches("failed to decode Protobuf message: ");
        format!("not a {}: {why}", of.full_name())
    })?;
    Ok((message, held))
}

struct Reader<'m> {
    budget: Budget,
    meter: &'m Meter<'m>,
}

impl Reader<'_> {
    fn message(&mut self, of: &DynamicMessage, visitor: &mut impl Visitor) -> Result<(), Reason> {
        if let Some(json) = own_form(of, self.meter) {
            match as_time(of).zip(str::from_utf8(&json).ok()) {
                Some((time, text)) => visitor.leaf(Leaf::Time(&time, &text.trim_matches('"'))),
                None => visitor.json(&json)?,
            }
            return Ok(());
        }
        let number = as_decimal(of);
        self.budget.spend(number.as_ref().map_or(0, String::len))?;
        let is_wanted = number.is_none_or(|number| visitor.decimal_object(&number));
        or_skip!(is_wanted, visitor => self.nest(Composite::Object, visitor, |reader, visitor| {
            match well_known(&of.descriptor()) {
                Some("Any") => reader.any(of, visitor),
                _ => reader.fields(of, visitor),
            }
        }))
    }

    /// A field that cannot be unset is shown with its default, so that a filter can ask for that.
    fn fields(&mut self, of: &DynamicMessage, visitor: &mut impl Visitor) -> Result<(), Reason> {
        for field in of.descriptor().fields() {
            let name = declared(field.name());
            let is_wanted = match of.has_field(&field) {
                true => visitor.member(name),
                false if field.supports_presence() => continue,
                false => visitor.default_member(name),
            };
            self.budget.spend(name.len())?;
            let value = of.get_field(&field);
            or_skip!(is_wanted, visitor => self.field(&value, &field.kind(), visitor))?;
        }
        for (field, value) in of.extensions() {
            let name = field.json_name();
            self.budget.spend(name.len())?;
            or_skip!(visitor.member(name), visitor => self.field(value, &field.kind(), visitor))?;
        }
        let unknown: BTreeSet<_> = of.unknown_fields().map(|field| field.number()).collect();
        if !unknown.is_empty() && visitor.member("@unknown_fields") {
            visitor.json(&serde_json::to_vec(&unknown).expect("numbers are JSON"))?;
        }
        Ok(())
    }

    fn field(&mut self, of: &Field, kind: &Kind, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let mut text = 0;
        match *of {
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
                let symbol = kind.as_enum().and_then(|of| of.get_value(number));
                let name = symbol.as_ref().map_or("", |symbol| declared(symbol.name()));
                text = name.len();
                visitor.leaf(if text == 0 {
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
        self.budget.spend(text)
    }

    /// The fields of the packed message beside `@type`, or its bytes if the schema lacks its type.
    fn any(&mut self, any: &DynamicMessage, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let (url, bytes) = (any.get_field_by_number(1), any.get_field_by_number(2));
        let url = url.as_deref().and_then(Field::as_str).unwrap_or_default();
        let bytes = bytes.as_deref().and_then(Field::as_bytes).map_or(&[][..], |bytes| bytes);
        // Each level of packing is a copy.
        self.budget.spend(bytes.len())?;
        visitor.leaf_member("@type", Leaf::String(url));
        let name = url.rsplit_once('/').map_or(url, |(_, name)| name);
        let Some(of) = any.descriptor().parent_pool().get_message_by_name(name) else {
            visitor.leaf_member("value", Leaf::Bytes(bytes));
            return Ok(());
        };
        let is_special = well_known(&of).is_some_and(|name| name == "Any" || has_own_form(name));
        let (packed, _held) = parse(of, bytes, self.meter)?;
        match is_special {
            true => or_skip!(visitor.member("value"), visitor => self.message(&packed, visitor)),
            false => self.fields(&packed, visitor),
        }
    }

    fn nest<V: Visitor>(
        &mut self,
        composite: Composite,
        visitor: &mut V,
        contents: impl FnOnce(&mut Self, &mut V) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        self.budget.enter()?;
        visitor.begin(composite);
        contents(self, visitor)?;
        visitor.end(composite);
        self.budget.leave();
        Ok(())
    }
}

/// A time out of range has no text, but its fields can still be shown.
fn own_form(message: &DynamicMessage, meter: &Meter<'_>) -> Option<Vec<u8>> {
    let is_float = own_form_name(&message.descriptor())? == "FloatValue";
    let mut json = Vec::new();
    let mut serializer = serde_json::Serializer::new(Output::new(&mut json, meter));
    if is_float {
        // As a `Value` it is widened to a double, and indexes hold those digits.
        let value = message.serialize_with_options(serde_json::value::Serializer, &OPTIONS).ok()?;
        return serde_json::to_vec(&value).ok();
    }
    message.serialize_with_options(&mut serializer, &OPTIONS).ok()?;
    Some(json)
}

fn as_time(message: &DynamicMessage) -> Option<Time> {
    well_known(&message.descriptor()).filter(|&name| name == "Timestamp")?;
    let field = |number| message.get_field_by_number(number);
    Time::from_seconds(field(1)?.as_i64()?, field(2)?.as_i32()?.into())
}

fn as_decimal(message: &DynamicMessage) -> Option<String> {
    let (of, field) = (message.descriptor(), |number| message.get_field_by_number(number));
    let [unscaled, scale] = match of.full_name() {
        "google.type.Decimal" => return Some(field(1)?.as_str()?.to_owned()),
        "confluent.type.Decimal" => [1, 3],
        // Connect's converter nests it in the row's own message.
        _ if of.name() == "VariableScaleDecimal" => [2, 1],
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
