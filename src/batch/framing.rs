//! Splitting bytes into batches.

use std::iter::FusedIterator;

use super::{Batch, DecodeError, HEADER_BYTES};

/// The size of a batch's first two fields, its offset and its length. The length does not count
/// them.
const OVERHEAD_BYTES: usize = 12;

/// Splits `bytes` into batches, looking at their headers only.
pub fn batches(bytes: &[u8]) -> Batches<'_> {
    Batches { rest: bytes, has_failed: false }
}

/// An iterator over the whole batches at the front of some bytes. It ends after an error.
#[derive(Clone, Debug)]
pub struct Batches<'a> {
    rest: &'a [u8],
    has_failed: bool,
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

    /// Takes the next batch off the front. Returns `None` if no whole batch is left.
    #[inline]
    fn split_first(&mut self) -> Result<Option<Batch<'a>>, DecodeError> {
        let Some(prefix) = BatchPrefix::parse(self.rest)? else { return Ok(None) };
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
        if self.has_failed {
            return None;
        }
        let batch = self.split_first();
        self.has_failed = batch.is_err();
        batch.transpose()
    }
}

impl FusedIterator for Batches<'_> {}

/// The first 17 bytes of a batch, which have the same layout in all formats. They are enough to
/// find where the batch ends, and no CRC covers the offset or the length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchPrefix {
    /// The first offset in v2, and the last in v0 and v1.
    pub(crate) offset: i64,
    /// The size of the whole batch, in bytes.
    pub(crate) size: usize,
    /// The format version: 0, 1 or 2.
    pub(crate) magic: u8,
}

impl BatchPrefix {
    /// Returns `None` if the bytes end inside the prefix and show no error up to there.
    #[inline]
    pub(crate) fn parse(bytes: &[u8]) -> Result<Option<Self>, DecodeError> {
        let Some((offset, rest)) = bytes.split_first_chunk() else { return Ok(None) };
        let Some((length, rest)) = rest.split_first_chunk() else { return Ok(None) };
        let length = usize::try_from(i32::from_be_bytes(*length)).unwrap_or(0);
        let size = OVERHEAD_BYTES + length;
        // The 4 bytes before the magic byte are the leader epoch in v2, and the CRC in v0 and v1.
        let magic = rest.get(4).copied();
        // The smallest v0 or v1 message is its header and two 4-byte lengths, for the key and the
        // value. Until the magic byte has come, the smallest of all formats applies.
        let min_size = match magic {
            None | Some(0) => 26,
            Some(1) => 34,
            Some(2) => HEADER_BYTES,
            Some(_) => return Err(DecodeError::BadMagic),
        };
        if size < min_size {
            return Err(DecodeError::BadLength);
        }
        Ok(magic.map(|magic| Self { offset: i64::from_be_bytes(*offset), size, magic }))
    }
}
