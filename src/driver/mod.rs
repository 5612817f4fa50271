//! What the cluster's driver and the log directory's have in common.

mod buffers;
mod threads;
mod workers;

pub(crate) use buffers::Buffers;
pub(crate) use threads::in_parallel;
pub(crate) use workers::Workers;

use std::fs::File;
use std::io;

use crate::query::{Isolation, Query};

/// The query behind `Topic::latest`.
pub(crate) fn latest(key: &[u8]) -> Query {
    Query::backward().key(key).limit(1)
}

/// The query for each partition's first entry at or after a time, as a broker's look-up means it.
/// It is run with [`records_and_markers`](crate::engine::sink::records_and_markers).
pub(crate) fn first_since(time_ms: i64, partitions: impl IntoIterator<Item = i32>) -> Query {
    Query::forward()
        .partitions(partitions)
        .since(time_ms)
        .isolation(Isolation::ReadUncommitted)
        .limit_per_partition(1)
}

#[cfg(unix)]
pub(crate) fn read_at(file: &File, position: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, position)
}

#[cfg(not(unix))]
pub(crate) fn read_at(mut file: &File, position: u64, bytes: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(position))?;
    io::Read::read_exact(&mut file, bytes)
}
