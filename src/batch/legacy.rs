//! The messages of formats v0 and v1, which brokers still serve as they were written.

use super::codec::Decompressor;
use super::{Batch, Batches, Codec, DecodeError, batches};
use crate::record::{ProducerInfo, RecordView, TimestampType};

/// A place in a message set: one plain message, or the contents of a compressed wrapper.
#[derive(Clone)]
pub(super) struct Walk<'a> {
    /// Known to be well formed.
    pub(super) messages: Batches<'a>,
    pub(super) remaining: u32,
    /// What turns a stored offset into the partition's.
    base_offset: i64,
    wrapper: Batch<'a>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        wrapper: Batch<'a>,
        decompressor: &'a mut Decompressor,
    ) -> Result<Self, DecodeError> {
        let set = match wrapper.codec() {
            Codec::None => wrapper.as_bytes(),
            codec => {
                let compressed = key_and_value(wrapper)?.1.ok_or(DecodeError::BadRecord)?;
                decompressor.decompress(codec, compressed)?
            }
        };

        // Offsets in v1 count back from the last message, so the set is walked twice.
        let (mut messages, mut remaining, mut last) = (batches(set), 0_u32, None);
        for message in &mut messages {
            let message = message?;
            if message.magic() != wrapper.magic() || message.codec() != Codec::None {
                return Err(DecodeError::BadRecord);
            }
            key_and_value(message)?;
            remaining = remaining.checked_add(1).ok_or(DecodeError::BadCount)?;
            last = Some(message.offset());
        }
        let last =
            last.filter(|_| messages.remainder().is_empty()).ok_or(DecodeError::BadRecord)?;

        let base_offset = match (wrapper.magic(), wrapper.offset()) {
            // Old versions of librdkafka left the wrapper's offset at 0.
            (0, _) | (_, 0) => 0,
            (_, offset) if offset < last => return Err(DecodeError::BadRecord),
            (_, offset) => offset.wrapping_sub(last),
        };
        Ok(Self { messages: batches(set), remaining, base_offset, wrapper })
    }

    pub(super) fn next_by_key(
        &mut self,
        mut wanted: impl FnMut(Option<&[u8]>) -> bool,
    ) -> Result<Option<RecordView<'a>>, DecodeError> {
        for message in &mut self.messages {
            let message = message?;
            self.remaining -= 1;
            let (key, value) = key_and_value(message)?;
            if !wanted(key) {
                continue;
            }
            let timestamp_type = self.wrapper.timestamp_type().unwrap_or(TimestampType::Create);
            let clock = match timestamp_type {
                TimestampType::Append => self.wrapper,
                TimestampType::Create => message,
            };
            return Ok(Some(RecordView {
                topic: "",
                partition: -1,
                offset: self.base_offset.wrapping_add(message.offset()),
                timestamp: clock.raw_max_timestamp(),
                timestamp_type,
                key,
                value,
                headers: &[],
                header_count: 0,
                producer: ProducerInfo::NONE,
            }));
        }
        Ok(None)
    }
}

type Nullable<'a> = Option<&'a [u8]>;

fn key_and_value(message: Batch<'_>) -> Result<(Nullable<'_>, Nullable<'_>), DecodeError> {
    let mut body = message.body();
    match (nullable(&mut body), nullable(&mut body), body) {
        (Some(key), Some(value), []) => Ok((key, value)),
        _ => Err(DecodeError::BadRecord),
    }
}

fn nullable<'a>(bytes: &mut &'a [u8]) -> Option<Nullable<'a>> {
    let (length, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    match usize::try_from(i32::from_be_bytes(*length)) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
