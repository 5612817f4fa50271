//! The merges that a query for records is made of, in the order of its answer.

use std::ops::Range;
use std::sync::Arc;

use crate::byte_set::ByteSet;
use crate::engine::{Selection, Slot};
use crate::query::{Partitioner, Query};

/// One turn for each key and scope, by key and then by scope. A query with no keys, or one that
/// follows, has a single turn.
pub(super) struct Turns {
    pub(super) selection: Selection,
    pub(super) count: usize,
    /// A limit per key holds in each topic, so then each is a scope. Otherwise all are one.
    pub(super) scopes: usize,
    homes: Option<(Partitioner, Arc<ByteSet>)>,
}

impl Turns {
    pub(super) fn new(query: &Query, selection: &Selection) -> Self {
        let keys = query.keys.as_ref().filter(|_| !query.follow);
        let scopes = if query.limit_per_key.is_some() { selection.topics.len().max(1) } else { 1 };
        Self {
            selection: selection.clone(),
            count: keys.map_or(1, |keys| keys.len()) * scopes,
            scopes,
            homes: query.partitioner.zip(keys.cloned()),
        }
    }

    #[inline]
    pub(super) fn scope_of(&self, slot: Slot) -> usize {
        if self.scopes == 1 { 0 } else { self.selection.places[slot].0 }
    }

    /// The turn in which a key's matches from this partition are merged.
    #[inline]
    pub(super) fn of(&self, key_number: usize, slot: Slot) -> usize {
        key_number * self.scopes + self.scope_of(slot)
    }

    /// The numbers of the keys that these turns are for.
    pub(super) fn keys(&self, turns: Range<usize>) -> Range<usize> {
        turns.start / self.scopes..turns.end.div_ceil(self.scopes)
    }

    /// The partitions that a turn's key is sought in.
    pub(super) fn members(&self, turn: usize) -> impl Iterator<Item = Range<Slot>> {
        let everywhere = self.homes.is_none().then(|| match self.scopes {
            1 => 0..self.selection.len(),
            _ => self.selection.topics[turn % self.scopes].1.clone(),
        });
        everywhere.into_iter().chain(self.homes(turn).map(|slot| slot..slot + 1))
    }

    #[inline]
    pub(super) fn seeks(&self, turn: usize, slot: Slot) -> bool {
        self.is_everywhere() || self.homes(turn).any(|home| home == slot)
    }

    /// Whether each key is sought in all the partitions of a scope.
    pub(super) fn is_everywhere(&self) -> bool {
        self.homes.is_none()
    }

    /// Where a partitioner puts a turn's key. There are none without one.
    pub(super) fn homes(&self, turn: usize) -> impl Iterator<Item = Slot> {
        self.homes.iter().flat_map(move |(rule, keys)| {
            let topics = (turn % self.scopes..self.selection.topics.len()).step_by(self.scopes);
            let key = keys.get(turn / self.scopes);
            topics.filter_map(move |topic| self.selection.home(topic, *rule, key))
        })
    }
}
