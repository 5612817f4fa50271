//! Descriptions and Arrow batches, through the library. No test here needs a broker.
#![cfg(feature = "arrow")]

mod batches;
mod changing_log;
mod columns;
mod json_types;
mod many_fields;
#[cfg(feature = "parquet")]
mod parquet;
mod random;
mod same_shape;
mod support;
