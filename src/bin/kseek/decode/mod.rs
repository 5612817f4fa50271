//! Between stored bytes and the text that people type, see and search.

mod json;
mod judge;
mod recipe;
#[cfg_attr(not(feature = "schemas"), path = "no_schema.rs")]
mod schema;

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use kseek::{Properties, RecordRef, RecordView};
use uuid::Uuid;

pub(crate) use self::json::looks_like_json;
pub(crate) use self::judge::{NotJson, Text};
pub(crate) use self::recipe::Recipe;
#[cfg(feature = "schemas")]
pub(crate) use self::schema::Args as SchemaFlags;
use self::schema::Schema;
use crate::flags::{DecodingFlags, Format};
use crate::print::escape;

/// In the JSON that tests of fields see, the first member of an object that stands for a decimal.
pub(crate) const DECIMAL_MARK: &str = "@kseek.decimal";

#[derive(Clone)]
pub(crate) struct Decoders {
    pub(crate) key: Arc<Decoder>,
    pub(crate) value: Arc<Decoder>,
}

/// Whether the fields of keys, and of values, will be looked at.
#[derive(Clone, Copy, Default)]
pub(crate) struct NeedsFields {
    pub(crate) key: bool,
    pub(crate) value: bool,
}

impl Decoders {
    pub(crate) fn resolve(
        flags: &DecodingFlags,
        config: &Properties,
        needs_fields: NeedsFields,
    ) -> Result<Self, String> {
        let value_format = flags.value_format.or(Schema::implied_format(Side::Value, flags));
        // Whoever asks for a key's fields, with a registry at hand, means it to decode keys too.
        let like_values =
            value_format.filter(|&format| needs_fields.key && format == Format::Registry);
        let key_format =
            flags.key_format.or(Schema::implied_format(Side::Key, flags)).or(like_values);
        let decoder = |side, format: Option<Format>, needs_fields: bool| {
            let new = |format| Decoder::new(side, format, flags, config);
            let could_use_registry = format.is_none() && Schema::is_configured(config);
            let standby =
                (could_use_registry && needs_fields).then(|| new(Format::Registry).map(Box::new));
            let decoder = new(format.unwrap_or(Format::String))?;
            Ok::<_, String>(Arc::new(Decoder { could_use_registry, standby, ..decoder }))
        };
        Ok(Self {
            key: decoder(Side::Key, key_format, needs_fields.key)?,
            value: decoder(Side::Value, value_format, needs_fields.value)?,
        })
    }
}

/// The part of a record that a decoder reads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Key,
    Value,
}

impl Side {
    fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    /// Newer serializers can name the schema in a header, in place of a prefix.
    fn id_header<'a>(self, record: &RecordRef<'a>) -> Option<&'a [u8]> {
        let name = match self {
            Self::Key => "__key_schema_id",
            Self::Value => "__value_schema_id",
        };
        record.headers().filter(|header| header.key() == name.as_bytes()).last()?.value()
    }
}

/// Whether decoded JSON tells its decimals from strings, by [`DECIMAL_MARK`].
#[derive(Clone, Copy)]
enum Decimals {
    Plain,
    Marked,
}

/// Decodes keys, or values, in one format.
pub(crate) struct Decoder {
    side: Side,
    format: Format,
    schema: Option<Schema>,
    /// No format was asked for, but the client's properties name a registry.
    could_use_registry: bool,
    /// That registry, for the fields of what is not JSON. Its faults concern only such records.
    standby: Option<Result<Box<Decoder>, String>>,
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
#[cfg_attr(not(feature = "schemas"), expect(dead_code))]
enum Fault {
    /// The fault is this record's or its schema's; others may still decode.
    Undecodable(String),
    /// Nothing is known about the record, as when a registry is down, so going on would mislead.
    Fatal(String),
}

impl Decoder {
    fn new(
        side: Side,
        format: Format,
        flags: &DecodingFlags,
        config: &Properties,
    ) -> Result<Self, String> {
        Ok(Self {
            side,
            format,
            schema: Schema::resolve(side, format, flags, config)?,
            could_use_registry: false,
            standby: None,
            first_failure: OnceLock::new(),
        })
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// `key` or `value`.
    pub(crate) fn side(&self) -> &'static str {
        self.side.name()
    }

    pub(crate) fn could_use_registry(&self) -> bool {
        self.could_use_registry
    }

    /// Why the first record that was shown undecoded was, if any has been.
    pub(crate) fn first_failure(&self) -> Option<&str> {
        self.first_failure.get().map(String::as_str)
    }

    /// Decodes for output. A record that does not decode is [`Form::Failed`], and not an error.
    #[inline]
    pub(crate) fn decode<'a>(
        &self,
        record: &RecordView<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Decoded<'a>>, String> {
        let Some(stored) = self.stored(record) else { return Ok(None) };
        if self.format == Format::String {
            return Ok(Some(Decoded { bytes: stored, form: Form::Stored }));
        }
        let decoded = self.read(stored, record, Decimals::Plain, scratch)?;
        if let Form::Failed(reason) = &decoded.form {
            self.first_failure.get_or_init(|| reason.clone());
        }
        Ok(Some(decoded))
    }

    #[inline]
    pub(crate) fn stored<'a>(&self, record: &RecordRef<'a>) -> Option<&'a [u8]> {
        match self.side {
            Side::Key => record.key(),
            Side::Value => record.value(),
        }
    }

    /// Whether the record seems to name a registry's schema, whose id is seldom large.
    pub(crate) fn looks_framed(&self, record: &RecordRef<'_>) -> bool {
        match self.stored(record) {
            Some([0, 0, a, b, c, _, ..]) if a | b | c != 0 => true,
            stored => stored.is_some() && self.side.id_header(record).is_some(),
        }
    }

    /// The record's topic and headers help to name its schema.
    fn read<'a>(
        &self,
        stored: &'a [u8],
        record: &RecordView<'_>,
        decimals: Decimals,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Decoded<'a>, String> {
        let Some(schema) = &self.schema else { return Ok(self.spell(stored, scratch)) };
        scratch.clear();
        match schema.write(stored, record, decimals, scratch) {
            Ok(()) => Ok(Decoded { bytes: scratch, form: Form::Json(self.format) }),
            Err(Fault::Undecodable(why)) => Ok(Decoded { bytes: stored, form: Form::Failed(why) }),
            Err(Fault::Fatal(message)) => Err(message),
        }
    }

    /// Decodes a format that needs no schema.
    pub(crate) fn spell<'a>(&self, stored: &'a [u8], out: &'a mut Vec<u8>) -> Decoded<'a> {
        out.clear();
        match self.format {
            Format::Json => {
                return match json::compact(stored, out) {
                    Ok(()) => Decoded { bytes: out, form: Form::Json(self.format) },
                    Err(reason) => Decoded { bytes: stored, form: Form::Failed(reason) },
                };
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
            _ => return Decoded { bytes: stored, form: Form::Stored },
        }
        Decoded { bytes: out, form: Form::Text(self.format) }
    }

    /// Whether keys are stored just as they are typed.
    pub(crate) fn is_verbatim(&self) -> bool {
        matches!(self.format, Format::String | Format::Json)
    }

    /// The bytes that Kafka stores for a typed key.
    pub(crate) fn encode(&self, typed: &[u8]) -> Result<Vec<u8>, String> {
        let mut stored = Vec::new();
        self.encode_onto(typed, &mut stored).map(|()| stored)
    }

    pub(crate) fn encode_onto(&self, typed: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let text = str::from_utf8(typed).unwrap_or("?").trim();
        let (encoded, example) = match self.format {
            Format::String | Format::Json => {
                out.extend(typed);
                return Ok(());
            }
            Format::Hex => {
                let (digits, start) = (text.strip_prefix("0x").unwrap_or(text), out.len());
                out.resize(start + digits.len() / 2, 0);
                (hex::decode_to_slice(digits, &mut out[start..]).ok(), "00ff2a")
            }
            Format::Base64 => (BASE64_STANDARD.decode_vec(text, out).ok(), "AP8qAQ=="),
            Format::Int32 => (text.parse().ok().map(|n: i32| out.extend(n.to_be_bytes())), "42"),
            Format::Int64 => (text.parse().ok().map(|n: i64| out.extend(n.to_be_bytes())), "42"),
            Format::Uuid => (
                Uuid::try_parse(text).ok().map(|uuid| out.extend(uuid.as_bytes())),
                "123e4567-e89b-12d3-a456-426614174000",
            ),
            Format::Registry | Format::Avro | Format::Protobuf => {
                return Err(format!(
                    "a key cannot be typed as {}; match its fields with --key-where \
                     /POINTER=VALUE, or give its bytes with --key-format hex",
                    self.format
                ));
            }
        };
        encoded.ok_or_else(|| {
            format!("the key {} is not {}, such as {example}", escape::quoted(typed), self.format)
        })
    }
}
