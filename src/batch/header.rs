//! One record batch, and the fields of its header.
//!
//! The numbers in this file are the fields' byte positions in Kafka's message formats.

use std::fmt;

use super::{Codec, DecodeError};
use crate::checksum;
use crate::record::{NO_TIMESTAMP, TimestampType};

/// The size of a v2 header, which is the largest of the three formats'.
pub(crate) const HEADER_BYTES: usize = 61;

// The bits of a batch's attributes.
const CODEC: u8 = 0b111;
pub(super) const LOG_APPEND_TIME: u8 = 1 << 3;
pub(super) const TRANSACTIONAL: u8 = 1 << 4;
pub(super) const CONTROL: u8 = 1 << 5;
const DELETE_HORIZON: u8 = 1 << 6;

/// One whole batch: Kafka's unit of CRC and compression.
///
/// In formats v0 and v1 this is one message, or one compressed wrapper of many. Fields that those
/// formats lack are `None`. No field is known to be undamaged until [`check_crc`](Self::check_crc)
/// has passed.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The batch's bytes, which hold at least the whole header of its format.
    bytes: &'a [u8],
    /// The low byte of the attributes. The high one is unused.
    attributes: u8,
    codec: Codec,
}

impl<'a> Batch<'a> {
    /// `bytes` must hold at least the whole header of its format. It does if it has the size that a
    /// valid [`BatchPrefix`](super::BatchPrefix) gave.
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let is_v2 = bytes[16] == 2;
        let attributes = if is_v2 { bytes[22] } else { bytes[17] & (CODEC | LOG_APPEND_TIME) };
        let codec = match attributes & CODEC {
            0 => Codec::None,
            1 => Codec::Gzip,
            2 => Codec::Snappy,
            3 => Codec::Lz4,
            4 if is_v2 => Codec::Zstd,
            _ => return Err(DecodeError::BadCodec),
        };
        Ok(Self { bytes, attributes, codec })
    }

    /// The whole batch as it is stored.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The format version: 0, 1 or 2.
    #[inline]
    pub fn magic(&self) -> u8 {
        self.bytes[16]
    }

    /// How the records are compressed.
    #[inline]
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// The first offset that the batch spans, which after compaction need not hold a record.
    ///
    /// This is `None` for a compressed v0 or v1 batch, whose header lacks it.
    #[inline]
    pub fn base_offset(&self) -> Option<i64> {
        (self.is_v2() || self.codec == Codec::None).then(|| self.offset())
    }

    /// The last offset that the batch spans, which after compaction need not hold a record.
    #[inline]
    pub fn last_offset(&self) -> i64 {
        let delta = self.v2_field(23).map_or(0, i32::from_be_bytes);
        self.offset().wrapping_add(delta.into())
    }

    /// How many records the batch holds. This is `None` for a compressed v0 or v1 batch, whose
    /// header lacks the count, and if the count is negative.
    #[inline]
    pub fn record_count(&self) -> Option<u32> {
        match self.v2_field(57) {
            Some(count) => i32::from_be_bytes(count).try_into().ok(),
            None => (self.codec == Codec::None).then_some(1),
        }
    }

    /// The greatest timestamp in the batch, according to its header. Some producers leave this
    /// field unset although their records have timestamps.
    #[inline]
    pub fn max_timestamp(&self) -> Option<i64> {
        Some(self.raw_max_timestamp()).filter(|&time| time != NO_TIMESTAMP)
    }

    /// The time that the records' timestamps are stored relative to.
    #[inline]
    pub fn base_timestamp(&self) -> Option<i64> {
        self.v2_field(27).map(i64::from_be_bytes).filter(|&time| time != NO_TIMESTAMP)
    }

    /// The time after which compaction may remove this batch's tombstones or marker, if the cleaner
    /// has set one. Kafka stores it in place of the base timestamp.
    pub fn delete_horizon(&self) -> Option<i64> {
        self.base_timestamp().filter(|_| self.has_attribute(DELETE_HORIZON))
    }

    /// Whether the producer or the broker set the timestamps. Format v0 has no timestamps.
    #[inline]
    pub fn timestamp_type(&self) -> Option<TimestampType> {
        let timestamp_type = if self.has_attribute(LOG_APPEND_TIME) {
            TimestampType::Append
        } else {
            TimestampType::Create
        };
        (self.magic() > 0).then_some(timestamp_type)
    }

    /// The epoch of the leader that appended the batch.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.v2_field(12).map(i32::from_be_bytes).filter(|&epoch| epoch >= 0)
    }

    /// The id of the producer, if it was idempotent or transactional.
    #[inline]
    pub fn producer_id(&self) -> Option<i64> {
        self.v2_field(43).map(i64::from_be_bytes).filter(|&id| id >= 0)
    }

    /// The epoch of the producer, if it was idempotent or transactional.
    pub fn producer_epoch(&self) -> Option<i16> {
        self.v2_field(51).map(i16::from_be_bytes).filter(|&epoch| epoch >= 0)
    }

    /// The producer's sequence number for the base offset.
    pub fn base_sequence(&self) -> Option<i32> {
        self.v2_field(53).map(i32::from_be_bytes).filter(|&sequence| sequence >= 0)
    }

    /// Whether the batch is part of a transaction.
    #[inline]
    pub fn is_transactional(&self) -> bool {
        self.has_attribute(TRANSACTIONAL)
    }

    /// Whether the batch holds a [`Control`](super::Control) record in place of data.
    #[inline]
    pub fn is_control(&self) -> bool {
        self.has_attribute(CONTROL)
    }

    /// The checksum that is stored in the header.
    #[inline]
    pub fn crc(&self) -> u32 {
        u32::from_be_bytes(self.field(if self.is_v2() { 17 } else { 12 }))
    }

    /// Compares the stored checksum with the bytes.
    ///
    /// Kafka's checksum leaves out the batch's first offset, length and leader epoch.
    ///
    /// # Errors
    ///
    /// [`DecodeError::BadCrc`] if they differ.
    #[inline]
    pub fn check_crc(&self) -> Result<(), DecodeError> {
        let computed = if self.is_v2() {
            checksum::castagnoli(&self.bytes[21..])
        } else {
            checksum::ieee(&self.bytes[16..])
        };
        if computed == self.crc() { Ok(()) } else { Err(DecodeError::BadCrc) }
    }

    #[inline]
    pub(crate) fn is_v2(&self) -> bool {
        self.magic() == 2
    }

    /// The first field: the first offset in v2, and the last in v0 and v1.
    #[inline]
    pub(crate) fn offset(&self) -> i64 {
        i64::from_be_bytes(self.field(0))
    }

    /// The greatest timestamp as it is stored, which is [`NO_TIMESTAMP`] if there is none.
    #[inline]
    pub(crate) fn raw_max_timestamp(&self) -> i64 {
        match self.magic() {
            0 => NO_TIMESTAMP,
            1 => i64::from_be_bytes(self.field(18)),
            _ => i64::from_be_bytes(self.field(35)),
        }
    }

    /// What follows the header: the records in v2, and a key and a value in v0 and v1.
    #[inline]
    pub(super) fn body(&self) -> &'a [u8] {
        match self.magic() {
            0 => &self.bytes[18..],
            1 => &self.bytes[26..],
            _ => &self.bytes[HEADER_BYTES..],
        }
    }

    #[inline]
    fn has_attribute(&self, attribute: u8) -> bool {
        self.attributes & attribute != 0
    }

    /// The `N` bytes at the position `at`, or `None` if the batch is not in format v2.
    #[inline]
    fn v2_field<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.is_v2().then(|| self.field(at))
    }

    #[inline]
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        let mut field = [0; N];
        field.copy_from_slice(&self.bytes[at..at + N]);
        field
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("magic", &self.magic())
            .field("base_offset", &self.base_offset())
            .field("last_offset", &self.last_offset())
            .field("codec", &self.codec)
            .field("size", &self.bytes.len())
            .finish_non_exhaustive()
    }
}
