//! Tracks which of a look-up's absent keys have arrived while it waits.
//!
//! A key's name is the form in which a query compares it. An ambiguous line of a key file has several
//! spellings, and has arrived once any of them has, unless that is only a guess.

use std::collections::HashSet;

use super::list::{KeyList, KeyRole, LineSpelling};

pub(crate) struct AwaitedKeys<'a> {
    keys: &'a KeyList,
    /// The indexes of the keys with one spelling that may not have arrived.
    plain: Vec<usize>,
    /// The spellings of each ambiguous line that may not have arrived.
    lines: Vec<&'a [LineSpelling]>,
    missing_names: HashSet<&'a [u8]>,
}

impl<'a> AwaitedKeys<'a> {
    /// `found` says for each key whether it has a record.
    pub(super) fn new(keys: &'a KeyList, found: &[bool]) -> Self {
        let is_absent = |&index: &usize| keys.roles[index] == KeyRole::Asked && !found[index];
        let plain = Vec::from_iter((0..keys.len()).filter(is_absent));
        let required = keys.ambiguous_lines.iter().filter(|line| !line.is_optional);
        let mut lines = Vec::from_iter(required.map(|line| keys.spellings_of(line)));
        lines.retain(|line| !safe_spellings(line).any(|index| found[index]));
        let indexes = plain.iter().copied().chain(lines.iter().flat_map(|it| safe_spellings(it)));
        let missing_names = indexes.map(|index| keys.get(index).name).collect();
        Self { keys, plain, lines, missing_names }
    }

    /// The indexes of all the spellings of the absent keys, guesses too, in ascending order.
    pub(crate) fn indexes(&self) -> Vec<usize> {
        let spellings = self.lines.iter().copied().flatten().map(|it| it.index as usize);
        let mut indexes = Vec::from_iter(self.plain.iter().copied().chain(spellings));
        indexes.sort_unstable();
        indexes.dedup();
        indexes
    }

    pub(crate) fn mark_arrived(&mut self, name: &[u8]) {
        self.missing_names.remove(name);
    }

    /// Each call goes on where the last one stopped, so all calls together take linear time.
    pub(crate) fn have_all_arrived(&mut self) -> bool {
        let has_arrived = |index| !self.missing_names.contains(self.keys.get(index).name);
        while self.plain.pop_if(|index| has_arrived(*index)).is_some() {}
        while self.lines.pop_if(|line| safe_spellings(line).any(has_arrived)).is_some() {}
        self.plain.is_empty() && self.lines.is_empty()
    }
}

fn safe_spellings(line: &[LineSpelling]) -> impl Iterator<Item = usize> {
    line.iter().filter(|it| it.guess.is_none()).map(|it| it.index as usize)
}
