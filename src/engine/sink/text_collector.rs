//! The collector that formats one job's matches, so that the merge only orders finished texts.
//!
//! A *job* decodes and matches the bytes of one read, and its *collector* keeps what the answer
//! needs of them. A job also sees records that are only read ahead, so a formatter must leave no
//! trace. It may decline any record. The caller then gets that record as it is, and formats it.

use std::mem;
use std::sync::Arc;

use super::formatter::Formatter;
use super::match_run::{MatchRun, TextKey, TextRun};
use super::record_collector::RecordMatches;
use super::{ChunkMatcher, Collector, ErasedOutput};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::block_pool::BlockPool;
use crate::error::guarded;
use crate::limits::BLOCK_BYTES;
use crate::query::Direction;
use crate::record::{Record, RecordView};

/// Past a job's memory limit, a text is kept only if it is at most this many times as large as its
/// record. A decoded value can be far larger, and a job stops only between batches.
const MAX_GROWTH: usize = 8;

/// The size that is assumed for a record's offset, time and the like.
const METADATA_BYTES: usize = 32;

/// The closure is a type parameter so that it is inlined into the loop over records.
struct TextCollector<F> {
    original: Arc<F>,
    /// The job's own clone of the closure. It is made at the first match.
    format: Option<F>,
    /// Set once a text has been too large. The job's other records are then not formatted.
    is_full: bool,
    buffers: BlockPool,
    direction: Direction,
    /// The finished runs, by ascending offset.
    runs: Vec<MatchRun>,
    /// The block that is being filled, and the keys of its texts.
    bytes: Vec<u8>,
    keys: Vec<TextKey>,
    memory_size: usize,
}

impl Formatter {
    pub(crate) fn new(
        format: impl FnMut(&RecordView<'_>, &mut Vec<u8>) -> bool + Clone + Send + Sync + 'static,
    ) -> Self {
        let original = Arc::new(format);
        let buffers = BlockPool::default();
        Self(Arc::new(move |direction| {
            Box::new(TextCollector {
                original: original.clone(),
                format: None,
                is_full: false,
                buffers: buffers.clone(),
                direction,
                runs: Vec::new(),
                bytes: Vec::new(),
                keys: Vec::new(),
                memory_size: 0,
            })
        }))
    }
}

impl<F: FnMut(&RecordView<'_>, &mut Vec<u8>) -> bool + Clone> TextCollector<F> {
    /// Adds the record's text to the block. Returns false, and adds nothing, if the formatter
    /// declines or the text is too large for a job whose limit is `max_memory`.
    #[inline]
    fn push_text(&mut self, record: &RecordView<'_>, max_memory: usize) -> bool {
        if self.is_full {
            return false;
        }
        if self.bytes.capacity() == 0 {
            self.bytes = self.buffers.take();
        }
        let start = self.bytes.len();
        let format = self.format.get_or_insert_with(|| F::clone(&self.original));
        let is_formatted = guarded("a formatter", || Ok(format(record, &mut self.bytes)));
        let size = self.bytes.len().saturating_sub(start);
        let fits = self.memory_size + size <= max_memory
            || size / MAX_GROWTH <= record.size() + METADATA_BYTES;
        let (Ok(true), true, Ok(end)) = (is_formatted, fits, u32::try_from(start + size)) else {
            self.bytes.truncate(start);
            if !fits {
                // The closure may hold buffers as large as the text.
                self.format = None;
                self.is_full = true;
            }
            return false;
        };
        let key =
            TextKey { time: record.timestamp, offset: record.offset, text: start as u32..end };
        self.memory_size += key.memory_size();
        self.keys.push(key);
        // The block ends early enough that the next text is unlikely to make its buffer grow.
        if start + 3 * size >= BLOCK_BYTES || self.keys.len() == BLOCK_BYTES / size_of::<TextKey>()
        {
            self.end_block();
        }
        true
    }

    /// Ends the current run of texts, if there is one.
    fn end_block(&mut self) {
        let bytes = mem::take(&mut self.bytes);
        if self.keys.is_empty() {
            return self.buffers.put_back(bytes);
        }
        let keys = match self.direction {
            Direction::Forward => self.keys.drain(..).collect(),
            Direction::Backward => self.keys.drain(..).rev().collect(),
        };
        let run = TextRun::new(self.buffers.freeze(bytes).into(), keys);
        self.runs.push(MatchRun::Texts(Box::new(run)));
    }
}

impl<F> Collector for TextCollector<F>
where
    F: FnMut(&RecordView<'_>, &mut Vec<u8>) -> bool + Clone + Send + Sync,
{
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        if !is_visible {
            return chunk_matcher.skip();
        }
        let (topic, partition) = chunk_matcher.topic_partition();
        let topic = topic.clone();
        let max_memory = chunk_matcher.max_output_bytes;
        chunk_matcher.each_match(batch, decoder, |record, _| {
            if !self.push_text(record, max_memory) {
                self.end_block();
                let record = Record::copy_of(&topic, partition, record);
                self.memory_size += record.memory();
                self.runs.push(MatchRun::Record(record));
            }
            Ok(())
        })
    }

    fn memory_size(&self) -> usize {
        self.memory_size
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        self.end_block();
        self.memory_size = 0;
        let formatted = mem::take(&mut self.runs);
        (!formatted.is_empty())
            .then(|| Box::new(RecordMatches { formatted, ..RecordMatches::default() }) as _)
    }
}
