//! The tasks into which `split` cuts a search, which other processes can read, and read again if they fail.
//!
//! A task has fixed offsets, so unlike a scan it cannot follow a key that compaction moves. It makes
//! sure instead that its ranges have lost no record since they were cut. The log cleaner always
//! leaves a gap in the offsets, so a read that meets no gap has missed nothing. A log that has gaps
//! already is counted when it is cut, and a read that meets a gap then counts again.
//!
//! | Module | Purpose |
//! |---|---|
//! | `task` | The public type, and its text |
//! | `cut` | Shares ranges out evenly |
//! | `check` | Restricts a query to a task, and checks what it has read |

mod check;
pub(super) mod cut;
mod task;

pub(super) use self::check::unfiltered;
pub(super) use self::task::PartitionRange;
pub use self::task::Task;
