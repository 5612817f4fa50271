//! The envelope of Kafka Connect's `JsonConverter`: `{"schema":…,"payload":…}`.
//!
//! Its decimals are base64 and its times are counts, which only the schema beside them explains. What
//! does not fit that schema is told as it is stored.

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
use super::json::walk::{self, Name};
use super::memory::Meter;
use super::pointer::PAYLOAD;
use super::time::{DAY, MICRO, MILLI, NANO, Time, TimeKind};
use super::visit::{Composite, Leaf, MAX_DEPTH, Visitor, too_deep};

/// What the names of logical types begin with.
const CONNECT: &str = "org.apache.kafka.connect.data.";
const DEBEZIUM: &str = "io.debezium.";

/// A thread keeps the last schema that it read, up to this size. Most topics have just one.
const MAX_KEPT_BYTES: usize = 256 * 1024;

/// The types that are made of a schema take at most so many times its text.
const TYPE_BYTES_PER_BYTE: usize = 8;

/// A document whose payload has a decimal or a time.
pub(super) struct Envelope<'a> {
    members: Vec<(Name<'a>, &'a [u8])>,
    payload_type: Rc<Type>,
}

/// Only the parts that lead to a logical type are described.
enum Type {
    Plain,
    Struct(HashMap<String, Type>),
    Array(Box<Type>),
    /// The type of its keys, and of its values.
    Map(Box<[Type; 2]>),
    Decimal {
        scale: i64,
    },
    VariableScaleDecimal,
    Time(TimeType),
}

/// One of Connect's or Debezium's time types. An Avro schema has their names in `connect.name`.
#[derive(Clone, Copy)]
pub(super) enum TimeType {
    /// A count of a unit, which is given in nanoseconds.
    Count(TimeKind, i64),
    Text,
}

impl TimeType {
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
            // These are of columns that have no zone.
            "Timestamp" => Self::Count(TimeKind::Local, MILLI),
            "MicroTimestamp" => Self::Count(TimeKind::Local, MICRO),
            "NanoTimestamp" => Self::Count(TimeKind::Local, NANO),
            "ZonedTimestamp" | "ZonedTime" | "IsoTimestamp" | "IsoDate" | "IsoTime" => Self::Text,
            _ => return None,
        })
    }
}

/// False for nearly all that is no [`Envelope`], and quick.
#[inline]
pub(super) fn may_be_envelope(json: &[u8]) -> bool {
    static FINDERS: LazyLock<[Finder<'static>; 3]> =
        LazyLock::new(|| [r#""schema""#, CONNECT, DEBEZIUM].map(Finder::new));
    let [schema, prefixes @ ..] = &*FINDERS;
    schema.find(json).is_some() && prefixes.iter().any(|prefix| prefix.find(json).is_some())
}

impl<'a> Envelope<'a> {
    #[inline]
    pub(super) fn of(json: &'a [u8], meter: &Meter<'_>) -> Result<Option<Self>> {
        if may_be_envelope(json) { Self::read(json, meter) } else { Ok(None) }
    }

    fn read(json: &'a [u8], meter: &Meter<'_>) -> Result<Option<Self>> {
        // The converter writes two, and a wrapper may add a few.
        const MAX_MEMBERS: usize = 64;
        let mut members = Vec::new();
        let is_object = walk::members(json, |name, value| {
            if members.len() <= MAX_MEMBERS {
                members.push((name, value));
            }
        });
        let schema = members.iter().rfind(|(name, _)| name.is("schema"));
        let (Ok(true), Some((_, schema)), ..=MAX_MEMBERS) = (is_object, schema, members.len())
        else {
            return Ok(None);
        };
        meter.add(TYPE_BYTES_PER_BYTE * schema.len())?;
        let payload_type = Type::cached(schema)?;
        Ok((!payload_type.is_plain()).then_some(Self { members, payload_type }))
    }

    pub(super) fn visit(&self, visitor: &mut impl Visitor) -> Result<()> {
        visitor.begin(Composite::Object);
        for &(name, value) in &self.members {
            let type_of = |name: &str| (name == PAYLOAD).then_some(&*self.payload_type);
            visit_member(name, value, type_of, visitor).map_err(Error::undecodable)?;
        }
        visitor.end(Composite::Object);
        Ok(())
    }
}

impl Type {
    fn cached(schema: &[u8]) -> Result<Rc<Self>> {
        thread_local! {
            static LAST: RefCell<Option<(Vec<u8>, Rc<Type>)>> = const { RefCell::new(None) };
        }
        LAST.with_borrow_mut(|last| {
            if let Some((_, known)) = last.as_ref().filter(|(text, _)| text == schema) {
                return Ok(known.clone());
            }
            let read = Rc::new(Self::of(schema, 0)?);
            *last = (schema.len() <= MAX_KEPT_BYTES).then(|| (schema.into(), read.clone()));
            Ok(read)
        })
    }

    fn of(schema: &[u8], depth: usize) -> Result<Self> {
        if depth == MAX_DEPTH {
            return Err(too_deep().into());
        }
        let [kind, name, parameters, fields, items, keys, values] =
            pick(schema, ["type", "name", "parameters", "fields", "items", "keys", "values"]);
        if let Some(logical) = scalar(name).and_then(|name| Self::logical(&name, parameters)) {
            return Ok(logical);
        }
        let inner = |schema: &[u8]| Self::of(schema, depth + 1);
        Ok(match scalar(kind).as_deref() {
            Some("struct") => {
                let mut types = HashMap::default();
                try_elements(fields, |_, field| {
                    let [name] = pick(field, ["field"]);
                    let of_field = inner(field)?;
                    if let Some(name) = scalar(name).filter(|_| !of_field.is_plain()) {
                        types.insert(name.into_owned(), of_field);
                    }
                    Ok::<_, Error>(())
                })?;
                if types.is_empty() { Self::Plain } else { Self::Struct(types) }
            }
            Some("array") => match inner(items)? {
                Self::Plain => Self::Plain,
                of_items => Self::Array(Box::new(of_items)),
            },
            Some("map") => match [inner(keys)?, inner(values)?] {
                [Self::Plain, Self::Plain] => Self::Plain,
                both => Self::Map(Box::new(both)),
            },
            _ => Self::Plain,
        })
    }

    fn logical(name: &str, parameters: &[u8]) -> Option<Self> {
        if name.strip_prefix(CONNECT) == Some("Decimal") {
            let [scale] = pick(parameters, ["scale"]);
            return Some(Self::Decimal { scale: scalar(scale)?.parse().ok()? });
        }
        if name.strip_prefix(DEBEZIUM) == Some("data.VariableScaleDecimal") {
            return Some(Self::VariableScaleDecimal);
        }
        TimeType::named(name).map(Self::Time)
    }

    fn is_plain(&self) -> bool {
        matches!(self, Self::Plain)
    }

    /// Tells of valid JSON that is of this type.
    fn visit(&self, json: &[u8], visitor: &mut impl Visitor) -> Result<(), String> {
        match (self, json.first()) {
            (Self::Struct(fields), Some(b'{')) => visit_object(json, |it| fields.get(it), visitor),
            (Self::Map(types), Some(b'{')) => visit_object(json, |_| Some(&types[1]), visitor),
            (Self::Array(items), Some(b'[')) => {
                visit_array(json, visitor, |_, item, visitor| items.visit(item, visitor))
            }
            // A map whose keys are no strings is an array of pairs.
            (Self::Map(types), Some(b'[')) => visit_array(json, visitor, |_, pair, visitor| {
                visit_array(pair, visitor, |index, item, visitor| {
                    types.get(index).unwrap_or(&Self::Plain).visit(item, visitor)
                })
            }),
            (Self::VariableScaleDecimal, Some(b'{')) => {
                let [scale, value] = pick(json, ["scale", "value"]);
                let scale = scalar(scale).and_then(|scale| scale.parse().ok());
                let digits = scale.and_then(|scale| decimal(value, scale));
                if digits.is_none_or(|digits| visitor.decimal_object(&digits)) {
                    visitor.json(json)?;
                }
                Ok(())
            }
            _ if self.visit_leaf(json, visitor).is_some() => Ok(()),
            _ => visitor.json(json),
        }
    }

    /// Gives `None`, and tells nothing, if it is no decimal in base64 and no time.
    fn visit_leaf(&self, json: &[u8], visitor: &mut impl Visitor) -> Option<()> {
        match *self {
            Self::Decimal { scale } => {
                let digits = decimal(json, scale)?;
                visitor.leaf(Leaf::Base64Decimal { digits: &digits, base64: &scalar(json)? });
            }
            Self::Time(TimeType::Count(kind, unit)) => {
                let time = Time::new(kind, str::from_utf8(json).ok()?.parse().ok()?, unit)?;
                visitor.leaf(Leaf::Time(&time, &time));
            }
            Self::Time(TimeType::Text) => {
                let text = scalar(json)?;
                visitor.leaf(Leaf::Time(&Time::parse(&text)?, &text));
            }
            _ => return None,
        }
        Some(())
    }
}

fn visit_object<'t>(
    json: &[u8],
    type_of: impl Fn(&str) -> Option<&'t Type>,
    visitor: &mut impl Visitor,
) -> Result<(), String> {
    let mut visited = Ok(());
    visitor.begin(Composite::Object);
    _ = walk::members(json, |name, value| {
        if visited.is_ok() {
            visited = visit_member(name, value, &type_of, visitor);
        }
    });
    visited.map(|()| visitor.end(Composite::Object))
}

fn visit_member<'t>(
    name: Name<'_>,
    value: &[u8],
    type_of: impl Fn(&str) -> Option<&'t Type>,
    visitor: &mut impl Visitor,
) -> Result<(), String> {
    let name = scalar(name.json).ok_or("a name has half a surrogate pair")?;
    if visitor.member(&name) {
        type_of(&name).unwrap_or(&Type::Plain).visit(value, visitor)?;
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
    try_elements(json, |index, element| {
        if visitor.element(index) { visit_element(index, element, visitor) } else { Ok(()) }
    })?;
    visitor.end(Composite::Array);
    Ok(())
}

/// Gives each element to `take`, with its index. What is no array has none.
fn try_elements<E>(
    json: &[u8],
    mut take: impl FnMut(usize, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut index, mut taken) = (0, Ok(()));
    if let Some(array) = str::from_utf8(json).ok().filter(|it| it.starts_with('[')) {
        walk::elements(array, |element| {
            taken = take(index, element.as_bytes());
            index += 1;
            taken.is_ok().then_some(())
        });
    }
    taken
}

/// The JSON of an object's members of these names. One that it lacks is empty.
fn pick<'a, const N: usize>(json: &'a [u8], names: [&str; N]) -> [&'a [u8]; N] {
    let mut values = [&b""[..]; N];
    _ = walk::members(json, |name, value| {
        if let Some(index) = names.iter().position(|wanted| name.is(wanted)) {
            values[index] = value;
        }
    });
    values
}

/// A string's text, or a number's digits.
fn scalar(json: &[u8]) -> Option<Cow<'_, str>> {
    match Node::of(str::from_utf8(json).ok().filter(|it| !it.is_empty())?).ok()? {
        Node::String(text) => Some(text),
        Node::Number(digits) => Some(digits.into()),
        _ => None,
    }
}

/// The digits of a string of base64.
fn decimal(json: &[u8], scale: i64) -> Option<String> {
    let base64 = scalar(json).filter(|text| json.starts_with(b"\"") && !text.is_empty())?;
    let unscaled = BASE64_STANDARD.decode(base64.as_bytes()).ok()?;
    Some(Decimal::new(&unscaled, scale)?.to_string())
}
