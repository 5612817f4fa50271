//! Whatever goes wrong, kseek must give the right answer or an error. These tests need no Kafka:
//! a fake cluster and damaged files produce faults that a real broker seldom produces on demand.

#![cfg(all(feature = "cluster", feature = "codecs"))]

#[path = "../support/compress.rs"]
mod compress;
#[path = "../support/doubts.rs"]
mod doubts;
#[path = "../support/encode.rs"]
mod encode;
#[cfg(all(unix, feature = "cli"))]
#[path = "../support/service.rs"]
mod service;

mod disk;
mod fake;

mod broker_load;
mod cluster_changes;
#[cfg(feature = "cli")]
mod command;
mod connections;
#[cfg(all(feature = "aggregate", feature = "index"))]
mod embedding;
mod empty_replies;
mod error_codes;
#[cfg(all(unix, feature = "cli"))]
mod exports;
mod followers;
mod groups;
mod host_process;
#[cfg(all(unix, feature = "cli"))]
mod index_follow;
mod limits;
mod logdir;
mod many_groups;
#[cfg(feature = "cli")]
mod many_topics;
mod rate_limit;
mod sharing;
mod time_lookup;
#[cfg(feature = "index")]
mod verified_batches;
mod workers;
