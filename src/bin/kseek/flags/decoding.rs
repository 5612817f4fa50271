//! The flags that say how keys, values and headers are read.

use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kseek::decode::{self, Setting, Side, Windowing};
use kseek::search::{DecodingOptions, Encoding};

use super::schemas::SchemaFlags;

#[derive(Args)]
#[command(next_help_heading = "Decoding")]
pub(crate) struct DecodingFlags {
    /// How keys are typed and shown [default: by their schema id, or as text]
    #[arg(long, value_name = "FORMAT", value_parser = one_of(Encoding::ALL, Encoding::name))]
    pub(crate) key_format: Option<Encoding>,
    /// How values are shown and filtered; string is the stored bytes, registry any format that a
    /// Schema Registry describes, and internal is for __consumer_offsets and __transaction_state
    #[arg(long, value_name = "FORMAT", value_parser = one_of(Encoding::ALL, Encoding::name))]
    pub(crate) value_format: Option<Encoding>,
    /// How a header is typed and shown: string, hex, base64, int32, int64, double or uuid;
    /// repeatable
    #[arg(long, value_name = "NAME=FORMAT", hide_short_help = true)]
    pub(crate) header_format: Vec<HeaderFormat>,
    /// The encoding of keys, values and key lists that are not UTF-8, such as gbk or latin1
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub(crate) charset: Option<decode::Charset>,
    /// Keys end in a Kafka Streams window of this kind
    #[arg(long, value_name = "KIND", hide_short_help = true)]
    #[arg(value_parser = one_of(Windowing::ALL, Windowing::name))]
    pub(crate) key_window: Option<Windowing>,
    #[command(flatten)]
    schemas: SchemaFlags,
}

impl DecodingFlags {
    /// `memory` is `--memory`, which bounds what is built from one record.
    pub(crate) fn options(&self, memory: Option<usize>) -> DecodingOptions {
        let mut options = self.schemas.apply(DecodingOptions::new().name_settings(flag_name));
        if let Some(encoding) = self.key_format {
            options = options.encoding(Side::Key, encoding);
        }
        if let Some(encoding) = self.value_format {
            options = options.encoding(Side::Value, encoding);
        }
        for header in &self.header_format {
            options = options.header_format(&header.name, header.format);
        }
        if let Some(charset) = self.charset {
            options = options.charset(charset);
        }
        if let Some(kind) = self.key_window {
            options = options.key_window(kind);
        }
        if let Some(bytes) = memory {
            options = options.memory(bytes);
        }
        options
    }
}

/// Parses the name of one of `all`.
fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&it| name(it))).map(move |text| {
        *all.iter().find(|&&it| name(it) == text).expect("it is one of the possible values")
    })
}

/// The flag by which error messages refer to one of the library's decoding settings.
fn flag_name(side: Side, setting: Setting) -> Option<String> {
    let prefix = if side == Side::Key { "--key-" } else { "--" };
    Some(match setting {
        Setting::Format => format!("--{side}-format"),
        Setting::Framing => "--framing".into(),
        Setting::References => format!("{prefix}avro-schema"),
        Setting::Message => format!("{prefix}message"),
        Setting::SchemaIds => format!("{prefix}schema-id"),
        Setting::ImportFolders => "--proto-path".into(),
        Setting::Registry => "--schema-registry".into(),
        Setting::Credentials => "--schema-registry-user or --schema-registry-token".into(),
        Setting::Trust => "--schema-registry-ca".into(),
        Setting::Identity => "--schema-registry-cert".into(),
        Setting::Memory => "--memory".into(),
        Setting::IndexField => "--on".into(),
        _ => return None,
    })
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
            let format =
                Encoding::from_name(format).filter(|it| it.name() == format)?.text_format()?;
            Some(Self { name: name.into(), format })
        });
        parsed.ok_or(
            "expected a header's name and string, hex, base64, int32, int64, double or uuid, such \
             as retries=int32",
        )
    }
}
