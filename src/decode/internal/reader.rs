//! Decodes Kafka's binary encoding of a message, following the message's layout. A *flexible*
//! version of a message has varint lengths and tagged fields (KIP-482).
//!
//! No memory is allocated according to a length in the record, which may be false. Every element
//! takes at least a byte, so a false count only runs into the end of the record.

use base64::display::Base64Display;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::layout::{FieldType, Fields, MessageLayout};
use crate::decode::error::Reason;
use crate::decode::schema::wire::{ByteReader, ENDS_EARLY};
use crate::decode::visit::{Composite, DecodeLimits, Leaf, Skip, Visitor, or_skip};
use crate::varint;

type Result<T = ()> = std::result::Result<T, Reason>;

/// Decodes a key's fields as members of the visitor's open object. Keys have no versions, and do
/// not use the flexible encoding.
pub(super) fn key_members(fields: Fields, body: &[u8], visitor: &mut impl Visitor) -> Result {
    let mut reader = InternalRecordReader::new(ByteReader(body), 0, false);
    reader.members(fields, visitor)?;
    reader.finish()
}

/// Decodes a value, which is a version of two bytes and then the fields of that version.
pub(super) fn value(message: &MessageLayout, stored: &[u8], visitor: &mut impl Visitor) -> Result {
    let mut input = ByteReader(stored);
    let version = i16::from_be_bytes(input.array()?);
    let newest = message.newest;
    if !(0..=newest).contains(&version) {
        return Err(format!("its version is {version}, and kseek knows none past {newest}").into());
    }
    let mut reader = InternalRecordReader::new(input, version, version >= message.flexible_from);
    reader.object(message.fields, visitor)?;
    reader.finish()
}

/// Decodes a consumer's subscription or assignment. Later versions of these only add fields at the
/// end, which other consumers ignore, so trailing bytes are allowed.
fn consumer_protocol(fields: Fields, bytes: &[u8], visitor: &mut impl Visitor) -> Result {
    let mut input = ByteReader(bytes);
    match i16::from_be_bytes(input.array()?) {
        ..0 => Err("its version is negative".into()),
        version => InternalRecordReader::new(input, version, false).object(fields, visitor),
    }
}

struct InternalRecordReader<'a> {
    input: ByteReader<'a>,
    version: i16,
    /// Whether this version has varint lengths and tagged fields (KIP-482).
    is_flexible: bool,
    /// Whether the group's protocol type has been read, and is `consumer`.
    is_consumer_group: bool,
    limits: DecodeLimits,
}

impl<'a> InternalRecordReader<'a> {
    fn new(input: ByteReader<'a>, version: i16, is_flexible: bool) -> Self {
        Self {
            input,
            version,
            is_flexible,
            is_consumer_group: false,
            limits: DecodeLimits::default(),
        }
    }

    /// Fails if any input is left.
    fn finish(&self) -> Result {
        match self.input.0.len() {
            0 => Ok(()),
            count => Err(format!("{count} bytes follow the last field").into()),
        }
    }

    fn object(&mut self, fields: Fields, visitor: &mut impl Visitor) -> Result {
        visitor.begin(Composite::Object);
        self.members(fields, visitor)?;
        visitor.end(Composite::Object);
        Ok(())
    }

    fn members(&mut self, fields: Fields, visitor: &mut impl Visitor) -> Result {
        for field in fields {
            if field.tag.is_none() && field.versions.contains(&self.version) {
                or_skip!(visitor.member(field.name), visitor => self.read(field.kind, visitor))?;
            }
        }
        if self.is_flexible { self.tagged_members(fields, visitor) } else { Ok(()) }
    }

    /// Decodes the tagged fields at the end of a struct. Tags that the layout does not have are
    /// listed in the member `@unknown_fields`.
    fn tagged_members(&mut self, fields: Fields, visitor: &mut impl Visitor) -> Result {
        let mut unknown = Vec::new();
        for _ in 0..self.varint()? {
            let tag = self.varint()?;
            let size = self.varint()?;
            let bytes = self.input.take(size.try_into().unwrap_or(usize::MAX))?;
            let Some(field) = fields.iter().find(|field| field.tag == Some(tag)) else {
                self.limits.add_value(0)?;
                unknown.push(tag);
                continue;
            };
            let rest = std::mem::replace(&mut self.input, ByteReader(bytes));
            or_skip!(visitor.member(field.name), visitor => self.read(field.kind, visitor))?;
            self.finish()?;
            self.input = rest;
        }
        if !unknown.is_empty() && visitor.member("@unknown_fields") {
            visitor.begin(Composite::Array);
            for (index, tag) in unknown.into_iter().enumerate() {
                or_skip!(visitor.element(index), visitor => visitor.leaf(Leaf::Unsigned(tag)));
            }
            visitor.end(Composite::Array);
        }
        Ok(())
    }

    fn read(&mut self, kind: FieldType, visitor: &mut impl Visitor) -> Result {
        self.limits.add_value(0)?;
        let topic_id;
        let leaf = match kind {
            FieldType::Int16 => Leaf::Integer(i16::from_be_bytes(self.input.array()?).into()),
            FieldType::Uint16 => Leaf::Integer(u16::from_be_bytes(self.input.array()?).into()),
            FieldType::Int32 => Leaf::Integer(i32::from_be_bytes(self.input.array()?).into()),
            FieldType::Int64 => Leaf::Integer(i64::from_be_bytes(self.input.array()?)),
            FieldType::Enum(names) => {
                let number = i8::from_be_bytes(self.input.array()?);
                let named = names.iter().find(|(known, _)| *known == number);
                named.map_or(Leaf::Integer(number.into()), |(_, name)| Leaf::String(name))
            }
            FieldType::TopicId => {
                topic_id = Base64Display::new(self.input.take(16)?, &BASE64_URL_SAFE_NO_PAD);
                Leaf::Text(&topic_id)
            }
            FieldType::Text => self.text()?.map_or(Leaf::Null, Leaf::String),
            FieldType::ProtocolType => {
                let name = self.text()?;
                self.is_consumer_group = name == Some("consumer");
                name.map_or(Leaf::Null, Leaf::String)
            }
            FieldType::Bytes => self.bytes()?.map_or(Leaf::Null, Leaf::Bytes),
            // A trial run into `Skip` comes first, so that the visitor gets no partial object from
            // bytes that do not fit.
            FieldType::Opaque(fields) => match self.bytes()? {
                Some(bytes)
                    if self.is_consumer_group
                        && consumer_protocol(fields, bytes, &mut Skip).is_ok() =>
                {
                    return consumer_protocol(fields, bytes, visitor);
                }
                bytes => bytes.map_or(Leaf::Null, Leaf::Bytes),
            },
            FieldType::Array(&element) => return self.array(element, visitor),
            FieldType::Struct(fields) => return self.object(fields, visitor),
            FieldType::Versioned(fields) => {
                if i16::from_be_bytes(self.input.array()?) != self.version {
                    return Err("a member's version is not that of its group".into());
                }
                return self.object(fields, visitor);
            }
            // The byte for null is -1, or 0 in a tagged field.
            FieldType::Optional(fields) => match i8::from_be_bytes(self.input.array()?) {
                ..=0 => Leaf::Null,
                _ => return self.object(fields, visitor),
            },
        };
        visitor.leaf(leaf);
        Ok(())
    }

    fn array(&mut self, element: FieldType, visitor: &mut impl Visitor) -> Result {
        let Some(length) = self.length(i32::from_be_bytes)? else {
            visitor.leaf(Leaf::Null);
            return Ok(());
        };
        visitor.begin(Composite::Array);
        for index in 0..length {
            or_skip!(visitor.element(index), visitor => self.read(element, visitor))?;
        }
        visitor.end(Composite::Array);
        Ok(())
    }

    fn text(&mut self) -> Result<Option<&'a str>> {
        let Some(length) = self.length(i16::from_be_bytes)? else { return Ok(None) };
        Ok(Some(str::from_utf8(self.input.take(length)?).map_err(|_| "a string is not UTF-8")?))
    }

    fn bytes(&mut self) -> Result<Option<&'a [u8]>> {
        let Some(length) = self.length(i32::from_be_bytes)? else { return Ok(None) };
        Ok(Some(self.input.take(length)?))
    }

    /// Reads the length of a string, bytes or an array, or `None` for null. `fixed` decodes the
    /// length in the versions that are not flexible.
    fn length<const N: usize, T: Into<i64>>(
        &mut self,
        fixed: fn([u8; N]) -> T,
    ) -> Result<Option<usize>> {
        let length = if self.is_flexible {
            // A flexible version stores the length plus one, and 0 for null.
            self.varint()?.cast_signed() - 1
        } else {
            fixed(self.input.array()?).into()
        };
        Ok((length >= 0).then(|| length.try_into().unwrap_or(usize::MAX)))
    }

    fn varint(&mut self) -> Result<u64> {
        varint::unsigned::<5>(&mut self.input.0).ok_or_else(|| match self.input.0.len() {
            ..5 => ENDS_EARLY.into(),
            _ => "a length has more than 32 bits".into(),
        })
    }
}
