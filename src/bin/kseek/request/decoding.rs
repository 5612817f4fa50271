//! From the decoding flags to the library's decoders.

use std::time::Duration;

use kseek::Properties;
use kseek::decode::{self, Decoded, Decoder, Decoders, Setting, Side, Windowing};

use super::keys::Key;
use super::probe::Probe;
use super::recipe::Recipe;
use super::schemas::Schemas;
use crate::failure::{Failure, Result};
use crate::flags::{DecodingFlags, Format, SearchFlags};
use crate::source::config::Config;
use crate::source::profile::Profile;
use crate::text::escape;

/// All that decoders are made from.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "schemas"), expect(dead_code, reason = "only a registry needs it all"))]
pub(crate) struct Given<'a> {
    pub(crate) flags: &'a DecodingFlags,
    pub(crate) properties: &'a Properties,
    pub(crate) timeout: Option<Duration>,
    pub(crate) profile: &'a Profile,
    /// `--memory`, which bounds what is built from one record.
    pub(crate) memory: Option<usize>,
    pub(crate) probe: Option<&'a Probe<'a>>,
}

impl<'a> Given<'a> {
    pub(crate) fn new(flags: &'a DecodingFlags, config: &'a Config, memory: Option<usize>) -> Self {
        let Config { properties, profile, .. } = config;
        Self { flags, properties, timeout: config.flags.timeout, profile, memory, probe: None }
    }
}

/// The decoders, and what the flags made them from.
#[derive(Clone)]
pub(crate) struct Decoding {
    pub(crate) decoders: Decoders,
    pub(crate) key: Choice,
    pub(crate) value: Choice,
    pub(crate) windowing: Option<Windowing>,
}

/// How one side is read.
#[derive(Clone)]
pub(crate) struct Choice {
    /// It is `string` if none was given.
    pub(crate) format: Format,
    /// No format was given, so each record says what it is.
    pub(crate) is_auto: bool,
    /// No format was given, and a registry decodes what names a schema.
    pub(crate) has_registry: bool,
    /// Why that registry cannot be used, which concerns only such records.
    pub(crate) registry_fault: Option<decode::Error>,
}

impl Choice {
    /// What `--json` says that a decoded key or value was stored as.
    pub(crate) fn encoding(&self) -> &'static str {
        if self.is_auto { Format::Registry } else { self.format }.name()
    }

    pub(crate) fn may_have_schema(&self) -> bool {
        self.format.needs_schema() || self.has_registry
    }
}

impl Decoding {
    pub(crate) fn resolve(given: Given<'_>) -> Result<Self> {
        let (flags, schemas) = (given.flags, Schemas::new(given));
        let value_format = flags.value_format.or(schemas.implied_format(Side::Value));
        let value_format = value_format.or(given.profile.value_format);
        // An internal value has an internal key.
        let internal = value_format.filter(|&it| it == Format::Internal);
        let key_format = flags.key_format.or(schemas.implied_format(Side::Key)).or(internal);
        let key_format = key_format.or(given.profile.key_format);

        let (keys, key) = choose(Side::Key, key_format, flags, &schemas)?;
        let (values, value) = choose(Side::Value, value_format, flags, &schemas)?;
        if schemas.has_framing() && !(key.may_have_schema() || value.may_have_schema()) {
            return Err(Failure::new(
                "--framing says how records name a schema, and none is given",
            )
            .hint("add --schema-registry URL, --avro-schema FILE or --proto FILE"));
        }

        let mut decoders = match given.probe {
            Some(probe) => Decoders::new()
                .with(probe.with_schema_id(keys)?)
                .with(probe.with_schema_id(values)?),
            None => Decoders::new().with(keys).with(values),
        };
        for header in &flags.header_format {
            decoders = decoders.with_header(&header.name, header.format);
        }
        if let Some(memory) = given.memory {
            decoders = decoders.memory(memory);
        }
        Ok(Self { decoders, key, value, windowing: flags.key_window.map(Windowing::from) })
    }

    /// `--format` and `--json` are for programs, which expect the bytes that the producer sent.
    pub(crate) fn for_output(mut self, flags: &SearchFlags) -> Self {
        if flags.report.json || flags.output.format.is_some() {
            let values = self.decoder(Side::Value).clone().keep_compressed();
            self.decoders = self.decoders.with(values);
        }
        if !flags.report.utc {
            self.decoders = self.decoders.local_time();
        }
        self
    }

    /// `--partitioner` hashes a key as it is typed, so no registry can give it another form.
    pub(crate) fn with_stored_keys(mut self) -> Self {
        if self.key.has_registry && self.windowing.is_none() {
            let keys = Decoder::auto(Side::Key).name_settings(flag_names(Side::Key));
            self.decoders = self.decoders.with(keys);
            self.key.has_registry = false;
        }
        self
    }

    #[inline]
    pub(crate) fn decoder(&self, side: Side) -> &Decoder {
        self.decoders.side(side)
    }

    #[inline]
    pub(crate) fn choice(&self, side: Side) -> &Choice {
        if side == Side::Key { &self.key } else { &self.value }
    }

    /// Whether the other has the same formats, and a registry where this has one.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        [Side::Key, Side::Value].into_iter().all(|side| {
            let (own, other) = (self.choice(side), other.choice(side));
            (own.format, own.is_auto, own.has_registry)
                == (other.format, other.is_auto, other.has_registry)
        })
    }

    /// How to make sense of a topic of Kafka's own, if no format was chosen for it.
    pub(crate) fn raw_internal_hint(&self, topic: &str) -> Option<String> {
        let is_raw = self.key.is_auto && self.value.is_auto;
        (is_raw && matches!(topic, "__consumer_offsets" | "__transaction_state")).then(|| {
            format!(
                "{topic} is read as stored; --value-format internal decodes its keys and values"
            )
        })
    }

    /// Whether the library knows a key by just what was typed.
    pub(crate) fn takes_keys_verbatim(&self) -> bool {
        self.key.format == Format::String && !self.key.has_registry
    }

    /// Appends what the library knows a typed key by.
    pub(crate) fn name_key(&self, typed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.decoder(Side::Key).name_key(typed, out).map_err(|why| {
            let failure = Failure::new(format!("the key {} is {why}", escape::quoted(typed)));
            match self.key.format.spelling() {
                Some(_) => failure,
                None => {
                    failure.hint(r#"type a key as kseek shows it, such as '{"id":42}' or '"text"'"#)
                }
            }
        })
    }

    /// A typed key, as a record that had it would show it.
    pub(crate) fn show_key<'a>(&self, key: Key<'a>, scratch: &'a mut Vec<u8>) -> Decoded<'a> {
        match self.key.format.spelling() {
            Some(decode::Format::String) => decode::Format::String.decode(key.typed, scratch),
            Some(format) => format.decode(key.name, scratch),
            None => decode::Format::Json.decode(key.typed, scratch),
        }
    }
}

fn choose(
    side: Side,
    asked: Option<Format>,
    flags: &DecodingFlags,
    schemas: &Schemas<'_>,
) -> Result<(Decoder, Choice)> {
    let mut recipe = Recipe::default();
    let mut choice = Choice {
        format: asked.unwrap_or(Format::String),
        is_auto: asked.is_none(),
        has_registry: asked.is_none() && schemas.has_registry(),
        registry_fault: None,
    };
    let mut decoder = match asked {
        None if choice.has_registry => {
            let registry = schemas.by_registry(side, &mut recipe)?;
            choice.registry_fault = registry.as_ref().err().cloned();
            Decoder::auto(side).fall_back_on(registry)
        }
        None => Decoder::auto(side),
        Some(format) => {
            recipe.add(format!("--{side}-format"), format);
            match format.plain() {
                Some(plain) => Decoder::new(side, plain),
                None if format == Format::Internal => Decoder::internal(side),
                None => schemas.decoder(side, format, &mut recipe)?,
            }
        }
    };
    if let Some(kind) = flags.key_window.filter(|_| side == Side::Key) {
        recipe.add_choice("--key-window", &kind);
        decoder = decoder.windowing(kind.into());
    }
    if let Some(charset) = flags.charset {
        recipe.add("--charset", charset);
        decoder = decoder.charset(charset);
    }
    Ok((decoder.index_label(&recipe.label()).name_settings(flag_names(side)), choice))
}

/// The flags that stand for the library's settings.
pub(super) fn flag_names(side: Side) -> impl Fn(Setting) -> Option<String> + Copy {
    let own = if side == Side::Key { "--key-" } else { "--" };
    move |setting| {
        Some(match setting {
            Setting::Format => format!("--{side}-format"),
            Setting::Framing => "--framing".into(),
            Setting::References => format!("{own}avro-schema"),
            Setting::Message => format!("{own}message"),
            Setting::SchemaIds => format!("{own}schema-id"),
            Setting::ImportFolders => "--proto-path".into(),
            Setting::Registry => "--schema-registry".into(),
            Setting::Credentials => "--schema-registry-user or --schema-registry-token".into(),
            Setting::Trust => "--schema-registry-ca".into(),
            Setting::Identity => "--schema-registry-cert".into(),
            Setting::Memory => "--memory".into(),
            _ => return None,
        })
    }
}
