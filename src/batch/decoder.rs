//! Decoding a batch into its records, whatever its format and codec.

use std::fmt;
use std::iter::FusedIterator;

use super::codec::Decompressor;
use super::legacy::LegacyRecords;
use super::v2::V2Records;
use super::{Batch, Control, DecodeError};
use crate::limits::BATCH_BYTES;
use crate::record::{RecordView, same_key};

/// Decodes batches. It owns the space that they are decompressed into, so keep it and reuse it.
pub struct BatchDecoder {
    decompressor: Decompressor,
}

impl BatchDecoder {
    /// A decoder that refuses batches of more than 256 MiB, once decompressed.
    pub fn new() -> Self {
        Self::with_limit(BATCH_BYTES)
    }

    /// A decoder that refuses batches of more than `bytes`, once decompressed.
    pub fn with_limit(bytes: usize) -> Self {
        Self { decompressor: Decompressor::new(bytes) }
    }

    /// Decompresses the batch if need be, and gives its records.
    ///
    /// This does not check the CRC. Call [`Batch::check_crc`] first to detect damage.
    ///
    /// # Errors
    ///
    /// If the batch cannot be decompressed. Errors in single records come from the iterator.
    #[inline(always)]
    pub fn records<'a>(&'a mut self, batch: Batch<'a>) -> Result<Records<'a>, DecodeError> {
        let decompressor = &mut self.decompressor;
        Ok(Records(if batch.is_v2() {
            RecordsByFormat::V2(V2Records::new(batch, decompressor)?)
        } else {
            RecordsByFormat::Legacy(LegacyRecords::new(batch, decompressor)?)
        }))
    }

    /// The record of a control batch.
    ///
    /// It is `None` for a batch of data, and for a control batch that compaction has emptied.
    ///
    /// # Errors
    ///
    /// If the record is malformed.
    pub fn control(&mut self, batch: Batch<'_>) -> Result<Option<Control>, DecodeError> {
        if !batch.is_control() {
            return Ok(None);
        }
        self.records(batch)?.next().map(|record| Control::parse(&record?)).transpose()
    }
}

impl Default for BatchDecoder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for BatchDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchDecoder").finish_non_exhaustive()
    }
}

/// The records of one batch, in stored order. It ends after an error.
#[derive(Clone)]
pub struct Records<'a>(RecordsByFormat<'a>);

#[derive(Clone)]
enum RecordsByFormat<'a> {
    V2(V2Records<'a>),
    Legacy(LegacyRecords<'a>),
}

impl<'a> Records<'a> {
    /// Moves to the next record with this key.
    ///
    /// Keys are compared in place. A record with another key is skipped by its length, so its value
    /// and headers are not read.
    ///
    /// # Errors
    ///
    /// If a record is malformed in a part that had to be read.
    #[inline]
    pub fn find_key(&mut self, key: &[u8]) -> Result<Option<RecordView<'a>>, DecodeError> {
        self.next_by_key(|stored| stored.is_some_and(|stored| same_key(stored, key)))
    }

    /// Moves to the next record whose key `is_wanted` accepts. Returns `None` at the batch's end.
    #[inline(always)]
    pub(crate) fn next_by_key(
        &mut self,
        is_wanted: impl FnMut(Option<&[u8]>) -> bool,
    ) -> Result<Option<RecordView<'a>>, DecodeError> {
        match &mut self.0 {
            RecordsByFormat::V2(records) => records.next_by_key(is_wanted),
            RecordsByFormat::Legacy(records) => records.next_by_key(is_wanted),
        }
    }

    /// Returns false only if `test_key_and_value` fails for every record, and `test_header_name`
    /// for every header. A null key or value is tested as an empty one. This reads less of each
    /// record than iterating does.
    #[inline]
    pub(crate) fn may_have(
        &self,
        test_key_and_value: impl Fn(&[u8], &[u8]) -> bool,
        test_header_name: impl Fn(&[u8]) -> bool,
    ) -> bool {
        match &self.0 {
            RecordsByFormat::V2(records) => records.may_have(test_key_and_value, test_header_name),
            RecordsByFormat::Legacy(_) => true,
        }
    }

    /// The records that are left, as they are stored but uncompressed.
    #[inline]
    pub(crate) fn as_bytes(&self) -> &'a [u8] {
        match &self.0 {
            RecordsByFormat::V2(records) => records.rest,
            RecordsByFormat::Legacy(records) => records.messages.remainder(),
        }
    }

    /// How many records are left, going by the count in the batch's header.
    #[inline]
    pub(crate) fn remaining(&self) -> u32 {
        match &self.0 {
            RecordsByFormat::V2(records) => records.remaining,
            RecordsByFormat::Legacy(records) => records.remaining,
        }
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<RecordView<'a>, DecodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_by_key(|_| true).transpose()
    }
}

impl FusedIterator for Records<'_> {}

impl fmt::Debug for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("remaining", &self.remaining()).finish()
    }
}
