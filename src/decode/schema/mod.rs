//! Decodes Avro, Protobuf and JSON Schema records, with schemas from a registry or from local
//! files.
//!
//! If the feature `avro`, `protobuf` or `registry` is off, a `no_*.rs` file replaces its module.
//! That file's type is an empty enum, which has the methods that other modules call but no values.
//! So those modules need no `cfg`.

#[cfg_attr(not(feature = "avro"), path = "no_avro.rs")]
pub(super) mod avro;
mod binary_schema;
mod framing;
#[cfg_attr(not(feature = "protobuf"), path = "no_protobuf.rs")]
pub(super) mod protobuf;
mod registered;
#[cfg_attr(not(feature = "registry"), path = "no_registry.rs")]
pub(super) mod registry;
mod source;
pub(super) mod wire;

pub(super) use self::framing::{
    DecodeInput, FramedPayload, has_id_header, is_id_header, may_have_prefix, names_schema,
};
pub use self::framing::{Framing, SchemaId};
pub(crate) use self::registered::RegisteredSchema;
pub(super) use self::source::{SchemaSource, SchemaWithIds};
