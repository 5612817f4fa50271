//! Decodes the envelope that Kafka Connect's `JsonConverter` writes: `{"schema":…,"payload":…}`.
//!
//! In the payload, decimals are base64 and times are integers, and only the schema beside it says
//! which fields those are. This module reads the schema and reports those fields to a [`Visitor`]
//! as decimals and times, and not as strings and integers. A value that does not fit the schema is
//! passed on as the JSON that is stored.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use memchr::memmem::Finder;

use super::decimal::Decimal;
use super::error::{Error, Result};
use super::json::node::Node;
use super::json::{Name, scanner};
use super::memory::MemoryTracker;
use super::pointer::PAYLOAD;
use super::time::{DAY, MICRO, MILLI, NANO, Time, TimeKind};
use super::visit::{Composite, Leaf, MAX_DEPTH, Visitor, too_deep};

/// The prefixes of the names of Connect's and Debezium's logical types.
const CONNECT: &str = "org.apache.kafka.connect.data.";
const DEBEZIUM: &str = "io.debezium.";

/// Each thread caches the last schema that it parsed, if its text is no longer than this. Most
/// topics have just one schema.
const MAX_CACHED_BYTES: usize = 256 * 1024;

/// A parsed schema takes at most this many bytes of memory for each byte of its text.
const TYPE_BYTES_PER_BYTE: usize = 8;

/// A Connect envelope whose payload has at least one decimal or time.
pub(super) struct Envelope<'a> {
    members: Vec<JsonMember<'a>>,
    payload_type: Rc<ConnectType>,
}

/// A member of a JSON object, with its value as JSON text.
struct JsonMember<'a> {
    name: Name<'a>,
    value: &'a [u8],
}

/// A Connect schema, reduced to the parts that contain a decimal or a time.
enum ConnectType {
    /// A type that contains no decimal and no time.
    Plain,
    /// The types of the fields that are not plain, by name.
    Struct(HashMap<String, ConnectType>),
    Array(Box<ConnectType>),
    /// A map whose keys or values are not plain.
    Map {
        keys: Box<ConnectType>,
        values: Box<ConnectType>,
    },
    Decimal {
        scale: i64,
    },
    /// Debezium's decimal that is stored as an object of `scale` and `value`.
    VariableScaleDecimal,
    Time(TimeType),
}

/// One of Connect's or Debezium's time types. Avro schemas also name these, in `connect.name`.
#[derive(Clone, Copy)]
pub(super) enum TimeType {
    /// A time that is stored as an integer. The second field is the integer's unit, in nanoseconds.
    Count(TimeKind, i64),
    /// A time that is stored as ISO 8601 text.
    Text,
}

impl TimeType {
    /// The time type that has this full name, if there is one.
    pub(super) fn named(name: &str) -> Option<Self> {
        if let Some(name) = name.strip_prefix(CONNECT) {
            return Some(match name {
                "Date" => Self::Count(TimeKind::Date, DAY),
                "Time" => Self::Count(TimeKind::OfDay, MILLI),
                "Timestamp" => Self::Count(TimeKind::Utc, MILLI),
                _ => return None,
            });
        }
        Some(match name.strip_prefix(DEBEZIUM)?.strip_prefix("time.")? {
            "Date" => Self::Count(TimeKind::Date, DAY),
            "Time" => Self::Count(TimeKind::OfDay, MILLI),
            "MicroTime" => Self::Count(TimeKind::OfDay, MICRO),
            "NanoTime" => Self::Count(TimeKind::OfDay, NANO),
            // These come from database columns that have no time zone.
            "Timestamp" => Self::Count(TimeKind::Local, MILLI),
            "MicroTimestamp" => Self::Count(TimeKind::Local, MICRO),
            "NanoTimestamp" => Self::Count(TimeKind::Local, NANO),
            "ZonedTimestamp" | "ZonedTime" | "IsoTimestamp" | "IsoDate" | "IsoTime" => Self::Text,
            _ => return None,
        })
    }
}

/// A quick test that is true for every [`Envelope`], and false for nearly all other JSON.
#[inline]
pub(super) fn may_be_envelope(json: &[u8]) -> bool {
    static FINDERS: LazyLock<[Finder<'static>; 3]> =
        LazyLock::new(|| [r#""schema""#, CONNECT, DEBEZIUM].map(Finder::new));
    let [schema, prefixes @ ..] = &*FINDERS;
    schema.find(json).is_some() && prefixes.iter().any(|prefix| prefix.find(json).is_some())
}

impl<'a> Envelope<'a> {
    /// Parses a document as an envelope. Returns `None` if it is not one, or if its payload has no
    /// decimal and no time.
    #[inline]
    pub(super) fn of(json: &'a [u8], tracker: &MemoryTracker<'_>) -> Result<Option<Self>> {
        if may_be_envelope(json) { Self::parse(json, tracker) } else { Ok(None) }
    }

    fn parse(json: &'a [u8], tracker: &MemoryTracker<'_>) -> Result<Option<Self>> {
        // The converter writes two members, and a wrapper around it may add a few.
        const MAX_MEMBERS: usize = 64;
        let mut members = Vec::new();
        let is_object = scanner::members(json, |name, value| {
            // One member past the maximum is enough to tell that there are too many.
            if members.len() <= MAX_MEMBERS {
                members.push(JsonMember { name, value });
            }
        });
        if !matches!(is_object, Ok(true)) || members.len() > MAX_MEMBERS {
            return Ok(None);
        }
        let Some(member) = members.iter().rfind(|member| member.name.is("schema")) else {
            return Ok(None);
        };
        let schema = member.value;
        tracker.add(TYPE_BYTES_PER_BYTE * schema.len())?;
        let payload_type = ConnectType::cached(schema)?;
        Ok((!payload_type.is_plain()).then_some(Self { members, payload_type }))
    }

    /// Reports the whole envelope to the visitor. Only `payload` is read by the schema.
    pub(super) fn visit(&self, visitor: &mut impl Visitor) -> Result<()> {
        visitor.begin(Composite::Object);
        for &JsonMember { name, value } in &self.members {
            let type_of = |name: &str| (name == PAYLOAD).then_some(&*self.payload_type);
            visit_member(name, value, type_of, visitor).map_err(Error::undecodable)?;
        }
        visitor.end(Composite::Object);
        Ok(())
    }
}

impl ConnectType {
    /// Parses a schema, or takes it from this thread's cache.
    fn cached(schema: &[u8]) -> Result<Rc<Self>> {
        struct LastSchema {
            text: Vec<u8>,
            parsed: Rc<ConnectType>,
        }
        thread_local!(static LAST: RefCell<Option<LastSchema>> = const { RefCell::new(None) });
        LAST.with_borrow_mut(|last| {
            if let Some(last) = last
                && last.text == schema
            {
                return Ok(last.parsed.clone());
            }
            let parsed = Rc::new(Self::parse(schema, 0)?);
            let is_small = schema.len() <= MAX_CACHED_BYTES;
            *last = is_small.then(|| LastSchema { text: schema.into(), parsed: parsed.clone() });
            Ok(parsed)
        })
    }

    fn parse(schema: &[u8], depth: usize) -> Result<Self> {
        if depth == MAX_DEPTH {
            return Err(too_deep().into());
        }
        let [kind, name, parameters, fields, items, keys, values] = pick_members(
            schema,
            ["type", "name", "parameters", "fields", "items", "keys", "values"],
        );
        if let Some(logical) = scalar_text(name).and_then(|name| Self::logical(&name, parameters)) {
            return Ok(logical);
        }
        let inner = |schema: &[u8]| Self::parse(schema, depth + 1);
        Ok(match scalar_text(kind).as_deref() {
            Some("struct") => {
                let mut types = HashMap::default();
                try_each_element(fields, |_, field| {
                    let [name] = pick_members(field, ["field"]);
                    let field_type = inner(field)?;
                    if !field_type.is_plain()
                        && let Some(name) = scalar_text(name)
                    {
                        types.insert(name.into_owned(), field_type);
                    }
                    Ok::<_, Error>(())
                })?;
                if types.is_empty() { Self::Plain } else { Self::Struct(types) }
            }
            Some("array") => match inner(items)? {
                Self::Plain => Self::Plain,
                item_type => Self::Array(Box::new(item_type)),
            },
            Some("map") => match [inner(keys)?, inner(values)?] {
                [Self::Plain, Self::Plain] => Self::Plain,
                [keys, values] => Self::Map { keys: Box::new(keys), values: Box::new(values) },
            },
            _ => Self::Plain,
        })
    }

    /// The decimal or time type that a schema's `name` and `parameters` describe, if any.
    fn logical(name: &str, parameters: &[u8]) -> Option<Self> {
        if name.strip_prefix(CONNECT) == Some("Decimal") {
            let [scale] = pick_members(parameters, ["scale"]);
            return Some(Self::Decimal { scale: scalar_text(scale)?.parse().ok()? });
        }
        if name.strip_prefix(DEBEZIUM) == Some("data.VariableScaleDecimal") {
            return Some(Self::VariableScaleDecimal);
        }
        TimeType::named(name).map(Self::Time)
    }

    fn is_plain(&self) -> bool {
        matches!(self, Self::Plain)
    }

    /// Gives the visitor a value of this type. `json` must be valid JSON.
    fn visit(&self, json: &[u8], visitor: &mut impl Visitor) -> Result<(), String> {
        match (self, json.first()) {
            (Self::Struct(fields), Some(b'{')) => visit_object(json, |it| fields.get(it), visitor),
            (Self::Map { values, .. }, Some(b'{')) => visit_object(json, |_| Some(values), visitor),
            (Self::Array(items), Some(b'[')) => {
                visit_array(json, visitor, |_, item, visitor| items.visit(item, visitor))
            }
            // A map whose keys are not strings is stored as an array of `[key, value]` pairs.
            (Self::Map { keys, values }, Some(b'[')) => {
                visit_array(json, visitor, |_, pair, visitor| {
                    visit_array(pair, visitor, |index, item, visitor| match index {
                        0 => keys.visit(item, visitor),
                        1 => values.visit(item, visitor),
                        _ => visitor.json(item),
                    })
                })
            }
            (Self::VariableScaleDecimal, Some(b'{')) => {
                let [scale, value] = pick_members(json, ["scale", "value"]);
                let scale = scalar_text(scale).and_then(|scale| scale.parse().ok());
                let digits = scale.and_then(|scale| decimal(value, scale));
                // The visitor either takes the decimal as a number, or returns true to ask for the
                // object.
                if digits.is_none_or(|digits| visitor.decimal_object(&digits)) {
                    visitor.json(json)?;
                }
                Ok(())
            }
            // If the guard holds, it has already given the visitor the value.
            _ if self.visit_leaf(json, visitor).is_some() => Ok(()),
            _ => visitor.json(json),
        }
    }

    /// Gives the visitor a decimal in base64, or a time. Returns `None`, without calling the
    /// visitor, if the value is neither.
    fn visit_leaf(&self, json: &[u8], visitor: &mut impl Visitor) -> Option<()> {
        match *self {
            Self::Decimal { scale } => {
                let digits = decimal(json, scale)?;
                visitor.leaf(Leaf::Base64Decimal { digits: &digits, base64: &scalar_text(json)? });
            }
            Self::Time(TimeType::Count(kind, unit)) => {
                let time = Time::new(kind, str::from_utf8(json).ok()?.parse().ok()?, unit)?;
                visitor.leaf(Leaf::Time(&time, &time));
            }
            Self::Time(TimeType::Text) => {
                let text = scalar_text(json)?;
                visitor.leaf(Leaf::Time(&Time::parse(&text)?, &text));
            }
            _ => return None,
        }
        Some(())
    }
}

fn visit_object<'t>(
    json: &[u8],
    type_of: impl Fn(&str) -> Option<&'t ConnectType>,
    visitor: &mut impl Visitor,
) -> Result<(), String> {
    let mut result = Ok(());
    visitor.begin(Composite::Object);
    _ = scanner::members(json, |name, value| {
        if result.is_ok() {
            result = visit_member(name, value, &type_of, visitor);
        }
    });
    result.map(|()| visitor.end(Composite::Object))
}

fn visit_member<'t>(
    name: Name<'_>,
    value: &[u8],
    type_of: impl Fn(&str) -> Option<&'t ConnectType>,
    visitor: &mut impl Visitor,
) -> Result<(), String> {
    let name = scalar_text(name.json()).ok_or("a name has half a surrogate pair")?;
    if visitor.member(&name) {
        type_of(&name).unwrap_or(&ConnectType::Plain).visit(value, visitor)?;
    }
    Ok(())
}

fn visit_array<V: Visitor>(
    json: &[u8],
    visitor: &mut V,
    visit_element: impl Fn(usize, &[u8], &mut V) -> Result<(), String>,
) -> Result<(), String> {
    if !json.starts_with(b"[") {
        return visitor.json(json);
    }
    visitor.begin(Composite::Array);
    try_each_element(json, |index, element| {
        if visitor.element(index) { visit_element(index, element, visitor) } else { Ok(()) }
    })?;
    visitor.end(Composite::Array);
    Ok(())
}

/// Calls `take` with each element of an array and its index, until `take` fails. Does nothing if
/// `json` is not an array.
fn try_each_element<E>(
    json: &[u8],
    mut take: impl FnMut(usize, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut index = 0;
    let mut result = Ok(());
    if let Some(array) = str::from_utf8(json).ok().filter(|it| it.starts_with('[')) {
        scanner::elements(array, |element| {
            result = take(index, element.as_bytes());
            index += 1;
            result.is_ok().then_some(())
        });
    }
    result
}

/// The JSON of each of the named members of an object. A missing member gives an empty slice.
fn pick_members<'a, const N: usize>(json: &'a [u8], names: [&str; N]) -> [&'a [u8]; N] {
    let mut values = [&b""[..]; N];
    _ = scanner::members(json, |name, value| {
        if let Some(index) = names.iter().position(|wanted| name.is(wanted)) {
            values[index] = value;
        }
    });
    values
}

/// The text of a JSON string or the digits of a JSON number, or `None` for any other value.
fn scalar_text(json: &[u8]) -> Option<Cow<'_, str>> {
    match Node::of(str::from_utf8(json).ok().filter(|it| !it.is_empty())?).ok()? {
        Node::String(text) => Some(text),
        Node::Number(digits) => Some(digits.into()),
        _ => None,
    }
}

/// The decimal notation of a Connect decimal, which is stored as a JSON string of base64.
fn decimal(json: &[u8], scale: i64) -> Option<String> {
    let base64 = scalar_text(json).filter(|text| json.starts_with(b"\"") && !text.is_empty())?;
    let unscaled = BASE64_STANDARD.decode(base64.as_bytes()).ok()?;
    Some(Decimal::new(&unscaled, scale)?.to_string())
}
