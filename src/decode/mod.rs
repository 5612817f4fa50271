//! Keys and values as text or JSON, their fields, and filters on both.
//!
//! A [`Decoder`] reads either the keys or the values of records; [`Side`] says which. It reads them
//! [automatically](Decoder::auto), in a [`Format`], by schema files (features `avro` and
//! `protobuf`), by a Schema Registry (`registry`) or as Kafka's [internal
//! records](Decoder::internal). A decoder also makes filters, which decode records on the threads
//! of a scan.
//!
//! ```
//! use kseek::decode::{Decoder, Format, Node, Side};
//! use kseek::{Query, logdir::LogDir};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
//! let values = Decoder::new(Side::Value, Format::Json);
//! let status = "/status".parse()?;
//! let query = Query::backward().filter(values.field_equals(&status, "paid")).limit(1);
//!
//! let record = orders.scan(query).next().unwrap()?;
//! let mut scratch = Vec::new();
//! let found = values.find(&record.view(), &status, &mut scratch)?;
//! assert_eq!(found, Some(Node::String("paid".into())));
//! # Ok(())
//! # }
//! ```

// | Module | Purpose |
// |---|---|
// | `decoder`, `decoders`, `format`, `window`, `error` | the public types and their settings |
// | `content`, `compression`, `charset` | decompresses and converts bytes before decoding |
// | `read` | decodes a whole key or value |
// | `find`, `find_all`, `field_visitor`, `list_fields` | finds fields of a record, or lists them |
// | `record_json` | the members of a record's JSON object |
// | `search`, `field_equals`, `jq` | filters |
// | `keys`, `comparison`, `order_value` | compares keys and records by their decoded values |
// | `given_keys` | matches the keys that a user gave under every version of their schema |
// | `grouping`, `bucket`, `cell` | groups records by fields |
// | `field_indexer`, `index_name` | indexes on decoded keys and fields |
// | `words` | the filter for words, and their index |
// | `encrypted` | detects fields that filters cannot test |
// | `field`, `pointer` | names for the parts of a record |
// | `schema`, `msgpack`, `internal`, `connect` | the encodings, each of which drives a visitor |
// | `schema_ids`, `schema_file` | the ids that a local schema is for; reads schema files |
// | `schema_saving` | finds the schemas for a saved copy |
// | `visit` | the visitor trait, and the visitor that writes JSON |
// | `tape` | a key or value as a flat list of typed values, for descriptions and Arrow |
// | `memory` | limits the memory for decoding one record |
// | `json`, `number`, `decimal`, `time` | JSON as text, and exact numbers and times |

mod bucket;
mod cell;
mod charset;
#[cfg(feature = "aggregate")]
mod comparison;
mod compression;
mod connect;
mod content;
mod decimal;
mod decoder;
mod decoders;
mod encrypted;
mod error;
mod field;
mod field_equals;
#[cfg(feature = "index")]
mod field_indexer;
mod field_visitor;
mod find;
mod find_all;
mod format;
#[cfg(feature = "search")]
pub(crate) mod given_keys;
mod grouping;
mod index_name;
mod internal;
#[cfg(feature = "jq")]
mod jq;
pub(crate) mod json;
mod keys;
mod list_fields;
mod memory;
#[cfg_attr(not(feature = "msgpack"), path = "no_msgpack.rs")]
mod msgpack;
mod number;
mod order_value;
mod path;
mod pointer;
mod read;
pub(crate) mod record_json;
mod schema;
mod schema_file;
mod schema_ids;
#[cfg(feature = "registry")]
mod schema_saving;
mod search;
#[cfg(feature = "search")]
pub(crate) mod tape;
mod time;
mod visit;
mod window;
#[cfg(feature = "words")]
pub(crate) mod words;

pub use cell::Cell;
pub use charset::Charset;
pub use decoder::Decoder;
pub use decoders::Decoders;
pub use error::{Error, ErrorKind, Result, Setting};
pub(crate) use field::last_header;
pub use field::{Field, Side};
#[cfg(feature = "index")]
pub use field_indexer::FieldIndexer;
pub use find_all::{FieldBuffer, FoundFields, PointerSet};
pub use format::{Decoded, Form, Format};
pub use grouping::Grouping;
pub use json::node::Node;
pub use number::Number;
pub use order_value::OrderValue;
pub use pointer::Pointer;
pub(crate) use schema::RegisteredSchema;
#[cfg(feature = "avro")]
pub use schema::avro::AvroSchema;
#[cfg(feature = "protobuf")]
pub use schema::protobuf::ProtobufSchema;
#[cfg(feature = "registry")]
pub use schema::registry::{Registry, RegistryBuilder};
pub use schema::{Framing, SchemaId};
pub use window::{Window, Windowing};
