//! Topics that are named by a list or a glob.

use globset::{GlobBuilder, GlobMatcher};

use super::error::{Error, Result};

/// A name, a list (`orders,orders.dlq`) or a glob (`orders*`) that is matched against topic names
/// without asking a source. [`TopicSource::topics`](super::TopicSource::topics) takes the same
/// text.
#[derive(Clone, Debug)]
pub struct TopicPattern(Vec<GlobMatcher>);

impl TopicPattern {
    /// Parses a pattern.
    ///
    /// # Errors
    ///
    /// If a glob is malformed.
    pub fn new(pattern: &str) -> Result<Self> {
        split(pattern).into_iter().map(matcher).collect::<Result<_>>().map(Self)
    }

    /// Whether this text is a list or a glob, however many topics it turns out to name.
    pub fn names_several(pattern: &str) -> bool {
        pattern.contains(',') || is_glob(pattern)
    }

    /// Whether the pattern includes this topic.
    pub fn matches(&self, topic: &str) -> bool {
        self.0.iter().any(|matcher| matcher.is_match(topic))
    }
}

pub(super) fn is_glob(item: &str) -> bool {
    item.contains(['*', '?', '[', '{'])
}

pub(super) fn matcher(glob: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(glob).empty_alternates(true).build();
    Ok(glob.map_err(|error| Error::new(error.to_string()))?.compile_matcher())
}

/// Splits at the commas outside braces.
pub(super) fn split(argument: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    argument.split(is_separator).map(str::trim).collect()
}
