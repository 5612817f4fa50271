//! Builds a jq [`Value`] from the parts of a key or a value that an expression reads, either from
//! JSON text or as a [`Visitor`] of another encoding. A [`Projection`] says which parts those are.
//!
//! A visitor's methods mostly cannot fail. So when the memory limit is exceeded, [`ValueBuilder`]
//! leaves values out or makes them null, and the caller must call `tracker.check()` afterwards.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::usage::Projection;
use super::value::{Map, Number, Value, parse};
use crate::decode::connect::Envelope;
use crate::decode::error::{Error, Result};
use crate::decode::json::{self, scanner};
use crate::decode::memory::{MemoryTracker, Reservation, allocation};
use crate::decode::pointer::PAYLOAD;
use crate::decode::time::Time;
use crate::decode::visit::{Composite, Leaf, Visitor, widen};

/// Builds the parts of a document that `projection` selects. Returns `None` if the document is not
/// JSON.
pub(super) fn from_json(
    json: &[u8],
    projection: &Projection,
    tracker: &MemoryTracker<'_>,
) -> Result<Option<Value>> {
    let json = json::tokens::without_bom(json);
    let Projection::Members(projections) = projection else {
        return json::is_valid(json).then(|| parse(json, tracker)).transpose();
    };
    let mut object = Map::default();
    let mut result = Ok(());
    let is_object = scanner::members(json, |name, value| {
        if let Some((name, projection)) = projections.iter().find(|(wanted, _)| name.is(wanted)) {
            let value = match projection {
                Projection::All => parse(value, tracker).map(Some),
                Projection::Members(_) => from_json(value, projection, tracker),
            };
            match value {
                Ok(value) => _ = object.insert(name.clone(), value.into()),
                Err(error) => result = Err(error),
            }
        }
    });
    match is_object {
        Ok(true) => result.map(|()| Some(Value::object(object))),
        // Only an object can be reduced to some members. Anything else is built whole.
        Ok(false) => parse(json, tracker).map(Some),
        Err(json::tokens::NotJson) => Ok(None),
    }
}

/// The visitor that builds a value. Once the memory limit is exceeded, it declines all further
/// members and elements.
pub(super) struct ValueBuilder<'a> {
    /// The objects and arrays that have begun and not ended, outermost first.
    open: Vec<OpenComposite<'a>>,
    /// What the expression reads of the next value.
    projection: &'a Projection,
    root: Value,
    tracker: &'a MemoryTracker<'a>,
}

/// An object or an array that is being built.
struct OpenComposite<'a> {
    projection: &'a Projection,
    /// For an object, the name of each of `values`. For an array this is empty.
    names: Vec<String>,
    values: Vec<Value>,
    /// Counts the memory of `names` and `values` towards the limit.
    reservation: Option<Reservation<'a>>,
}

impl<'a> ValueBuilder<'a> {
    pub(super) fn new(projection: &'a Projection, tracker: &'a MemoryTracker<'a>) -> Self {
        Self { open: Vec::new(), projection, root: Value::Null, tracker }
    }

    pub(super) fn finish(self) -> Value {
        self.root
    }

    fn add(&mut self, value: Value) {
        _ = self.tracker.add(value.own_bytes());
        self.add_counted(value);
    }

    /// Adds a value whose memory has already been counted.
    fn add_counted(&mut self, value: Value) {
        match self.open.last_mut() {
            Some(open) => open.values.push(value),
            None => self.root = value,
        }
    }

    /// Counts `bytes` more for the innermost open object or array. Returns false if the memory
    /// limit is exceeded.
    fn try_count(&mut self, bytes: usize) -> bool {
        let reservation = self.open.last_mut().and_then(|open| open.reservation.as_mut());
        reservation.is_some_and(|reservation| reservation.add(bytes).is_ok())
            && self.tracker.check().is_ok()
    }
}

impl Visitor for ValueBuilder<'_> {
    fn leaf(&mut self, leaf: Leaf<'_>) {
        // This only tests the limit before a copy is made. `add` below counts the memory.
        let fits = |bytes: usize| self.tracker.reserve(bytes).is_ok();
        let value = match leaf {
            Leaf::Boolean(boolean) => boolean.into(),
            Leaf::Integer(integer) => integer.into(),
            Leaf::Unsigned(integer) => Value::Number(i128::from(integer).into()),
            Leaf::Float(float) => widen(float).into(),
            Leaf::Double(double) => double.into(),
            Leaf::String(text) if fits(text.len()) => text.into(),
            Leaf::Bytes(bytes) if fits(bytes.len() / 3 * 4) => BASE64_STANDARD.encode(bytes).into(),
            Leaf::TimeText(text) if fits(text.len()) => match Time::parse(text) {
                Some(time) => Value::time(time, text.into()),
                None => text.into(),
            },
            Leaf::Null | Leaf::String(_) | Leaf::Bytes(_) | Leaf::TimeText(_) => Value::Null,
            Leaf::Text(text) => text.to_string().into(),
            Leaf::Time(time, text) => Value::time(*time, text.to_string()),
            Leaf::TimeCount { count, kind, unit } => match Time::new(kind, count, unit) {
                Some(time) => Value::Number(Number::time(count, time)),
                None => count.into(),
            },
            Leaf::Decimal(digits) => Value::decimal(digits.to_string(), None),
            Leaf::Base64Decimal { digits, base64 } => {
                Value::decimal(digits.into(), Some(base64.into()))
            }
        };
        self.add(value);
    }

    fn begin(&mut self, _: Composite) {
        let reservation = self.tracker.reserve(0).ok();
        self.open.push(OpenComposite {
            projection: self.projection,
            names: Vec::new(),
            values: Vec::new(),
            reservation,
        });
    }

    fn end(&mut self, composite: Composite) {
        let Some(OpenComposite { names, values, reservation, .. }) = self.open.pop() else {
            return;
        };
        // `add` counts the finished object or array in place of the reservation.
        drop(reservation);
        self.add(match composite {
            Composite::Object => Value::object(names.into_iter().zip(values).collect()),
            Composite::Array => Value::array(values),
        });
    }

    fn member(&mut self, name: &str) -> bool {
        let Some(projection) = self.open.last().and_then(|open| open.projection.member(name))
        else {
            return false;
        };
        _ = self.tracker.add(allocation(name.len()));
        if !self.try_count(size_of::<(String, Value)>()) {
            return false;
        }
        self.projection = projection;
        if let Some(open) = self.open.last_mut() {
            open.names.push(name.into());
        }
        true
    }

    fn element(&mut self, _: usize) -> bool {
        // A projection does not reach into arrays, so every element is built whole.
        self.projection = &Projection::All;
        self.try_count(size_of::<Value>())
    }

    /// Takes a decimal that is encoded as a record as a number, and declines the record's fields.
    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        self.leaf(Leaf::Decimal(digits));
        false
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        // A record that is encoded with JSON Schema may be Kafka Connect's
        // `{"schema":…,"payload":…}`, whose schema says which fields are decimals and times.
        if self.open.is_empty()
            && self.projection.member(PAYLOAD).is_some()
            && let Some(envelope) = Envelope::of(text, self.tracker).map_err(|it| it.to_string())?
        {
            return envelope.visit(self).map_err(|error| error.to_string());
        }
        let value =
            from_json(text, self.projection, self.tracker).map_err(|it: Error| it.to_string())?;
        self.add_counted(value.ok_or_else(|| json::error_message(text))?);
        Ok(())
    }
}
