//! A local index, with which any key is found, or proved absent, in a few round trips.
//!
//! An index changes what an answer costs, and never what it is. It only says which offsets cannot
//! match. The other offsets are fetched and tested as always, and so are the records that were
//! written after the index was built. An index that is damaged, or was built from another log, is
//! ignored, and the [`Summary`](crate::Summary::index_faults) says so. An index's files hold no
//! keys, values or headers, only their hashes.
//!
//! ```
//! use kseek::index::{Index, Indexer};
//! use kseek::{Query, logdir::LogDir};
//!
//! # fn main() -> kseek::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
//! let index = Index::new(&folder);
//! for partition in orders.index(&index, &[Indexer::key()], Query::forward()) {
//!     println!("{:?}", partition?);
//! }
//!
//! let mut scan = orders.scan(Query::backward().key("order_1").limit(1).index(&index));
//! assert!(scan.next().is_none() && scan.monitor().stats().records_examined() == 0);
//! # Ok(())
//! # }
//! ```
//!
//! An [`Indexer`] gives each record its *terms*: the byte strings by which it can be found, such as
//! its key. The index maps a term's hash to the offsets of the records that have the term. It
//! also has the least and the greatest timestamp of each block of offsets.

// | Module | Its part |
// |---|---|
// | `indexer` | From a record to its terms |
// | `header`, `entries`, `blocks`, `gaps` | What one file says about a range of a partition's offsets |
// | `pages`, `index_file`, `file_writer` | Reading and writing one file |
// | `paths`, `file_chain` | Where the files are, and which of them follow each other |
// | `folder`, `listing`, `lock` | The public handle; listing, removing and locking indexes |
// | `build`, `term_collector`, `writer` | Writing an index from a scan |
// | `chain_writer`, `merge`, `mend` | Adding files, merging them, and adding another replica's records |
// | `entry_buffer`, `open_files` | The memory and the files that the writers use |
// | `lookup`, `term_search` | What a query asks of one index, and its answer |
// | `search`, `hits` | Joining those answers, to tell a scan which offsets it can skip |

mod blocks;
mod build;
mod chain_writer;
mod entries;
mod entry_buffer;
mod errors;
mod file_chain;
mod file_writer;
mod folder;
#[cfg(fuzzing)]
mod fuzzing;
mod gaps;
mod header;
mod hits;
mod index_file;
mod indexer;
mod listing;
mod lock;
mod lookup;
mod mend;
mod merge;
mod open_files;
mod pages;
mod paths;
mod search;
mod summary;
mod term_collector;
mod term_search;
mod writer;

pub use build::Indexed;
pub(crate) use build::build;
pub use folder::Index;
#[cfg(fuzzing)]
pub use fuzzing::fuzz;
pub use indexer::{Indexer, Terms};
pub use listing::Listed;
pub(crate) use lock::TopicLock;
pub(crate) use search::skip_index;
