//! Blocking calls and iterators, for a program with no async runtime.
//!
//! A [`Source`] is a cluster or a broker's files, and both run the same queries. Open files with
//! [`LogDir`](crate::logdir::LogDir). With the feature `cluster`, connect to a cluster with
//! `ClientBuilder::connect_blocking`.
//!
//! ```
//! use kseek::{blocking::Source, logdir::LogDir};
//!
//! fn is_deleted(source: &Source, key: &str) -> kseek::Result<bool> {
//!     Ok(source.topic("orders")?.latest(key)?.is_deleted())
//! }
//!
//! # fn main() -> kseek::Result<()> {
//! let files = LogDir::open(["testdata/demo"])?;
//! assert!(is_deleted(&files, "order_10084")?);
//! # Ok(())
//! # }
//! ```
//!
//! Calls that go to a cluster panic inside an async task, as Tokio's `block_on` does.

#[cfg(feature = "cluster")]
mod client;
#[cfg(feature = "aggregate")]
mod diff;
#[cfg(feature = "index")]
mod index;
mod pages;
mod scan;
mod source;
mod topic;
#[cfg(feature = "transactions")]
mod transactions;

#[cfg(feature = "cluster")]
pub use client::Client;
#[cfg(feature = "aggregate")]
pub use diff::Diff;
pub use pages::Pages;
pub(crate) use scan::without_limit;
pub use scan::{Around, Batches, Fold, Scan};
pub use source::Source;
pub use topic::Topic;
