//! Splitting bytes into batches.

use std::iter::FusedIterator;

use super::{Batch, DecodeError};

/// The size of a v2 header, which is the largest.
pub(crate) const HEADER_BYTES: usize = 61;

/// The offset and the length, which the length does not count.
const OVERHEAD_BYTES: usize = 12;

/// Splits `bytes` into batches, looking at their headers only.
pub fn batches(bytes: &[u8]) -> Batches<'_> {
    Batches { rest: bytes, failed: false }
}

/// The whole batches at the front of some bytes. It ends after an error.
#[derive(Clone, Debug)]
pub struct Batches<'a> {
    rest: &'a [u8],
    failed: bool,
}

impl<'a> Batches<'a> {
    /// The bytes that have not been yielded.
    ///
    /// Once the iterator has ended with no error, this is the unfinished tail: the start of a batch
    /// whose end is missing. That is normal in a fetch reply. After an error it starts at the bad
    /// batch.
    pub fn remainder(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    fn split(&mut self) -> Result<Option<Batch<'a>>, DecodeError> {
        let Some(prefix) = Prefix::parse(self.rest)? else { return Ok(None) };
        let Some((bytes, rest)) = self.rest.split_at_checked(prefix.size) else { return Ok(None) };
        let batch = Batch::new(bytes)?;
        self.rest = rest;
        Ok(Some(batch))
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, DecodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.split().inspect_err(|_| self.failed = true).transpose()
    }
}

impl FusedIterator for Batches<'_> {}

/// The first 17 bytes of a batch, which all formats share and no CRC covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefix {
    /// The first offset in v2, and the last in v0 and v1.
    pub(crate) offset: i64,
    /// The size of the whole batch.
    pub(crate) size: usize,
    pub(crate) magic: u8,
}

impl Prefix {
    /// Gives `None` if the bytes stop too early to tell.
    #[inline]
    pub(crate) fn parse(bytes: &[u8]) -> Result<Option<Self>, DecodeError> {
        let Some((offset, rest)) = bytes.split_first_chunk() else { return Ok(None) };
        let Some((length, rest)) = rest.split_first_chunk() else { return Ok(None) };
        let length = usize::try_from(i32::from_be_bytes(*length)).unwrap_or(0);
        let size = OVERHEAD_BYTES + length;
        let magic = rest.get(4).copied();
        let least = match magic {
            None | Some(0) => 26,
            Some(1) => 34,
            Some(2) => HEADER_BYTES,
            Some(_) => return Err(DecodeError::BadMagic),
        };
        if size < least {
            return Err(DecodeError::BadLength);
        }
        Ok(magic.map(|magic| Self { offset: i64::from_be_bytes(*offset), size, magic }))
    }
}
