//! Saving a copy of a topic, reading it, and writing a log. `tests/kafka` has Apache's tools check
//! the files.
#![cfg(all(feature = "codecs", feature = "transactions"))]

mod answers;
mod failures;
mod runs;
mod support;
mod writer;
