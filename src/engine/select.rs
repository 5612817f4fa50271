//! Which partitions a query reads, and which of them each key is sought in.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::clock::Clock;
use super::exchange::{Layout, Slot};
use super::keys::Keys;
use super::merge::Merge;
use super::partition::Partition;
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Partitioner, Query};
use crate::summary::PartitionSummary;

/// With more keys than this, so many partitions are likely that none should go first.
const HINTED_KEYS: usize = 4;

/// The scan's partitions, and the merge of their matches. The topics are sorted by name.
pub(super) fn select(
    query: &Query,
    keys: &Keys,
    topics: &[Layout],
) -> Result<(Vec<Partition>, Merge)> {
    let keys = keys.list();
    let hinted = if keys.len() <= HINTED_KEYS { &keys[..] } else { &[] };
    let (mut partitions, mut places) = (Vec::new(), Vec::new());
    for (index, topic) in topics.iter().enumerate() {
        let homes = |rule| hinted.iter().map(move |key| topic.home(rule, key));
        let likely: BTreeSet<_> = Partitioner::ALL.into_iter().flat_map(homes).collect();
        for partition in topic.chosen(query, &keys)? {
            let summary = PartitionSummary::new(topic.name.clone(), partition);
            partitions.push(Partition::new(
                summary,
                likely.contains(&partition),
                Clock::new(query.looks_up_times && (topic.has_sound_time_lookup || !query.strict)),
            ));
            places.push((index, partition));
        }
    }

    // A limit per key holds in each topic, so then each is a scope of its own.
    let scopes = if query.limit_per_key.is_some() { topics.len().max(1) } else { 1 };
    let scope_of: Vec<_> = places.iter().map(|&(topic, _)| topic % scopes).collect();
    let by_scope = |slots: Vec<Slot>| {
        let scope_of = &scope_of;
        let within =
            move |scope| slots.iter().copied().filter(|&slot| scope_of[slot] == scope).collect();
        (0..scopes).map(within)
    };
    let everywhere: Vec<Arc<[Slot]>> = by_scope((0..places.len()).collect()).collect();
    let homes = |rule, key| {
        let homes = topics.iter().map(|topic| topic.home(rule, key)).enumerate();
        homes.filter_map(|place| places.binary_search(&place).ok()).collect()
    };

    let groups = match (query.keys.is_some() && !query.follow, query.partitioner) {
        (false, _) => everywhere,
        (true, None) => keys.iter().flat_map(|_| everywhere.iter().cloned()).collect(),
        (true, Some(rule)) => keys.iter().flat_map(|key| by_scope(homes(rule, key))).collect(),
    };
    Ok((partitions, Merge::new(query, &scope_of, scopes, groups)))
}

impl Layout {
    /// Fails unless the topic has all these partitions.
    pub(crate) fn check(&self, mut partitions: impl Iterator<Item = i32>) -> Result<()> {
        let missing = partitions.find(|it| self.partitions.binary_search(it).is_err());
        missing.map_or(Ok(()), |partition| Err(self.lacks(partition)))
    }

    pub(crate) fn lacks(&self, partition: i32) -> Error {
        let runs = self.partitions.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        let message =
            format!("no such partition; the topic has {}", runs.collect::<Vec<_>>().join(","));
        Error::new(ErrorKind::UnknownPartition, message).at_partition(&self.name, partition)
    }

    fn chosen(&self, query: &Query, keys: &[&[u8]]) -> Result<Vec<i32>> {
        self.check(query.partitions.iter().flatten().copied().chain(query.named_edges()))?;
        let hashed =
            query.partitioner.map(|rule| keys.iter().map(|key| self.home(rule, key)).collect());
        let mut chosen = self.partitions.clone();
        for allowed in [&query.partitions, &hashed].into_iter().flatten() {
            chosen.retain(|partition| allowed.contains(partition));
        }
        Ok(chosen)
    }

    /// A log directory may lack the last partitions. That spoils a hint, which only costs time.
    fn home(&self, rule: Partitioner, key: &[u8]) -> i32 {
        let last = self.partitions.last().map_or(0, |last| last.unsigned_abs());
        rule.partition(key, NonZeroU32::MIN.saturating_add(last))
    }
}
