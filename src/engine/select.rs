//! Which partitions a query reads.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use super::exchange::{Slot, TopicLayout};
use crate::doubt::{Doubt, DoubtKind};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Partitioner, Query};

/// The partitions of a scan, by slot.
#[derive(Clone)]
pub(crate) struct Selection {
    /// Sorted by name, each with its slots.
    pub(crate) topics: Vec<(TopicLayout, Range<Slot>)>,
    /// Each slot's topic, as an index, and its partition.
    pub(crate) places: Vec<(usize, i32)>,
}

impl Selection {
    pub(crate) fn new(query: &Query, layouts: &[TopicLayout]) -> Result<Self> {
        let (mut topics, mut places) = (Vec::new(), Vec::new());
        for (index, topic) in layouts.iter().enumerate() {
            let first = places.len();
            places.extend(topic.chosen(query)?.into_iter().map(|partition| (index, partition)));
            topics.push((topic.clone(), first..places.len()));
        }
        Ok(Self { topics, places })
    }

    pub(crate) fn len(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        let (topic, partition) = self.places[slot];
        (&self.topics[topic].0.name, partition)
    }

    /// The slot in which a rule puts a key in one topic, unless that partition is not read.
    pub(super) fn home(&self, topic: usize, rule: Partitioner, key: &[u8]) -> Option<Slot> {
        self.places.binary_search(&(topic, self.topics[topic].0.home(rule, key))).ok()
    }
}

impl TopicLayout {
    /// Fails unless the topic has all these partitions.
    pub(crate) fn check(&self, mut partitions: impl Iterator<Item = i32>) -> Result<()> {
        let missing = partitions.find(|it| self.partitions.binary_search(it).is_err());
        missing.map_or(Ok(()), |partition| Err(self.lacks(partition)))
    }

    pub(crate) fn lacks(&self, partition: i32) -> Error {
        let runs = self.partitions.chunk_by(|a, b| a + 1 == *b);
        let runs = runs.map(|all| run(all[0].into(), all[all.len() - 1].into()));
        let message =
            format!("no such partition; the topic has {}", runs.collect::<Vec<_>>().join(","));
        Error::new(ErrorKind::UnknownPartition, message).at_partition(&self.name, partition)
    }

    /// The doubt that a query has because a log directory lacks partitions, unless it names its own.
    pub(super) fn missing_partitions(&self, query: &Query) -> Option<Doubt> {
        let ends = self.partitions.iter().map(|&it| i64::from(it)).chain([self.least_partitions]);
        let starts = [0].into_iter().chain(self.partitions.iter().map(|&it| i64::from(it) + 1));
        let is_missing = |(start, end): &(i64, i64)| start < end && *start < self.least_partitions;
        let missing = Vec::from_iter(starts.zip(ends).filter(is_missing));
        let &(first, _) = missing.first().filter(|_| query.partitions.is_none())?;
        let runs = missing.iter().map(|&(start, end)| run(start, end - 1));
        Some(Doubt {
            kind: DoubtKind::MissingPartition,
            topic: self.name.clone(),
            partition: first as i32,
            offsets: 0..0,
            reason: Some(Vec::from_iter(runs).join(",").into()),
            is_uncertain: true,
        })
    }

    /// The partitions in which the query's partitioner puts its keys, if it has one.
    pub(super) fn homes(&self, query: &Query) -> Option<BTreeSet<i32>> {
        let (rule, keys) = query.partitioner.zip(query.keys.as_ref())?;
        Some(keys.iter().map(|key| self.home(rule, key)).collect())
    }

    /// A log directory may lack the last partitions. That spoils a hint, which only costs time.
    pub(super) fn home(&self, rule: Partitioner, key: &[u8]) -> i32 {
        let last = self.partitions.last().map_or(0, |last| last.unsigned_abs());
        rule.partition(key, NonZeroU32::MIN.saturating_add(last))
    }

    /// The partitions that the query reads.
    pub(crate) fn chosen(&self, query: &Query) -> Result<Vec<i32>> {
        self.check(
            query
                .partitions
                .iter()
                .flatten()
                .copied()
                .chain(query.partitions_with_own_range(&self.name)),
        )?;
        // Once the topic grows, a key that is followed can move to any partition.
        let homes = self.homes(query).filter(|_| !query.follows_growth());
        let mut chosen = self.partitions.clone();
        for allowed in [&query.partitions, &homes].into_iter().flatten() {
            chosen.retain(|partition| allowed.contains(partition));
        }
        Ok(chosen)
    }
}

/// Consecutive partitions, as `--partition` takes them.
fn run(first: i64, last: i64) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}
