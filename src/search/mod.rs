//! The `kseek` command's searches, for any front end.
//!
//! The rest of the crate takes bytes, decoders and connections. This module takes what a person
//! types: a profile's name, a list of topics, a format's name, a key as text. It reads the same
//! files and environment variables as the command, and gives the same answers. Every call blocks,
//! and one that goes to a cluster panics inside an async task, as Tokio's `block_on` does.
//!
//! ```
//! use kseek::search::{Search, Settings};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings::builder().log_dir("testdata/demo").load()?;
//! let search = Search::builder(&settings, "orders").open()?;
//! for record in search.get(["order_10086"])? {
//!     println!("offset {}", record?.offset());
//! }
//! assert_eq!(search.count()?.certain()?, 368);
//! # Ok(())
//! # }
//! ```
//!
//! | Step | Types |
//! |---|---|
//! | Where to read | [`Settings`], [`ClusterProfile`], [`TopicSource`] |
//! | How to decode | [`DecodingOptions`], [`Decoding`] |
//! | What to look for | [`SearchBuilder`], [`Grep`], [`KeyFile`] |
//! | Times, sizes and offsets as text | [`input`] |
//! | Reading, counting and comparing | [`Search`] |
//! | Fields and their types | [`Description`]; with the feature `arrow`, `ArrowOptions` and `RecordBatches`; with `parquet`, `ParquetFile` |
//! | Sharing a search out among processes | [`SplitOptions`], [`Task`], [`Snapshot`] |
//! | Going on where the last run ended | [`Export`] |
//! | Indexes | [`IndexLocation`], [`IndexPlanner`], [`IndexEvent`], [`FollowEvent`] |
//! | Output | [`json`], [`escape`], [`display`] |
//!
//! # Answers that are not certain
//!
//! Where the command prints what it found and then exits with 2, this module gives an error of kind
//! [`Incomplete`](ErrorKind::Incomplete). An iterator yields that error as its last item. Any other
//! result is wrapped in an [`Answer`], whose [`certain`](Answer::certain) returns the error.
//! A search with a [lenient](crate::Query::lenient) query has no such errors. In either case,
//! [`Summary::is_certain`](crate::Summary::is_certain) is false for an answer that is not certain.

mod answer;
#[cfg(feature = "arrow")]
mod arrow;
mod builder;
mod cancellation;
mod condition;
mod counts;
mod decoding;
mod describe;
mod differences;
pub mod display;
mod encoding;
mod error;
pub mod escape;
mod event;
mod export;
mod grep;
mod index;
pub mod input;
pub mod json;
mod keys;
mod lookup;
mod matches;
mod neighbours;
#[cfg(feature = "parquet")]
mod parquet;
mod pattern;
mod probe;
mod questions;
mod repeat;
mod runner;
mod sample;
mod saving;
mod settings;
mod snapshot;
mod split;
mod tail;
mod tasks;
mod topic_ids;
mod topic_pattern;
mod topic_source;
mod versioned_json;
mod wait;

pub use answer::Answer;
#[cfg(feature = "arrow")]
pub use arrow::{ArrowOptions, RecordBatches};
pub use builder::SearchBuilder;
pub use counts::{GroupCount, GroupCounts};
pub use decoding::{Decoding, DecodingOptions, SchemaIds};
pub use describe::Description;
pub use differences::Differences;
pub use encoding::Encoding;
pub use error::{Error, ErrorKind, Result, Uncertainty};
pub use event::SearchEvent;
pub use export::Export;
pub use grep::Grep;
pub use index::{
    FollowEvent, FollowSubject, IndexEvent, IndexField, IndexLocation, IndexPlan, IndexPlanner,
    IndexedTopic,
};
pub use keys::{Key, KeyFile, KeyReport, OrderField};
pub use lookup::KeyLookup;
pub use matches::{MatchPages, Matches};
pub use neighbours::Neighbours;
#[cfg(feature = "parquet")]
pub use parquet::ParquetFile;
pub use questions::Search;
pub use settings::{ClusterProfile, Settings, SettingsBuilder};
pub use snapshot::Snapshot;
pub use split::SplitOptions;
pub use tasks::Task;
pub use topic_pattern::TopicPattern;
pub use topic_source::TopicSource;
