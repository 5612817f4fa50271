//! The keys that are looked up.
//!
//! A line of a list may not spell its key as the topic does, so its other spellings are looked up
//! in the same scan, and the first that is found stands for it.

// | Module | Its part |
// |---|---|
// | `gather`, `file` | read the typed keys and the file |
// | `column`, `spelling` | a sheet's cells, and what a line or a cell may stand for |
// | `list`, `set` | hold each key once |
// | `tally` | works out the answer from the keys that were found |

mod column;
mod file;
mod gather;
mod list;
mod set;
mod spelling;
mod tally;

pub use file::KeyFile;
pub use list::Keys;
pub use set::Key;
pub use tally::Findings;
pub(super) use tally::Tally;
