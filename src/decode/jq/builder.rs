//! Builds the parts of a key or a value that an expression needs.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::demand::Need;
use super::value::{Map, Number, Value, parse};
use crate::decode::connect::Envelope;
use crate::decode::error::{Error, Result};
use crate::decode::json::{self, walk};
use crate::decode::memory::{Held, Meter, allocation};
use crate::decode::pointer::PAYLOAD;
use crate::decode::time::Time;
use crate::decode::visit::{Composite, Leaf, Visitor, widen};

/// The needed parts of a document, or `None` if it is not JSON.
pub(super) fn from_json(json: &[u8], need: &Need, meter: &Meter<'_>) -> Result<Option<Value>> {
    let json = json::tokens::without_bom(json);
    let Need::Members(needs) = need else {
        return json::is_valid(json).then(|| parse(json, meter)).transpose();
    };
    let (mut object, mut fault) = (Map::default(), Ok(()));
    let is_object = walk::members(json, |name, value| {
        if let Some((name, need)) = needs.iter().find(|(wanted, _)| name.is(wanted)) {
            let value = match need {
                Need::All => parse(value, meter).map(Some),
                Need::Members(_) => from_json(value, need, meter),
            };
            match value {
                Ok(value) => _ = object.insert(name.clone(), value.into()),
                Err(error) => fault = Err(error),
            }
        }
    });
    match is_object {
        Ok(true) => fault.map(|()| Some(Value::object(object))),
        Ok(false) => parse(json, meter).map(Some),
        Err(json::tokens::NotJson) => Ok(None),
    }
}

/// The visitor that builds a value. Once the meter refuses, it wants no more.
pub(super) struct Builder<'a> {
    /// The objects and arrays that are open.
    open: Vec<Open<'a>>,
    /// What is needed of the value that comes next.
    need: &'a Need,
    built: Value,
    meter: &'a Meter<'a>,
}

struct Open<'a> {
    need: &'a Need,
    /// An object's, one for each of the values.
    names: Vec<String>,
    values: Vec<Value>,
    /// The memory of those two vectors.
    held: Option<Held<'a>>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(need: &'a Need, meter: &'a Meter<'a>) -> Self {
        Self { open: Vec::new(), need, built: Value::Null, meter }
    }

    pub(super) fn finish(self) -> Value {
        self.built
    }

    fn add(&mut self, value: Value) {
        _ = self.meter.add(value.own_bytes());
        self.place(value);
    }

    /// Adds a value whose memory has been counted.
    fn place(&mut self, value: Value) {
        match self.open.last_mut() {
            Some(open) => open.values.push(value),
            None => self.built = value,
        }
    }

    /// Whether the innermost object or array has room for so many more bytes.
    fn has_room(&mut self, bytes: usize) -> bool {
        let held = self.open.last_mut().and_then(|open| open.held.as_mut());
        held.is_some_and(|held| held.add(bytes).is_ok()) && self.meter.check().is_ok()
    }
}

impl Visitor for Builder<'_> {
    fn leaf(&mut self, leaf: Leaf<'_>) {
        let fits = |bytes: usize| self.meter.hold(bytes).is_ok();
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
        let held = self.meter.hold(0).ok();
        self.open.push(Open { need: self.need, names: Vec::new(), values: Vec::new(), held });
    }

    fn end(&mut self, composite: Composite) {
        let Some(Open { names, values, held, .. }) = self.open.pop() else { return };
        drop(held);
        self.add(match composite {
            Composite::Object => Value::object(names.into_iter().zip(values).collect()),
            Composite::Array => Value::array(values),
        });
    }

    fn member(&mut self, name: &str) -> bool {
        let Some(need) = self.open.last().and_then(|open| open.need.member(name)) else {
            return false;
        };
        _ = self.meter.add(allocation(name.len()));
        if !self.has_room(size_of::<(String, Value)>()) {
            return false;
        }
        self.need = need;
        if let Some(open) = self.open.last_mut() {
            open.names.push(name.into());
        }
        true
    }

    fn element(&mut self, _: usize) -> bool {
        self.need = &Need::All;
        self.has_room(size_of::<Value>())
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        self.leaf(Leaf::Decimal(digits));
        false
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        // A whole record under JSON Schema may be Connect's envelope.
        if self.open.is_empty()
            && self.need.member(PAYLOAD).is_some()
            && let Some(envelope) = Envelope::of(text, self.meter).map_err(|it| it.to_string())?
        {
            return envelope.visit(self).map_err(|error| error.to_string());
        }
        let value = from_json(text, self.need, self.meter).map_err(|it: Error| it.to_string())?;
        self.place(value.ok_or_else(|| json::fault(text))?);
        Ok(())
    }
}
