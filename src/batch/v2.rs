//! The records of format v2.

use super::codec::Decompressor;
use super::{Batch, DecodeError};
use crate::record::{
    Header, NO_TIMESTAMP, ProducerInfo, RecordView, TimestampType, TransactionState,
};
use crate::varint;

/// A place among a batch's decompressed records.
#[derive(Clone)]
pub(super) struct Walk<'a> {
    pub(super) rest: &'a [u8],
    pub(super) remaining: u32,
    base_offset: i64,
    /// Under `LogAppendTime` this is every record's time; otherwise their deltas add to it.
    timestamp: i64,
    timestamp_type: TimestampType,
    producer: ProducerInfo,
}

impl<'a> Walk<'a> {
    #[inline]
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

    /// The inner loop of every scan.
    #[inline(always)]
    pub(super) fn next_by_key(
        &mut self,
        mut wanted: impl FnMut(Option<&[u8]>) -> bool,
    ) -> Result<Option<RecordView<'a>>, DecodeError> {
        // Locals stay in registers, and an early return leaves the walk ended.
        let mut rest = std::mem::take(&mut self.rest);
        let mut remaining = std::mem::take(&mut self.remaining);
        while !rest.is_empty() {
            remaining = remaining.checked_sub(1).ok_or(DecodeError::BadCount)?;
            let front = Front::parse(&mut rest).ok_or(DecodeError::BadRecord)?;
            if wanted(front.key) {
                let record = self.complete(front).ok_or(DecodeError::BadRecord)?;
                (self.rest, self.remaining) = (rest, remaining);
                return Ok(Some(record));
            }
        }
        if remaining == 0 { Ok(None) } else { Err(DecodeError::BadCount) }
    }

    /// As [`Records::may_have`](super::Records::may_have).
    #[inline]
    pub(super) fn may_have(
        &self,
        sides: impl Fn(&[u8], &[u8]) -> bool,
        header_name: impl Fn(&[u8]) -> bool,
    ) -> bool {
        let lacks_it = |records: &mut &[u8]| {
            let Front { key, mut back, .. } = Front::parse(records)?;
            let value = varint::nullable(&mut back)?;
            let mut has_it = sides(key.unwrap_or_default(), value.unwrap_or_default());
            for _ in 0..varint::int(&mut back)? {
                has_it |= header_name(Header::parse(&mut back)?.key());
            }
            Some(!has_it)
        };
        let mut rest = self.rest;
        while !rest.is_empty() {
            if lacks_it(&mut rest) != Some(true) {
                return true;
            }
        }
        false
    }

    #[inline(always)]
    fn complete(&self, front: Front<'a>) -> Option<RecordView<'a>> {
        let Front { mut deltas, key, mut back } = front;
        let (timestamp_delta, offset_delta) =
            (varint::long(&mut deltas)?, varint::int(&mut deltas)?);
        let value = varint::nullable(&mut back)?;
        let header_count = u32::try_from(varint::int(&mut back)?).ok()?;
        let headers = back;
        for _ in 0..header_count {
            Header::parse(&mut back)?;
        }
        back.is_empty().then(|| RecordView {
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
struct Front<'a> {
    /// Starts with the deltas of the timestamp and the offset, which a miss has no use for.
    deltas: &'a [u8],
    key: Option<&'a [u8]>,
    back: &'a [u8],
}

impl<'a> Front<'a> {
    /// Takes one whole record off the front of `records`.
    #[inline(always)]
    fn parse(records: &mut &'a [u8]) -> Option<Self> {
        let (_attributes, deltas) = varint::bytes(records)?.split_first()?;
        let mut rest = varint::after_two(deltas)?;
        Some(Self { deltas, key: varint::nullable(&mut rest)?, back: rest })
    }
}
