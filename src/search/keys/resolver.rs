//! Which spelling stands for each line, and which keys are absent, given those that were found.

use std::collections::HashMap;
use std::sync::Arc;

use super::list::{KeyList, KeyRole};
use super::report::KeyReport;
use crate::record::Record;

/// Takes a look-up's records, which come key by key, and passes on those that are the answer.
pub(crate) struct SpellingResolver {
    keys: Arc<KeyList>,
    found: Vec<bool>,
    /// By place: whether its records are part of the answer.
    chosen: Vec<bool>,
    /// The records of fallbacks that no entry has chosen yet.
    held: HashMap<usize, Vec<Record>>,
    /// The first entry that has not chosen.
    next_line: usize,
}

impl SpellingResolver {
    pub(crate) fn new(keys: &Arc<KeyList>) -> Self {
        let chosen =
            keys.roles.iter().map(|role| matches!(role, KeyRole::Asked | KeyRole::Literal));
        Self {
            keys: keys.clone(),
            found: vec![false; keys.len()],
            chosen: chosen.collect(),
            held: HashMap::new(),
            next_line: 0,
        }
    }

    pub(crate) fn mark_found(&mut self, index: usize) {
        self.found[index] = true;
    }

    /// Of the places of one record's key, the least by this is the one to take it under.
    pub(crate) fn rank(&self, index: usize) -> impl Ord + use<> {
        (!self.chosen[index], self.keys.roles[index] == KeyRole::Guess, index)
    }

    /// Takes a record whose key has been marked, and gives `keep` all that is now known to be part
    /// of the answer.
    pub(crate) fn take(
        &mut self,
        index: usize,
        record: Record,
        keep: &mut impl FnMut(usize, Record),
    ) {
        self.choose(index, keep);
        if self.chosen[index] {
            return keep(index, record);
        }
        if self.keys.roles[index] == KeyRole::Fallback {
            self.held.entry(index).or_default().push(record);
        }
    }

    /// Has each entry choose that needs to know of no key past `reached`.
    fn choose(&mut self, reached: usize, keep: &mut impl FnMut(usize, Record)) {
        while let Some(entry) = self.keys.ambiguous_lines.get(self.next_line)
            && entry.position as usize <= reached
        {
            for spelling in self.keys.spellings_of(entry) {
                let index = spelling.index as usize;
                if spelling.guess.is_some() {
                    break;
                }
                if self.found[index] {
                    self.chosen[index] = true;
                    for record in self.held.remove(&index).unwrap_or_default() {
                        keep(index, record);
                    }
                    break;
                }
                if index > reached {
                    return;
                }
            }
            self.next_line += 1;
        }
    }

    pub(crate) fn finish(&mut self, keep: &mut impl FnMut(usize, Record)) -> KeyReport {
        // A decoded key with several names can come later than its place says.
        self.next_line = 0;
        self.choose(usize::MAX, keep);
        KeyReport::new(&self.keys, &self.found, &self.chosen)
    }
}
