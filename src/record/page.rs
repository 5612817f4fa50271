//! Consecutive records of an answer, most of them already formatted.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::owned::Record;
use crate::limits::BLOCK_BYTES;
use crate::mutex::lock;

/// The next records of an answer, in order. See
/// [`Scan::into_pages`](crate::blocking::Scan::into_pages).
pub struct Page {
    blocks: Vec<Arc<TextBlock>>,
    parts: Vec<PagePart>,
}

enum PagePart {
    /// A record's text: the index of its block, and its place in that block.
    Text(u32, Range<u32>),
    Record(Record),
}

/// The texts of some records of one partition, end to end.
pub(crate) struct TextBlock {
    bytes: Vec<u8>,
    /// Where the buffer goes when the block is dropped.
    pool: TextBuffers,
}

/// The unused buffers of one scan. One thread fills a block and another frees it, and an allocator
/// would keep returning that memory to the system and faulting it in again.
#[derive(Clone, Default)]
pub(crate) struct TextBuffers(Arc<Mutex<Vec<Vec<u8>>>>);

impl Page {
    /// Yields each record's text, or the record itself if it has not been formatted. There is at
    /// least one.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<&[u8], &Record>> + Clone {
        self.parts.iter().map(|part| match part {
            &PagePart::Text(block, Range { start, end }) => {
                Ok(&self.blocks[block as usize].bytes[start as usize..end as usize])
            }
            PagePart::Record(record) => Err(record),
        })
    }

    pub(crate) fn with_capacity(records: usize) -> Self {
        Self { blocks: Vec::new(), parts: Vec::with_capacity(records) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.parts.len()
    }

    pub(crate) fn push_record(&mut self, record: Record) {
        self.parts.push(PagePart::Record(record));
    }

    /// Adds a text of `block`. The caller keeps `index` for each block, and this sets it to the
    /// block's index in the page, so that the page holds each block once.
    #[inline]
    pub(crate) fn push_text(&mut self, block: &Arc<TextBlock>, index: &mut u32, text: Range<u32>) {
        if self.blocks.get(*index as usize).is_none_or(|known| !Arc::ptr_eq(known, block)) {
            *index = self.blocks.len() as u32;
            self.blocks.push(block.clone());
        }
        self.parts.push(PagePart::Text(*index, text));
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page").field("records", &self.len()).finish()
    }
}

impl TextBuffers {
    /// An empty buffer with room for [`BLOCK_BYTES`].
    pub(crate) fn take(&self) -> Vec<u8> {
        lock(&self.0).pop().unwrap_or_else(|| Vec::with_capacity(BLOCK_BYTES))
    }

    /// Keeps a buffer that came from [`take`](Self::take), unless it has grown.
    pub(crate) fn put_back(&self, mut buffer: Vec<u8>) {
        if buffer.capacity() == BLOCK_BYTES {
            buffer.clear();
            lock(&self.0).push(buffer);
        }
    }

    /// Makes a block of a buffer's bytes. They are copied if a quarter of the buffer is unused, so
    /// that a block holds little more memory than its texts need.
    pub(crate) fn freeze(&self, mut bytes: Vec<u8>) -> Arc<TextBlock> {
        if bytes.len() < bytes.capacity() / 4 * 3 {
            let exact = bytes.clone();
            self.put_back(std::mem::replace(&mut bytes, exact));
        }
        Arc::new(TextBlock { bytes, pool: self.clone() })
    }
}

impl Drop for TextBlock {
    fn drop(&mut self) {
        self.pool.put_back(std::mem::take(&mut self.bytes));
    }
}
