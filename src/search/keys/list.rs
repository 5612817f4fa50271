//! The keys of a look-up, in all their spellings.

use std::fmt;
use std::ops::Range;

use super::set::{Key, KeySet};
use super::spelling::Guess;

/// The keys to [look up](crate::search::KeyLookup): those that were typed and then those in a file,
/// each once.
#[derive(Default)]
pub(crate) struct KeyList {
    pub(super) set: KeySet,
    /// By place.
    pub(super) roles: Vec<KeyRole>,
    /// By place: the first line that gave it, or 0 for a typed key.
    pub(super) lines: Vec<u32>,
    /// Only the lines that need more than a key with the role `Asked`, in order.
    pub(super) ambiguous_lines: Vec<AmbiguousLine>,
    pub(super) spellings: Vec<LineSpelling>,
    pub(super) file: KeyFileInfo,
    /// The rows that have cells, but none in the column.
    pub(super) blank_cells: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyRole {
    /// It is found or absent.
    Asked,
    /// It is a line as spelt. It is the answer if it is found, and its entry decides if not.
    Literal,
    /// It is the answer only if an entry chooses it.
    Fallback,
    /// It is never the answer.
    Guess,
}

/// A line, and the keys that it may stand for.
pub(super) struct AmbiguousLine {
    pub(super) line: u32,
    /// How many keys come before it.
    pub(super) position: u32,
    /// In `KeyList::spellings`, the most literal first.
    pub(super) spellings: Range<u32>,
    /// Whether it is no key unless it is found, such as a line of commas or a second heading.
    pub(super) is_optional: bool,
}

#[derive(Clone, Copy)]
pub(super) struct LineSpelling {
    pub(super) index: u32,
    pub(super) guess: Option<Guess>,
}

/// What is known of the whole file.
#[derive(Default)]
pub(super) struct KeyFileInfo {
    pub(super) name: String,
    pub(super) is_utf8: bool,
    /// Whether a key in scientific notation has lost digits.
    pub(super) has_integer_keys: bool,
    /// Whether its long numbers all end in zeros, as when a spreadsheet has saved them.
    pub(super) has_lost_digits: bool,
    /// The first line that may be a row, but whose cells are not looked up.
    pub(super) first_unsplit_row: Option<u32>,
}

impl KeyList {
    pub(crate) fn len(&self) -> usize {
        self.set.len()
    }

    /// How many rows of the file have cells, but none in the column.
    pub(crate) fn blank_cells(&self) -> usize {
        self.blank_cells
    }

    /// Whether there is no key.
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn get(&self, index: usize) -> Key<'_> {
        self.set.get(index)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Only for keys that are matched decoded. Others come in the order asked.
    pub(crate) fn index_of(&self, name: &[u8]) -> Option<usize> {
        self.set.index_of(name)
    }

    pub(super) fn spellings_of(&self, entry: &AmbiguousLine) -> &[LineSpelling] {
        &self.spellings[entry.spellings.start as usize..entry.spellings.end as usize]
    }
}

impl fmt::Debug for KeyList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").finish_non_exhaustive()
    }
}
