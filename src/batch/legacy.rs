//! The messages of formats v0 and v1, which brokers still serve as they were written.
//!
//! In these formats a batch is one message. A compressed message is a wrapper, whose value
//! decompresses to a message set: more messages, one after the other.

use super::codec::Decompressor;
use super::{Batch, Batches, Codec, DecodeError, batches};
use crate::record::{ProducerInfo, RecordView, TimestampType};

/// A cursor over one uncompressed message, or over the messages in a compressed wrapper.
#[derive(Clone)]
pub(super) struct LegacyRecords<'a> {
    /// The messages that are left. `new` has checked that they are well formed.
    pub(super) messages: Batches<'a>,
    /// How many messages are left.
    pub(super) remaining: u32,
    /// Adding this to a message's stored offset gives its offset in the partition.
    base_offset: i64,
    /// The outer message. An uncompressed message is its own wrapper.
    wrapper: Batch<'a>,
}

impl<'a> LegacyRecords<'a> {
    pub(super) fn new(
        wrapper: Batch<'a>,
        decompressor: &'a mut Decompressor,
    ) -> Result<Self, DecodeError> {
        let set = match wrapper.codec() {
            Codec::None => wrapper.as_bytes(),
            codec => {
                let compressed = key_and_value(wrapper)?.value.ok_or(DecodeError::BadRecord)?;
                decompressor.decompress(codec, compressed)?
            }
        };

        // In v1 the inner offsets are relative, and the wrapper has the absolute offset of the last
        // message. So the set is read once here to find its last relative offset.
        let mut messages = batches(set);
        let mut remaining = 0_u32;
        let mut last_offset = None;
        for message in &mut messages {
            let message = message?;
            if message.magic() != wrapper.magic() || message.codec() != Codec::None {
                return Err(DecodeError::BadRecord);
            }
            key_and_value(message)?;
            remaining = remaining.checked_add(1).ok_or(DecodeError::BadCount)?;
            last_offset = Some(message.offset());
        }
        let last_offset = last_offset
            .filter(|_| messages.remainder().is_empty())
            .ok_or(DecodeError::BadRecord)?;

        let base_offset = match (wrapper.magic(), wrapper.offset()) {
            // Format v0 stores absolute offsets. Old versions of librdkafka left the wrapper's
            // offset at 0.
            (0, _) | (_, 0) => 0,
            (_, offset) if offset < last_offset => return Err(DecodeError::BadRecord),
            (_, offset) => offset.wrapping_sub(last_offset),
        };
        Ok(Self { messages: batches(set), remaining, base_offset, wrapper })
    }

    /// Moves to the next message whose key `is_wanted` accepts. Returns `None` at the end.
    pub(super) fn next_by_key(
        &mut self,
        mut is_wanted: impl FnMut(Option<&[u8]>) -> bool,
    ) -> Result<Option<RecordView<'a>>, DecodeError> {
        for message in &mut self.messages {
            let message = message?;
            self.remaining -= 1;
            let KeyAndValue { key, value } = key_and_value(message)?;
            if !is_wanted(key) {
                continue;
            }
            let timestamp_type = self.wrapper.timestamp_type().unwrap_or(TimestampType::Create);
            let timestamp_source = match timestamp_type {
                TimestampType::Append => self.wrapper,
                TimestampType::Create => message,
            };
            return Ok(Some(RecordView {
                topic: "",
                partition: -1,
                offset: self.base_offset.wrapping_add(message.offset()),
                timestamp: timestamp_source.raw_max_timestamp(),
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

struct KeyAndValue<'a> {
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
}

fn key_and_value(message: Batch<'_>) -> Result<KeyAndValue<'_>, DecodeError> {
    let mut body = message.body();
    match (take_nullable(&mut body), take_nullable(&mut body), body) {
        (Some(key), Some(value), []) => Ok(KeyAndValue { key, value }),
        _ => Err(DecodeError::BadRecord),
    }
}

/// Takes a 32-bit length and that many bytes off the front. A negative length means null, which is
/// `Some(None)`. Returns `None` if the bytes end too early.
fn take_nullable<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let (length, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    match usize::try_from(i32::from_be_bytes(*length)) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
