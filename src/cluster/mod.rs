//! Asking a cluster, over Kafka's wire protocol.
//!
//! | Module | Its part |
//! |---|---|
//! | `builder`, `client` | what callers hold |
//! | `config`, `address` | their settings |
//! | `store` | a cluster as a place that holds topics |
//! | `groups`, `transactions`, `caller` | ask coordinators, wherever they move |
//! | `dispatcher`, `pace` | turn the engine's needs into tasks, and their results into its replies |
//! | `fetch`, `offsets`, `time_lookup`, `epochs`, `metadata` | one kind of question each, and what its answers mean |
//! | `session`, `retry`, `quota` | take a question to each partition's leader, until it is answered |
//! | `pool`, `handshake`, `connection`, `dial`, `tunnels`, `stream` | sockets |
//! | `security` | TLS, SASL, and the properties that describe them |
//! | `wire` | bytes |

mod address;
mod backend;
mod builder;
mod caller;
mod client;
mod config;
mod connection;
mod dial;
mod dispatcher;
mod epochs;
mod fetch;
mod groups;
mod handshake;
mod metadata;
mod offsets;
mod pace;
mod pool;
mod quota;
mod retry;
mod security;
mod session;
mod stream;
mod tasks;
mod time_lookup;
#[cfg(feature = "transactions")]
mod transactions;
mod tunnels;
mod wire;

pub use builder::ClientBuilder;
pub use client::Client;
pub use security::{Properties, Sasl};
#[cfg(feature = "tls")]
pub use security::{Tls, TlsStore};
#[cfg(feature = "registry")]
pub(crate) use security::{https, proxy, settings::lent};
#[cfg(fuzzing)]
pub use wire::fuzzing::reply;
