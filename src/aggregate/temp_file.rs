//! Reads and writes integers in the temporary files that aggregates spill to, and converts those
//! files' I/O errors.
//!
//! Only the process that wrote such a file reads it, so numbers are in the native byte order.

use std::env;
use std::io::{self, Read, Write};

use crate::error::{Error, ErrorKind};

pub(super) fn read_number(input: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes)?;
    Ok(u64::from_ne_bytes(bytes))
}

pub(super) fn write_numbers(out: &mut impl Write, numbers: &[u64]) -> io::Result<()> {
    for number in numbers {
        out.write_all(&number.to_ne_bytes())?;
    }
    Ok(())
}

pub(super) fn temp_file_error(cause: io::Error) -> Error {
    let message =
        format!("cannot use a temporary file for data that does not fit in memory: {cause}");
    Error::new(ErrorKind::Io, message).at_path(env::temp_dir()).caused_by(cause)
}
