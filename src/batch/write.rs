//! Writing uncompressed batches of format v2, in which a table keeps its records.

use std::iter;

use super::header::{LOG_APPEND_TIME, TRANSACTIONAL};
use super::{Batch, HEADER_BYTES};
use crate::checksum;
use crate::record::{RecordView, TimestampType};
use crate::varint;

/// Where the header has the fields that depend on the records.
const LENGTH_AT: usize = 8;
const CRC_AT: usize = 17;
const ATTRIBUTES_AT: usize = 21;
const LAST_OFFSET_DELTA_AT: usize = 23;
const MAX_TIMESTAMP_AT: usize = 35;
const COUNT_AT: usize = 57;

/// Batches one after the other. They get their CRCs from [`copy_with`].
#[derive(Default)]
pub(crate) struct BatchWriter {
    bytes: Vec<u8>,
    open: Option<OpenBatch>,
}

struct OpenBatch {
    position: usize,
    base_offset: i64,
    last_offset_delta: i32,
    base_timestamp: i64,
    max_timestamp: i64,
    records: u32,
}

impl BatchWriter {
    /// Adds a record at this offset. Until the batch is [ended](Self::end_batch), records must have
    /// the same producer and the same kind of timestamp. Gives the bytes that the record takes.
    #[inline]
    pub(crate) fn push(&mut self, record: &RecordView<'_>, offset: i64) -> usize {
        let is_too_far = |batch: &OpenBatch| offset - batch.base_offset > i32::MAX.into();
        if self.open.as_ref().is_some_and(is_too_far) {
            self.end_batch();
        }
        let bytes = &mut self.bytes;
        let batch = self.open.get_or_insert_with(|| begin_batch(bytes, record, offset));
        batch.last_offset_delta = batch.last_offset_delta.max((offset - batch.base_offset) as i32);
        batch.max_timestamp = batch.max_timestamp.max(record.timestamp);
        batch.records += 1;

        let length = |part: Option<&[u8]>| part.map_or(-1, |part| part.len() as i64);
        let timestamp_delta = record.timestamp.wrapping_sub(batch.base_timestamp);
        let offset_delta = batch.last_offset_delta.into();
        let (key_length, value_length) = (length(record.key), length(record.value));
        let header_count = record.header_count.into();
        let numbers = varint::size(timestamp_delta)
            + varint::size(offset_delta)
            + varint::size(key_length)
            + varint::size(value_length)
            + varint::size(header_count);
        let size = 1 + numbers + record.size();
        varint::write(size as i64, bytes);
        bytes.push(0);
        varint::write(timestamp_delta, bytes);
        varint::write(offset_delta, bytes);
        varint::write(key_length, bytes);
        bytes.extend_from_slice(record.key.unwrap_or_default());
        varint::write(value_length, bytes);
        bytes.extend_from_slice(record.value.unwrap_or_default());
        varint::write(header_count, bytes);
        bytes.extend_from_slice(record.headers);
        varint::size(size as i64) + size
    }

    pub(crate) fn end_batch(&mut self) {
        let Some(open) = self.open.take() else { return };
        let batch = &mut self.bytes[open.position..];
        set(batch, LAST_OFFSET_DELTA_AT, open.last_offset_delta.to_be_bytes());
        set(batch, MAX_TIMESTAMP_AT, open.max_timestamp.to_be_bytes());
        set_size(batch, open.records);
    }

    /// The last batch must have been ended.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// Appends one of a [`BatchWriter`]'s batches with only the records whose offsets `keep` accepts, or
/// nothing if there are none.
pub(crate) fn copy_some(batch: Batch<'_>, out: &mut Vec<u8>, mut keep: impl FnMut(i64) -> bool) {
    let mut rest = &batch.as_bytes()[HEADER_BYTES..];
    let records = iter::from_fn(|| next_record(&mut rest));
    let kept = records.filter(|&(_, offset_delta)| keep(batch.offset() + i64::from(offset_delta)));
    copy_with(batch, kept.map(|(record, _)| record), out);
}

/// The same, with just these of its records.
pub(crate) fn copy_with<'a>(
    batch: Batch<'_>,
    records: impl Iterator<Item = &'a [u8]>,
    out: &mut Vec<u8>,
) {
    let position = out.len();
    out.extend_from_slice(&batch.as_bytes()[..HEADER_BYTES]);
    let mut kept = 0;
    for record in records {
        out.extend_from_slice(record);
        kept += 1;
    }
    if kept == 0 {
        return out.truncate(position);
    }
    let copy = &mut out[position..];
    set_size(copy, kept);
    let crc = checksum::castagnoli(&copy[ATTRIBUTES_AT..]);
    set(copy, CRC_AT, crc.to_be_bytes());
}

/// Takes a whole record off the front of `records`, and gives its offset delta with it.
#[inline]
fn next_record<'a>(records: &mut &'a [u8]) -> Option<(&'a [u8], i32)> {
    let all = *records;
    let mut fields = varint::bytes(records)?.get(1..)?;
    varint::long(&mut fields)?;
    Some((&all[..all.len() - records.len()], varint::int(&mut fields)?))
}

fn begin_batch(bytes: &mut Vec<u8>, first: &RecordView<'_>, base_offset: i64) -> OpenBatch {
    const MAGIC: u8 = 2;
    let is_append = first.timestamp_type == TimestampType::Append;
    let is_transactional = first.producer.transaction.is_some();
    let attributes =
        (LOG_APPEND_TIME * u8::from(is_append)) | (TRANSACTIONAL * u8::from(is_transactional));
    let position = bytes.len();
    bytes.extend(base_offset.to_be_bytes());
    bytes.extend([0; 4]); // The length.
    bytes.extend([0xff; 4]); // No leader epoch.
    bytes.extend([MAGIC, 0, 0, 0, 0, 0, attributes]); // The CRC is between them.
    bytes.extend([0; 4]); // The last offset delta.
    bytes.extend(first.timestamp.to_be_bytes());
    bytes.extend([0; 8]); // The greatest timestamp.
    bytes.extend(first.producer.producer_id.to_be_bytes());
    bytes.extend([0xff; 6]); // No producer epoch, and no sequence.
    bytes.extend([0; 4]); // The number of records.
    OpenBatch {
        position,
        base_offset,
        last_offset_delta: 0,
        base_timestamp: first.timestamp,
        max_timestamp: first.timestamp,
        records: 0,
    }
}

fn set_size(batch: &mut [u8], records: u32) {
    let length = (batch.len() - LENGTH_AT - size_of::<u32>()) as u32;
    set(batch, LENGTH_AT, length.to_be_bytes());
    set(batch, COUNT_AT, records.to_be_bytes());
}

fn set<const N: usize>(batch: &mut [u8], at: usize, field: [u8; N]) {
    batch[at..at + N].copy_from_slice(&field);
}
