//! Decoding, through the built command.
//!
//! Confluent's serializers wrote the records in `testdata/schemas`; see `scripts/make-schemas`.
#![cfg(feature = "schemas")]

mod bad_records;
mod confluent;
mod expected;
mod files;
mod formats;
mod index;
mod kseek;
mod registry;
mod stand_in;
