//! A record as bytes that only this process reads, so that many can lie end to end in one buffer.
//!
//! The layout, in native byte order:
//!
//! | Fields | Type |
//! |---|---|
//! | offset, timestamp, producer id | `i64` each |
//! | header count, and the lengths of the key, the value and the headers | `u32` each |
//! | whether the timestamp is the log's append time, transaction state | `u8` each |
//! | key, value, headers | their bytes |

use super::producer::{ProducerInfo, TransactionState};
use super::view::{RecordView, TimestampType};

/// The size of a record without the bytes of its key, value and headers.
const FIXED_BYTES: usize = 3 * size_of::<i64>() + 4 * size_of::<u32>() + 2;

/// A transaction state is stored as its index in this array.
const TRANSACTION_STATES: [Option<TransactionState>; 5] = {
    use TransactionState::{Aborted, Committed, Open, Unknown};
    [None, Some(Committed), Some(Aborted), Some(Open), Some(Unknown)]
};

/// The length that stands for a null key or value. No real one is this long, since Kafka measures a
/// whole record with an `i32`.
const NULL_LENGTH: u32 = u32::MAX;

impl<'a> RecordView<'a> {
    /// The number of bytes that [`pack`](Self::pack) appends.
    #[inline]
    pub(crate) fn packed_size(&self) -> usize {
        FIXED_BYTES + self.size()
    }

    /// Appends all but the topic and the partition.
    #[inline(always)]
    pub(crate) fn pack(&self, out: &mut Vec<u8>) {
        let length = |part: Option<&[u8]>| part.map_or(NULL_LENGTH, |part| part.len() as u32);
        let longs = [self.offset, self.timestamp, self.producer.producer_id];
        let words =
            [self.header_count, length(self.key), length(self.value), self.headers.len() as u32];
        let state = TRANSACTION_STATES.iter().take_while(|&&it| it != self.transaction()).count();
        out.extend_from_slice(longs.map(i64::to_ne_bytes).as_flattened());
        out.extend_from_slice(words.map(u32::to_ne_bytes).as_flattened());
        out.extend_from_slice(&[
            (self.timestamp_type == TimestampType::Append).into(),
            state as u8,
        ]);
        out.extend_from_slice(self.key.unwrap_or_default());
        out.extend_from_slice(self.value.unwrap_or_default());
        if !self.headers.is_empty() {
            out.extend_from_slice(self.headers);
        }
    }

    /// Takes a record off the front of `bytes`, or returns `None` if there is none. Its topic is
    /// empty, and its partition is -1.
    #[inline(always)]
    pub(crate) fn unpack(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut fixed = &take_array::<FIXED_BYTES>(bytes)?[..];
        let mut long = || take_array(&mut fixed).map(|&it| i64::from_ne_bytes(it));
        let [offset, timestamp, producer_id] = [long()?, long()?, long()?];
        let mut word = || take_array(&mut fixed).map(|&it| u32::from_ne_bytes(it));
        let [header_count, key, value, headers] = [word()?, word()?, word()?, word()?];
        let &[is_append, state] = take_array(&mut fixed)?;
        let mut part = |length| match length {
            NULL_LENGTH => Some(None),
            length => bytes.split_off(..length as usize).map(Some),
        };
        Some(Self {
            topic: "",
            partition: -1,
            offset,
            timestamp,
            timestamp_type: if is_append == 1 {
                TimestampType::Append
            } else {
                TimestampType::Create
            },
            key: part(key)?,
            value: part(value)?,
            headers: part(headers)??,
            header_count,
            producer: ProducerInfo {
                producer_id,
                transaction: TRANSACTION_STATES[usize::from(state)],
            },
        })
    }
}

/// Takes `N` bytes off the front of `bytes`.
#[inline(always)]
pub(crate) fn take_array<'a, const N: usize>(bytes: &mut &'a [u8]) -> Option<&'a [u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(first)
}
