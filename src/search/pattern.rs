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
    /// so they are checked only in text that is not ASCII, and has a match with the others.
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
            Self::Word { ascii, .. } => {
                ascii.is_in(bytes) && (bytes.is_ascii() || self.find_iter(bytes).next().is_some())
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
            Self::Word { ascii, .. } if bytes.is_ascii() => ascii.find_iter(bytes),
            Self::Word { unicode, .. } if str::from_utf8(bytes).is_ok() => unicode.find_iter(bytes),
            // Unicode boundaries never match next to invalid UTF-8, so that is replaced. A pattern
            // that asks for such bytes can then be found only with ASCII boundaries.
            Self::Word { ascii, unicode } => {
                let text = without_invalid_utf8(bytes);
                let has_invalid = |at: &Range<usize>| bytes[at.clone()] != text[at.clone()];
                let mut found = Vec::from_iter(unicode.find_iter(&text));
                found.extend(ascii.find_iter(bytes).filter(has_invalid));
                found.sort_by_key(|at| at.start);
                found.dedup_by(|next, before| next.start < before.end);
                Box::new(found.into_iter())
            }
        }
    }
}

/// A copy in which each byte that is not part of a character is ASCII's substitute character.
fn without_invalid_utf8(bytes: &[u8]) -> Vec<u8> {
    let chunks = bytes.utf8_chunks();
    chunks.flat_map(|it| it.valid().bytes().chain(it.invalid().iter().map(|_| 0x1a))).collect()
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
    fn a_letter_beyond_ascii_continues_a_word_beside_invalid_bytes_too() {
        let has = |word, bytes: &[u8]| TextPattern::word(word, false).unwrap().is_in(bytes);
        assert!(!has("rich", "Zürich".as_bytes()) && !has("rich", b"\xffZ\xc3\xbcrich"));
        assert!(has("Zürich", b"\xffZ\xc3\xbcrich\xfe") && has("rich", b"Z\xfcrich"));
        assert!(has("rich", b"\xffZ\xc3\xbcrich rich") && has(r"(?-u:a\xffb)", b"\xc3\xbc a\xffb"));
    }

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
