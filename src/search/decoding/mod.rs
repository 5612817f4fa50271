//! The choice of decoders, from a caller's options and a cluster's settings.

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
pub use options::DecodingOptions;
pub use resolved::Decoding;
pub(super) use schemas::SchemaDecoders;
pub(super) use stored_options::StoredOptions;
