//! The sinks, which make a scan's answer from its jobs' outputs. Only a sink decides the answer.
//!
//! A *job* decodes and matches the bytes of one read, and its *collector* keeps what the answer
//! needs of them. What it keeps is the job's *output*.
//!
//! | Module | Purpose |
//! |---|---|
//! | `traits` | the interface between the scanner and a sink |
//! | `task` | work that a sink leaves to other threads |
//! | `partition_merge`, `merge_input`, `merge_key`, `winner_tree` | merge the partitions' matches, and apply limits |
//! | `record_sink`, `record_collector` | deliver records in order, key by key |
//! | `formatter`, `text_collector`, `match_run` | format matches inside a job, and queue the texts for the merge |
//! | `sections` | divides an answer of records into one merge for each key |
//! | `pending_sections`, `record_arena` | hold the matches of keys whose merge has not started |
//! | `superseded_check` | detects that a key's wanted version may have been compacted away |
//! | `batch_sink` | delivers whole batches in order |
//! | `fold_sink`, `reducer` | deliver the caller's accumulators, in no order across partitions |
//! | `copy_sink` | a fold that delivers the batches for a saved copy |
//!
//! The crate's `aggregate` module has a sink that builds a table, and `index` has one that writes
//! index files.

mod batch_sink;
mod copy_sink;
mod fold_sink;
mod formatter;
mod match_run;
mod merge_input;
mod merge_key;
mod partition_merge;
mod pending_sections;
mod record_arena;
mod record_collector;
mod record_sink;
mod reducer;
mod sections;
mod superseded_check;
mod task;
mod text_collector;
mod traits;
mod winner_tree;

pub use batch_sink::StoredBatch;
pub(crate) use batch_sink::batches;
pub(crate) use copy_sink::{CopiedBatch, CopiedBatches, InspectRecord, copy};
pub(crate) use fold_sink::{accumulator, fold};
pub(crate) use formatter::Formatter;
pub(crate) use record_sink::{records, records_and_markers};
pub use reducer::Reducer;
pub(crate) use task::{SinkTask, TaskResult};
pub(crate) use traits::{
    BestMatchTimes, Delivery, ItemSink, MakeSink, Pass, RemainingMatches, Sink, SinkDemand,
    SinkReport, SinkState,
};

pub(crate) use super::job::{ChunkMatcher, Collector, ErasedOutput, JobOutput, Matcher};
