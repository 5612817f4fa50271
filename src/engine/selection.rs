//! Choosing the partitions that a query reads, and giving each a slot: its index within the scan.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use super::exchange::{Slot, TopicLayout};
use crate::doubt::{Doubt, DoubtKind};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Partitioner, Query};

/// The partitions of a scan.
#[derive(Clone)]
pub(crate) struct Selection {
    /// The topics, sorted by name, each with the range of its slots.
    pub(crate) topics: Vec<(TopicLayout, Range<Slot>)>,
    /// For each slot, the index of its topic in `topics` and its partition number.
    pub(crate) partitions: Vec<(usize, i32)>,
}

impl Selection {
    /// Fails if the query names a partition that one of the topics lacks.
    pub(crate) fn new(query: &Query, layouts: &[TopicLayout]) -> Result<Self> {
        let mut topics = Vec::new();
        let mut partitions = Vec::new();
        for (index, topic) in layouts.iter().enumerate() {
            let first = partitions.len();
            partitions.extend(
                topic.selected_partitions(query)?.into_iter().map(|partition| (index, partition)),
            );
            topics.push((topic.clone(), first..partitions.len()));
        }
        Ok(Self { topics, partitions })
    }

    /// The number of slots.
    pub(crate) fn len(&self) -> usize {
        self.partitions.len()
    }

    /// The topic name and partition number of a slot.
    pub(crate) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        let (topic, partition) = self.partitions[slot];
        (&self.topics[topic].0.name, partition)
    }

    /// The slot to which `partitioner` assigns `key` in `self.topics[topic]`, or `None` if the scan
    /// does not read that partition.
    pub(super) fn slot_of_key(
        &self,
        topic: usize,
        partitioner: Partitioner,
        key: &[u8],
    ) -> Option<Slot> {
        self.partitions
            .binary_search(&(topic, self.topics[topic].0.partition_of_key(partitioner, key)))
            .ok()
    }
}

impl TopicLayout {
    /// Fails unless the topic has all of `partitions`.
    pub(crate) fn check(&self, mut partitions: impl Iterator<Item = i32>) -> Result<()> {
        let missing = partitions.find(|it| self.partitions.binary_search(it).is_err());
        missing.map_or(Ok(()), |partition| Err(self.unknown_partition_error(partition)))
    }

    /// The error for a partition that the topic does not have. Its message lists the topic's
    /// partitions.
    pub(crate) fn unknown_partition_error(&self, partition: i32) -> Error {
        let consecutive = self.partitions.chunk_by(|a, b| a + 1 == *b);
        let ranges: Vec<_> =
            consecutive.map(|all| format_range(all[0].into(), all[all.len() - 1].into())).collect();
        let noun = if self.partitions.len() == 1 { "only partition" } else { "partitions" };
        let message = format!("no such partition; the topic has {noun} {}", ranges.join(","));
        Error::new(ErrorKind::UnknownPartition, message).at_partition(&self.name, partition)
    }

    /// The doubt, or warning that the answer may lack records, for a log directory that holds only
    /// some of the topic's partitions. Returns `None` if none is missing, or if the query names the
    /// partitions to read.
    pub(super) fn missing_partitions(&self, query: &Query) -> Option<Doubt> {
        if query.partitions_of(&self.name).is_some() {
            return None;
        }
        // Each range of missing numbers lies between two partitions that are present, or at an end.
        let ends =
            self.partitions.iter().map(|&it| i64::from(it)).chain([self.min_partition_count]);
        let starts = [0].into_iter().chain(self.partitions.iter().map(|&it| i64::from(it) + 1));
        let is_missing =
            |(start, end): &(i64, i64)| start < end && *start < self.min_partition_count;
        let missing = Vec::from_iter(starts.zip(ends).filter(is_missing));
        let &(first, _) = missing.first()?;
        let ranges = missing.iter().map(|&(start, end)| format_range(start, end - 1));
        Some(Doubt {
            kind: DoubtKind::MissingPartition,
            topic: self.name.clone(),
            partition: first as i32,
            offsets: 0..0,
            reason: Some(Vec::from_iter(ranges).join(",").into()),
            is_uncertain: true,
        })
    }

    /// The partitions to which the query's partitioner assigns its keys, or `None` if the query has
    /// no partitioner.
    pub(super) fn key_partitions(&self, query: &Query) -> Option<BTreeSet<i32>> {
        let (partitioner, keys) = query.partitioner.zip(query.keys.as_ref())?;
        Some(keys.iter().map(|key| self.partition_of_key(partitioner, key)).collect())
    }

    /// The partition to which `partitioner` assigns `key`.
    ///
    /// A log directory may lack the last partitions, which makes the result wrong. For such a
    /// directory the result is only a hint of where to read first, so a wrong one costs only time.
    pub(super) fn partition_of_key(&self, partitioner: Partitioner, key: &[u8]) -> i32 {
        partitioner.partition(key, self.partition_count())
    }

    /// The number of partitions, going by the last that is present.
    pub(super) fn partition_count(&self) -> NonZeroU32 {
        NonZeroU32::MIN.saturating_add(self.partitions.last().map_or(0, |last| last.unsigned_abs()))
    }

    /// The numbers of the partitions that the query reads.
    pub(crate) fn selected_partitions(&self, query: &Query) -> Result<Vec<i32>> {
        let named = query.partitions_of(&self.name);
        self.check(named.into_iter().flatten().copied())?;
        self.check(query.partitions_with_own_range(&self.name))?;
        // If the topic gains partitions while it is followed, a key can move to any partition.
        let follows_growth = query.follow && named.is_none();
        let key_partitions = if follows_growth { None } else { self.key_partitions(query) };
        let mut selected_partitions = self.partitions.clone();
        for allowed in [named, key_partitions.as_ref()].into_iter().flatten() {
            selected_partitions.retain(|partition| allowed.contains(partition));
        }
        Ok(selected_partitions)
    }
}

/// Formats consecutive partition numbers as `--partition` takes them: `3` or `3-5`.
fn format_range(first: i64, last: i64) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}
