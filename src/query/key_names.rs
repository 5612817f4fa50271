//! Looking keys up by what they decode to, and not by their stored bytes.
//!
//! A *name* is text by which a user can ask for a key, such as its JSON or the value of its only
//! field. One key can have several names, and different stored bytes can have the same name.

use std::fmt;

use super::Verdict;
use crate::error::{BoxError, guarded};
use crate::record::RecordView;

type Rule = dyn Fn(&RecordView<'_>, &mut KeyNames) -> Result<Verdict, BoxError> + Send + Sync;

/// Works out the names of a record's key. The `decode` module makes one, and the engine runs it.
pub(crate) struct KeyNamer {
    /// Writes the names. It returns `Unsure` if the key does not decode, and `Pass` otherwise.
    pub(crate) rule: Box<Rule>,
    /// The index whose terms are these names.
    pub(crate) index: super::IndexName,
    /// Other terms under which the index lists records that the rule gives a key's name. Each has
    /// the position of that key in the query.
    pub(crate) further_terms: Vec<(Vec<u8>, usize)>,
}

/// The names of one record's key. The first is canonical: all records of that key have it first.
#[derive(Default)]
pub(crate) struct KeyNames {
    /// All the names, one after another.
    bytes: Vec<u8>,
    /// Where each ends in `bytes`.
    ends: Vec<usize>,
    /// The length of a suffix of the stored key that is in no name, but makes it a different key. A
    /// Kafka Streams window is such a suffix.
    pub(crate) qualifier: usize,
    /// Whether the first name is text, and not the JSON of a value.
    pub(crate) is_first_text: bool,
}

impl KeyNamer {
    pub(crate) fn name(
        &self,
        record: &RecordView<'_>,
        names: &mut KeyNames,
    ) -> Result<Verdict, BoxError> {
        names.clear();
        guarded("a key's decoder", || (self.rule)(record, names))
    }
}

impl fmt::Debug for KeyNamer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyNamer").finish_non_exhaustive()
    }
}

impl KeyNames {
    /// Removes the names, and keeps the qualifier.
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.is_first_text = false;
    }

    /// Adds one name, which is whatever `write` appends to the buffer.
    pub(crate) fn add<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let written = write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        written
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends
            .iter()
            .scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }
}
