//! Guessing which partitions hold a query's keys, so that those are read first. A wrong guess costs
//! only time.
//!
//! At first, a partition is *likely* if any common partitioner assigns a wanted key to it. The first
//! key that is read there then tests that partitioner. Once one partitioner has passed the test,
//! the partitions of those that failed it are no longer likely.
//!
//! A *slot* is a partition's index within the scan.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;

use crate::engine::exchange::Slot;
use crate::engine::selection::Selection;
use crate::query::{Partitioner, Query};

/// With more keys than this, too many partitions would be likely, so none is.
const MAX_KEYS: usize = 4;

pub(super) struct LikelyPartitions(BTreeMap<Slot, Guess>);

struct Guess {
    /// The partitioners that assign a wanted key to this partition.
    partitioners: Vec<Partitioner>,
    partition: i32,
    partition_count: NonZeroU32,
    /// The slots of the partition's topic.
    topic_slots: Range<Slot>,
    /// Whether one of the partitioners also assigns the first key that was read to this partition.
    has_passed: Option<bool>,
}

impl LikelyPartitions {
    pub(super) fn new(query: &Query, selection: &Selection) -> Self {
        let keys = query.keys.iter().filter(|it| it.len() <= MAX_KEYS).flat_map(|keys| keys.iter());
        let keys = Vec::from_iter(keys.chain(query.only_key()));
        let mut guesses = BTreeMap::new();
        for (index, (topic, slots)) in selection.topics.iter().enumerate() {
            for (key, partitioner) in
                keys.iter().flat_map(|key| Partitioner::ALL.map(|it| (key, it)))
            {
                let Some(slot) = selection.slot_of_key(index, partitioner, key) else { continue };
                let guess = guesses.entry(slot).or_insert_with(|| Guess {
                    partitioners: Vec::new(),
                    partition: selection.name(slot).1,
                    partition_count: topic.partition_count(),
                    topic_slots: slots.clone(),
                    has_passed: None,
                });
                guess.partitioners.push(partitioner);
            }
        }
        Self(guesses)
    }

    /// The slots that are likely at first.
    pub(super) fn slots(&self) -> impl Iterator<Item = Slot> {
        self.0.keys().copied()
    }

    /// Whether a key of this partition is needed for [`test`](Self::test).
    pub(super) fn needs_key(&self, slot: Slot) -> bool {
        self.0.get(&slot).is_some_and(|guess| guess.has_passed.is_none())
    }

    /// Takes a key that the partition holds, and returns the slots that are not likely after all.
    pub(super) fn test(&mut self, slot: Slot, key: &[u8]) -> Vec<Slot> {
        let Some(guess) = self.0.get_mut(&slot) else { return Vec::new() };
        let mut assigned =
            guess.partitioners.iter().map(|it| it.partition(key, guess.partition_count));
        guess.has_passed = Some(assigned.any(|partition| partition == guess.partition));
        let topic_slots = guess.topic_slots.clone();
        let of_topic = self.0.range(topic_slots);
        if !of_topic.clone().any(|(_, guess)| guess.has_passed == Some(true)) {
            return Vec::new();
        }
        of_topic
            .filter(|(_, guess)| guess.has_passed == Some(false))
            .map(|(&slot, _)| slot)
            .collect()
    }
}
