//! Answers about a whole topic, each in the time of a scan or two.
//!
//! | Question | Ask with |
//! |---|---|
//! | What is each key's latest record? | [`Query::latest_per_key`](crate::Query::latest_per_key) |
//! | How many records are there of each kind? | [`Counts`] |
//! | What is in this topic? | [`Profile`] |
//! | Does another topic hold the same? | [`Topic::diff`](crate::blocking::Topic::diff) |
//!
//! What outgrows its memory goes to unnamed files in the system's temporary directory, which only
//! the user can read and which go when the process does.

mod counts;
pub(crate) mod diff;
mod profile;
mod runs;
pub(crate) mod table;
mod tally;

pub use counts::{Count, Counts, Tallied};
pub use diff::Difference;
pub use profile::{CodecUse, Figures, LargeRecord, LateRecord, Profile, Profiled};
