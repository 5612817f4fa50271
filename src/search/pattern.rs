//! Searches bytes for a literal, a regular expression or a whole word.

use std::ops::Range;
use std::sync::Arc;

use crate::decode::words::RequiredTerms;
use crate::decode::{self, Decoder};
use crate::query::Filter;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use thread_local::ThreadLocal;

use crate::search::error::{Error, ErrorKind, Result};

pub(super) enum TextPattern {
    Literal(Box<Finder<'static>>),
    Regex {
        regex: Regex,
        ignores_case: bool,
        /// Threads that share a regex contend for its cache on every search, so each thread gets a
        /// clone.
        clones: Box<ThreadLocal<Regex>>,
    },
    /// The same pattern with ASCII and with Unicode word boundaries. Unicode boundaries are slow,
    /// and never match next to invalid UTF-8, so they are checked only for valid text that is not
    /// ASCII.
    Word {
        ascii: Box<Self>,
        unicode: Box<Self>,
    },
}

impl TextPattern {
    pub(super) fn literal(bytes: &[u8]) -> Self {
        Self::Literal(Box::new(Finder::new(bytes).into_owned()))
    }

    pub(super) fn regex(text: &str, ignore_case: bool) -> Result<Self> {
        // A pattern with no metacharacter is searched for as a literal.
        if !ignore_case && !text.contains(|c| r"\.+*?()|[]{}^$".contains(c)) {
            return Ok(Self::literal(text.as_bytes()));
        }
        match RegexBuilder::new(text).case_insensitive(ignore_case).build() {
            Ok(regex) => {
                Ok(Self::Regex { regex, ignores_case: ignore_case, clones: Box::default() })
            }
            Err(error) => {
                // A syntax error draws the pattern over several lines, and ends with the reason.
                let error = error.to_string();
                let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(Error::new(format!("'{text}' is not a regular expression: {reason}"))
                    .with_kind(ErrorKind::Regex))
            }
        }
    }

    /// Matches only where no letter, digit or underscore comes just before or after.
    pub(super) fn word(text: &str, ignore_case: bool) -> Result<Self> {
        // The pattern is first compiled alone, so that an error quotes it as the user wrote it.
        Self::regex(text, ignore_case)?;
        let bounded = |mode| {
            let text = format!(r"(?{mode}:\b{{start-half}})(?:{text})(?{mode}:\b{{end-half}})");
            Self::regex(&text, ignore_case).map(Box::new)
        };
        Ok(Self::Word { ascii: bounded("-u")?, unicode: bounded("u")? })
    }

    /// A filter that passes a record if its key or value, whichever `decoder` reads, has the
    /// pattern.
    pub(super) fn filter(self: &Arc<Self>, decoder: &Decoder) -> Filter {
        if let Self::Literal(finder) = &**self {
            return decoder.contains(finder.needle());
        }
        let pattern = self.clone();
        decoder.text_matches(move |text| pattern.is_in(text))
    }

    /// The terms that a record with this pattern has in the index of words.
    pub(super) fn required_terms(&self) -> RequiredTerms {
        match self {
            Self::Literal(finder) => RequiredTerms::of_substring(finder.needle()),
            Self::Regex { regex, ignores_case, .. } => {
                RequiredTerms::of_regex(regex.as_str(), *ignores_case)
            }
            Self::Word { ascii, .. } => ascii.required_terms(),
        }
    }

    #[inline]
    pub(super) fn is_in(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Literal(finder) => contains(bytes, finder),
            Self::Regex { regex, clones, .. } => clones.get_or(|| regex.clone()).is_match(bytes),
            Self::Word { ascii, unicode } => {
                ascii.is_in(bytes)
                    && (bytes.is_ascii() || str::from_utf8(bytes).is_err() || unicode.is_in(bytes))
            }
        }
    }

    /// Where the pattern matches, from left to right and with no overlap.
    pub(super) fn find_iter<'a>(
        &'a self,
        bytes: &'a [u8],
    ) -> Box<dyn Iterator<Item = Range<usize>> + 'a> {
        match self {
            Self::Literal(finder) => {
                Box::new(finder.find_iter(bytes).map(|at| at..at + finder.needle().len()))
            }
            Self::Regex { regex, clones, .. } => {
                Box::new(clones.get_or(|| regex.clone()).find_iter(bytes).map(|it| it.range()))
            }
            Self::Word { ascii, unicode } => {
                let is_beyond_ascii = !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
                if is_beyond_ascii { unicode } else { ascii }.find_iter(bytes)
            }
        }
    }
}

/// The error for a text that cannot be searched for as words.
pub(super) fn word_error(why: &decode::Error) -> Error {
    Error::new(why.to_string()).with_kind(ErrorKind::Word)
}

#[inline]
fn contains(bytes: &[u8], finder: &Finder<'_>) -> bool {
    /// With fewer start positions than a SIMD vector holds, as in most keys, `Finder` falls back on
    /// a rolling hash. Comparing directly is faster.
    const FEW_POSITIONS: usize = 16;
    match finder.needle() {
        needle @ [first, .., last] if bytes.len() < needle.len() + FEW_POSITIONS => {
            let mut positions = bytes.windows(needle.len());
            positions.any(|at| at[0] == *first && at[needle.len() - 1] == *last && at == needle)
        }
        _ => finder.find(bytes).is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_are_found_at_every_length() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = |most| (0..random.usize(..most)).map(|_| random.char('a'..='b')).collect();
        for _ in 0..5000 {
            let (needle, haystack): (String, String) = (text(7), text(40));
            let found = TextPattern::literal(needle.as_bytes()).is_in(haystack.as_bytes());
            assert_eq!(found, haystack.contains(&needle), "{needle} in {haystack}");
        }
    }
}
