//! Every question, written once for any place that holds records.
//!
//! It needs no runtime: a cluster brings Tokio's, and files are read as they are polled.
//!
//! | Module | Its part |
//! |---|---|
//! | `store` | what a cluster or a log directory has to provide |
//! | `pump`, `run` | pass the engine's needs to a store, and the replies back |
//! | `ledger` | works out what became of the transactions past the stable end |
//! | `scan`, `topic`, `catalog` | what callers hold |
//! | `around`, `diff`, `table`, `transactions` | questions that take several scans |

// With no cluster, callers see only the blocking forms.
#![cfg_attr(not(feature = "cluster"), allow(unreachable_pub, dead_code))]

mod around;
mod catalog;
#[cfg(feature = "aggregate")]
mod diff;
#[cfg(feature = "transactions")]
mod ledger;
mod pump;
mod run;
mod scan;
mod store;
#[cfg(feature = "aggregate")]
mod table;
mod topic;
#[cfg(feature = "transactions")]
mod transactions;

pub use around::{Around, Neighbour};
pub(crate) use catalog::Catalog;
#[cfg(feature = "aggregate")]
pub use diff::Diff;
pub(crate) use run::{Run, Runner, block_on};
pub use scan::{Batches, Fold, Scan};
pub(crate) use store::{BoxFuture, Description, Event, Landmark, Order, Server, Store};
pub use topic::Topic;
