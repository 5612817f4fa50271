//! One keyword argument, in the form in which `kseek._arguments` passes it on.

use std::fmt::Display;
use std::str::FromStr;

use pyo3::prelude::*;

use crate::error::{Failure, Result};

/// A keyword, and one value as the command's flag would have it. A list or a mapping arrives as one
/// argument for each of its items.
#[derive(FromPyObject)]
pub(crate) struct Argument {
    pub(crate) name: String,
    /// The item's key, if the value is from a mapping.
    pub(crate) key: Option<String>,
    value: Vec<u8>,
}

impl Argument {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.value
    }

    pub(crate) fn text(&self) -> Result<&str> {
        str::from_utf8(&self.value).map_err(|_| self.invalid("expected text"))
    }

    /// The key and the value of a mapping's item. Text that has no key is split at its first `=`.
    pub(crate) fn pair(&self) -> Result<(&str, &str)> {
        let text = self.text()?;
        let pair = self.key.as_deref().map(|key| (key, text)).or_else(|| text.split_once('='));
        pair.ok_or_else(|| self.invalid("expected a mapping, or NAME=VALUE"))
    }

    pub(crate) fn is_true(&self) -> Result<bool> {
        self.choice(&[("true", true), ("false", false)])
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.parse_with(str::parse)
    }

    pub(crate) fn parse_with<T, E: Display>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        parse(self.text()?).map_err(|why| self.invalid(why))
    }

    /// The value that has this name, in any case.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|&(name, _)| name));
            self.invalid(format!("expected one of {}", names.join(", ")))
        })
    }

    /// The error does not repeat the value, which may be a secret.
    pub(crate) fn invalid(&self, why: impl Display) -> Failure {
        Failure::argument(format!("{}: {why}", self.name))
    }

    pub(crate) fn unknown(&self) -> Failure {
        self.invalid("there is no such argument")
    }
}
