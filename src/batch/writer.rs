//! Writing uncompressed batches of format v2: for a log that kseek writes, and for a table (each
//! key's latest record), which keeps its records so that a scan can read them like a log.

use std::iter;

use super::header::{CONTROL, LOG_APPEND_TIME, TRANSACTIONAL};
use super::{Batch, HEADER_BYTES, batches};
use crate::checksum;
use crate::record::{ProducerInfo, RecordView, TimestampType, TransactionState};
use crate::varint;

// The byte positions of the header fields that are set after the records have been written.
const LENGTH_AT: usize = 8;
const LEADER_EPOCH_AT: usize = 12;
const CRC_AT: usize = 17;
const ATTRIBUTES_AT: usize = 21;
const LAST_OFFSET_DELTA_AT: usize = 23;
const MAX_TIMESTAMP_AT: usize = 35;
const PRODUCER_EPOCH_AT: usize = 51;
const BASE_SEQUENCE_AT: usize = 53;
const COUNT_AT: usize = 57;

/// Writes batches one after the other into a buffer. Their CRCs are left at zero until
/// [`move_to`](Self::move_to) or [`copy_batch_with_records`] copies them.
#[derive(Default)]
pub(crate) struct BatchWriter {
    bytes: Vec<u8>,
    open: Option<OpenBatch>,
}

/// The batch to which records are being added. Its header is completed when it ends.
struct OpenBatch {
    /// Where the batch starts in the buffer.
    position: usize,
    base_offset: i64,
    last_offset_delta: i32,
    base_timestamp: i64,
    max_timestamp: i64,
    records: u32,
}

impl BatchWriter {
    /// Adds a record at this offset, and returns its encoded size. Until the batch is
    /// [ended](Self::end_batch), records must have the same producer and the same kind of
    /// timestamp. An offset below the highest in the batch so far is raised to that one.
    #[inline]
    pub(crate) fn push(&mut self, record: &RecordView<'_>, offset: i64) -> usize {
        // A record stores its offset as a 32-bit delta from the start of its batch.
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
        let key_length = length(record.key);
        let value_length = length(record.value);
        let header_count = record.header_count.into();
        let varint_bytes = varint::size(timestamp_delta)
            + varint::size(offset_delta)
            + varint::size(key_length)
            + varint::size(value_length)
            + varint::size(header_count);
        let size = 1 + varint_bytes + record.size();
        varint::write(size as i64, bytes);
        bytes.push(0); // The record's attributes.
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

    /// Completes the open batch's header, if a batch is open. The next record starts a new batch.
    pub(crate) fn end_batch(&mut self) {
        let Some(open) = self.open.take() else { return };
        let batch = &mut self.bytes[open.position..];
        set_field(batch, LAST_OFFSET_DELTA_AT, open.last_offset_delta.to_be_bytes());
        set_field(batch, MAX_TIMESTAMP_AT, open.max_timestamp.to_be_bytes());
        set_length_and_count(batch, open.records);
    }

    /// The batches that have been written. The last batch must have been ended.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the batches that have been written, and goes on in `buffer`, which must be empty. The
    /// last batch must have been ended.
    pub(crate) fn replace_buffer(&mut self, buffer: Vec<u8>) -> Vec<u8> {
        std::mem::replace(&mut self.bytes, buffer)
    }

    /// Appends the batches to `out` with their CRCs set, and empties the writer. If the records are
    /// from an `original` batch, its leader epoch, producer epoch and sequence numbers are kept.
    pub(crate) fn move_to(&mut self, out: &mut Vec<u8>, original: Option<Batch<'_>>) {
        self.end_batch();
        for batch in batches(&self.bytes).map_while(Result::ok) {
            let position = out.len();
            out.extend_from_slice(batch.as_bytes());
            let copy = &mut out[position..];
            if let Some(original) = original {
                let skipped = batch.offset().wrapping_sub(original.offset()) as i32;
                // Sequence numbers start again at 0 after `i32::MAX`.
                let sequence =
                    original.base_sequence().map(|it| it.wrapping_add(skipped) & i32::MAX);
                set_field(copy, BASE_SEQUENCE_AT, sequence.unwrap_or(-1).to_be_bytes());
                let leader_epoch = original.leader_epoch().unwrap_or(-1);
                set_field(copy, LEADER_EPOCH_AT, leader_epoch.to_be_bytes());
                let producer_epoch = original.producer_epoch().unwrap_or(-1);
                set_field(copy, PRODUCER_EPOCH_AT, producer_epoch.to_be_bytes());
            }
            set_crc(copy);
        }
        self.clear();
    }

    /// Drops all that has been written.
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.open = None;
    }
}

/// Encodes the control batch that commits or aborts a producer's transaction.
pub(crate) fn marker(offset: i64, timestamp: i64, producer_id: i64, is_commit: bool) -> Vec<u8> {
    let record = RecordView {
        topic: "",
        partition: -1,
        offset,
        timestamp,
        timestamp_type: TimestampType::Create,
        // The key is a version and a type. The value is a version and the coordinator's epoch.
        key: Some(&[0, 0, 0, is_commit.into()]),
        value: Some(&[0; 6]),
        headers: &[],
        header_count: 0,
        producer: ProducerInfo { producer_id, transaction: Some(TransactionState::Unknown) },
    };
    let mut writer = BatchWriter::default();
    writer.push(&record, offset);
    writer.end_batch();
    set_field(&mut writer.bytes, ATTRIBUTES_AT, [0, TRANSACTIONAL | CONTROL]);
    set_crc(&mut writer.bytes);
    writer.bytes
}

/// Appends one of a [`BatchWriter`]'s batches with only the records whose offsets `keep` accepts,
/// or nothing if there are none.
pub(crate) fn copy_batch_filtered(
    batch: Batch<'_>,
    out: &mut Vec<u8>,
    mut keep: impl FnMut(i64) -> bool,
) {
    let mut rest = &batch.as_bytes()[HEADER_BYTES..];
    let records = iter::from_fn(|| take_record(&mut rest));
    let kept = records.filter(|&(_, offset_delta)| keep(batch.offset() + i64::from(offset_delta)));
    copy_batch_with_records(batch, kept.map(|(record, _)| record), out);
}

/// Appends a copy of `batch` that holds only these encoded records, with its length, count and CRC
/// set. Appends nothing if there are no records.
pub(crate) fn copy_batch_with_records<'a>(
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
        out.truncate(position);
        return;
    }
    let copy = &mut out[position..];
    set_length_and_count(copy, kept);
    set_crc(copy);
}

/// Takes a whole record off the front of `records`, and returns its bytes and its offset delta.
#[inline]
fn take_record<'a>(records: &mut &'a [u8]) -> Option<(&'a [u8], i32)> {
    let all = *records;
    let mut fields = varint::bytes(records)?.get(1..)?;
    varint::long(&mut fields)?;
    Some((&all[..all.len() - records.len()], varint::int(&mut fields)?))
}

/// Appends the header of a batch, with zeros in the fields that depend on later records.
fn begin_batch(bytes: &mut Vec<u8>, first: &RecordView<'_>, base_offset: i64) -> OpenBatch {
    const MAGIC: u8 = 2;
    let mut attributes = 0;
    if first.timestamp_type == TimestampType::Append {
        attributes |= LOG_APPEND_TIME;
    }
    if first.producer.transaction.is_some() {
        attributes |= TRANSACTIONAL;
    }
    let position = bytes.len();
    bytes.extend(base_offset.to_be_bytes());
    bytes.extend([0; 4]); // The length.
    bytes.extend([0xff; 4]); // No leader epoch.
    bytes.push(MAGIC);
    bytes.extend([0; 4]); // The CRC.
    bytes.extend([0, attributes]);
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

fn set_length_and_count(batch: &mut [u8], records: u32) {
    let length = (batch.len() - LENGTH_AT - size_of::<u32>()) as u32;
    set_field(batch, LENGTH_AT, length.to_be_bytes());
    set_field(batch, COUNT_AT, records.to_be_bytes());
}

fn set_crc(batch: &mut [u8]) {
    let crc = checksum::castagnoli(&batch[ATTRIBUTES_AT..]);
    set_field(batch, CRC_AT, crc.to_be_bytes());
}

fn set_field<const N: usize>(batch: &mut [u8], at: usize, field: [u8; N]) {
    batch[at..at + N].copy_from_slice(&field);
}
