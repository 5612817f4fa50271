//! Tests of decoding with schemas, which run the built command on log directories and against a
//! fake registry.
//!
//! Confluent's serializers wrote the records in `testdata/schemas`; see `scripts/make-schemas`.
//! Other systems' serializers wrote those in `testdata/encodings`.
#![cfg(feature = "schemas")]

mod automatic;
mod bad_records;
mod confluent;
mod credentials;
mod encodings;
mod envelope;
mod expected;
mod fake_registry;
mod files;
mod formats;
mod index;
#[cfg(unix)]
mod index_follow;
mod keys;
mod kseek;
mod proxies;
mod registry;
mod saved;
#[cfg(unix)]
#[path = "../support/service.rs"]
mod service;
mod tables;
