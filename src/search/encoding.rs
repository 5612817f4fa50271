//! The names of the formats that keys and values can be stored in.

use std::fmt;

use crate::decode::Format;

/// How keys or values are stored: in a [`Format`], or in a form that needs a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// Text: the bytes are shown as they are stored.
    String,
    /// Any bytes, shown as two hexadecimal digits each.
    Hex,
    /// Any bytes, shown in base64 with padding.
    Base64,
    /// Four bytes, big-endian and signed.
    Int32,
    /// Eight bytes, big-endian and signed.
    Int64,
    /// Eight bytes of floating point.
    Double,
    /// Sixteen bytes.
    Uuid,
    /// JSON.
    Json,
    /// MessagePack.
    Msgpack,
    /// The format that a Schema Registry gives for the record's schema id.
    Registry,
    /// Avro, by a schema file or a registry.
    Avro,
    /// Protobuf, by a schema file or a registry.
    Protobuf,
    /// What Kafka keeps in `__consumer_offsets` and `__transaction_state`.
    Internal,
}

impl Encoding {
    /// Every encoding.
    pub const ALL: &[Self] = &[
        Self::String,
        Self::Hex,
        Self::Base64,
        Self::Int32,
        Self::Int64,
        Self::Double,
        Self::Uuid,
        Self::Json,
        Self::Msgpack,
        Self::Registry,
        Self::Avro,
        Self::Protobuf,
        Self::Internal,
    ];

    /// The encoding of this [name](Self::name), in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|encoding| encoding.name().eq_ignore_ascii_case(name))
    }

    /// The format, or `None` if the encoding needs a schema or is Kafka's internal one.
    pub(super) fn plain(self) -> Option<Format> {
        Some(match self {
            Self::String => Format::String,
            Self::Hex => Format::Hex,
            Self::Base64 => Format::Base64,
            Self::Int32 => Format::Int32,
            Self::Int64 => Format::Int64,
            Self::Double => Format::Double,
            Self::Uuid => Format::Uuid,
            Self::Json => Format::Json,
            Self::Msgpack => Format::MessagePack,
            Self::Registry | Self::Avro | Self::Protobuf | Self::Internal => return None,
        })
    }

    pub(super) fn needs_schema(self) -> bool {
        matches!(self, Self::Registry | Self::Avro | Self::Protobuf)
    }

    /// The format, if it shows bytes as plain text and not as JSON. Headers can have only such
    /// formats.
    pub fn text_format(self) -> Option<Format> {
        match self {
            Self::Json | Self::Msgpack => None,
            _ => self.plain(),
        }
    }

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match (self, self.plain()) {
            (_, Some(plain)) => plain.name(),
            (Self::Avro, _) => "avro",
            (Self::Protobuf, _) => "protobuf",
            (Self::Internal, _) => "internal",
            _ => "registry",
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
