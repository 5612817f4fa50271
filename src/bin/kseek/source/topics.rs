//! From the TOPIC argument to topics.

use globset::{GlobBuilder, GlobMatcher};
use kseek::{ErrorKind, blocking};

use super::{Source, Topic};
use crate::failure::{Failure, Result};
use crate::text::words;

/// Whether this is a list or a glob, however many topics it turns out to name. Output then has a
/// topic column, so that its shape does not depend on the cluster.
pub(crate) fn names_several(argument: &str) -> bool {
    argument.contains(',') || is_glob(argument)
}

fn is_glob(item: &str) -> bool {
    item.contains(['*', '?', '[', '{'])
}

fn matcher(glob: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(glob).empty_alternates(true).build();
    Ok(glob.map_err(|error| error.to_string())?.compile_matcher())
}

/// A name, a list or a glob, for topics that no source need have any more.
pub(crate) struct TopicNames(Vec<GlobMatcher>);

impl TopicNames {
    pub(crate) fn new(argument: &str) -> Result<Self> {
        split(argument).into_iter().map(matcher).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|matcher| matcher.is_match(name))
    }
}

impl Source {
    /// The topics that a name, a list or a glob stands for: each once, by name.
    pub(crate) fn topics(&self, argument: &str) -> Result<Vec<Topic>> {
        let items = split(argument);
        if items.contains(&"") {
            return Err(Failure::new("a topic's name is empty")
                .hint("write orders, orders,orders.dlq or 'orders*'"));
        }
        let (globs, mut names): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| is_glob(item));
        names.sort_unstable();
        names.dedup();

        let mut topics = if globs.is_empty() { Vec::new() } else { self.matching(&globs)? };
        if !names.is_empty() {
            topics.extend(
                blocking::Source::topics(self, &names).map_err(|error| self.explain(error))?,
            );
        }
        topics.sort_by(|a, b| a.name().cmp(b.name()));
        topics.dedup_by(|a, b| a.name() == b.name());
        // Log directories may come from several clusters.
        if let Some(id) = topics.first().and_then(Topic::cluster_id)
            && topics.iter().all(|topic| topic.cluster_id().as_ref() == Some(&id))
        {
            self.cluster_id.set(id);
        }
        Ok(topics)
    }

    fn matching(&self, globs: &[&str]) -> Result<Vec<Topic>> {
        let all = self.list_topics()?;
        let mut wanted = vec![false; all.len()];
        for &glob in globs {
            let matcher = matcher(glob)?;
            // As with a shell's dot files, Kafka's own topics have to be asked for.
            let matches = |topic: &Topic| {
                matcher.is_match(topic.name()) && (!topic.is_internal() || glob.starts_with('_'))
            };
            if !all.iter().any(matches) {
                return Err(
                    Failure::new(format!("no topic matches '{glob}'")).hint(suggestion(glob, &all))
                );
            }
            wanted.iter_mut().zip(&all).for_each(|(wanted, topic)| *wanted |= matches(topic));
        }
        Ok(all
            .into_iter()
            .zip(wanted)
            .filter_map(|(topic, wanted)| wanted.then_some(topic))
            .collect())
    }

    fn explain(&self, error: kseek::Error) -> Failure {
        if error.kind() == ErrorKind::UnknownTopic
            && let Some(name) = error.topic()
            && let Ok(all) = self.list_topics()
        {
            let hint = suggestion(name, &all);
            return Failure::from(error).hint(hint);
        }
        error.into()
    }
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

fn suggestion(typed: &str, all: &[Topic]) -> String {
    words::did_you_mean(&typed.replace(['*', '?'], ""), all.iter().map(Topic::name))
        .unwrap_or_else(|| "`kseek topics` lists the topics".into())
}
