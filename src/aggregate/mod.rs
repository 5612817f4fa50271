//! Answers about a whole topic, each from one scan or a few.
//!
//! | Question | Ask with |
//! |---|---|
//! | What is each key's latest record? | [`Query::latest_per_key`](crate::Query::latest_per_key) |
//! | How many records are there of each kind? | [`Counts`] |
//! | What is in this topic? | [`Profile`] |
//! | Does another topic hold the same records? | [`Topic::diff`](crate::blocking::Topic::diff) |
//!
//! Data that does not fit in the memory limit is written to unnamed files in the system's temporary
//! directory. Only the user who runs the process can read them, and they are gone when the process
//! ends.

mod aggregate_value;
mod counts;
pub(crate) mod diff;
mod external_map;
mod in_memory_map;
mod profile;
mod sorted_runs;
pub(crate) mod table;
mod temp_file;

pub use counts::{Count, Counts, Tallied};
pub use diff::Difference;
pub use profile::{CodecUse, Figures, LargeRecord, LateRecord, Profile, Profiled};
