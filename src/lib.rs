//! Find records in Kafka: the latest for a key, the last N, a range of offsets or times.
//!
//! A [`Query`] says what to look for. It runs on either of two sources, with the same answer:
//!
//! - a cluster, through a `Client` (feature `cluster`, on Tokio);
//! - a broker's files, through [`logdir::LogDir`] (blocking).
//!
//! A [`blocking::Source`] is either of them, for a program with no async runtime. Both decode
//! record batches with the [`batch`] module, which can also be used by itself.
//!
//! ```
//! use kseek::{Filter, Query, logdir::LogDir};
//!
//! # fn main() -> kseek::Result<()> {
//! let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
//! assert!(orders.latest("order_10084")?.is_deleted());
//! assert!(orders.latest("order_1")?.is_absent());
//!
//! let query = Query::backward().filter(Filter::header("source", "web")).limit(20);
//! assert_eq!(orders.scan(query).collect::<kseek::Result<Vec<_>>>()?.len(), 20);
//! # Ok(())
//! # }
//! ```
//!
//! # What an answer means
//!
//! - Limits count the records that are returned. Transaction markers, aborted records and offsets
//!   with no record do not count.
//! - An answer that ends with no error is certain, for the range that its [`Summary`] states. If it
//!   may lack records, an [`Error`] follows the records that were found, unless the query is
//!   [lenient](Query::lenient).
//! - A scan stops at the end offsets that it found when it began, unless it
//!   [follows](Query::follow) the topic. But if compaction or retention may have removed a key's
//!   record during the scan, it also reads what was written meanwhile, to find the newer record.
//! - Nothing is written to Kafka: no consumer group is joined, no offset is committed, and no topic
//!   is created.
//! - No bytes from a broker or a file can make your program panic, abort or hang.
//!
//! Times are milliseconds since the epoch, and ranges are half-open.
//!
//! # Features
//!
//! The defaults build the command. A library user turns them off and picks from these:
//!
//! | Feature | Adds |
//! |---|---|
//! | `gzip`, `lz4`, `snappy`, `zstd`; `codecs` for all | Batches in that codec |
//! | `fast-crc` | A faster CRC, for 700 KB more of binary |
//! | `aggregate` | Each key's latest record, counts by group, a topic's profile, and comparing two topics |
//! | `transactions` | Open transactions, and whether each record's transaction was committed |
//! | `index` | A local index, with which old and absent keys cost as little as new ones |
//! | `decode` | Keys and values as text or JSON, their fields, and filters on those |
//! | `avro`, `protobuf`, `msgpack`, `registry` | Those encodings, and schemas from a Schema Registry |
//! | `jq` | Filters in jq's language |
//! | `words` | A filter for whole words in any field, and their index |
//! | `cluster` | `Client`, with SASL PLAIN and OAUTHBEARER, properties and tunnels |
//! | `tls`, `scram`, `oidc`, `aws` | Those ways to connect |
//! | `search` | The command's profiles, choice of decoders, keys given as text, and JSON, for another front end |
//! | `kerberos` | SASL GSSAPI, by the system's library. It needs clang and Kerberos's headers |
//! | `tracing` | Events for connections, requests, retries and scans |
//! | `stream` | `futures_core::Stream` for `Scan`, `Fold`, `Batches`, `Around` and `Diff` |

// The one exception is a call of `setsockopt`, in `cluster`.
#![deny(unsafe_code)]
// Features gate whole modules. A build that lacks some leaves parts of the other modules unused,
// and the linker drops those. The default build reports all unused code.
#![cfg_attr(not(feature = "schemas"), allow(dead_code, unused_imports, unreachable_pub))]

#[cfg(feature = "aggregate")]
pub mod aggregate;
pub mod batch;
mod batch_id;
mod block_pool;
pub mod blocking;
mod bounds;
mod byte_set;
mod checkpoint;
mod checkpoint_file;
mod checksum;
#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "decode")]
pub mod decode;
mod doubt;
mod engine;
mod error;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "cluster")]
mod group;
mod hash_index;
#[cfg(feature = "index")]
pub mod index;
mod limits;
pub mod logdir;
mod lookup;
mod mutex;
mod query;
#[cfg(feature = "index")]
mod ranges;
mod record;
mod save;
#[cfg(feature = "search")]
pub mod search;
mod source;
mod stats;
mod summary;
mod system;
#[cfg(any(feature = "cluster", feature = "decode"))]
mod text_file;
mod timestamp;
mod trace;
mod transaction;
mod varint;

pub use bounds::Bounds;
pub use checkpoint::Checkpoint;
pub use checkpoint_file::CheckpointFile;
#[cfg(feature = "cluster")]
pub use cluster::{Client, ClientBuilder, Properties, Sasl};
#[cfg(feature = "tls")]
pub use cluster::{Tls, TlsStore};
pub use doubt::{Doubt, DoubtKind};
pub use engine::sink::{Reducer, StoredBatch};
pub use error::{Error, ErrorKind, Limit, Result};
#[cfg(feature = "cluster")]
pub use group::{CommitState, Group, GroupPosition, GroupQuery, Member};
pub use lookup::Lookup;
pub use query::{Filter, Isolation, Partitioner, Position, Query, Verdict};
pub use record::{
    Header, Headers, Page, Record, RecordBuilder, RecordView, TimestampType, TransactionState,
};
pub use save::Saved;
#[cfg(all(feature = "cluster", feature = "aggregate"))]
pub use source::Diff;
pub use source::Neighbour;
#[cfg(feature = "cluster")]
pub use source::{Around, Batches, Fold, Scan, Topic};
pub use stats::{Monitor, Stats};
pub use summary::{PartitionSummary, Summary};
pub use system::RateLimit;
#[cfg(feature = "transactions")]
pub use transaction::OpenTransaction;

/// The README's example is compiled as a test.
#[cfg(all(doctest, feature = "cluster"))]
#[doc = include_str!("../README.md")]
struct Readme;
