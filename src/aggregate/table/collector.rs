//! The part of building a table (each key's latest record) that runs in a job.
//!
//! A job decodes one chunk, the bytes that one read returned. Its collector copies the records that
//! have a key into uncompressed batches, and notes which is the last of each key. The table's
//! builder later drops the other copies.
//!
//! A *version* of a key is one record with that key.

use std::sync::Arc;

use super::versions::KeyVersions;
use crate::aggregate::in_memory_map::InMemoryMap;
use crate::batch::{Batch, BatchDecoder, BatchWriter, DecodeError};
use crate::block_pool::{BlockPool, PooledBlock};
use crate::engine::Slot;
use crate::engine::sink::{ChunkMatcher, Collector, ErasedOutput};
use crate::error::{BoxError, Error, ErrorKind};
use crate::limits::BLOCK_BYTES;
use crate::query::{KeyNamer, KeyNames, Verdict};
use crate::record::{RecordView, TransactionState};

/// One job's output.
#[derive(Default)]
pub(super) struct ChunkRecords {
    /// Where each key was last written in the chunk.
    pub(super) versions: InMemoryMap<KeyVersions>,
    /// A copy of every record, since a key's last record is known only at the chunk's end. Each
    /// block holds whole batches.
    pub(super) blocks: Vec<PooledBlock>,
    /// The total size of the blocks.
    pub(super) block_bytes: usize,
    /// One for each record in `blocks`, in the same order.
    pub(super) record_infos: Vec<RecordInfo>,
    /// How many records were left out for having no key.
    pub(super) null_keys: u64,
}

/// What the builder needs to keep or drop a copied record without parsing it.
#[derive(Clone, Copy)]
pub(super) struct RecordInfo {
    /// The number of the record's key in [`ChunkRecords::versions`].
    pub(super) key_number: u32,
    /// The bytes that the record takes in its batch.
    pub(super) size: u32,
    /// Whether no copied record at a higher offset in the chunk has the same key. It is set when
    /// the output is taken.
    pub(super) is_last: bool,
    pub(super) transaction: Option<TransactionState>,
}

pub(super) struct TableCollector {
    /// The partition's index within the scan.
    slot: Slot,
    /// A buffer for the bytes by which a key is compared. If the scan has several topics, it starts
    /// with the topic's number, so that each topic has its own keys.
    key_buffer: Vec<u8>,
    /// Decodes keys, if they are to be compared by what they decode to.
    key_namer: Option<Arc<KeyNamer>>,
    pool: BlockPool,
    /// Fills the next of the output's blocks.
    writer: BatchWriter,
    output: ChunkRecords,
}

impl TableCollector {
    pub(super) fn new(
        slot: Slot,
        topic: Option<u32>,
        key_namer: Option<Arc<KeyNamer>>,
        pool: BlockPool,
    ) -> Self {
        let key_buffer = topic.map_or_else(Vec::new, |topic| topic.to_ne_bytes().to_vec());
        Self {
            slot,
            key_buffer,
            key_namer,
            pool,
            writer: BatchWriter::default(),
            output: ChunkRecords::default(),
        }
    }

    fn end_block(&mut self) {
        let block = self.pool.freeze(self.writer.replace_buffer(Vec::new()));
        self.output.block_bytes += block.len();
        self.output.blocks.push(block);
    }
}

impl Collector for TableCollector {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        // The query sees no record of such a batch, as when its transaction was aborted.
        if !is_visible {
            return chunk_matcher.skip();
        }
        let Self { slot, key_buffer, key_namer, pool, writer, output } = self;
        let start = writer.as_bytes().len();
        if start == 0 {
            pool.put_back(writer.replace_buffer(pool.take()));
        }
        let prefix_bytes = key_buffer.len();
        let mut names = KeyNames::default();
        // `position.is_later` is true for a record past the query's upper bound (an offset or a
        // time).
        let result = chunk_matcher.each_match(batch, decoder, |record, position| {
            let Some(key) = record.key() else {
                output.null_keys += u64::from(!position.is_later);
                return Ok(());
            };
            key_buffer.truncate(prefix_bytes);
            let key = match key_namer {
                None if prefix_bytes == 0 => key,
                None => {
                    key_buffer.extend_from_slice(key);
                    &key_buffer[..]
                }
                Some(key_namer) => {
                    append_decoded_key(key_namer, record, key, &mut names, key_buffer)
                        .map_err(|cause| Error::from_closure(ErrorKind::Filter, cause))?;
                    &key_buffer[..]
                }
            };
            let version =
                KeyVersions::of(*slot, position.offset, record.timestamp, position.is_later);
            let key_number = output.versions.add(key, version) as u32;
            // A record past the query's upper bound is noted as a version, but is not copied.
            if !position.is_later {
                let size = writer.push(record, position.offset) as u32;
                let transaction = record.transaction();
                output.record_infos.push(RecordInfo {
                    key_number,
                    size,
                    is_last: false,
                    transaction,
                });
            }
            Ok(())
        });
        key_buffer.truncate(prefix_bytes);
        writer.end_batch();
        // The block ends if another batch like this one might make its buffer grow.
        let end = writer.as_bytes().len();
        if end + (end - start) / 8 * 9 > BLOCK_BYTES {
            self.end_block();
        }
        result
    }

    fn memory_size(&self) -> usize {
        let ChunkRecords { versions, block_bytes, record_infos, .. } = &self.output;
        let copies = block_bytes + self.writer.as_bytes().len();
        copies + versions.memory_size() + size_of_val(&record_infos[..])
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        self.end_block();
        let mut output = std::mem::take(&mut self.output);
        // Going backward, the first record met of each key is that key's last.
        let mut is_unseen = vec![true; output.versions.len()];
        for info in output.record_infos.iter_mut().rev() {
            info.is_last = std::mem::take(&mut is_unseen[info.key_number as usize]);
        }
        Some(Box::new(output))
    }
}

/// Appends the bytes by which a key is compared: a flag for whether it decodes, and then the key.
///
/// A key that decodes has one or more *names*, the texts by which a user can look it up. It is
/// written as its first name and its qualifier, which is a suffix of the key that no name covers,
/// such as a Kafka Streams window. Any other key is written as `stored`, its bytes in the log.
fn append_decoded_key(
    key_namer: &KeyNamer,
    record: &RecordView<'_>,
    stored: &[u8],
    names: &mut KeyNames,
    out: &mut Vec<u8>,
) -> Result<(), BoxError> {
    let is_named = key_namer.name(record, names)? == Verdict::Pass;
    out.push(is_named.into());
    if is_named {
        out.extend(names.iter().next().unwrap_or_default());
        out.extend(&stored[stored.len() - names.qualifier..]);
    } else {
        out.extend(stored);
    }
    Ok(())
}
