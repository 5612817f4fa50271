//! A few records in one allocation, for when there are millions of such lists.

use super::{RecordRef, TimestampType};

/// The offset, the timestamp, three lengths, the count of headers and the type of timestamp.
const FRONT_BYTES: usize = 8 + 8 + 4 * 4 + 1;

/// In place of a length. Kafka measures a whole record with an `i32`.
const NULL: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Shelf {
    bytes: Vec<u8>,
    len: usize,
}

impl Shelf {
    #[inline]
    pub(crate) fn push(&mut self, record: &RecordRef<'_>) {
        self.bytes.reserve(FRONT_BYTES + record.size());
        self.bytes.extend(record.offset.to_ne_bytes());
        self.bytes.extend(record.timestamp.to_ne_bytes());
        self.bytes.extend(record.header_count.to_ne_bytes());
        self.bytes.push((record.timestamp_type == TimestampType::Append).into());
        for part in [record.key, record.value, Some(record.headers)] {
            self.bytes.extend(part.map_or(NULL, |part| part.len() as u32).to_ne_bytes());
            self.bytes.extend_from_slice(part.unwrap_or_default());
        }
        self.len += 1;
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// In bytes.
    pub(crate) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = RecordRef<'_>> {
        let mut rest = &self.bytes[..];
        (0..self.len).map(move |_| read(&mut rest).expect("these bytes were pushed"))
    }
}

fn read<'a>(rest: &mut &'a [u8]) -> Option<RecordRef<'a>> {
    let (offset, timestamp) = (i64::from_ne_bytes(fixed(rest)?), i64::from_ne_bytes(fixed(rest)?));
    let header_count = u32::from_ne_bytes(fixed(rest)?);
    let timestamp_type =
        if fixed(rest)? == [1] { TimestampType::Append } else { TimestampType::Create };
    let mut part = || match u32::from_ne_bytes(fixed(rest)?) {
        NULL => Some(None),
        length => rest.split_off(..length as usize).map(Some),
    };
    let (key, value, headers) = (part()?, part()?, part()??);
    Some(RecordRef { offset, timestamp, timestamp_type, key, value, headers, header_count })
}

fn fixed<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}
