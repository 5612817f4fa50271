//! Decides which spelling stands for each ambiguous line of a key file, as the records come in.
//!
//! A line stands for its most literal spelling that is found. Records come in the order of the key
//! list, so a spelling is known to be absent once a later key's record has come. Until a fallback's
//! line has decided, the fallback's records are held back.
//!
//! A line is ambiguous if it has several spellings: the literal line, fallbacks without its padding
//! or quotes, and guesses, whose records are never part of the answer. Each spelling is a key in
//! the list.

use std::collections::HashMap;
use std::sync::Arc;

use super::list::{KeyList, KeyRole};
use super::report::KeyReport;
use crate::record::Record;

/// Takes a look-up's records, and passes on those that are part of the answer.
pub(crate) struct SpellingResolver {
    keys: Arc<KeyList>,
    /// For each key, whether a record of it has come.
    found: Vec<bool>,
    /// For each key, whether its records are part of the answer.
    chosen: Vec<bool>,
    /// The records of the fallbacks that no line has chosen yet, by the key's index.
    held: HashMap<usize, Vec<Record>>,
    /// The first of the ambiguous lines that has not been decided.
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

    /// For each key, whether a record of it has come.
    pub(super) fn found(&self) -> &[bool] {
        &self.found
    }

    /// If a record matches several keys of the list, it is taken under the key with the lowest
    /// rank. Chosen keys rank first, guesses last, and ties go by the order of the list.
    pub(crate) fn rank(&self, index: usize) -> impl Ord + use<> {
        (!self.chosen[index], self.keys.roles[index] == KeyRole::Guess, index)
    }

    /// Takes a record of the key at `index`, which has been marked as found. Calls `keep` for each
    /// record that is now known to be part of the answer, with the index of its key.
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

    /// Decides all the lines that depend on no key after the index `reached`.
    fn choose(&mut self, reached: usize, keep: &mut impl FnMut(usize, Record)) {
        while let Some(line) = self.keys.ambiguous_lines.get(self.next_line)
            && line.position as usize <= reached
        {
            for spelling in self.keys.spellings_of(line) {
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
        // All lines are decided again. A key that is compared decoded can match several entries of
        // the list, so its record may have come after one of those entries was taken to be absent.
        self.next_line = 0;
        self.choose(usize::MAX, keep);
        // A look-up that waits goes on to search for the lines that are still absent.
        self.next_line = 0;
        KeyReport::new(&self.keys, &self.found, &self.chosen)
    }
}
