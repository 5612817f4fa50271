//! Find records in Kafka: the latest for a key, the last N, a range of offsets or times.

#![forbid(unsafe_code)]

pub mod batch;
#[cfg(feature = "cluster")]
mod cluster;
mod driver;
mod engine;
mod error;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod limits;
pub mod logdir;
mod query;
mod record;
mod stats;
mod summary;
mod varint;

#[cfg(feature = "cluster")]
pub use cluster::{Batches, Client, ClientBuilder, Properties, Sasl, Scan, Topic};
#[cfg(feature = "tls")]
pub use cluster::{Tls, TlsStore};
pub use driver::StoredBatch;
pub use error::{Error, ErrorKind, Limit, Result};
pub use query::{Filter, Isolation, Partitioner, Position, Query};
pub use record::{Header, Headers, Record, RecordRef, TimestampType};
pub use stats::{Monitor, Stats};
pub use summary::{Bounds, Lookup, PartitionSummary, Summary};
