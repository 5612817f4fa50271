//! Consecutive records of an answer, most of them already formatted.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::owned::Record;
use crate::block_pool::PooledBlock;

/// The next records of an answer, in order. See
/// [`Scan::into_pages`](crate::blocking::Scan::into_pages).
pub struct Page {
    blocks: Vec<Arc<PooledBlock>>,
    parts: Vec<PagePart>,
}

enum PagePart {
    /// A record's text: the index of its block, and its place in that block.
    Text(u32, Range<u32>),
    Record(Record),
}

impl Page {
    /// Yields each record's text, or the record itself if it has not been formatted. There is at
    /// least one.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<&[u8], &Record>> + Clone {
        self.parts.iter().map(|part| match part {
            &PagePart::Text(block, Range { start, end }) => {
                Ok(&self.blocks[block as usize][start as usize..end as usize])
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

    /// Replaces each record that has not been formatted by the text that `format` appends.
    #[cfg(feature = "arrow")]
    pub(crate) fn format_all(&mut self, format: impl Fn(&super::RecordView<'_>, &mut Vec<u8>)) {
        let mut bytes = Vec::new();
        for part in &mut self.parts {
            if let PagePart::Record(record) = part {
                let start = bytes.len() as u32;
                format(&record.view(), &mut bytes);
                *part = PagePart::Text(self.blocks.len() as u32, start..bytes.len() as u32);
            }
        }
        self.blocks.push(crate::block_pool::BlockPool::default().freeze(bytes).into());
    }

    /// Keeps the first `length` records, and returns the others if there are any.
    #[cfg(feature = "arrow")]
    pub(crate) fn split_off(&mut self, length: usize) -> Option<Self> {
        (length < self.len())
            .then(|| Self { blocks: self.blocks.clone(), parts: self.parts.split_off(length) })
    }

    pub(crate) fn push_record(&mut self, record: Record) {
        self.parts.push(PagePart::Record(record));
    }

    /// Adds a text of `block`. The caller keeps `index` for each block, and this sets it to the
    /// block's index in the page, so that the page holds each block once.
    #[inline]
    pub(crate) fn push_text(
        &mut self,
        block: &Arc<PooledBlock>,
        index: &mut u32,
        text: Range<u32>,
    ) {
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
