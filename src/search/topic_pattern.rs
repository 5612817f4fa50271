//! Topics that are named by a list or a glob.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use super::error::{Error, Result};
use crate::blocking::Topic;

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

/// A pattern's items, for choosing among a source's topics.
pub(super) struct TopicList {
    /// Sorted, without repeats.
    pub(super) names: Vec<Arc<str>>,
    pub(super) globs: Vec<TopicGlob>,
}

pub(super) struct TopicGlob(GlobMatcher);

impl TopicList {
    pub(super) fn new(pattern: &str) -> Result<Self> {
        let items = split(pattern);
        if items.contains(&"") {
            return Err(Error::new("a topic's name is empty")
                .with_hint("write orders, orders,orders.dlq or 'orders*'"));
        }
        let (globs, mut names): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| is_glob(item));
        names.sort_unstable();
        names.dedup();
        let globs = globs.into_iter().map(|glob| matcher(glob).map(TopicGlob));
        Ok(Self {
            names: names.into_iter().map(Arc::from).collect(),
            globs: globs.collect::<Result<_>>()?,
        })
    }

    pub(super) fn includes(&self, topic: &Topic) -> bool {
        self.names.binary_search(&topic.description().name).is_ok()
            || self.globs.iter().any(|glob| glob.matches(topic))
    }
}

impl TopicGlob {
    pub(super) fn text(&self) -> &str {
        self.0.glob().glob()
    }

    /// Like a shell's dot files, Kafka's internal topics match only a glob that starts as they do.
    pub(super) fn matches(&self, topic: &Topic) -> bool {
        self.0.is_match(topic.name()) && (!topic.is_internal() || self.text().starts_with('_'))
    }
}

fn is_glob(item: &str) -> bool {
    item.contains(['*', '?', '[', '{'])
}

fn matcher(glob: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(glob).empty_alternates(true).build();
    Ok(glob.map_err(|error| Error::new(error.to_string()))?.compile_matcher())
}

/// Splits at the commas outside braces.
fn split(argument: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    argument.split(is_separator).map(str::trim).collect()
}
