//! Protobuf's values that are not messages, and how each is encoded.

use std::fmt;

use prost_reflect::Value;
use prost_reflect::prost::DecodeError;
use prost_reflect::prost::encoding::{WireType, decode_varint};

use crate::decode::visit::Leaf;

#[derive(Clone, Copy)]
pub(super) enum ScalarType {
    Bool,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Float,
    Double,
    String,
    Bytes,
    /// The number is the enum's index in the plan.
    Enum(usize),
}

/// Values of one type are ordered as a map's keys are shown.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Scalar<'a> {
    Bool(bool),
    I32(i32),
    I64(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    String(&'a str),
    Bytes(&'a [u8]),
    Enum(i32),
}

/// Why bytes are not a message of some type.
pub(super) enum Malformed {
    Encoding(DecodeError),
    Because(&'static str),
}

const UNDERFLOW: Malformed = Malformed::Because("buffer underflow");
const NOT_UTF8: Malformed = Malformed::Because("invalid string value: data is not UTF-8 encoded");

impl ScalarType {
    #[inline]
    pub(super) fn wire_type(self) -> WireType {
        match self {
            Self::Fixed32 | Self::Sfixed32 | Self::Float => WireType::ThirtyTwoBit,
            Self::Fixed64 | Self::Sfixed64 | Self::Double => WireType::SixtyFourBit,
            Self::String | Self::Bytes => WireType::LengthDelimited,
            _ => WireType::Varint,
        }
    }

    /// Takes one value off the front of `bytes`. A varint's bits that do not fit the type are
    /// dropped, as Protobuf specifies.
    #[inline(always)]
    pub(super) fn read<'a>(self, bytes: &mut &'a [u8]) -> Result<Scalar<'a>, Malformed> {
        Ok(match self {
            Self::Bool => Scalar::Bool(decode_varint(bytes)? != 0),
            Self::Int32 => Scalar::I32(decode_varint(bytes)? as i32),
            Self::Int64 => Scalar::I64(decode_varint(bytes)? as i64),
            Self::Uint32 => Scalar::Unsigned((decode_varint(bytes)? as u32).into()),
            Self::Uint64 => Scalar::Unsigned(decode_varint(bytes)?),
            Self::Sint32 => Scalar::I32(unzigzag((decode_varint(bytes)? as u32).into()) as i32),
            Self::Sint64 => Scalar::I64(unzigzag(decode_varint(bytes)?)),
            Self::Fixed32 => Scalar::Unsigned(u32::from_le_bytes(take_array(bytes)?).into()),
            Self::Fixed64 => Scalar::Unsigned(u64::from_le_bytes(take_array(bytes)?)),
            Self::Sfixed32 => Scalar::I32(i32::from_le_bytes(take_array(bytes)?)),
            Self::Sfixed64 => Scalar::I64(i64::from_le_bytes(take_array(bytes)?)),
            Self::Float => Scalar::Float(f32::from_le_bytes(take_array(bytes)?)),
            Self::Double => Scalar::Double(f64::from_le_bytes(take_array(bytes)?)),
            Self::String => {
                Scalar::String(str::from_utf8(take_delimited(bytes)?).map_err(|_| NOT_UTF8)?)
            }
            Self::Bytes => Scalar::Bytes(take_delimited(bytes)?),
            Self::Enum(_) => Scalar::Enum(decode_varint(bytes)? as i32),
        })
    }
}

impl<'a> Scalar<'a> {
    /// Returns `None` for a message, a list or a map.
    #[inline]
    pub(super) fn borrow(value: &'a Value) -> Option<Self> {
        Some(match *value {
            Value::Bool(value) => Self::Bool(value),
            Value::I32(value) => Self::I32(value),
            Value::I64(value) => Self::I64(value),
            Value::U32(value) => Self::Unsigned(value.into()),
            Value::U64(value) => Self::Unsigned(value),
            Value::F32(value) => Self::Float(value),
            Value::F64(value) => Self::Double(value),
            Value::String(ref value) => Self::String(value),
            Value::Bytes(ref value) => Self::Bytes(value),
            Value::EnumNumber(number) => Self::Enum(number),
            Value::Message(_) | Value::List(_) | Value::Map(_) => return None,
        })
    }

    /// An enum's value is its number here.
    #[inline]
    pub(super) fn leaf(self) -> Leaf<'a> {
        match self {
            Self::Bool(value) => Leaf::Boolean(value),
            Self::I32(value) | Self::Enum(value) => Leaf::Integer(value.into()),
            Self::I64(value) => Leaf::Integer(value),
            Self::Unsigned(value) => Leaf::Unsigned(value),
            Self::Float(value) => Leaf::Float(value),
            Self::Double(value) => Leaf::Double(value),
            Self::String(value) => Leaf::String(value),
            Self::Bytes(value) => Leaf::Bytes(value),
        }
    }

    /// Returns a map's key as the name of a member.
    pub(super) fn key_text(self, digits: &'a mut itoa::Buffer) -> &'a str {
        match self {
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::I32(key) => digits.format(key),
            Self::I64(key) => digits.format(key),
            Self::Unsigned(key) => digits.format(key),
            Self::String(key) => key,
            _ => unreachable!("a schema with another type of key does not compile"),
        }
    }
}

/// Takes a length, and that many bytes, off the front of `bytes`.
#[inline]
pub(super) fn take_delimited<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = usize::try_from(decode_varint(bytes)?).map_err(|_| UNDERFLOW)?;
    bytes.split_off(..length).ok_or(UNDERFLOW)
}

#[inline]
fn take_array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let Some((array, rest)) = bytes.split_first_chunk() else { return Err(UNDERFLOW) };
    *bytes = rest;
    Ok(*array)
}

#[inline]
fn unzigzag(bits: u64) -> i64 {
    (bits >> 1).cast_signed() ^ -(bits & 1).cast_signed()
}

impl From<DecodeError> for Malformed {
    fn from(error: DecodeError) -> Self {
        Self::Encoding(error)
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Encoding(error) => f.write_str(
                error.to_string().trim_start_matches("failed to decode Protobuf message: "),
            ),
            Self::Because(why) => f.write_str(why),
        }
    }
}
