//! Parses the records in a batch of format v2.
//!
//! A record is its length, an attributes byte, a timestamp delta, an offset delta, a key, a value
//! and headers. Most scans reject most records by key, so a record is parsed as far as its key
//! first, and further only if the key is wanted.

use super::codec::Decompressor;
use super::{Batch, DecodeError};
use crate::record::{
    Header, NO_TIMESTAMP, ProducerInfo, RecordView, TimestampType, TransactionState,
};
use crate::varint;

/// A cursor over a batch's decompressed records.
#[derive(Clone)]
pub(super) struct V2Records<'a> {
    /// The bytes of the records that are left.
    pub(super) rest: &'a [u8],
    /// How many records are left, going by the count in the batch's header.
    pub(super) remaining: u32,
    base_offset: i64,
    /// Under `LogAppendTime` this is every record's time; otherwise their deltas add to it.
    timestamp: i64,
    timestamp_type: TimestampType,
    producer: ProducerInfo,
}

impl<'a> V2Records<'a> {
    #[inline(always)]
    pub(super) fn new(
        batch: Batch<'a>,
        decompressor: &'a mut Decompressor,
    ) -> Result<Self, DecodeError> {
        let remaining = batch.record_count().ok_or(DecodeError::BadCount)?;
        let rest = match remaining {
            0 => &[],
            _ => decompressor.decompress(batch.codec(), batch.body())?,
        };
        let timestamp_type = batch.timestamp_type().unwrap_or(TimestampType::Create);
        let timestamp = match timestamp_type {
            TimestampType::Append => batch.raw_max_timestamp(),
            TimestampType::Create => batch.base_timestamp().unwrap_or(NO_TIMESTAMP),
        };
        let producer = ProducerInfo {
            producer_id: batch.producer_id().unwrap_or(ProducerInfo::NONE.producer_id),
            transaction: batch.is_transactional().then_some(TransactionState::Unknown),
        };
        Ok(Self {
            rest,
            remaining,
            base_offset: batch.offset(),
            timestamp,
            timestamp_type,
            producer,
        })
    }

    /// Moves to the next record whose key `is_wanted` accepts, or returns `None` at the end. This
    /// is the inner loop of every scan.
    #[inline(always)]
    pub(super) fn next_by_key(
        &mut self,
        mut is_wanted: impl FnMut(Option<&[u8]>) -> bool,
    ) -> Result<Option<RecordView<'a>>, DecodeError> {
        // The state moves into locals, which stay in registers. After an error it is not put back,
        // so the cursor is then at its end.
        let mut rest = std::mem::take(&mut self.rest);
        let mut remaining = std::mem::take(&mut self.remaining);
        while !rest.is_empty() {
            remaining = remaining.checked_sub(1).ok_or(DecodeError::BadCount)?;
            let partial = PartialRecord::parse(&mut rest).ok_or(DecodeError::BadRecord)?;
            if is_wanted(partial.key) {
                let record = self.parse_rest(partial).ok_or(DecodeError::BadRecord)?;
                self.rest = rest;
                self.remaining = remaining;
                return Ok(Some(record));
            }
        }
        if remaining == 0 { Ok(None) } else { Err(DecodeError::BadCount) }
    }

    /// Returns false only if `test_key_and_value` fails for every record, and `test_header_name`
    /// for every header. A malformed record makes the result true.
    #[inline]
    pub(super) fn may_have(
        &self,
        test_key_and_value: impl Fn(&[u8], &[u8]) -> bool,
        test_header_name: impl Fn(&[u8]) -> bool,
    ) -> bool {
        let next_record_fails = |records: &mut &[u8]| {
            let PartialRecord { key, mut after_key, .. } = PartialRecord::parse(records)?;
            let value = varint::nullable(&mut after_key)?;
            let mut passes = test_key_and_value(key.unwrap_or_default(), value.unwrap_or_default());
            for _ in 0..varint::int(&mut after_key)? {
                passes |= test_header_name(Header::parse(&mut after_key)?.key());
            }
            Some(!passes)
        };
        let mut rest = self.rest;
        while !rest.is_empty() {
            if next_record_fails(&mut rest) != Some(true) {
                return true;
            }
        }
        false
    }

    /// Parses the fields that [`PartialRecord`] skipped. Returns `None` if they are malformed.
    #[inline(always)]
    fn parse_rest(&self, partial: PartialRecord<'a>) -> Option<RecordView<'a>> {
        let PartialRecord { mut deltas, key, mut after_key } = partial;
        let timestamp_delta = varint::long(&mut deltas)?;
        let offset_delta = varint::int(&mut deltas)?;
        let value = varint::nullable(&mut after_key)?;
        let header_count = u32::try_from(varint::int(&mut after_key)?).ok()?;
        let headers = after_key;
        for _ in 0..header_count {
            Header::parse(&mut after_key)?;
        }
        after_key.is_empty().then(|| RecordView {
            topic: "",
            partition: -1,
            offset: self.base_offset.wrapping_add(offset_delta.into()),
            timestamp: match self.timestamp_type {
                TimestampType::Append => self.timestamp,
                TimestampType::Create => self.timestamp.wrapping_add(timestamp_delta),
            },
            timestamp_type: self.timestamp_type,
            key,
            value,
            headers,
            header_count,
            producer: self.producer,
        })
    }
}

/// A record, read as far as its key.
struct PartialRecord<'a> {
    /// The record's bytes from its timestamp delta on. The two deltas have not been decoded.
    deltas: &'a [u8],
    key: Option<&'a [u8]>,
    /// The value and the headers, not yet parsed.
    after_key: &'a [u8],
}

impl<'a> PartialRecord<'a> {
    /// Takes one whole record off the front of `records`. Returns `None` if it is malformed.
    #[inline(always)]
    fn parse(records: &mut &'a [u8]) -> Option<Self> {
        let (_attributes, deltas) = varint::bytes(records)?.split_first()?;
        let mut rest = varint::after_two(deltas)?;
        Some(Self { deltas, key: varint::nullable(&mut rest)?, after_key: rest })
    }
}
