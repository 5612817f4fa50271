//! A job: decoding one chunk and testing its records. Most of a scan's time is spent here, and jobs
//! can run on any thread.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. The *sink*,
//! which makes the answer, gives each job a *collector*. What the collector keeps is the job's
//! *output*.
//!
//! | Module | Purpose |
//! |---|---|
//! | `setup` | makes a job from the reply to a read |
//! | `runner` | passes a chunk's batches to the collector |
//! | `window_batches` | finds the batches that belong to the read's window, and checks their CRCs |
//! | `transactions` | works out whether each batch was committed or aborted |
//! | `matcher`, `chunk_matcher` | test a batch's records against the query |
//! | `unsure_record` | records that a filter could not judge |
//! | `collector` | the trait through which a sink keeps what it wants of each batch |
//! | `output` | what a job produces |
//! | `epoch_ranges` | the batches' leader epochs, for a checkpoint |

mod chunk_matcher;
mod collector;
mod epoch_ranges;
mod matcher;
mod output;
mod runner;
mod setup;
mod transactions;
mod unsure_record;
mod window_batches;

pub(crate) use chunk_matcher::ChunkMatcher;
pub(crate) use collector::Collector;
pub(super) use epoch_ranges::EpochRanges;
pub(crate) use matcher::Matcher;
pub(crate) use output::{ErasedOutput, JobOutput};
pub(crate) use runner::{Job, JobResult};
pub(super) use setup::ReceivedReply;
pub(crate) use setup::{JobSetup, Receipt};
pub(super) use transactions::TransactionMode;
pub(super) use unsure_record::UnsureRecord;
#[cfg(test)]
pub(super) use window_batches::WindowBatches;
pub(super) use window_batches::{BatchFault, ChunkInfo};
pub(crate) use window_batches::{batch_error, offsets_out_of_order};
