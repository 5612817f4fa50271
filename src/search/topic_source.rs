//! Opens the cluster or log directories that some settings name, and finds topics by list or glob.

use std::fmt;
use std::ops::Deref;

use super::error::{Error, ErrorKind, Result};
use super::settings::{ClusterId, Settings};
use super::topic_pattern::{TopicGlob, TopicList};
use crate::blocking::{self, Client, Topic};
use crate::group::{Group, GroupQuery};
use crate::logdir::LogDir;
use crate::logdir::saved_copy::source_cluster_id;

/// A cluster or some log directories. It dereferences to a [`blocking::Source`], and adds methods
/// that find topics by a list or a glob, and consumer groups by name. Clones share their
/// connections.
#[derive(Clone)]
pub struct TopicSource {
    source: blocking::Source,
    /// `None` for log directories.
    client: Option<Client>,
    cluster_id: ClusterId,
}

impl Settings {
    /// Connects to the cluster, or opens the log directories.
    ///
    /// # Errors
    ///
    /// As for [`client`](Self::client), and if the source cannot be reached.
    pub fn open(&self) -> Result<TopicSource> {
        let cluster_id = self.cluster_id.clone();
        if self.log_dirs().is_empty() {
            let client = self.client()?.connect_blocking()?;
            return Ok(TopicSource {
                source: client.clone().into(),
                client: Some(client),
                cluster_id,
            });
        }
        let mut files = LogDir::open(self.log_dirs())?;
        if let Some(limit) = &self.rate_limit {
            files = files.max_rate(limit.clone());
        }
        Ok(TopicSource { source: blocking::Source::clone(&files), client: None, cluster_id })
    }

    /// Shares the source that is already open, if there is one.
    pub(super) fn open_unless(&self, open: Option<&TopicSource>) -> Result<TopicSource> {
        open.cloned().map_or_else(|| self.open(), Ok)
    }
}

impl TopicSource {
    /// Whether the source is a broker's files, and not a cluster.
    pub fn is_log_dir(&self) -> bool {
        self.client.is_none()
    }

    /// Describes consumer groups.
    ///
    /// # Errors
    ///
    /// If the source is a log directory, a named group does not exist, or the cluster cannot say.
    pub fn groups(&self, query: GroupQuery) -> Result<Vec<Group>> {
        let client = self.group_client()?;
        client.groups(query).map_err(|error| match error.group() {
            Some(name) if error.kind() == crate::error::ErrorKind::UnknownGroup => {
                Error::from(error.clone())
                    .with_kind(ErrorKind::UnknownGroup(name.into()))
                    .with_candidates(client.group_names().unwrap_or_default())
            }
            _ => error.into(),
        })
    }

    /// The names of the consumer groups, sorted.
    ///
    /// # Errors
    ///
    /// If the source is a log directory, or the cluster cannot say.
    pub fn group_names(&self) -> Result<Vec<String>> {
        Ok(self.group_client()?.group_names()?)
    }

    /// Describes one consumer group's positions in these topics.
    ///
    /// # Errors
    ///
    /// As for [`groups`](Self::groups).
    pub fn group(&self, name: &str, topics: &[Topic]) -> Result<Group> {
        let query = GroupQuery::named([name]).topics(topics.iter().map(Topic::name));
        Ok(self.groups(query)?.remove(0))
    }

    /// The topics that a name, a list or a glob stands for, sorted by name and without repeats. A
    /// glob matches Kafka's internal topics only if it starts with `_`.
    ///
    /// This also tells the cluster's id to any registry that was made from the same settings.
    ///
    /// # Errors
    ///
    /// If a name or a glob matches no topic, or the source cannot say.
    pub fn topics(&self, pattern: &str) -> Result<Vec<Topic>> {
        let TopicList { names, globs } = TopicList::new(pattern)?;
        let mut topics = if globs.is_empty() { Vec::new() } else { self.topics_matching(&globs)? };
        if !names.is_empty() {
            topics
                .extend(self.source.topics(&names).map_err(|error| self.add_known_topics(error))?);
        }
        topics.sort_by(|a, b| a.name().cmp(b.name()));
        topics.dedup_by(|a, b| a.name() == b.name());
        self.share_cluster_id(&topics);
        Ok(topics)
    }

    /// Tells the id of these topics' cluster to any registry that was made from the same settings.
    pub(super) fn share_cluster_id(&self, topics: &[Topic]) {
        // Log directories may come from several clusters, so the id is used only if all topics
        // agree.
        if let Some(id) = topics.first().and_then(Topic::cluster_id)
            && topics.iter().all(|topic| topic.cluster_id().as_ref() == Some(&id))
            && let Some(id) = source_cluster_id(&id)
        {
            self.cluster_id.set(id.into());
        }
    }

    fn group_client(&self) -> Result<&Client> {
        self.client.as_ref().ok_or_else(|| {
            Error::new("only a cluster can say what a consumer group has committed")
                .with_kind(ErrorKind::NeedsCluster)
        })
    }

    fn topics_matching(&self, globs: &[TopicGlob]) -> Result<Vec<Topic>> {
        let mut all = self.list_topics()?;
        if let Some(glob) = globs.iter().find(|glob| !all.iter().any(|it| glob.matches(it))) {
            let error = Error::new(format!("no topic matches '{}'", glob.text()));
            return Err(unknown_topic(error, glob.text(), &all));
        }
        all.retain(|topic| globs.iter().any(|glob| glob.matches(topic)));
        Ok(all)
    }

    /// Converts an error, and adds the names of the existing topics if it is about an unknown one.
    fn add_known_topics(&self, error: crate::error::Error) -> Error {
        if error.kind() == crate::error::ErrorKind::UnknownTopic
            && let Some(name) = error.topic()
            && let Ok(all) = self.list_topics()
        {
            return unknown_topic(error.clone().into(), name, &all);
        }
        error.into()
    }
}

impl Deref for TopicSource {
    type Target = blocking::Source;

    fn deref(&self) -> &blocking::Source {
        &self.source
    }
}

impl fmt::Debug for TopicSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopicSource").finish_non_exhaustive()
    }
}

fn unknown_topic(error: Error, typed: &str, all: &[Topic]) -> Error {
    let names = all.iter().map(|topic| topic.name().to_owned());
    error.with_kind(ErrorKind::UnknownTopic(typed.into())).with_candidates(names)
}
