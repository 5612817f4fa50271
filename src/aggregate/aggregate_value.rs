//! The trait for what an aggregate keeps for each key, such as a count of records.

use std::io::{self, Read, Write};

/// A value that can be combined with the same key's other values in any order, and can be written
/// to a temporary file.
pub(super) trait AggregateValue: Default + Send + Sync + 'static {
    /// Combines `other` into this value. Returns about how many bytes of heap memory that
    /// allocated.
    fn combine(&mut self, other: Self) -> usize;

    /// Writes the value in the form that [`read`](Self::read) parses.
    fn write(&self, out: &mut impl Write) -> io::Result<()>;

    fn read(input: &mut impl Read) -> io::Result<Self>;
}

/// The unit value lets a sort hold keys alone.
impl AggregateValue for () {
    fn combine(&mut self, (): Self) -> usize {
        0
    }

    fn write(&self, _: &mut impl Write) -> io::Result<()> {
        Ok(())
    }

    fn read(_: &mut impl Read) -> io::Result<Self> {
        Ok(())
    }
}
