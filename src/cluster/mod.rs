//! The backend that reads from a cluster, over Kafka's wire protocol.
//!
//! | Module | Purpose |
//! |---|---|
//! | `builder`, `client` | The public API |
//! | `config`, `address` | A client's settings |
//! | `backend` | Implements `Backend` for a cluster, and caches topic metadata briefly |
//! | `groups`, `transactions` | Describe consumer groups and open transactions |
//! | `dispatcher`, `fetch_sizer`, `tasks` | Turn the engine's needs into requests that run as Tokio tasks |
//! | `fetch`, `offsets`, `time_lookup`, `epochs`, `metadata` | Each sends one kind of request and interprets its replies |
//! | `leader_call`, `leader_router`, `partition_cache` | Send requests to each partition's leader, and follow it when it moves |
//! | `followers`, `follower_routes` | Read from a follower in the client's rack, where that gives the leader's answer |
//! | `attempt` | Sends requests to particular brokers, such as coordinators |
//! | `retry`, `quota` | Decide when to try again and when to give up |
//! | `pool`, `handshake`, `connection`, `dial`, `tunnels`, `stream`, `low_water_mark` | Open, share and use connections |
//! | `security` | TLS, SASL, and the client properties that configure them |
//! | `wire` | Encodes requests and decodes replies |

mod address;
mod attempt;
mod backend;
mod builder;
mod client;
#[cfg(feature = "transactions")]
mod client_transactions;
mod config;
mod connection;
mod dial;
mod dispatcher;
mod epochs;
mod fetch;
mod fetch_sizer;
mod follower_routes;
mod followers;
mod groups;
mod handshake;
mod leader_call;
mod leader_router;
mod low_water_mark;
mod metadata;
mod offsets;
mod partition_cache;
mod pool;
mod quota;
mod retry;
mod security;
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
pub(crate) use security::{https, proxy, settings::registry_settings};
#[cfg(fuzzing)]
pub use wire::fuzzing::reply;
