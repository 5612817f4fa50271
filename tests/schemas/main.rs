//! Decoding, through the built command.
//!
//! Confluent's serializers wrote the records in `testdata/schemas`; see `scripts/make-schemas`.
#![cfg(feature = "schemas")]

mod bad_records;
mod confluent;
mod encodings;
mod envelope;
mod expected;
mod files;
mod formats;
mod index;
mod keys;
mod kseek;
mod logins;
mod reading;
mod registry;
mod routes;
mod stand_in;
