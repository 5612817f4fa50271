//! An open cluster or log directory, and its topics by list or glob.

use std::fmt;
use std::ops::Deref;

use super::error::{Error, ErrorKind, Result};
use super::settings::{ClusterId, Settings};
use super::topic_pattern::{is_glob, matcher, split};
use crate::blocking::{self, Client, Topic};
use crate::logdir::LogDir;

/// The cluster or the log directories that some [`Settings`] name. Its scans are those of the
/// [`blocking::Source`] that it dereferences to.
pub struct Source {
    source: blocking::Source,
    client: Option<Client>,
    cluster_id: ClusterId,
}

impl Settings {
    /// Connects to the cluster, or opens the log directories.
    ///
    /// # Errors
    ///
    /// As for [`client`](Self::client), and if the source cannot be reached.
    pub fn open(&self) -> Result<Source> {
        let cluster_id = self.cluster_id.clone();
        if self.log_dirs().is_empty() {
            let client = self.client()?.connect_blocking()?;
            return Ok(Source { source: client.clone().into(), client: Some(client), cluster_id });
        }
        let files = LogDir::open(self.log_dirs())?;
        Ok(Source { source: blocking::Source::clone(&files), client: None, cluster_id })
    }
}

impl Source {
    /// Whether it is a broker's files.
    pub fn is_log_dir(&self) -> bool {
        self.client.is_none()
    }

    /// The cluster's client, for a question about groups.
    ///
    /// # Errors
    ///
    /// If it is a broker's files.
    pub fn client(&self) -> Result<&Client> {
        self.client.as_ref().ok_or_else(|| {
            Error::new("only a cluster can say where a group stands")
                .with_kind(ErrorKind::NeedsCluster)
        })
    }

    /// The topics that a name, a list or a glob stands for: each once, by name. A glob matches
    /// Kafka's internal topics only if it starts with `_`.
    ///
    /// This also tells the cluster's id to any registry that was made from the same settings.
    ///
    /// # Errors
    ///
    /// If a name or a glob matches no topic, or the source cannot say.
    pub fn topics(&self, argument: &str) -> Result<Vec<Topic>> {
        let items = split(argument);
        if items.contains(&"") {
            return Err(Error::new("a topic's name is empty")
                .with_hint("write orders, orders,orders.dlq or 'orders*'"));
        }
        let (globs, mut names): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| is_glob(item));
        names.sort_unstable();
        names.dedup();

        let mut topics = if globs.is_empty() { Vec::new() } else { self.matching(&globs)? };
        if !names.is_empty() {
            topics.extend(self.source.topics(&names).map_err(|error| self.explain(error))?);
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
                return Err(unknown(Error::new(format!("no topic matches '{glob}'")), glob, &all));
            }
            wanted.iter_mut().zip(&all).for_each(|(wanted, topic)| *wanted |= matches(topic));
        }
        Ok(all
            .into_iter()
            .zip(wanted)
            .filter_map(|(topic, wanted)| wanted.then_some(topic))
            .collect())
    }

    fn explain(&self, error: crate::error::Error) -> Error {
        if error.kind() == crate::error::ErrorKind::UnknownTopic
            && let Some(name) = error.topic()
            && let Ok(all) = self.list_topics()
        {
            return unknown(error.clone().into(), name, &all);
        }
        error.into()
    }
}

impl Deref for Source {
    type Target = blocking::Source;

    fn deref(&self) -> &blocking::Source {
        &self.source
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}

fn unknown(error: Error, typed: &str, all: &[Topic]) -> Error {
    let names = all.iter().map(|topic| topic.name().to_owned());
    error.with_kind(ErrorKind::UnknownTopic(typed.into())).with_candidates(names)
}
