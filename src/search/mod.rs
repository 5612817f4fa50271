//! The `kseek` command's searches, for any front end.
//!
//! The rest of the crate takes bytes, decoders and connections. This module takes what a person
//! types: a profile's name, a list of topics, a format's name, a key as text. It reads the same
//! files and environment variables as the command, and gives the same answers. Every call blocks.
//!
//! | Step | Types |
//! |---|---|
//! | Where to read | [`Settings`], [`Profile`], [`Source`] |
//! | How to decode | [`DecodingOptions`], [`Decoding`] |
//! | What to look for | [`Request`], [`Grep`], [`Keys`], [`KeyLookup`], [`last_records`] |
//! | Whether an answer is certain | [`Sampler`], [`UndecodedRecords`] |
//! | Indexes | [`IndexFolder`], [`IndexPlanner`] |
//! | Output | [`json`], [`escape`] |
//!
//! ```
//! use kseek::Query;
//! use kseek::search::{Request, Settings, json};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings::builder().log_dir("testdata/demo").load()?;
//! let request = Request::builder(&settings, "orders").header("source", "web").build()?;
//! let source = settings.open()?;
//!
//! let (mut writer, mut lines) = (json::RecordWriter::new(), Vec::new());
//! for record in source.scan(&source.topics("orders")?, request.scan(Query::backward().limit(2))?) {
//!     writer.write(&mut lines, &record?, request.decoding(), |_, _| {})?;
//! }
//! assert!(lines.starts_with(br#"{"topic":"orders","#));
//! # Ok(())
//! # }
//! ```

mod condition;
mod decoding;
mod encoding;
mod error;
pub mod escape;
mod grep;
mod index;
pub mod json;
mod keys;
mod lookup;
mod order;
mod pattern;
mod probe;
mod request;
mod sampler;
mod settings;
mod source;
mod tail;
mod topic_pattern;
mod undecoded;

pub use decoding::{Decoding, DecodingOptions};
pub use encoding::Encoding;
pub use error::{Error, ErrorKind, Result};
pub use grep::Grep;
pub use index::{IndexField, IndexFolder, IndexPlan, IndexPlanner};
pub use keys::{Findings, Key, KeyFile, Keys};
pub use lookup::KeyLookup;
pub use order::OrderField;
pub use request::{Request, RequestBuilder};
pub use sampler::Sampler;
pub use settings::{Profile, Settings, SettingsBuilder};
pub use source::Source;
pub use tail::last_records;
pub use topic_pattern::TopicPattern;
pub use undecoded::UndecodedRecords;
