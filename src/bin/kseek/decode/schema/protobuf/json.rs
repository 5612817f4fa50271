//! Protobuf messages as JSON.
//!
//! prost-reflect's own mapping would recurse without limit through `Any`, fail on an `Any` whose
//! type it lacks and hide unknown fields, so it is used only for the other well-known types.

use std::collections::BTreeSet;

use prost_reflect::{
    DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, SerializeOptions,
    Value as Field,
};
use serde_json::{Map, Value};

use super::reduce::declared;
use crate::decode::Decimals;
use crate::decode::schema::budget::Budget;
use crate::decode::schema::{decimal, wire};

const OPTIONS: SerializeOptions =
    SerializeOptions::new().stringify_64_bit_integers(false).use_proto_field_name(true);

pub(super) fn decode(
    of: MessageDescriptor,
    bytes: &[u8],
    decimals: Decimals,
) -> Result<Value, String> {
    message(&parse(of, bytes)?, decimals, &mut Budget::default())
}

fn parse(of: MessageDescriptor, bytes: &[u8]) -> Result<DynamicMessage, String> {
    DynamicMessage::decode(of.clone(), bytes).map_err(|error| {
        let why = error.to_string();
        let why = why.trim_start_matches("failed to decode Protobuf message: ");
        format!("not a {}: {why}", of.full_name())
    })
}

fn message(
    message: &DynamicMessage,
    decimals: Decimals,
    budget: &mut Budget,
) -> Result<Value, String> {
    budget.nest(|budget| match message.descriptor().full_name().strip_prefix("google.protobuf.") {
        Some("Any") => any(message, decimals, budget),
        // A time out of range has no text, but its fields can still be shown.
        Some(name) if has_own_form(name) => message
            .serialize_with_options(serde_json::value::Serializer, &OPTIONS)
            .or_else(|_| fields(message, decimals, budget)),
        _ => fields(message, decimals, budget),
    })
}

fn has_own_form(name: &str) -> bool {
    matches!(name, "Timestamp" | "Duration" | "FieldMask" | "Struct" | "Value" | "ListValue")
        || matches!(
            name.strip_suffix("Value"),
            Some(
                "Bool"
                    | "Bytes"
                    | "Double"
                    | "Float"
                    | "Int32"
                    | "Int64"
                    | "String"
                    | "UInt32"
                    | "UInt64"
            )
        )
}

/// A field that cannot be unset is shown with its default, so that a filter can ask for that.
fn fields(
    message: &DynamicMessage,
    decimals: Decimals,
    budget: &mut Budget,
) -> Result<Value, String> {
    let mut object = match decimals {
        Decimals::Plain => Map::new(),
        Decimals::Marked => as_decimal(message).map(decimal::mark).unwrap_or_default(),
    };
    let mut add = |name: &str, value: &Field, kind: Kind| -> Result<(), String> {
        budget.spend(name.len())?;
        object.insert(name.to_owned(), field(value, &kind, decimals, budget)?);
        Ok(())
    };
    for of in message.descriptor().fields() {
        if !of.supports_presence() || message.has_field(&of) {
            add(declared(of.name()), &message.get_field(&of), of.kind())?;
        }
    }
    for (of, value) in message.extensions() {
        add(of.json_name(), value, of.kind())?;
    }
    let unknown: BTreeSet<_> = message.unknown_fields().map(|field| field.number()).collect();
    if !unknown.is_empty() {
        object.insert("@unknown_fields".to_owned(), unknown.into_iter().collect());
    }
    Ok(object.into())
}

fn as_decimal(message: &DynamicMessage) -> Option<String> {
    let field = |number| message.get_field_by_number(number);
    match message.descriptor().full_name() {
        "confluent.type.Decimal" => {
            decimal::text(field(1)?.as_bytes()?, field(3)?.as_i32()?.into())
        }
        "google.type.Decimal" => Some(field(1)?.as_str()?.to_owned()),
        _ => None,
    }
}

fn field(
    value: &Field,
    kind: &Kind,
    decimals: Decimals,
    budget: &mut Budget,
) -> Result<Value, String> {
    let value = match value {
        Field::Bool(value) => (*value).into(),
        Field::I32(value) => (*value).into(),
        Field::I64(value) => (*value).into(),
        Field::U32(value) => (*value).into(),
        Field::U64(value) => (*value).into(),
        Field::F32(value) => wire::float_to_json(*value),
        Field::F64(value) => wire::double_to_json(*value),
        Field::String(value) => value.as_str().into(),
        Field::Bytes(value) => wire::bytes_to_json(value),
        Field::EnumNumber(number) => {
            let symbol = kind.as_enum().and_then(|of| of.get_value(*number));
            match symbol.as_ref().map(|symbol| declared(symbol.name())) {
                None | Some("") => (*number).into(),
                Some(name) => name.into(),
            }
        }
        Field::Message(value) => message(value, decimals, budget)?,
        Field::List(items) => budget.nest(|budget| {
            items.iter().map(|item| field(item, kind, decimals, budget)).collect()
        })?,
        Field::Map(entries) => {
            let entry = kind.as_message().ok_or("a map has no entry type")?;
            let kind = entry.map_entry_value_field().kind();
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_unstable_by_key(|&(key, _)| key);
            budget.nest(|budget| {
                let entry =
                    |(key, value)| Ok((map_key(key), field(value, &kind, decimals, budget)?));
                entries.into_iter().map(entry).collect()
            })?
        }
    };
    budget.keep(value)
}

fn map_key(key: &MapKey) -> String {
    match key {
        MapKey::Bool(key) => key.to_string(),
        MapKey::I32(key) => key.to_string(),
        MapKey::I64(key) => key.to_string(),
        MapKey::U32(key) => key.to_string(),
        MapKey::U64(key) => key.to_string(),
        MapKey::String(key) => key.clone(),
    }
}

/// The fields of the packed message beside `@type`, or its bytes if the schema lacks its type.
fn any(any: &DynamicMessage, decimals: Decimals, budget: &mut Budget) -> Result<Value, String> {
    let (url, bytes) = (any.get_field_by_number(1), any.get_field_by_number(2));
    let url = url.as_deref().and_then(Field::as_str).unwrap_or_default();
    let bytes = bytes.as_deref().and_then(Field::as_bytes).map_or(&[][..], |bytes| bytes);
    // Each level of packing is a copy.
    budget.spend(bytes.len())?;
    let name = url.rsplit_once('/').map_or(url, |(_, name)| name);
    let packed = match any.descriptor().parent_pool().get_message_by_name(name) {
        Some(of) => message(&parse(of, bytes)?, decimals, budget)?,
        None => wire::bytes_to_json(bytes),
    };
    let special =
        name.strip_prefix("google.protobuf.").is_some_and(|n| n == "Any" || has_own_form(n));
    let mut object = Map::from_iter([("@type".to_owned(), url.into())]);
    match packed {
        Value::Object(fields) if !special => object.extend(fields),
        value => object.extend([("value".to_owned(), value)]),
    }
    Ok(object.into())
}
