//! The flags that ask for a decoder, with no secret: what an index remembers of it.

use std::fmt::{self, Display};

use clap::{Parser, ValueEnum};
use kseek::Properties;
use kseek::decode::{Decoder, Setting};

use super::decoding::{Given, flag_names};
use super::schemas::Schemas;
use crate::failure::Result;
use crate::flags::DecodingFlags;

#[derive(Default)]
pub(crate) struct Recipe(Vec<String>);

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Remembered {
    #[command(flatten)]
    decoding: DecodingFlags,
    #[arg(short = 'X')]
    properties: Vec<String>,
}

impl Recipe {
    pub(super) fn add(&mut self, flag: impl Display, value: impl Display) {
        self.0.push(format!("{flag}={value}"));
    }

    pub(super) fn add_choice(&mut self, flag: &str, choice: &impl ValueEnum) {
        choice.to_possible_value().into_iter().for_each(|it| self.add(flag, it.get_name()));
    }

    pub(super) fn label(&self) -> String {
        serde_json::Value::from(&self.0[..]).to_string()
    }

    /// `None` for an index that another program made.
    pub(crate) fn from_settings(settings: &str) -> Option<Self> {
        let (_hash, label) = settings.split_once(' ')?;
        serde_json::from_str(label).ok().map(Self)
    }

    pub(crate) fn flags(&self) -> &[String] {
        &self.0
    }

    /// The flags and properties to resolve the decoder from. Only the means of logging in to a
    /// registry are taken from this run's own.
    pub(crate) fn restore(&self, own: Given<'_>) -> Result<(DecodingFlags, Properties)> {
        let Remembered { mut decoding, properties } = Remembered::try_parse_from(&self.0)
            .map_err(|_| format!("this kseek does not know the flags {self}"))?;
        let mut config = Properties::new();
        for (key, value) in properties.iter().filter_map(|setting| setting.split_once('=')) {
            config.set(key, value);
        }
        Schemas::new(own).lend_login(&mut decoding, &mut config)?;
        Ok((decoding, config))
    }

    /// The remembered registry's URLs, if this run names another.
    pub(crate) fn other_registry(&self, own: Given<'_>) -> Result<Option<&str>> {
        let Some(urls) = self.registry() else { return Ok(None) };
        Ok(Schemas::new(own).names_other_registry(urls)?.then_some(urls))
    }

    /// Has a restored decoder's errors say how to log in to the remembered registry. The usual flags
    /// are not enough, since their login is for the registry that this run names.
    pub(crate) fn explain_login(&self, decoder: Decoder, index: &str) -> Decoder {
        let Some(urls) = self.registry() else { return decoder };
        let usual = flag_names(decoder.side());
        let advice = format!(
            "--schema-registry {urls} with its login, since the index on {index} remembers that \
             registry; or give --on {index} to build the index with another"
        );
        decoder.name_settings(move |setting| match setting {
            Setting::Credentials => Some(advice.clone()),
            _ => usual(setting),
        })
    }

    fn registry(&self) -> Option<&str> {
        self.0.iter().find_map(|flag| flag.strip_prefix("-Xschema.registry.url="))
    }
}

impl Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}
