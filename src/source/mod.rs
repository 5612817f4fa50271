//! Every question, written once for any place that holds records.
//!
//! It needs no runtime: a cluster brings Tokio's, and files are read as they are polled.
//!
//! | Module | Its part |
//! |---|---|
//! | `backend` | what a cluster or a log directory has to provide |
//! | `driver`, `raw_scan` | pass the engine's needs to a store, and the replies back |
//! | `ledger` | works out what became of the transactions past the stable end |
//! | `scan`, `topic`, `catalog` | what callers hold |
//! | `around`, `diff`, `table`, `transactions` | questions that take several scans |

// With no cluster, callers see only the blocking forms.

mod around;
mod backend;
mod catalog;
#[cfg(feature = "aggregate")]
mod diff;
mod driver;
#[cfg(feature = "transactions")]
mod ledger;
mod raw_scan;
mod scan;
#[cfg(feature = "aggregate")]
mod table;
mod topic;
#[cfg(feature = "transactions")]
mod transactions;

pub use around::{Around, Neighbour};
pub(crate) use backend::{Backend, BoxFuture, Event, Needs, ScanIo, TimeOffset, TopicDescription};
pub(crate) use catalog::Catalog;
#[cfg(feature = "aggregate")]
pub use diff::Diff;
pub(crate) use raw_scan::{Executor, RawScan, block_on};
pub use scan::{Batches, Fold, Scan};
pub use topic::Topic;
