//! Records that outlive the bytes they were read from.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Headers, ProducerInfo, RecordView, TimestampType, TransactionState};
use crate::limits::BLOCK_BYTES;

/// The memory that a record takes besides its key, value and headers.
const OVERHEAD_BYTES: usize = size_of::<Record>() + size_of::<BlockEntry>();

/// A record that a scan found.
///
/// Cloning is cheap. Records that were found together share an allocation of at most 64 KiB, which
/// is freed when all of them are dropped; a larger record has its own. `==` ignores the producer id
/// and the transaction state.
#[derive(Clone)]
pub struct Record {
    block: Arc<RecordBlock>,
    /// Which of the block's entries this is. A merge moves every record several times, so a record
    /// is kept to two words, which are passed in registers.
    index: usize,
}

/// The bytes of some records of one partition.
struct RecordBlock {
    topic: Arc<str>,
    partition: i32,
    bytes: Box<[u8]>,
    entries: Box<[BlockEntry]>,
}

/// Where one record's key, value and headers lie in its block, one after the other.
///
/// Kafka measures a whole record with an `i32`, so `u32` holds every position.
#[derive(Clone, Copy)]
struct BlockEntry {
    offset: i64,
    timestamp: i64,
    producer_id: i64,
    key_at: u32,
    value_at: u32,
    headers_at: u32,
    end: u32,
    header_count: u32,
    has_key: bool,
    has_value: bool,
    timestamp_type: TimestampType,
    transaction: Option<TransactionState>,
}

impl Record {
    /// The topic that holds the record.
    #[inline]
    pub fn topic(&self) -> &str {
        &self.block.topic
    }

    /// The partition that holds the record.
    #[inline]
    pub fn partition(&self) -> i32 {
        self.block.partition
    }

    /// The record's offset in its partition.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.entry().offset
    }

    /// Milliseconds since the epoch, if the record has a timestamp.
    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        (self.entry().timestamp != super::NO_TIMESTAMP).then_some(self.entry().timestamp)
    }

    /// The [timestamp](Self::timestamp) as a `SystemTime`, which date libraries convert from.
    pub fn system_time(&self) -> Option<SystemTime> {
        self.view().system_time()
    }

    /// Whether the producer or the broker set the timestamp. `None` if the record has no timestamp.
    #[inline]
    pub fn timestamp_type(&self) -> Option<TimestampType> {
        self.timestamp().map(|_| self.entry().timestamp_type)
    }

    /// The key. Null is `None`, which differs from empty.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.entry().has_key.then(|| self.slice(self.entry().key_at, self.entry().value_at))
    }

    /// The value. Null is `None`, which differs from empty.
    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        self.entry().has_value.then(|| self.slice(self.entry().value_at, self.entry().headers_at))
    }

    /// The headers, in order and with repeats.
    #[inline]
    pub fn headers(&self) -> Headers<'_> {
        let bytes = self.slice(self.entry().headers_at, self.entry().end);
        Headers { bytes, count: self.entry().header_count }
    }

    /// Whether the value is null, which marks the key as deleted.
    #[inline]
    pub fn is_tombstone(&self) -> bool {
        !self.entry().has_value
    }

    /// The id of the producer, if that was idempotent or transactional.
    #[inline]
    pub fn producer_id(&self) -> Option<i64> {
        self.view().producer_id()
    }

    /// The state of the transaction that the record was written in, or `None` if it was not written
    /// in a transaction.
    #[inline]
    pub fn transaction(&self) -> Option<TransactionState> {
        self.entry().transaction
    }

    /// The record in its borrowed form, which filters, reducers and decoders take.
    #[inline]
    pub fn view(&self) -> RecordView<'_> {
        RecordView {
            topic: self.topic(),
            partition: self.partition(),
            offset: self.entry().offset,
            timestamp: self.entry().timestamp,
            timestamp_type: self.entry().timestamp_type,
            key: self.key(),
            value: self.value(),
            headers: self.slice(self.entry().headers_at, self.entry().end),
            header_count: self.entry().header_count,
            producer: ProducerInfo {
                producer_id: self.entry().producer_id,
                transaction: self.entry().transaction,
            },
        }
    }

    /// The memory that this record takes, in bytes: its key, value and headers, and a fixed
    /// overhead.
    #[inline]
    pub fn memory(&self) -> usize {
        OVERHEAD_BYTES + (self.entry().end - self.entry().key_at) as usize
    }

    /// The timestamp, or -1 if there is none.
    #[inline]
    pub(crate) fn raw_timestamp(&self) -> i64 {
        self.entry().timestamp
    }

    /// A copy that keeps no other record's bytes alive.
    pub(crate) fn detached(&self) -> Self {
        Self::copy_of(&self.block.topic, self.block.partition, &self.view())
    }

    pub(crate) fn copy_of(topic: &Arc<str>, partition: i32, record: &RecordView<'_>) -> Self {
        let mut bytes = Vec::with_capacity(record.size());
        let entries = [BlockEntry::append(record, &mut bytes)].into();
        let block = RecordBlock { topic: topic.clone(), partition, bytes: bytes.into(), entries };
        Self { block: Arc::new(block), index: 0 }
    }

    #[inline]
    fn entry(&self) -> &BlockEntry {
        &self.block.entries[self.index]
    }

    #[inline]
    fn slice(&self, from: u32, to: u32) -> &[u8] {
        &self.block.bytes[from as usize..to as usize]
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.view() == other.view()
    }
}

impl Eq for Record {}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().debug_as("Record", f)
    }
}

impl BlockEntry {
    #[inline]
    fn append(record: &RecordView<'_>, bytes: &mut Vec<u8>) -> Self {
        let key_at = bytes.len() as u32;
        let mut append = |part: &[u8]| {
            bytes.extend_from_slice(part);
            bytes.len() as u32
        };
        Self {
            offset: record.offset,
            timestamp: record.timestamp,
            producer_id: record.producer.producer_id,
            key_at,
            value_at: append(record.key.unwrap_or_default()),
            headers_at: append(record.value.unwrap_or_default()),
            end: append(record.headers),
            header_count: record.header_count,
            has_key: record.key.is_some(),
            has_value: record.value.is_some(),
            timestamp_type: record.timestamp_type,
            transaction: record.producer.transaction,
        }
    }
}

/// Copies one partition's borrowed records into shared blocks. It allocates nothing until the first
/// record is pushed.
pub(crate) struct RecordPacker {
    topic: Arc<str>,
    partition: i32,
    open_bytes: Vec<u8>,
    open_entries: Vec<BlockEntry>,
    records: Vec<Record>,
    memory_size: usize,
}

impl RecordPacker {
    pub(crate) fn new(topic: Arc<str>, partition: i32) -> Self {
        Self {
            topic,
            partition,
            open_bytes: Vec::new(),
            open_entries: Vec::new(),
            records: Vec::new(),
            memory_size: 0,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, record: &RecordView<'_>) {
        let size = record.size();
        if self.open_bytes.len() + size + size_of::<BlockEntry>() * (self.open_entries.len() + 1)
            > BLOCK_BYTES
        {
            self.close_block();
            self.open_bytes.reserve_exact(size.max(BLOCK_BYTES));
        }
        self.open_entries.push(BlockEntry::append(record, &mut self.open_bytes));
        self.memory_size += OVERHEAD_BYTES + size;
    }

    /// The [memory](Record::memory) of everything pushed.
    pub(crate) fn memory_size(&self) -> usize {
        self.memory_size
    }

    pub(crate) fn finish(mut self) -> Vec<Record> {
        self.close_block();
        self.records
    }

    fn close_block(&mut self) {
        if self.open_entries.is_empty() {
            return;
        }
        let bytes = std::mem::take(&mut self.open_bytes).into_boxed_slice();
        let entries = self.open_entries.drain(..).collect();
        let block = Arc::new(RecordBlock {
            topic: self.topic.clone(),
            partition: self.partition,
            bytes,
            entries,
        });
        self.records
            .extend((0..block.entries.len()).map(|index| Record { block: block.clone(), index }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_record_pins_no_more_than_a_block() {
        let large = vec![7; 3 * BLOCK_BYTES];
        let values = (0..2000).map(|n| if n % 700 == 5 { &large[..] } else { &large[..n % 200] });
        let originals: Vec<_> = (values.zip(0..))
            .map(|(value, offset)| RecordView {
                topic: "orders",
                partition: 3,
                offset,
                timestamp: offset,
                timestamp_type: TimestampType::Create,
                key: (offset % 2 == 0).then_some(b""),
                value: Some(value),
                headers: b"\x02h\x01",
                header_count: 1,
                producer: ProducerInfo::NONE,
            })
            .collect();
        let mut packer = RecordPacker::new("orders".into(), 3);
        for record in &originals {
            packer.push(record);
        }
        let memory_size = packer.memory_size();
        let records = packer.finish();

        assert!(records.iter().map(Record::view).eq(originals));
        assert_eq!(records.iter().map(Record::memory).sum::<usize>(), memory_size);
        for record in records.iter().filter(|record| record.memory() < BLOCK_BYTES) {
            assert!(record.block.bytes.len() + size_of_val(&*record.block.entries) <= BLOCK_BYTES);
            assert_eq!(&record.detached(), record);
        }
    }
}
