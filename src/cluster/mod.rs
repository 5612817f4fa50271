//! Asking a cluster, over Kafka's wire protocol.
//!
//! | Module | Its part |
//! |---|---|
//! | `client`, `topic`, `scan`, `builder` | what callers hold |
//! | `run`, `driver`, `dispatcher`, `pace` | turn the engine's needs into tasks, and their results into its replies |
//! | `fetch`, `offsets`, `epochs`, `metadata` | one kind of question each, and what its answers mean |
//! | `session`, `retry`, `quota` | take a question to each partition's leader, until it is answered |
//! | `pool`, `handshake`, `dial`, `connection` | sockets |
//! | `security` | TLS, SASL, and the properties that describe them |
//! | `wire` | bytes |

mod address;
mod builder;
mod client;
mod config;
mod connection;
mod dial;
mod dispatcher;
mod driver;
mod epochs;
mod fetch;
mod handshake;
mod metadata;
mod offsets;
mod pace;
mod pool;
mod quota;
mod retry;
mod run;
mod scan;
mod security;
mod session;
mod stream;
mod topic;
mod tunnels;
mod wire;

pub use builder::ClientBuilder;
pub use client::Client;
pub use scan::{Batches, Fold, Scan};
pub use security::{Properties, Sasl};
#[cfg(feature = "tls")]
pub use security::{Tls, TlsStore};
#[cfg(feature = "registry")]
pub(crate) use security::{https, settings::lent};
pub use topic::Topic;
#[cfg(fuzzing)]
pub use wire::fuzzing::reply;
