//! MessagePack, told as the nearest JSON.

use std::borrow::Cow;

use jiff::Timestamp;
use rmpv::ValueRef;
use rmpv::decode::{Error, read_value_ref_with_max_depth};

use super::error::Reason;
use super::visit::{
    Composite, Leaf, MAX_DEPTH, MAX_RECORD_BYTES, Style, Visitor, Writer, or_skip, too_deep,
    too_large,
};

const TIMESTAMP: i8 = -1;

pub(super) fn visit(mut stored: &[u8], visitor: &mut impl Visitor) -> Result<(), Reason> {
    if stored.len() > MAX_RECORD_BYTES {
        return Err(too_large());
    }
    // The parser counts each level twice.
    match read_value_ref_with_max_depth(&mut stored, 2 * MAX_DEPTH + 3) {
        Ok(value) if stored.is_empty() => tell(&value, visitor),
        Ok(_) => Err(format!("not MessagePack: {} bytes follow the value", stored.len()).into()),
        Err(Error::DepthLimitExceeded) => Err(too_deep()),
        Err(_) => Err("not MessagePack: the record ends too soon".into()),
    }
}

fn tell(value: &ValueRef<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
    match *value {
        ValueRef::Nil => visitor.leaf(Leaf::Null),
        ValueRef::Boolean(boolean) => visitor.leaf(Leaf::Boolean(boolean)),
        ValueRef::Integer(integer) => visitor.leaf(match integer.as_i64() {
            Some(signed) => Leaf::Integer(signed),
            None => Leaf::Unsigned(integer.as_u64().unwrap_or_default()),
        }),
        ValueRef::F32(float) => visitor.leaf(Leaf::Float(float)),
        ValueRef::F64(double) => visitor.leaf(Leaf::Double(double)),
        ValueRef::String(ref text) => {
            visitor.leaf(Leaf::String(text.as_str().ok_or("a string is not UTF-8")?));
        }
        ValueRef::Binary(bytes) => visitor.leaf(Leaf::Bytes(bytes)),
        ValueRef::Ext(TIMESTAMP, bytes) if let Some(time) = timestamp(bytes) => {
            visitor.leaf(Leaf::Text(&time));
        }
        ValueRef::Ext(kind, bytes) => {
            visitor.begin(Composite::Object);
            visitor.leaf_member("@type", Leaf::Integer(kind.into()));
            visitor.leaf_member("value", Leaf::Bytes(bytes));
            visitor.end(Composite::Object);
        }
        ValueRef::Array(ref items) => {
            visitor.begin(Composite::Array);
            for (index, item) in items.iter().enumerate() {
                or_skip!(visitor.element(index), visitor => tell(item, visitor))?;
            }
            visitor.end(Composite::Array);
        }
        ValueRef::Map(ref entries) => {
            visitor.begin(Composite::Object);
            for (key, value) in entries {
                or_skip!(visitor.member(&name(key)?), visitor => tell(value, visitor))?;
            }
            visitor.end(Composite::Object);
        }
    }
    Ok(())
}

/// A key that is no string is named by its JSON.
fn name<'a>(key: &'a ValueRef<'_>) -> Result<Cow<'a, str>, Reason> {
    match key {
        ValueRef::String(text) if let Some(text) = text.as_str() => Ok(text.into()),
        // Escaped again at each level, its name would double in length.
        ValueRef::Map(_) | ValueRef::Array(_) => Err("a map's key is a map or an array".into()),
        _ => {
            let mut json = Vec::new();
            tell(key, &mut Writer::new(&mut json, Style::Shown))?;
            Ok(String::from_utf8_lossy(&json).trim_matches('"').to_owned().into())
        }
    }
}

fn timestamp(bytes: &[u8]) -> Option<Timestamp> {
    let number = bytes.iter().fold(0, |number: u128, &byte| number << 8 | u128::from(byte));
    let (seconds, nanos) = match bytes.len() {
        4 => (number as i64, 0),
        8 => ((number & ((1 << 34) - 1)) as i64, number >> 34),
        12 => (number as i64, number >> 64),
        _ => return None,
    };
    Timestamp::new(seconds, nanos.try_into().ok()?).ok()
}
