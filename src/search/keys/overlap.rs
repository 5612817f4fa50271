//! Notices the records that match several keys of a look-up, such as a double for `2` and `2.0`.
//!
//! A scan counts such a record only for the key that was given first, whose limit may hide it. The
//! other keys *lose* the record, so their answers from that scan may be wrong.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::list::KeyList;
use crate::query::{KeyNamer, KeyNames, Query};

/// The keys that have lost a record in one scan, which compares keys decoded.
pub(super) struct Overlaps {
    keys: Arc<KeyList>,
    /// For each key of the list, its [group](KeyList::groups), or `None` if the scan omits it.
    groups: Vec<Option<u32>>,
    has_lost: Vec<AtomicBool>,
}

impl Overlaps {
    /// `wanted` has the indexes of the scan's keys, or is `None` for all.
    pub(super) fn new(keys: &Arc<KeyList>, wanted: Option<&[usize]>) -> Arc<Self> {
        let is_wanted = |index| wanted.is_none_or(|it| it.binary_search(&index).is_ok());
        let groups = keys.groups().into_iter().enumerate();
        Arc::new(Self {
            keys: keys.clone(),
            groups: groups.map(|(index, group)| is_wanted(index).then_some(group)).collect(),
            has_lost: (0..keys.len()).map(|_| false.into()).collect(),
        })
    }

    /// The index of the scan's key that has this name.
    pub(super) fn index_of(&self, name: &[u8]) -> Option<usize> {
        self.keys.index_of(name).filter(|&index| self.groups[index].is_some())
    }

    /// This covers all that the key's answer depends on once the scan has yielded a record of a
    /// later key, or has ended.
    pub(super) fn has_lost(&self, index: usize) -> bool {
        self.has_lost[index].load(Relaxed)
    }

    /// Makes the query report the names of every record that it examines.
    pub(super) fn watch(self: &Arc<Self>, mut query: Query) -> Query {
        query.naming = query.naming.take().map(|namer| {
            let overlaps = self.clone();
            Arc::new(KeyNamer {
                index: namer.index.clone(),
                further_terms: namer.further_terms.clone(),
                rule: Box::new(move |record, names| {
                    (namer.rule)(record, names).inspect(|_| overlaps.note(names))
                }),
            })
        });
        query
    }

    fn note(&self, names: &KeyNames) {
        if names.iter().nth(1).is_none() {
            return;
        }
        let indexes = || names.iter().filter_map(|name| self.index_of(name));
        let Some(first) = indexes().min() else { return };
        for index in indexes().filter(|&index| self.groups[index] != self.groups[first]) {
            self.has_lost[index].store(true, Relaxed);
        }
    }
}
