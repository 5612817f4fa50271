//! Reading a file at a position.

use std::fs::File;
use std::io;

/// Fills `bytes` from this position in the file.
#[cfg(unix)]
pub(crate) fn read_at(file: &File, position: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, position)
}

/// Fills `bytes` from this position in the file.
#[cfg(not(unix))]
pub(crate) fn read_at(mut file: &File, position: u64, bytes: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(position))?;
    io::Read::read_exact(&mut file, bytes)
}
