//! Decodes MessagePack, and gives it to a [`Visitor`] as the nearest JSON.

use std::borrow::Cow;

use jiff::Timestamp;
use rmp::Marker;

use super::error::Reason;
use super::memory::MemoryTracker;
use super::time::Time;
use super::visit::{
    Composite, DecodeLimits, JsonWriter, Leaf, MAX_RECORD_BYTES, Style, Visitor, or_skip, too_large,
};

/// The extension type that MessagePack defines for timestamps.
const TIMESTAMP: i8 = -1;
const ENDS_EARLY: &str = "not MessagePack: the record ends too soon";

/// Decodes one value, which must take up all of `stored`.
pub(super) fn visit(
    stored: &[u8],
    tracker: &MemoryTracker<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    if stored.len() > MAX_RECORD_BYTES {
        return Err(too_large());
    }
    let mut reader = MessagePackReader { rest: stored, limits: DecodeLimits::default(), tracker };
    reader.value(visitor)?;
    match reader.rest.len() {
        0 => Ok(()),
        count => Err(format!("not MessagePack: {count} bytes follow the value").into()),
    }
}

struct MessagePackReader<'a> {
    rest: &'a [u8],
    /// Only the depth is limited here. Each value takes at least a byte, so the record's size
    /// limits the number of values.
    limits: DecodeLimits,
    tracker: &'a MemoryTracker<'a>,
}

/// A scalar, an extension with its type, or the start of an array or a map with its number of
/// items.
enum Token<'a> {
    Leaf(Leaf<'a>),
    Extension(i8, &'a [u8]),
    Array(usize),
    Map(usize),
}

impl<'a> MessagePackReader<'a> {
    fn value(&mut self, visitor: &mut impl Visitor) -> Result<(), Reason> {
        match self.token()? {
            Token::Leaf(leaf) => visitor.leaf(leaf),
            Token::Extension(kind, bytes) => visit_extension(kind, bytes, visitor),
            Token::Array(count) => {
                self.limits.enter()?;
                visitor.begin(Composite::Array);
                for index in 0..count {
                    or_skip!(visitor.element(index), visitor => self.value(visitor))?;
                }
                visitor.end(Composite::Array);
                self.limits.leave();
            }
            Token::Map(count) => {
                self.limits.enter()?;
                visitor.begin(Composite::Object);
                for _ in 0..count {
                    let is_wanted = visitor.member(&self.member_name()?);
                    or_skip!(is_wanted, visitor => self.value(visitor))?;
                }
                visitor.end(Composite::Object);
                self.limits.leave();
            }
        }
        Ok(())
    }

    /// Reads a map's key. A key that is not a string is converted to its JSON text.
    fn member_name(&mut self) -> Result<Cow<'a, str>, Reason> {
        let mut json = Vec::new();
        let mut writer = JsonWriter::new(&mut json, Style::Display, self.tracker);
        match self.token()? {
            Token::Leaf(Leaf::String(text)) => return Ok(text.into()),
            Token::Leaf(leaf) => writer.leaf(leaf),
            Token::Extension(kind, bytes) => visit_extension(kind, bytes, &mut writer),
            // Such a key would be escaped again at each level of nesting, doubling its length.
            Token::Array(_) | Token::Map(_) => {
                return Err("a map's key is a map or an array".into());
            }
        }
        // If the JSON is a string, such as base64 or a time, remove its quotes.
        if json.pop_if(|last| *last == b'"').is_some() {
            json.remove(0);
        }
        Ok(String::from_utf8(json).unwrap_or_default().into())
    }

    #[inline]
    fn token(&mut self) -> Result<Token<'a>, &'static str> {
        let [byte] = self.take_array()?;
        let marker = Marker::from_u8(byte);
        Ok(Token::Leaf(match marker {
            // The format leaves one marker unused, which some readers take as nil.
            Marker::Null | Marker::Reserved => Leaf::Null,
            Marker::False => Leaf::Boolean(false),
            Marker::True => Leaf::Boolean(true),
            Marker::FixPos(number) => Leaf::Integer(number.into()),
            Marker::FixNeg(number) => Leaf::Integer(number.into()),
            Marker::U8 => Leaf::Integer(u8::from_be_bytes(self.take_array()?).into()),
            Marker::U16 => Leaf::Integer(u16::from_be_bytes(self.take_array()?).into()),
            Marker::U32 => Leaf::Integer(u32::from_be_bytes(self.take_array()?).into()),
            Marker::U64 => Leaf::Unsigned(u64::from_be_bytes(self.take_array()?)),
            Marker::I8 => Leaf::Integer(i8::from_be_bytes(self.take_array()?).into()),
            Marker::I16 => Leaf::Integer(i16::from_be_bytes(self.take_array()?).into()),
            Marker::I32 => Leaf::Integer(i32::from_be_bytes(self.take_array()?).into()),
            Marker::I64 => Leaf::Integer(i64::from_be_bytes(self.take_array()?)),
            Marker::F32 => Leaf::Float(f32::from_be_bytes(self.take_array()?)),
            Marker::F64 => Leaf::Double(f64::from_be_bytes(self.take_array()?)),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                let length = self.length(marker)?;
                let text = str::from_utf8(self.take(length)?);
                Leaf::String(text.map_err(|_| "a string is not UTF-8")?)
            }
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
                let length = self.length(marker)?;
                Leaf::Bytes(self.take(length)?)
            }
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                return self.length(marker).map(Token::Array);
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                return self.length(marker).map(Token::Map);
            }
            Marker::FixExt1
            | Marker::FixExt2
            | Marker::FixExt4
            | Marker::FixExt8
            | Marker::FixExt16
            | Marker::Ext8
            | Marker::Ext16
            | Marker::Ext32 => {
                let length = self.length(marker)?;
                let kind = i8::from_be_bytes(self.take_array()?);
                return Ok(Token::Extension(kind, self.take(length)?));
            }
        }))
    }

    /// Reads the number of bytes or items. That is part of the marker, which is a value's first
    /// byte, or follows it.
    #[inline]
    fn length(&mut self, marker: Marker) -> Result<usize, &'static str> {
        Ok(match marker {
            Marker::FixStr(count) | Marker::FixArray(count) | Marker::FixMap(count) => count.into(),
            Marker::FixExt1 => 1,
            Marker::FixExt2 => 2,
            Marker::FixExt4 => 4,
            Marker::FixExt8 => 8,
            Marker::FixExt16 => 16,
            Marker::Str8 | Marker::Bin8 | Marker::Ext8 => {
                u8::from_be_bytes(self.take_array()?).into()
            }
            Marker::Str16 | Marker::Bin16 | Marker::Ext16 | Marker::Array16 | Marker::Map16 => {
                u16::from_be_bytes(self.take_array()?).into()
            }
            _ => u32::from_be_bytes(self.take_array()?) as usize,
        })
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        self.rest.split_off(..length).ok_or(ENDS_EARLY)
    }

    #[inline]
    fn take_array<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        self.take(N)?.try_into().map_err(|_| ENDS_EARLY)
    }
}

/// Gives the visitor a timestamp as a time, and any other extension as `{"@type":…,"value":…}`.
fn visit_extension(kind: i8, bytes: &[u8], visitor: &mut impl Visitor) {
    if kind == TIMESTAMP
        && let Some(time) = timestamp(bytes)
    {
        return visitor.leaf(Leaf::Time(&time, &time));
    }
    visitor.begin(Composite::Object);
    visitor.leaf_member("@type", Leaf::Integer(kind.into()));
    visitor.leaf_member("value", Leaf::Bytes(bytes));
    visitor.end(Composite::Object);
}

/// Decodes the timestamp extension, which has forms of 4, 8 and 12 bytes.
fn timestamp(bytes: &[u8]) -> Option<Time> {
    let number = bytes.iter().fold(0, |number: u128, &byte| number << 8 | u128::from(byte));
    let (seconds, nanos) = match bytes.len() {
        4 => (number as i64, 0),
        // The low 34 bits are seconds, and the high 30 are nanoseconds.
        8 => ((number & ((1 << 34) - 1)) as i64, number >> 34),
        // The low 64 bits are signed seconds, and the high 32 are nanoseconds.
        12 => (number as i64, number >> 64),
        _ => return None,
    };
    let time = Timestamp::new(seconds, nanos.try_into().ok()?).ok()?;
    Time::from_seconds(time.as_second(), time.subsec_nanosecond().into())
}
