//! The flags that say how keys, values and headers are read.

use std::fmt;
use std::str::FromStr;

use clap::{Args, ValueEnum};
use kseek::decode;

#[derive(Args)]
#[command(next_help_heading = "Decoding")]
pub(crate) struct DecodingFlags {
    /// How keys are typed and shown [default: by the schema that they name, or as text]
    #[arg(long, value_name = "FORMAT")]
    pub(crate) key_format: Option<Format>,
    /// How values are shown and filtered; string is the stored bytes, registry any format that a
    /// Schema Registry describes, and internal is for __consumer_offsets and __transaction_state
    #[arg(long, value_name = "FORMAT")]
    pub(crate) value_format: Option<Format>,
    /// How a header is typed and shown: string, hex, base64, int32, int64, double or uuid;
    /// repeatable
    #[arg(long, value_name = "NAME=FORMAT", hide_short_help = true)]
    pub(crate) header_format: Vec<HeaderFormat>,
    /// The encoding of keys, values and key lists that are not UTF-8, such as gbk or latin1
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub(crate) charset: Option<decode::Charset>,
    /// Keys end in a Kafka Streams window of this kind
    #[arg(long, value_name = "KIND", hide_short_help = true)]
    pub(crate) key_window: Option<KeyWindow>,
    #[cfg(feature = "schemas")]
    #[command(flatten)]
    pub(crate) schemas: super::schemas::SchemaFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    String,
    Hex,
    Base64,
    Int32,
    Int64,
    Double,
    Uuid,
    Json,
    Msgpack,
    Registry,
    Avro,
    Protobuf,
    Internal,
}

impl Format {
    /// `None` if the bytes alone do not say enough.
    pub(crate) fn plain(self) -> Option<decode::Format> {
        Some(match self {
            Self::String => decode::Format::String,
            Self::Hex => decode::Format::Hex,
            Self::Base64 => decode::Format::Base64,
            Self::Int32 => decode::Format::Int32,
            Self::Int64 => decode::Format::Int64,
            Self::Double => decode::Format::Double,
            Self::Uuid => decode::Format::Uuid,
            Self::Json => decode::Format::Json,
            Self::Msgpack => decode::Format::MessagePack,
            Self::Registry | Self::Avro | Self::Protobuf | Self::Internal => return None,
        })
    }

    pub(crate) fn needs_schema(self) -> bool {
        matches!(self, Self::Registry | Self::Avro | Self::Protobuf)
    }

    /// As [`plain`](Self::plain), for the formats that spell bytes and are not shown as JSON.
    pub(crate) fn spelling(self) -> Option<decode::Format> {
        self.plain().filter(|_| !matches!(self, Self::Json | Self::Msgpack))
    }

    pub(crate) fn name(self) -> &'static str {
        match (self, self.plain()) {
            (_, Some(plain)) => plain.name(),
            (Self::Avro, _) => "avro",
            (Self::Protobuf, _) => "protobuf",
            (Self::Internal, _) => "internal",
            _ => "registry",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum KeyWindow {
    Time,
    Session,
    Changelog,
}

impl From<KeyWindow> for decode::Windowing {
    fn from(kind: KeyWindow) -> Self {
        match kind {
            KeyWindow::Time => Self::Time,
            KeyWindow::Session => Self::Session,
            KeyWindow::Changelog => Self::Changelog,
        }
    }
}

#[derive(Clone)]
pub(crate) struct HeaderFormat {
    pub(crate) name: String,
    pub(crate) format: decode::Format,
}

impl FromStr for HeaderFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.rsplit_once('=').and_then(|(name, format)| {
            let format = Format::from_str(format, false).ok()?.spelling()?;
            Some(Self { name: name.into(), format })
        });
        parsed.ok_or(
            "expected a header's name and string, hex, base64, int32, int64, double or uuid, such \
             as retries=int32",
        )
    }
}
