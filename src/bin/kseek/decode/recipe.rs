//! All that a decoder's output depends on, and no secret: what an index remembers of it.

use std::fmt;

use clap::Parser;
use kseek::Properties;
use serde_json::{Value, json};

use super::{Decoder, Schema};
use crate::flags::{DecodingFlags, Format};

/// Raise it when some record gets other terms than before, so that older indexes are not used.
const VERSION: u32 = 1;

/// Two decoders with equal recipes read every record alike.
#[derive(Default)]
pub(crate) struct Recipe {
    /// Arguments that ask for this decoder.
    pub(super) flags: Vec<String>,
    /// Of the schema files, which may change under the same names.
    pub(super) digest: Option<u64>,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Remembered {
    #[command(flatten)]
    decoding: DecodingFlags,
    #[arg(short = 'X')]
    properties: Vec<String>,
}

impl Decoder {
    /// `flags` and `config` are those that it was resolved from.
    pub(crate) fn recipe(
        &self,
        flags: &DecodingFlags,
        config: &Properties,
    ) -> Result<Recipe, String> {
        let mut recipe = Recipe::default();
        if self.format != Format::String {
            recipe.flags.push(format!("--{}-format={}", self.side(), self.format));
        }
        let standby = self.standby.as_ref().map(Result::as_ref).transpose()?;
        if let Some(schema) = &standby.map_or(self, |it| it).schema {
            schema.describe(flags, config, &mut recipe)?;
        }
        Ok(recipe)
    }
}

impl Recipe {
    pub(crate) fn to_settings(&self) -> String {
        let digest = self.digest.map(|digest| format!("{digest:016x}"));
        json!({ "version": VERSION, "flags": self.flags, "digest": digest }).to_string()
    }

    /// Reads the flags of any version, which are all that it takes to build the index again.
    pub(crate) fn from_settings(settings: &str) -> Option<Self> {
        let flags = serde_json::from_str::<Value>(settings).ok()?.get_mut("flags")?.take();
        Some(Self { flags: serde_json::from_value(flags).ok()?, digest: None })
    }

    pub(crate) fn flags(&self) -> &[String] {
        &self.flags
    }

    /// The flags and properties to resolve the decoder from. Only the means of logging in to a
    /// registry are taken from this run's own.
    pub(crate) fn restore(
        &self,
        own_flags: &DecodingFlags,
        own_config: &Properties,
    ) -> Result<(DecodingFlags, Properties), String> {
        let Remembered { mut decoding, properties } = Remembered::try_parse_from(&self.flags)
            .map_err(|_| format!("this kseek does not know the flags {self}"))?;
        let mut config = Properties::new();
        for (key, value) in properties.iter().filter_map(|setting| setting.split_once('=')) {
            config.set(key, value);
        }
        Schema::lend_login((own_flags, own_config), (&mut decoding, &mut config))?;
        Ok((decoding, config))
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.flags.join(" "))
    }
}
