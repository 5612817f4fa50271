//! Chooses the decoders of keys, values and headers, from a caller's options and a cluster's
//! settings.
//!
//! A side is the key or the value of a record.

mod inputs;
mod options;
mod resolved;
#[cfg_attr(
    not(all(feature = "avro", feature = "protobuf", feature = "registry")),
    path = "no_schemas.rs"
)]
mod schemas;
mod stored_options;

pub(super) use inputs::DecoderInputs;
pub use options::{DecodingOptions, SchemaIds};
pub use resolved::Decoding;
pub(super) use schemas::{SchemaDecoders, schema_collector};
pub(super) use stored_options::StoredOptions;
