//! Makes the decoders for keys, values and headers from the options and the settings.
//!
//! A side is the key or the value. An encoding is a format such as `int64`, or a schema language
//! such as Avro. "Typed" means as a person writes it, such as `42` for a key that is stored as
//! eight bytes.

use super::inputs::DecoderInputs;
use super::options::{DecodingOptions, SideOptions};
use super::schemas::SchemaDecoders;
use super::stored_options::StoredOptions;
use crate::decode::{self, Decoder, Decoders, Side, Windowing};
use crate::search::encoding::Encoding;
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::escape;
use crate::search::probe::Probe;

/// The decoders of a [`Search`](crate::search::Search), and how they were chosen.
#[derive(Clone, Debug)]
pub struct Decoding {
    pub(crate) decoders: Decoders,
    pub(crate) key: SideEncoding,
    pub(crate) value: SideEncoding,
    pub(crate) windowing: Option<Windowing>,
}

/// How the keys or the values are decoded.
#[derive(Clone, Debug)]
pub(crate) struct SideEncoding {
    /// The encoding that was given, or `String` if none was.
    pub(crate) format: Encoding,
    /// Whether no encoding was given, so that the format is detected for each record.
    pub(crate) is_auto: bool,
    /// Whether no encoding was given, and a registry decodes the records that carry a schema id.
    pub(crate) has_registry: bool,
    /// Why that registry cannot be used. This matters only if some record carries a schema id.
    pub(crate) registry_error: Option<decode::Error>,
}

impl Decoding {
    /// Makes the decoders. If the options do not say which schema id a schema file is for, `probe`
    /// reads records to find the id. Pass no probe only to check the options.
    pub(crate) fn resolve(inputs: DecoderInputs<'_>, probe: Option<&Probe<'_>>) -> Result<Self> {
        let options = inputs.options;
        let schemas = SchemaDecoders::new(inputs);
        let value_format = options.side(Side::Value).chosen_encoding().or(inputs.encodings.value);
        // In Kafka's internal topics, keys are in the internal format too.
        let internal = value_format.filter(|&it| it == Encoding::Internal);
        let key_format =
            options.side(Side::Key).chosen_encoding().or(internal).or(inputs.encodings.key);

        let (mut keys, key, key_options) = make_decoder(Side::Key, key_format, options, &schemas)?;
        let (mut values, value, value_options) =
            make_decoder(Side::Value, value_format, options, &schemas)?;
        if options.framing.is_some() && !(key.may_have_schema() || value.may_have_schema()) {
            return Err(Error::new("a framing needs a schema, and none is given")
                .with_kind(ErrorKind::FramingWithoutSchema));
        }
        if let Some(probe) = probe {
            keys = probe.with_schema_id(keys)?;
            values = probe.with_schema_id(values)?;
        }
        if options.compare_json_keys {
            keys = keys.compare_json_keys();
        }
        if options.scalar_keys_by_value {
            keys = keys.scalar_keys_by_value();
        }
        if options.keep_compressed {
            values = values.keep_compressed();
        }

        let label = StoredOptions::of_record(key_options, value_options, &options.headers).label();
        let mut decoders = Decoders::new().with(keys).with(values).index_label(&label);
        for (name, format) in &options.headers {
            decoders = decoders.with_header(name, *format);
        }
        if let Some(memory) = options.memory {
            decoders = decoders.memory(memory);
        }
        if options.local_time {
            decoders = decoders.local_time();
        }
        Ok(Self { decoders, key, value, windowing: options.windowing })
    }

    /// Stops keys from falling back on the registry. A partitioner hashes the key's bytes as they
    /// were typed, so the key must not be matched in any other form.
    pub(crate) fn with_stored_keys(mut self, options: &DecodingOptions) -> Self {
        if self.key.has_registry && self.windowing.is_none() && !options.compare_json_keys {
            let keys = Decoder::auto(Side::Key).name_settings(options.setting_names(Side::Key));
            self.decoders = self.decoders.with(keys);
            self.key.has_registry = false;
        }
        self
    }

    /// The decoders of keys, values and headers.
    #[inline]
    pub fn decoders(&self) -> &Decoders {
        &self.decoders
    }

    /// The encoding that was chosen for a side, or `None` if the format is detected for each
    /// record.
    #[inline]
    pub fn encoding(&self, side: Side) -> Option<Encoding> {
        let side_encoding = self.side_encoding(side);
        (!side_encoding.is_auto).then_some(side_encoding.format)
    }

    /// The value of `key_encoding` or `value_encoding` in a record's JSON, for a side that was
    /// decoded. It is `registry` if no encoding was chosen.
    #[inline]
    pub fn encoding_name(&self, side: Side) -> &'static str {
        self.encoding(side).unwrap_or(Encoding::Registry).name()
    }

    /// Whether the side has no encoding, and a registry decodes its records that carry a schema id.
    pub fn falls_back_on_registry(&self, side: Side) -> bool {
        self.side_encoding(side).has_registry
    }

    /// Whether decoding a record may ask a registry for a schema.
    pub(crate) fn may_fetch_schemas(&self) -> bool {
        [&self.key, &self.value].iter().any(|it| it.has_registry || it.format == Encoding::Registry)
    }

    /// Whether a schema file or a registry reads the side.
    pub fn may_have_schema(&self, side: Side) -> bool {
        self.side_encoding(side).may_have_schema()
    }

    /// The kind of Kafka Streams window that keys end in, if any.
    #[inline]
    pub fn windowing(&self) -> Option<Windowing> {
        self.windowing
    }

    /// Whether this typed key is text, and is compared as text. If such a key is not found, it may
    /// still be stored in a binary form.
    pub(crate) fn is_text_key(&self, typed: &[u8]) -> bool {
        let is_text = str::from_utf8(typed).is_ok_and(|text| !text.contains(char::is_control));
        is_text && (self.key.is_auto || self.key.format == Encoding::Json)
    }

    /// The decoder of one side.
    #[inline]
    pub fn decoder(&self, side: Side) -> &Decoder {
        self.decoders.side(side)
    }

    #[inline]
    pub(crate) fn side_encoding(&self, side: Side) -> &SideEncoding {
        if side == Side::Key { &self.key } else { &self.value }
    }

    /// The decoders with which to [compare](crate::Query::compare_decoded) this topic with the
    /// topic that `other` decodes. If the two decode differently, neither topic's formats or
    /// schemas are used.
    pub(crate) fn for_comparison(&self, other: &Self) -> Decoders {
        if self.decodes_like(other) { self.decoders.clone() } else { Decoders::new() }
    }

    /// Whether both have the same encodings, and fall back on a registry for the same sides.
    fn decodes_like(&self, other: &Self) -> bool {
        [Side::Key, Side::Value].into_iter().all(|side| {
            let own = self.side_encoding(side);
            let other = other.side_encoding(side);
            (own.format, own.is_auto, own.has_registry)
                == (other.format, other.is_auto, other.has_registry)
        })
    }

    /// The name of a filter that applies `test` to decoded records. It includes the choices that
    /// can change a verdict. A registry is left out, since a saved copy has its schemas.
    pub(crate) fn filter_name(&self, test: &str, options: &DecodingOptions) -> String {
        let mut parts = vec![test.to_owned()];
        for side in [Side::Key, Side::Value] {
            parts.extend(self.encoding(side).map(|encoding| format!("{side}s in {encoding}")));
            let SideOptions { avro, proto, message, .. } = options.side(side);
            let files = avro.iter().chain(proto).filter_map(|path| path.file_name());
            parts.extend(files.map(|name| format!("{side} schema {}", name.display())));
            parts.extend(message.iter().map(|name| format!("{side} message {name}")));
        }
        parts.extend(
            options.headers.iter().map(|(name, format)| format!("header {name} in {format}")),
        );
        parts.extend(options.charset.map(|charset| format!("charset {charset}")));
        parts.extend(options.windowing.map(|windowing| format!("window {windowing:?}")));
        parts.extend(options.framing.map(|framing| format!("framing {framing:?}")));
        parts.join(", ")
    }

    /// Whether a key is looked up as exactly the bytes that were typed.
    pub fn takes_keys_verbatim(&self) -> bool {
        self.key.format == Encoding::String && !self.key.has_registry
    }

    /// Appends a typed key's name: the form in which a query compares keys.
    pub(crate) fn name_key(&self, typed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.decoder(Side::Key).name_key(typed, out).map_err(|why| {
            let failure = Error::new(format!("the key {} is {why}", escape::quoted(typed)));
            match self.key.format.text_format() {
                Some(_) => failure,
                None => failure
                    .with_hint(r#"type a key as kseek shows it, such as '{"id":42}' or '"text"'"#),
            }
        })
    }

    /// The names of a typed key's spellings, in the same order. There must be at least one.
    pub(crate) fn name_spellings(&self, spellings: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>> {
        if spellings.is_empty() {
            return Err(Error::new("a key needs at least one spelling"));
        }
        let name_of = |typed: &[u8]| {
            let mut name = Vec::new();
            self.name_key(typed, &mut name).map(|()| name)
        };
        spellings.iter().map(|it| name_of(it.as_ref())).collect()
    }
}

impl SideEncoding {
    fn may_have_schema(&self) -> bool {
        self.format.needs_schema() || self.has_registry
    }
}

/// Makes one side's decoder. `asked` is the encoding that the options or the profile give.
fn make_decoder(
    side: Side,
    asked: Option<Encoding>,
    options: &DecodingOptions,
    schemas: &SchemaDecoders<'_>,
) -> Result<(Decoder, SideEncoding, StoredOptions)> {
    // An index that is built with this decoder stores these options, so that it can be updated.
    let mut stored_options = StoredOptions::default();
    let mut side_encoding = SideEncoding {
        format: asked.unwrap_or(Encoding::String),
        is_auto: asked.is_none(),
        has_registry: asked.is_none() && schemas.has_registry(),
        registry_error: None,
    };
    let mut decoder = match asked {
        None if side_encoding.has_registry => {
            let registry = schemas.by_registry(side, &mut stored_options)?;
            side_encoding.registry_error = registry.as_ref().err().cloned();
            Decoder::auto(side).fall_back_on(registry)
        }
        None => Decoder::auto(side),
        Some(format) => {
            stored_options.add(format!("--{side}-format"), format);
            match format.plain() {
                Some(plain) => Decoder::new(side, plain),
                None if format == Encoding::Internal => Decoder::internal(side),
                None => schemas.decoder(side, format, &mut stored_options)?,
            }
        }
    };
    if side == Side::Key
        && let Some(windowing) = options.windowing
    {
        stored_options.add("--key-window", windowing.name());
        decoder = decoder.windowing(windowing);
    }
    if let Some(charset) = options.charset {
        stored_options.add("--charset", charset);
        decoder = decoder.charset(charset);
    }
    Ok((
        decoder.index_label(&stored_options.label()).name_settings(options.setting_names(side)),
        side_encoding,
        stored_options,
    ))
}
