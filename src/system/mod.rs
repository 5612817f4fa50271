//! Threads, buffers and files, for whatever runs an engine.

mod buffers;
#[cfg(feature = "aggregate")]
mod sleep;
mod threads;
mod workers;

use std::fs::File;
use std::io;

pub(crate) use buffers::Buffers;
#[cfg(feature = "aggregate")]
pub(crate) use sleep::sleep;
pub(crate) use threads::in_parallel;
#[cfg(feature = "cluster")]
pub(crate) use workers::PoolLimits;
pub(crate) use workers::{ScanWorkers, WorkerPool};

#[cfg(unix)]
pub(crate) fn read_at(file: &File, position: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, position)
}

#[cfg(not(unix))]
pub(crate) fn read_at(mut file: &File, position: u64, bytes: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(position))?;
    io::Read::read_exact(&mut file, bytes)
}
