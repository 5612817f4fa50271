//! Dividing the answer of a query for records into sections, each of which is one merge of
//! partitions.
//!
//! There is one section for each key and *scope*. A scope is a set of topics that are merged
//! together. A limit per key holds in each topic separately, so with such a limit each topic is a
//! scope. Otherwise all topics form one scope.
//!
//! Sections are numbered in the order of the answer, by key and then by scope. With keys `a` and
//! `b` and two scopes, sections 0 and 1 are for `a`, and 2 and 3 are for `b`.
//!
//! A *slot* is a partition's index within the scan. A *key number* is a key's index among the
//! query's keys.

use std::ops::Range;
use std::sync::Arc;

use crate::byte_set::ByteSet;
use crate::engine::exchange::Slot;
use crate::engine::selection::Selection;
use crate::query::{Partitioner, Query};

/// The numbering of a query's sections. A query that has no keys, or that follows the logs, has a
/// single section.
pub(super) struct Sections {
    pub(super) selection: Selection,
    /// The number of sections.
    pub(super) count: usize,
    /// The number of scopes.
    pub(super) scopes: usize,
    /// The query's partitioner and keys, if each key is sought only in the partition that it is
    /// assigned to.
    partitioner: Option<(Partitioner, Arc<ByteSet>)>,
}

impl Sections {
    pub(super) fn new(query: &Query, selection: &Selection) -> Self {
        let keys = if query.follow { None } else { query.keys.as_ref() };
        let scopes = if query.limit_per_key.is_some() { selection.topics.len().max(1) } else { 1 };
        Self {
            selection: selection.clone(),
            count: keys.map_or(1, |keys| keys.len()) * scopes,
            scopes,
            partitioner: query.partitioner.zip(keys.cloned()),
        }
    }

    /// The scope of a partition's topic.
    #[inline]
    pub(super) fn scope_of(&self, slot: Slot) -> usize {
        if self.scopes == 1 { 0 } else { self.selection.partitions[slot].0 }
    }

    /// The section that merges a key's matches from this partition.
    #[inline]
    pub(super) fn section_of(&self, key_number: usize, slot: Slot) -> usize {
        key_number * self.scopes + self.scope_of(slot)
    }

    /// The numbers of the keys that these sections are for.
    pub(super) fn keys(&self, sections: Range<usize>) -> Range<usize> {
        sections.start / self.scopes..sections.end.div_ceil(self.scopes)
    }

    /// The slots in which a section's key is sought.
    pub(super) fn members(&self, section: usize) -> impl Iterator<Item = Range<Slot>> {
        let everywhere = self.partitioner.is_none().then(|| match self.scopes {
            1 => 0..self.selection.len(),
            _ => self.selection.topics[section % self.scopes].1.clone(),
        });
        everywhere.into_iter().chain(self.assigned_slots(section).map(|slot| slot..slot + 1))
    }

    /// Whether a section's key is sought in `slot`. The caller must pass a slot of the section's
    /// scope.
    #[inline]
    pub(super) fn seeks(&self, section: usize, slot: Slot) -> bool {
        self.seeks_everywhere() || self.assigned_slots(section).any(|assigned| assigned == slot)
    }

    /// Whether each key is sought in all partitions of a scope.
    pub(super) fn seeks_everywhere(&self) -> bool {
        self.partitioner.is_none()
    }

    /// The slots to which the query's partitioner assigns a section's key, one in each topic of its
    /// scope. It is empty if the query has no partitioner.
    pub(super) fn assigned_slots(&self, section: usize) -> impl Iterator<Item = Slot> {
        self.partitioner.iter().flat_map(move |(partitioner, keys)| {
            // With one scope this is every topic. Otherwise it is the scope's only topic.
            let topics = (section % self.scopes..self.selection.topics.len()).step_by(self.scopes);
            let key = keys.get(section / self.scopes);
            topics.filter_map(move |topic| self.selection.slot_of_key(topic, *partitioner, key))
        })
    }
}
