//! Finds how far indexes are behind their topics.

use std::collections::{BTreeMap, BTreeSet};

use crate::blocking::Topic;
use crate::index::Listed;
use crate::search::error::Result;
use crate::search::topic_source::TopicSource;
use crate::source::ByTopic;

impl TopicSource {
    /// For each index, how many of its topic's offsets it did not cover when it was listed, summed
    /// over all the partitions. This reads no record, and all the topics share their requests.
    ///
    /// The figure is `None` for an index of another cluster, and for one whose topic is gone or has
    /// a partition with no leader.
    ///
    /// # Errors
    ///
    /// If the source cannot list its topics, or say where their partitions end.
    pub fn offsets_behind(&self, indexes: &[Listed]) -> Result<Vec<Option<u64>>> {
        let topics = self.list_topics()?;
        let by_name = BTreeMap::from_iter(topics.iter().map(|it| (it.name(), it)));
        let topic_of = |listed: &Listed| {
            let topic = by_name.get(listed.topic()).copied().map(Topic::description)?;
            let is_readable = topic.leaderless.is_empty() && !topic.partitions.is_empty();
            (is_readable && topic.cluster_id.as_deref() == listed.cluster_id()).then_some(topic)
        };
        let partitions = indexes.iter().filter_map(topic_of).map(|topic| {
            (topic.name.clone(), BTreeSet::from_iter(topic.partitions.iter().copied()))
        });
        let bounds = self.bounds_to_index(ByTopic::from_iter(partitions))?;
        let behind = |listed: &Listed| {
            let topic = topic_of(listed)?;
            Some(listed.offsets_behind(topic.id, &bounds[&topic.name]))
        };
        Ok(indexes.iter().map(behind).collect())
    }
}
