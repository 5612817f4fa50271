//! The keys of a look-up, and the choice of the records that answer it. Nothing here scans.
//!
//! Key files come from editors and spreadsheets, so a line may not spell its key as the topic does.
//! The line `"A-17" ` may stand for the key `A-17`. All the spellings of a line are looked up in
//! the same scan, and the most literal one that is found is taken to be the line's key.
//!
//! A key has two forms. It is typed as a person writes it, such as `42`. Its name is what a query
//! looks for: the stored bytes, or a canonical form if keys are compared decoded.

mod awaited;
mod builder;
mod column;
mod file;
mod list;
mod order;
mod overlap;
mod report;
mod resolver;
mod selector;
mod set;
mod spelling;

pub use file::KeyFile;
pub(super) use list::KeyList;
pub use order::OrderField;
pub use report::KeyReport;
pub(super) use selector::{RecordSelector, Selection};
pub use set::Key;
