//! The trait for what an aggregate keeps for each key, such as a count of records.

use std::io::{self, Read, Write};

/// A value that can be combined with the same key's other values in any order, and can be written
/// to a temporary file.
pub(super) trait AggregateValue: Default + Send + Sync + 'static {
    /// Combines `other` into this value. Returns about how many bytes of heap memory that
    /// allocated.
    fn combine(&mut self, other: Self) -> usize;

    /// Returns any field of the value. It is read only to bring the value into the CPU's cache.
    fn prefetch(&self) -> u64;

    fn write(&self, out: &mut impl Write) -> io::Result<()>;

    fn read(input: &mut impl Read) -> io::Result<Self>;
}

/// For sorting keys that have no value.
impl AggregateValue for () {
    fn combine(&mut self, (): Self) -> usize {
        0
    }

    fn prefetch(&self) -> u64 {
        0
    }

    fn write(&self, _: &mut impl Write) -> io::Result<()> {
        Ok(())
    }

    fn read(_: &mut impl Read) -> io::Result<Self> {
        Ok(())
    }
}
