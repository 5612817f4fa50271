//! Parses JSON into a [`Value`] under the memory limit, and formats a [`Value`] as JSON.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::{Map, Number, Value};
use crate::decode::error::{Error, Result};
use crate::decode::jq::limits::{Limit, MAX_NESTING};
use crate::decode::memory::{MemoryTracker, allocation};

/// Parses JSON that is known to be valid.
///
/// # Errors
///
/// If the JSON nests too deeply, has half a surrogate pair, or takes too much memory.
#[inline]
pub(in crate::decode::jq) fn parse(json: &[u8], tracker: &MemoryTracker<'_>) -> Result<Value> {
    let rest = str::from_utf8(json)
        .map_err(|error| Error::undecodable(error.to_string()).caused_by(error))?;
    JsonParser { rest, tracker }.value(0)
}

/// A parser that does not check syntax, since its input is known to be valid.
struct JsonParser<'a> {
    rest: &'a str,
    tracker: &'a MemoryTracker<'a>,
}

impl<'a> JsonParser<'a> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        // The record's object, which contains this value, is one more level.
        const OUTER_LEVELS: usize = 1;
        let value = match self.peek() {
            b'[' | b'{' if depth + OUTER_LEVELS == MAX_NESTING => {
                return Err(Error::undecodable(Limit::Nesting.to_string()));
            }
            b'[' => return self.array(depth),
            b'{' => return self.object(depth),
            b'"' => Value::from(self.string()?.into_owned()),
            _ => {
                let is_end = |byte| matches!(byte, b',' | b']' | b'}' | ..=b' ');
                match self.take(self.rest.bytes().position(is_end).unwrap_or(self.rest.len())) {
                    "null" => Value::Null,
                    "true" => Value::Boolean(true),
                    "false" => Value::Boolean(false),
                    number => Value::Number(Number::from_json(number)),
                }
            }
        };
        self.tracker.add(value.own_bytes())?;
        Ok(value)
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        let mut elements = Vec::new();
        let mut reservation = self.tracker.reserve(0)?;
        while self.next_item() {
            reservation.add(size_of::<Value>())?;
            elements.push(self.value(depth + 1)?);
        }
        drop(reservation);
        let array = Value::array(elements);
        self.tracker.add(array.own_bytes())?;
        Ok(array)
    }

    fn object(&mut self, depth: usize) -> Result<Value> {
        let mut members = Map::default();
        let mut reservation = self.tracker.reserve(0)?;
        while self.next_item() {
            let name = self.string()?.into_owned();
            reservation.add(size_of::<(u64, String, Value)>())?;
            self.tracker.add(allocation(name.len()))?;
            // Skip the colon.
            self.take_punctuation();
            members.insert(name, self.value(depth + 1)?);
        }
        drop(reservation);
        let object = Value::object(members);
        self.tracker.add(object.own_bytes())?;
        Ok(object)
    }

    /// Moves past an opening bracket or a comma, and returns true if an item follows. At the end of
    /// the object or array, moves past the closing bracket and returns false.
    fn next_item(&mut self) -> bool {
        if matches!(self.take_punctuation(), b']' | b'}' | 0) {
            return false;
        }
        let is_empty = matches!(self.peek(), b']' | b'}');
        if is_empty {
            self.take_punctuation();
        }
        !is_empty
    }

    /// Consumes the string that the input begins with, and returns its unescaped text.
    #[inline]
    fn string(&mut self) -> Result<Cow<'a, str>> {
        let bytes = self.rest.as_bytes();
        let mut end = 1;
        let mut has_escapes = false;
        while let Some(length) = bytes.get(end..).and_then(|it| memchr::memchr2(b'"', b'\\', it)) {
            end += length + 1;
            if bytes[end - 1] == b'"' {
                break;
            }
            has_escapes = true;
            end += 1;
        }
        let json = self.take(end);
        // Check the memory limit before the string is copied. The reservation is dropped at once,
        // and the caller counts the copy.
        self.tracker.reserve(json.len())?;
        if !has_escapes {
            return Ok(Cow::Borrowed(&json[1..end - 1]));
        }
        let text = serde_json::from_str(json);
        text.map(Cow::Owned).map_err(|error| Error::undecodable(error.to_string()).caused_by(error))
    }

    /// Skips white space and returns the next byte, or zero at the end.
    #[inline]
    fn peek(&mut self) -> u8 {
        self.rest = self.rest.trim_ascii_start();
        self.rest.bytes().next().unwrap_or(0)
    }

    /// Skips white space, and consumes and returns the next byte, or zero at the end.
    fn take_punctuation(&mut self) -> u8 {
        let punctuation = self.peek();
        self.rest = self.rest.get(1..).unwrap_or_default();
        punctuation
    }

    #[inline]
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}

/// Formats the value as jq's `tojson` does.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(boolean) => boolean.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::String(text) => write_string(text, f),
            Self::Time(shown) => write_string(&shown.text, f),
            Self::Array(array) => {
                f.write_char('[')?;
                for (index, element) in array.items.iter().enumerate() {
                    if index > 0 {
                        f.write_char(',')?;
                    }
                    element.fmt(f)?;
                }
                f.write_char(']')
            }
            Self::Object(object) => {
                f.write_char('{')?;
                for (index, (name, value)) in object.items.iter().enumerate() {
                    if index > 0 {
                        f.write_char(',')?;
                    }
                    write_string(name, f)?;
                    f.write_char(':')?;
                    value.fmt(f)?;
                }
                f.write_char('}')
            }
        }
    }
}

fn write_string(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?)
}
