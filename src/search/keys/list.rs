//! The keys of a look-up, with all the spellings that the lines of a key file may stand for.
//!
//! A spelling is a line as written, or the line without its padding, quotes and the like. A typed
//! key is one that the caller gave directly, and not in the file. A key's name is the form in which
//! a query compares it: the stored bytes, or a canonical form if keys are compared decoded.

use std::fmt;
use std::ops::Range;

use super::set::{Key, KeySet};
use super::spelling::Guess;

/// The keys to look up, each once: first the typed keys, and then those from the file. A key's
/// index is its number in that order.
#[derive(Default)]
pub(crate) struct KeyList {
    pub(super) set: KeySet,
    /// The role of each key, by index.
    pub(super) roles: Vec<KeyRole>,
    /// For each key, the number of the first line that gave it, or 0 if it was typed.
    pub(super) lines: Vec<u32>,
    /// The lines that are not simply one key with the role `Asked`, in order.
    pub(super) ambiguous_lines: Vec<AmbiguousLine>,
    /// The spellings of all the ambiguous lines, line after line.
    pub(super) spellings: Vec<LineSpelling>,
    pub(super) file: KeyFileInfo,
    /// How many rows have other cells, but an empty cell in the key's column.
    pub(super) blank_cells: usize,
}

/// Why a key is in the list, which decides whether its records are part of the answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyRole {
    /// It is a typed key, or a line's only spelling. It is either found or absent.
    Asked,
    /// It is an ambiguous line exactly as written, or one of several spellings that were typed. If
    /// it is found, its records are part of the answer.
    Literal,
    /// It is a cleaned spelling. It is used only if the line's more literal spellings are not
    /// found.
    Fallback,
    /// It may or may not be what a line means. Finding it only makes the answer uncertain.
    Guess,
}

/// A line that may stand for several keys.
pub(super) struct AmbiguousLine {
    /// The line's number in the file, from 1. It is 0 for a key that was typed in several spellings.
    pub(super) number: u32,
    /// How many keys were in the list before this line was added.
    pub(super) position: u32,
    /// The line's part of `KeyList::spellings`, with the most literal spelling first.
    pub(super) spellings: Range<u32>,
    /// Whether the line is never reported as absent, as for a line of commas or a repeated heading.
    pub(super) is_optional: bool,
}

/// One key that an ambiguous line may stand for.
#[derive(Clone, Copy)]
pub(super) struct LineSpelling {
    /// The key's index in the `KeyList`.
    pub(super) index: u32,
    /// How the spelling was guessed, or `None` if it is safe to use.
    pub(super) guess: Option<Guess>,
}

/// Facts about the whole file, used to judge whether a key that was not found has been altered.
#[derive(Default)]
pub(super) struct KeyFileInfo {
    pub(super) name: String,
    pub(super) is_utf8: bool,
    /// False if keys are floating-point numbers, for which scientific notation is normal.
    pub(super) has_integer_keys: bool,
    /// Whether all its long numbers end in zeros, as they do after a spreadsheet has saved them.
    pub(super) has_lost_digits: bool,
    /// The first line that may be a CSV row, but whose cells are not looked up because there are
    /// too many.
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

    /// Finds a key by its name. This works only if keys are matched decoded. Otherwise the hash
    /// table is dropped, since records then come in the order of the list.
    pub(crate) fn index_of(&self, name: &[u8]) -> Option<usize> {
        self.set.index_of(name)
    }

    /// A number for each key. Two keys have the same one only if they are spellings of one line,
    /// and no different line depends on the later of them.
    pub(super) fn groups(&self) -> Vec<u32> {
        let mut groups = Vec::from_iter(0..self.len() as u32);
        for line in &self.ambiguous_lines {
            let spellings = self.spellings_of(line);
            for &LineSpelling { index, .. } in spellings {
                let group = &mut groups[index as usize];
                if index >= line.position {
                    *group = spellings[0].index;
                } else if *group != spellings[0].index {
                    *group = index;
                }
            }
        }
        groups
    }

    pub(super) fn spellings_of(&self, line: &AmbiguousLine) -> &[LineSpelling] {
        &self.spellings[line.spellings.start as usize..line.spellings.end as usize]
    }
}

impl fmt::Debug for KeyList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyList").finish_non_exhaustive()
    }
}
