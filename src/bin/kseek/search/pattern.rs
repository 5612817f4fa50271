//! Text to look for in bytes.

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use thread_local::ThreadLocal;

use crate::failure::{Failure, Result};

pub(super) enum Pattern {
    Literal(Box<Finder<'static>>),
    /// Threads that share a regex queue for its cache at every search, so each has a clone.
    Regex(Regex, Box<ThreadLocal<Regex>>),
}

impl Pattern {
    pub(super) fn literal(bytes: &[u8]) -> Self {
        Self::Literal(Box::new(Finder::new(bytes).into_owned()))
    }

    pub(super) fn regex(text: &str, ignore_case: bool) -> Result<Self> {
        if !ignore_case && !text.contains(|c| r"\.+*?()|[]{}^$".contains(c)) {
            return Ok(Self::literal(text.as_bytes()));
        }
        match RegexBuilder::new(text).case_insensitive(ignore_case).build() {
            Ok(regex) => Ok(Self::Regex(regex, Box::default())),
            Err(error) => {
                // A syntax error draws the pattern over several lines, and ends with the reason.
                let error = error.to_string();
                let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(Failure::new(format!("'{text}' is not a regular expression: {reason}"))
                    .hint("for plain text, use grep -F or --contains"))
            }
        }
    }

    #[inline]
    pub(super) fn is_in(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Literal(finder) => {
                bytes.len() >= finder.needle().len() && finder.find(bytes).is_some()
            }
            Self::Regex(regex, clones) => clones.get_or(|| regex.clone()).is_match(bytes),
        }
    }
}
