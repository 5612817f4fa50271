//! The keys that `get` looks up.
//!
//! A line of a list may not spell its key as the topic does, so its other spellings are looked up
//! in the same scan, and the first that is found stands for it.

// | Module | Its part |
// |---|---|
// | `gather` | reads the command line and the file |
// | `column`, `spelling` | a sheet's cells, and what a line or a cell may stand for |
// | `set` | holds each key once |
// | `tally` | works out the answer from the keys that were found |

mod column;
mod gather;
mod set;
mod spelling;
mod tally;

use std::ops::Range;

pub(crate) use self::set::Key;
use self::set::KeySet;
use self::spelling::Guess;
pub(crate) use self::tally::{Findings, Tally};

/// The keys on the command line and then those in the file, each once, in all their spellings.
#[derive(Default)]
pub(crate) struct Keys {
    set: KeySet,
    /// By place.
    roles: Vec<Role>,
    /// By place: the first line that gave it, or 0 for the command line.
    lines: Vec<u32>,
    /// Only the lines that need more than a key with the role `Asked`, in order.
    entries: Vec<Entry>,
    candidates: Vec<Candidate>,
    file: File,
    /// The rows that have cells, but none in the column.
    pub(crate) blank_cells: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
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
struct Entry {
    line: u32,
    /// How many keys come before it.
    position: u32,
    /// In `Keys::candidates`, the most literal first.
    candidates: Range<u32>,
    /// Whether it is no key unless it is found, such as a line of commas or a second heading.
    is_optional: bool,
}

#[derive(Clone, Copy)]
struct Candidate {
    place: u32,
    guess: Option<Guess>,
}

/// What is known of the whole file.
#[derive(Default)]
struct File {
    name: String,
    is_utf8: bool,
    /// Whether a key in scientific notation has lost digits.
    has_integer_keys: bool,
    /// Whether its long numbers all end in zeros, as when a spreadsheet has saved them.
    has_lost_digits: bool,
    /// The first line that may be a row, but whose cells are not looked up.
    first_unsplit_row: Option<u32>,
}

impl Keys {
    pub(crate) fn len(&self) -> usize {
        self.set.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn get(&self, place: usize) -> Key<'_> {
        self.set.get(place)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        (0..self.len()).map(|place| self.get(place))
    }

    /// Only for keys that are matched decoded. Others come in the order asked.
    pub(crate) fn place_of(&self, name: &[u8]) -> Option<usize> {
        self.set.place_of(name)
    }

    fn candidates_of(&self, entry: &Entry) -> &[Candidate] {
        &self.candidates[entry.candidates.start as usize..entry.candidates.end as usize]
    }
}

/// Lines end with LF, CR LF or, from some spreadsheets, CR alone.
fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = text.get(next..).filter(|rest| !rest.is_empty())?;
        let line = next..next + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        next = line.end + if text[line.end..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(line)
    })
}
