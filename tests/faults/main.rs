//! Right or loud, whatever goes wrong. These tests need no Kafka: a fake broker and damaged files
//! do what a real one seldom does on demand.

#![cfg(all(feature = "cluster", feature = "codecs"))]

#[path = "../support/compress.rs"]
mod compress;
#[path = "../support/doubts.rs"]
mod doubts;
#[path = "../support/encode.rs"]
mod encode;

mod disk;
mod fake;

mod cluster;
mod codes;
#[cfg(feature = "cli")]
mod command;
#[cfg(all(feature = "aggregate", feature = "index"))]
mod embedding;
mod empty;
mod groups;
mod host;
mod limits;
mod logdir;
mod manners;
mod sharing;
mod time_lookup;
#[cfg(feature = "index")]
mod warm;
mod wire;
