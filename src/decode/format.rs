//! The formats that need no schema, such as hex and int64, and [`Decoded`], the result of decoding.

use std::fmt;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::error::{Error, ErrorKind, Result};
use super::field::Side;
use super::memory::{MemoryLimit, MemoryTracker};
use super::schema::SchemaId;
use super::visit::{JsonWriter, Style, Visitor};

/// A way to show bytes as text, without a schema. `Display` gives its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The bytes as they are stored. They still have fields if they are JSON.
    String,
    /// Two hexadecimal digits for each byte.
    Hex,
    /// Base64 with the standard alphabet and padding.
    Base64,
    /// Four bytes, big-endian and signed.
    Int32,
    /// Eight bytes, big-endian and signed.
    Int64,
    /// Eight bytes, as Java's `DoubleSerializer` writes them.
    Double,
    /// Sixteen bytes.
    Uuid,
    /// JSON, with the white space between its tokens dropped.
    Json,
    /// MessagePack, as the nearest JSON. Without the feature `msgpack`, every record fails to
    /// decode.
    MessagePack,
}

/// A key or a value, as it is shown and searched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) form: Form,
    pub(super) error: Option<Error>,
    pub(super) schema_id: Option<SchemaId>,
    pub(super) encoding: Option<&'static str>,
}

/// What the bytes of a [`Decoded`] are. *Stored* bytes are those that Kafka holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// The stored bytes. No decoding was asked for, or their length does not suit the format, or
    /// they [failed](Decoded::error) to decode.
    Stored,
    /// The stored bytes after decompression, or after conversion from a charset.
    Converted,
    /// ASCII text for the stored bytes, such as hex digits or a number.
    Text,
    /// One line of JSON.
    Json,
}

impl Format {
    /// Decodes any bytes, such as a header's value, in this format. The result may borrow from
    /// `scratch`.
    #[inline]
    pub fn decode<'a>(self, stored: &'a [u8], scratch: &'a mut Vec<u8>) -> Decoded<'a> {
        self.decode_with_limit(stored, scratch, &MemoryTracker::new(&MemoryLimit::new(usize::MAX)))
    }

    /// Like [`decode`](Self::decode), under a memory limit.
    #[inline]
    pub(super) fn decode_with_limit<'a>(
        self,
        stored: &'a [u8],
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Decoded<'a> {
        scratch.clear();
        match self {
            _ if self.decodes_to_json() => {
                return match self.visit(
                    stored,
                    tracker,
                    &mut JsonWriter::new(scratch, Style::Display, tracker),
                ) {
                    Ok(()) => self.decoded(scratch, Form::Json),
                    Err(error) => Decoded::failed(stored, error),
                };
            }
            // These two guards count the output's memory. If it is refused, the tracker remembers
            // that, and the caller's memory limit reports the error.
            Self::Hex if tracker.add(stored.len() * 2).is_ok() => {
                scratch.resize(stored.len() * 2, 0);
                hex::encode_to_slice(stored, scratch).expect("the buffer was sized for it");
            }
            Self::Base64 if tracker.add(stored.len().div_ceil(3) * 4).is_ok() => {
                scratch.resize(stored.len().div_ceil(3) * 4, 0);
                BASE64_STANDARD.encode_slice(stored, scratch).expect("the buffer was sized for it");
            }
            Self::Int32 if let Ok(bytes) = stored.try_into() => {
                _ = write!(scratch, "{}", i32::from_be_bytes(bytes));
            }
            Self::Int64 if let Ok(bytes) = stored.try_into() => {
                _ = write!(scratch, "{}", i64::from_be_bytes(bytes));
            }
            Self::Double if let Ok(bytes) = stored.try_into() => match f64::from_be_bytes(bytes) {
                f64::INFINITY => scratch.extend(b"Infinity"),
                f64::NEG_INFINITY => scratch.extend(b"-Infinity"),
                double => _ = write!(scratch, "{double:?}"),
            },
            Self::Uuid if let Ok(uuid) = Uuid::from_slice(stored) => _ = write!(scratch, "{uuid}"),
            _ => return Decoded::new(stored, Form::Stored),
        }
        self.decoded(scratch, Form::Text)
    }

    #[inline]
    fn decoded(self, bytes: &[u8], form: Form) -> Decoded<'_> {
        Decoded { encoding: Some(self.name()), ..Decoded::new(bytes, form) }
    }

    /// The inverse of [`decode`](Self::decode): appends the bytes that Kafka stores for text that a
    /// user typed in this format.
    ///
    /// # Errors
    ///
    /// If `typed` is not valid in this format. Nothing is appended then.
    pub fn encode(self, typed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        // `?` is valid in no format that parses `text`, so invalid UTF-8 gets the usual error.
        let text = str::from_utf8(typed).unwrap_or("?").trim();
        let start = out.len();
        let (encoded, example) = match self {
            Self::String | Self::Json => {
                out.extend(typed);
                return Ok(());
            }
            Self::Hex => {
                let digits = text.strip_prefix("0x").unwrap_or(text);
                out.resize(start + digits.len() / 2, 0);
                (hex::decode_to_slice(digits, &mut out[start..]).ok(), "00ff2a")
            }
            Self::Base64 => (BASE64_STANDARD.decode_vec(text, out).ok(), "AP8qAQ=="),
            Self::Int32 => (text.parse().ok().map(|n: i32| out.extend(n.to_be_bytes())), "42"),
            Self::Int64 => (text.parse().ok().map(|n: i64| out.extend(n.to_be_bytes())), "42"),
            Self::Double => (text.parse().ok().map(|n: f64| out.extend(n.to_be_bytes())), "1.5"),
            Self::MessagePack => {
                return Err(Error::new(
                    ErrorKind::Syntax,
                    "a value can be stored as MessagePack in several ways, so it cannot be encoded",
                ));
            }
            Self::Uuid => (
                Uuid::try_parse(text).ok().map(|uuid| out.extend(uuid.as_bytes())),
                "123e4567-e89b-12d3-a456-426614174000",
            ),
        };
        encoded.ok_or_else(|| {
            out.truncate(start);
            Error::new(ErrorKind::Syntax, format!("not {self}, such as {example}"))
        })
    }

    /// The format's name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Hex => "hex",
            Self::Base64 => "base64",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Double => "double",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::MessagePack => "msgpack",
        }
    }

    /// Decodes a key or a value. A value whose length does not suit the format gets an error. A key
    /// does not, since a topic's keys are often of several kinds.
    #[inline]
    pub(super) fn decode_key_or_value<'a>(
        self,
        side: Side,
        stored: &'a [u8],
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Decoded<'a> {
        match self.decode_with_limit(stored, scratch, tracker) {
            _ if (self, side) == (Self::Uuid, Side::Value) && is_uuid_text(stored) => {
                self.decoded(stored, Form::Text)
            }
            Decoded { form: Form::Stored, error: None, .. }
                if side == Side::Value && self != Self::String =>
            {
                let reason = format!("not {self}: it has {} bytes", stored.len());
                Decoded::failed(stored, Error::undecodable(reason))
            }
            decoded => decoded,
        }
    }

    /// Whether the format decodes to JSON, and so can have fields.
    #[inline]
    pub(super) fn decodes_to_json(self) -> bool {
        matches!(self, Self::Json | Self::MessagePack)
    }

    /// Decodes the bytes, and reports each value in them to `visitor`. The format must be JSON or
    /// MessagePack.
    pub(super) fn visit(
        self,
        stored: &[u8],
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        if self == Self::MessagePack {
            return Ok(super::msgpack::visit(stored, tracker, visitor)?);
        }
        visitor.json(stored).map_err(Error::undecodable)
    }
}

/// Whether the bytes are a UUID as hyphenated text, which is how Kafka's `UUIDSerializer` writes
/// one.
pub(super) fn is_uuid_text(stored: &[u8]) -> bool {
    stored.len() == Hyphenated::LENGTH && Uuid::try_parse_ascii(stored).is_ok()
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl<'a> Decoded<'a> {
    /// The decoded text, or the stored bytes.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What the [bytes](Self::bytes) are.
    #[inline]
    pub fn form(&self) -> Form {
        self.form
    }

    /// What the bytes were decoded from: a [format's name](Format::name), `avro`, `protobuf`,
    /// `registry` or `internal`. This is `None` for bytes that are [stored](Form::Stored) or only
    /// [converted](Form::Converted).
    #[inline]
    pub fn encoding(&self) -> Option<&'static str> {
        self.encoding
    }

    /// Why the key or value did not decode, if it did not.
    #[inline]
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The schema id in the record's first bytes or header, if it has one.
    #[inline]
    pub fn schema_id(&self) -> Option<SchemaId> {
        self.schema_id
    }

    #[inline]
    pub(super) fn new(bytes: &'a [u8], form: Form) -> Self {
        Self { bytes, form, error: None, schema_id: None, encoding: None }
    }

    pub(super) fn failed(stored: &'a [u8], error: Error) -> Self {
        Self { error: Some(error), ..Self::new(stored, Form::Stored) }
    }
}
