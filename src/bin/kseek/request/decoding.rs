//! From the decoding flags to the library's decoders.

use std::time::Duration;

use kseek::Properties;
use kseek::decode::{self, Decoded, Decoder, Decoders, Field, Setting, Side, Windowing};

use super::keys::Key;
use super::recipe::Recipe;
use super::schemas::Schemas;
use crate::failure::{Failure, Result};
use crate::flags::{DecodingFlags, Format, KeyWindow};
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
    pub(crate) profile: Option<&'a Profile>,
    /// `--memory`, which bounds what is built from one record.
    pub(crate) memory: Option<usize>,
}

impl<'a> Given<'a> {
    pub(crate) fn new(flags: &'a DecodingFlags, config: &'a Config, memory: Option<usize>) -> Self {
        let Config { properties, profile, .. } = config;
        Self { flags, properties, timeout: config.flags.timeout, profile: profile.as_ref(), memory }
    }
}

/// Whether the fields of keys and of values, and keys' windows, will be looked at.
#[derive(Clone, Copy, Default)]
pub(crate) struct NeedsFields {
    pub(crate) key: bool,
    pub(crate) value: bool,
    pub(crate) window: bool,
}

impl NeedsFields {
    pub(crate) fn of<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Self {
        Self::default().and(fields)
    }

    pub(crate) fn and<'a>(mut self, fields: impl IntoIterator<Item = &'a Field>) -> Self {
        for field in fields {
            self.key |= matches!(field, Field::Within(Side::Key, _));
            self.value |= matches!(field, Field::Within(Side::Value, _));
            self.window |= matches!(field, Field::WindowStart | Field::WindowEnd);
        }
        self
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
    pub(crate) format: Format,
    /// No format was asked for, but the client's properties name a registry, which then reads the
    /// fields of what is not JSON.
    pub(crate) could_use_registry: bool,
    /// Why that registry cannot be used, which concerns only such records.
    pub(crate) registry_fault: Option<decode::Error>,
}

impl Choice {
    fn may_have_schema(&self) -> bool {
        self.format.needs_schema() || self.could_use_registry
    }
}

impl Decoding {
    pub(crate) fn resolve(given: Given<'_>, needs_fields: NeedsFields) -> Result<Self> {
        let (flags, schemas) = (given.flags, Schemas::new(given));
        let value_format = flags.value_format.or(schemas.implied_format(Side::Value));
        let value_format = value_format.or_else(|| given.profile?.value_format);
        // Whoever asks for a key's fields, with a registry at hand, means it to decode keys too.
        // An internal value has an internal key.
        let like_values = value_format
            .filter(|&it| it == Format::Internal || (needs_fields.key && it == Format::Registry));
        let key_format = flags.key_format.or(schemas.implied_format(Side::Key)).or(like_values);
        let key_format = key_format.or_else(|| given.profile?.key_format);
        // A cluster's registry need not describe all its topics, so text is left as it is.
        let shows_framed =
            value_format.is_none() && given.profile.is_some() && schemas.has_registry();

        let (mut keys, key, mut recipe) =
            choose(Side::Key, key_format, needs_fields.key, &schemas)?;
        if needs_fields.window && flags.key_window.is_none() {
            return Err(Failure::new("keys are not read as having a window")
                .hint("add --key-window time, or --key-window session"));
        }
        let windowing = flags.key_window.map(|kind| {
            recipe.add_choice("--key-window", &kind);
            match kind {
                KeyWindow::Time => Windowing::Time,
                KeyWindow::Session => Windowing::Session,
            }
        });
        keys = windowing.into_iter().fold(keys, Decoder::windowing).index_label(&recipe.label());
        let (mut values, mut value, recipe) =
            choose(Side::Value, value_format, needs_fields.value || shows_framed, &schemas)?;
        if shows_framed {
            (values, value.format, value.could_use_registry) =
                (values.show_fallback(), Format::Registry, false);
        }

        if schemas.has_framing() && ![&key, &value].into_iter().any(Choice::may_have_schema) {
            return Err(Failure::new(
                "--framing says how records name a schema, and none is given",
            )
            .hint("add --schema-registry URL, --avro-schema FILE or --proto FILE"));
        }

        let mut decoders = Decoders::new().with(keys).with(values.index_label(&recipe.label()));
        for header in &flags.header_format {
            decoders = decoders.with_header(&header.name, header.format);
        }
        if let Some(memory) = given.memory {
            decoders = decoders.memory(memory);
        }
        Ok(Self { decoders, key, value, windowing })
    }

    #[inline]
    pub(crate) fn decoder(&self, side: Side) -> &Decoder {
        self.decoders.side(side)
    }

    #[inline]
    pub(crate) fn choice(&self, side: Side) -> &Choice {
        if side == Side::Key { &self.key } else { &self.value }
    }

    /// Whether this side is shown and searched as it is stored.
    pub(crate) fn is_stored(&self, side: Side) -> bool {
        self.choice(side).format == Format::String
            && (side == Side::Value || self.windowing.is_none())
    }

    /// How to make sense of a topic of Kafka's own, if no format was chosen for it.
    pub(crate) fn raw_internal_hint(&self, topic: &str) -> Option<String> {
        let is_raw = matches!(
            (self.key.format, self.value.format),
            (Format::String, Format::String | Format::Registry)
        );
        (is_raw && matches!(topic, "__consumer_offsets" | "__transaction_state")).then(|| {
            format!(
                "{topic} is read as stored; --value-format internal decodes its keys and values"
            )
        })
    }

    /// Whether the library knows a key by just what was typed.
    pub(crate) fn takes_keys_verbatim(&self) -> bool {
        matches!(self.key.format, Format::String | Format::Json)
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
            Some(format) => format.decode(key.name, scratch),
            None => decode::Format::Json.decode(key.typed, scratch),
        }
    }
}

fn choose(
    side: Side,
    asked: Option<Format>,
    needs_fields: bool,
    schemas: &Schemas<'_>,
) -> Result<(Decoder, Choice, Recipe)> {
    let (format, mut recipe) = (asked.unwrap_or(Format::String), Recipe::default());
    if format != Format::String {
        recipe.add(format!("--{side}-format"), format);
    }
    let mut decoder = match format.plain() {
        Some(plain) => Decoder::new(side, plain),
        None if format == Format::Internal => Decoder::internal(side),
        None => schemas.decoder(side, format, &mut recipe)?,
    };
    let (could_use_registry, mut registry_fault) =
        (asked.is_none() && schemas.has_registry(), None);
    if could_use_registry && needs_fields {
        let fallback = schemas.by_registry(side, &mut recipe)?;
        registry_fault = fallback.as_ref().err().cloned();
        decoder = decoder.fall_back_on(fallback);
    }
    let decoder = decoder.name_settings(flag_names(side));
    Ok((decoder, Choice { format, could_use_registry, registry_fault }, recipe))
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
            Setting::ImportFolders => "--proto-path".into(),
            Setting::Credentials => "--schema-registry-user or --schema-registry-token".into(),
            Setting::Trust => "--schema-registry-ca".into(),
            Setting::Identity => "--schema-registry-cert".into(),
            Setting::Memory => "--memory".into(),
            _ => return None,
        })
    }
}
