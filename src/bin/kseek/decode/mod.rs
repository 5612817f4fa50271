//! Between stored bytes and the text that people type, see and search.

#[cfg_attr(not(feature = "schemas"), path = "no_schema.rs")]
mod schema;

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use kseek::{Headers, Properties, RecordRef};
use serde::de::IgnoredAny;
use uuid::Uuid;

#[cfg(feature = "schemas")]
pub(crate) use self::schema::Args as SchemaFlags;
use self::schema::Schema;
use crate::flags::{DecodingFlags, Format};
use crate::print::escape;

#[derive(Clone)]
pub(crate) struct Decoders {
    pub(crate) key: Arc<Decoder>,
    pub(crate) value: Arc<Decoder>,
}

impl Decoders {
    pub(crate) fn resolve(
        flags: &DecodingFlags,
        config: &Properties,
        needs_key_fields: bool,
    ) -> Result<Self, String> {
        let value_format = flags.value_format.or(Schema::implied_format(Side::Value, flags));
        // Whoever asks for a key's fields, with a registry at hand, means it to decode keys too.
        let like_values =
            value_format.filter(|&format| needs_key_fields && format == Format::Registry);
        let key_format =
            flags.key_format.or(Schema::implied_format(Side::Key, flags)).or(like_values);
        let decoder = |side, format: Option<Format>| {
            let format = format.unwrap_or(Format::String);
            let schema = Schema::resolve(side, format, flags, config)?;
            Ok::<_, String>(Arc::new(Decoder {
                side,
                format,
                schema,
                first_failure: OnceLock::new(),
            }))
        };
        Ok(Self {
            key: decoder(Side::Key, key_format)?,
            value: decoder(Side::Value, value_format)?,
        })
    }
}

/// The part of a record that a decoder reads.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Key,
    Value,
}

/// Decodes keys, or values, in one format.
pub(crate) struct Decoder {
    side: Side,
    format: Format,
    schema: Option<Schema>,
    first_failure: OnceLock<String>,
}

/// A key or a value, as output and filters see it.
pub(crate) struct Decoded<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) form: Form,
}

pub(crate) enum Form {
    /// The stored bytes: no format was asked for, or they are not of its length.
    Stored,
    /// ASCII that spells the stored bytes in this format.
    Text(Format),
    /// One line of JSON, decoded from this format.
    Json(Format),
    /// The stored bytes, which failed to decode for this reason.
    Failed(String),
}

/// Why a record was not decoded.
#[derive(Clone)]
enum Fault {
    /// The fault is this record's or its schema's; others may still decode.
    Undecodable(String),
    /// Nothing is known about the record, as when a registry is down, so going on would mislead.
    #[cfg_attr(not(feature = "schemas"), expect(dead_code))]
    Fatal(String),
}

impl Decoder {
    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// Why the first record that failed to decode did, if any has.
    pub(crate) fn first_failure(&self) -> Option<&str> {
        self.first_failure.get().map(String::as_str)
    }

    /// Runs a filter's test on the decoded bytes, on any thread. Null passes no test.
    #[inline]
    pub(crate) fn test(
        &self,
        record: &RecordRef<'_>,
        test: impl FnOnce(&[u8]) -> bool,
    ) -> Result<bool, String> {
        thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        match (self.stored(record), self.format) {
            (None, _) => Ok(false),
            (Some(stored), Format::String) => Ok(test(stored)),
            (Some(stored), _) => SCRATCH.with_borrow_mut(|scratch| {
                Ok(test(self.decode_bytes(stored, Some(record.headers()), scratch)?.bytes))
            }),
        }
    }

    /// Fails only when the run must end. A record that does not decode is [`Form::Failed`].
    #[inline]
    pub(crate) fn decode<'a>(
        &self,
        record: &RecordRef<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Decoded<'a>>, String> {
        match (self.stored(record), self.format) {
            (None, _) => Ok(None),
            (Some(stored), Format::String) => {
                Ok(Some(Decoded { bytes: stored, form: Form::Stored }))
            }
            (Some(stored), _) => {
                self.decode_bytes(stored, Some(record.headers()), scratch).map(Some)
            }
        }
    }

    #[inline]
    fn stored<'a>(&self, record: &RecordRef<'a>) -> Option<&'a [u8]> {
        match self.side {
            Side::Key => record.key(),
            Side::Value => record.value(),
        }
    }

    /// A header may name the schema.
    pub(crate) fn decode_bytes<'a>(
        &self,
        stored: &'a [u8],
        headers: Option<Headers<'a>>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Decoded<'a>, String> {
        scratch.clear();
        match self.write(stored, headers, scratch) {
            Ok(Form::Stored) => Ok(Decoded { bytes: stored, form: Form::Stored }),
            Ok(form) => Ok(Decoded { bytes: scratch, form }),
            Err(Fault::Undecodable(reason)) => {
                self.first_failure.get_or_init(|| reason.clone());
                Ok(Decoded { bytes: stored, form: Form::Failed(reason) })
            }
            Err(Fault::Fatal(message)) => Err(message),
        }
    }

    fn write<'a>(
        &self,
        stored: &'a [u8],
        headers: Option<Headers<'a>>,
        out: &mut Vec<u8>,
    ) -> Result<Form, Fault> {
        if let Some(schema) = &self.schema {
            return schema.write(stored, headers, out).map(|()| Form::Json(self.format));
        }
        match self.format {
            Format::Json => {
                compact_json(stored, out).map_err(Fault::Undecodable)?;
                return Ok(Form::Json(self.format));
            }
            Format::Hex => out.extend(stored.iter().flat_map(|&byte| escape::hex(byte))),
            Format::Base64 => escape::base64(out, stored),
            Format::Int32 if let Ok(bytes) = stored.try_into() => {
                escape::number(out, i32::from_be_bytes(bytes))
            }
            Format::Int64 if let Ok(bytes) = stored.try_into() => {
                escape::number(out, i64::from_be_bytes(bytes))
            }
            Format::Uuid if let Ok(uuid) = Uuid::from_slice(stored) => {
                out.extend(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes());
            }
            _ => return Ok(Form::Stored),
        }
        Ok(Form::Text(self.format))
    }

    /// The bytes that Kafka stores for a typed key.
    pub(crate) fn encode(&self, typed: &[u8]) -> Result<Vec<u8>, String> {
        let text = str::from_utf8(typed).unwrap_or("?").trim();
        let (stored, example) = match self.format {
            Format::String | Format::Json => return Ok(typed.into()),
            Format::Hex => (hex::decode(text.strip_prefix("0x").unwrap_or(text)).ok(), "00ff2a"),
            Format::Base64 => (BASE64_STANDARD.decode(text).ok(), "AP8qAQ=="),
            Format::Int32 => {
                (text.parse().ok().map(|number: i32| number.to_be_bytes().into()), "42")
            }
            Format::Int64 => {
                (text.parse().ok().map(|number: i64| number.to_be_bytes().into()), "42")
            }
            Format::Uuid => {
                (Uuid::try_parse(text).ok().map(Vec::from), "123e4567-e89b-12d3-a456-426614174000")
            }
            Format::Registry | Format::Avro | Format::Protobuf => {
                return Err(format!(
                    "a key cannot be typed as {}; match its fields with --key-where \
                     /POINTER=VALUE, \
                     or give its bytes with --key-format hex",
                    self.format
                ));
            }
        };
        stored.ok_or_else(|| {
            format!("the key {} is not {}, such as {example}", escape::quoted(typed), self.format)
        })
    }
}

/// Drops the white space between tokens. No tree is built, so numbers keep every digit.
fn compact_json(stored: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let text = str::from_utf8(stored).map_err(|_| "not JSON: invalid UTF-8")?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("not JSON: {error}"))?;
    if !escape::any(stored, |byte| byte <= b' ') {
        out.extend_from_slice(stored);
        return Ok(());
    }
    let (mut in_string, mut escaped) = (false, false);
    out.extend(stored.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || byte > b' '
    }));
    Ok(())
}
