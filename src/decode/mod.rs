//! Keys and values as text or JSON, their fields, and filters on both.
//!
//! A [`Decoder`] reads one [`Side`] of records: [automatically](Decoder::auto), in a [`Format`], by schema files (features `avro` and
//! `protobuf`), by a Schema Registry (`registry`) or as Kafka's [own records](Decoder::internal). It
//! also makes filters, which decode on the scan's threads.
//!
//! ```
//! use kseek::decode::{Decoder, Format, Node, Side};
//! use kseek::{Query, logdir::LogDir};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
//! let (values, status) = (Decoder::new(Side::Value, Format::Json), "/status".parse()?);
//! let query = Query::backward().filter(values.field_equals(&status, "paid")).limit(1);
//!
//! let (record, mut scratch) = (orders.scan(query).next().unwrap()?, Vec::new());
//! let found = values.find(&record.view(), &status, &mut scratch)?;
//! assert_eq!(found, Some(Node::String("paid".into())));
//! # Ok(())
//! # }
//! ```

// | Module | Its part |
// |---|---|
// | `decoder`, `read`, `decoders`, `format`, `window`, `error` | what callers hold |
// | `content`, `compression`, `charset` | the one rule for what a stored key or value holds |
// | `find`, `finder` | one field of a record |
// | `search`, `filter`, `jq`, `keys` | filters, and keys that are looked up by what they mean |
// | `grouping`, `bucket`, `cell`, `terms`, `index_name` | groups and an index's terms, made of fields |
// | `encrypted` | fields that cannot be tested |
// | `meaning` | records as a comparison takes them |
// | `field`, `pointer`, `paths` | the names of a record's parts |
// | `schema`, `msgpack`, `internal`, `connect` | the encodings, which drive a visitor; `text` reads schema files |
// | `visit` | what an encoding tells a visitor, and the visitor that writes JSON |
// | `memory` | the bound on what is built from one record |
// | `json`, `number`, `time`, `clock` | JSON as text; numbers, times and versions compared exactly |

mod bucket;
mod cell;
mod charset;
mod clock;
mod compression;
mod connect;
mod content;
mod decimal;
mod decoder;
mod decoders;
mod encrypted;
mod error;
mod field;
mod filter;
mod find;
mod finder;
mod format;
mod grouping;
mod index_name;
mod internal;
#[cfg(feature = "jq")]
mod jq;
mod json;
mod keys;
#[cfg(feature = "aggregate")]
mod meaning;
mod memory;
#[cfg_attr(not(feature = "msgpack"), path = "no_msgpack.rs")]
mod msgpack;
mod number;
mod paths;
mod pointer;
mod read;
mod schema;
mod schema_ids;
mod search;
#[cfg(feature = "index")]
mod terms;
mod text;
mod time;
mod visit;
mod window;

pub use cell::Cell;
pub use charset::Charset;
pub use clock::Clock;
pub use decoder::Decoder;
pub use decoders::Decoders;
pub use error::{Error, ErrorKind, Result, Setting};
pub(crate) use field::timestamp_type_name;
pub use field::{Field, Side};
pub use format::{Decoded, Form, Format};
pub use grouping::Grouping;
pub use json::node::Node;
pub use number::Number;
pub use pointer::Pointer;
#[cfg(feature = "avro")]
pub use schema::avro::AvroSchema;
#[cfg(feature = "protobuf")]
pub use schema::protobuf::ProtobufSchema;
#[cfg(feature = "registry")]
pub use schema::registry::{Registry, RegistryBuilder};
pub use schema::{Framing, SchemaId};
#[cfg(feature = "index")]
pub use terms::FieldIndexer;
pub use window::{Window, Windowing};
