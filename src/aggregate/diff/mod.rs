//! Compares the records of two topics, the *sides*, as multisets and in bounded memory.
//!
//! Each record is represented by its *digest*, a 128-bit hash of its key, value and headers.
//!
//! 1. A first scan of each side sums the digests in buckets. Where a bucket has the same sum on
//!    both sides, both have the same records in it (`bucket_sums`).
//! 2. A second scan notes the digest, partition and offset of each record in the other buckets
//!    (`entry`, `entry_sorter`).
//! 3. Those records are matched with each other, and with the records that the sides have gained
//!    meanwhile (`unmatched`). A side's records that find no match are its surplus (`surplus`).
//!
//! The scans themselves are run by `source::diff`.

mod bucket_sums;
mod difference;
mod digester;
mod entry;
mod entry_sorter;
mod surplus;
mod unmatched;

pub(crate) use bucket_sums::{BucketSums, DigestList};
pub use difference::Difference;
pub(crate) use digester::Digester;
pub(crate) use entry::DigestEntries;
pub(crate) use surplus::Surplus;
pub(crate) use unmatched::UnmatchedRecords;
