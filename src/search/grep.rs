//! The filter of `kseek grep`: a pattern to search for in keys, values and headers.

use std::sync::Arc;

use super::display::{Highlighter, Part};
use super::error::{Error, Result};
use super::pattern::TextPattern;
use crate::decode::{Decoders, Side};
use crate::query::Filter;

/// A regular expression to search for in the key, the value, and each header's name and value. Give
/// it to [`SearchBuilder::grep`](super::SearchBuilder::grep).
#[derive(Clone, Debug)]
#[must_use]
pub struct Grep {
    patterns: Vec<String>,
    is_literal: bool,
    ignores_case: bool,
    is_whole_word: bool,
    is_inverted: bool,
    parts: Vec<Part>,
}

impl Grep {
    /// Searches keys, values and headers for this pattern.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self::any_of([pattern])
    }

    /// Searches for several patterns at once. A record matches if it has any of them. With no
    /// pattern, opening the search fails.
    pub fn any_of(patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            patterns: patterns.into_iter().map(Into::into).collect(),
            is_literal: false,
            ignores_case: false,
            is_whole_word: false,
            is_inverted: false,
            parts: vec![Part::Key, Part::Value, Part::Headers],
        }
    }

    /// Whether the pattern is plain text.
    pub fn literal(mut self, yes: bool) -> Self {
        self.is_literal = yes;
        self
    }

    /// Whether case is ignored.
    pub fn ignore_case(mut self, yes: bool) -> Self {
        self.ignores_case = yes;
        self
    }

    /// Whether only whole words match.
    pub fn whole_word(mut self, yes: bool) -> Self {
        self.is_whole_word = yes;
        self
    }

    /// Whether to pass the records that do not match, in place of those that do.
    pub fn invert(mut self, yes: bool) -> Self {
        self.is_inverted = yes;
        self
    }

    /// Does not look in keys.
    pub fn skip_keys(mut self) -> Self {
        self.parts.retain(|&part| part != Part::Key);
        self
    }

    /// Does not look in values.
    pub fn skip_values(mut self) -> Self {
        self.parts.retain(|&part| part != Part::Value);
        self
    }

    /// Does not look in headers.
    pub fn skip_headers(mut self) -> Self {
        self.parts.retain(|&part| part != Part::Headers);
        self
    }

    /// What finds the matches in a record that is shown. It finds none for an inverted search.
    ///
    /// # Errors
    ///
    /// If the pattern is not a regular expression.
    pub fn highlighter(&self) -> Result<Highlighter> {
        let parts = if self.is_inverted { Vec::new() } else { self.parts.clone() };
        Ok(Highlighter::new(self.text_pattern()?, parts))
    }

    fn text_pattern(&self) -> Result<TextPattern> {
        let regex = self.regex()?;
        match &self.patterns[..] {
            _ if self.is_whole_word => TextPattern::word(&regex, self.ignores_case),
            [text] if self.is_literal && !self.ignores_case => {
                Ok(TextPattern::literal(text.as_bytes()))
            }
            _ => TextPattern::regex(&regex, self.ignores_case),
        }
    }

    /// One regular expression that matches wherever any of the patterns does.
    fn regex(&self) -> Result<String> {
        let as_regex =
            |text: &String| if self.is_literal { regex::escape(text) } else { text.clone() };
        match &Vec::from_iter(self.patterns.iter().map(as_regex))[..] {
            [] => Err(Error::new("there is no pattern to search for")),
            [only] => Ok(only.clone()),
            several => {
                // Each is compiled alone first, since `a)(b` would be valid between parentheses.
                for regex in several {
                    TextPattern::regex(regex, false)?;
                }
                Ok(format!("(?:{})", several.join(")|(?:")))
            }
        }
    }
}

pub(super) fn filter(grep: &Grep, decoders: &Decoders) -> Result<Filter> {
    let parts = &grep.parts;
    let pattern = grep.text_pattern()?;
    let required = pattern.required_terms();
    let filter = match pattern {
        // For a literal in all three parts, a whole batch can be searched at once.
        TextPattern::Literal(finder) if parts.len() == 3 => decoders.contains(finder.needle()),
        pattern => {
            let pattern = Arc::new(pattern);
            let each = parts.iter().map(|&part| in_part(part, pattern.clone(), decoders));
            each.reduce(Filter::or).ok_or_else(|| {
                Error::new("the pattern must be searched for in keys, values or headers")
            })?
        }
    };
    Ok(if grep.is_inverted { filter.not() } else { decoders.with_word_terms(filter, &required) })
}

fn in_part(part: Part, pattern: Arc<TextPattern>, decoders: &Decoders) -> Filter {
    match part {
        Part::Key => pattern.filter(decoders.side(Side::Key)),
        Part::Value => pattern.filter(decoders.side(Side::Value)),
        Part::Headers => decoders.header_matches(move |text| pattern.is_in(text)),
    }
}
