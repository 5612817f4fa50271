//! Avro, Protobuf and JSON Schema records, read by a registry's schemas or by local ones.
//!
//! A build without one of those features has a module in its place whose type has no values.

#[cfg_attr(not(feature = "avro"), path = "no_avro.rs")]
pub(super) mod avro;
mod frame;
#[cfg_attr(not(feature = "protobuf"), path = "no_protobuf.rs")]
pub(super) mod protobuf;
mod reading;
#[cfg_attr(not(feature = "registry"), path = "no_registry.rs")]
pub(super) mod registry;
mod source;
pub(super) mod wire;

pub(super) use self::frame::{
    Frame, Subject, has_id_header, is_id_header, may_have_prefix, names_schema,
};
pub use self::frame::{Framing, SchemaId};
pub(super) use self::source::{Source, WithIds};
