//! Parses times, durations, sizes, offsets and tests of fields, as a person types them. Each error
//! shows an example of a valid value.
//!
//! ```
//! use kseek::Query;
//! use kseek::search::input::{self, OffsetRange, PartitionList, TimeResolver};
//!
//! # fn main() -> kseek::search::Result<()> {
//! let partitions: PartitionList = "0,2-3".parse()?;
//! let range = OffsetRange::new(partitions.iter(), Some("100".parse()?), None)?;
//! let since_ms = TimeResolver::local().resolve("yesterday".parse()?)?;
//! let query = range.apply(Query::forward()).since(since_ms).max_bytes(input::size("2GiB")?);
//! # Ok(())
//! # }
//! ```

mod field_test;
mod offsets;
mod quantity;
mod range;
mod time;

pub use field_test::FieldTest;
pub use offsets::{OffsetBound, PartitionList};
pub use quantity::{duration, rate, size};
pub use range::OffsetRange;
pub use time::{TimeResolver, TypedTime};
