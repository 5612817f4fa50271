//! The choice of decoders, from a caller's options and a cluster's settings.

mod inputs;
mod options;
mod recipe;
mod resolved;
#[cfg_attr(
    not(all(feature = "avro", feature = "protobuf", feature = "registry")),
    path = "no_schemas.rs"
)]
mod schemas;

pub(super) use inputs::Inputs;
pub use options::DecodingOptions;
pub(super) use recipe::Recipe;
pub use resolved::Decoding;
pub(super) use schemas::Schemas;
