//! What a merge of records holds in its queues: single records, and runs of formatted ones.
//!
//! A worker thread writes the texts of a partition's consecutive matches into one block, with a
//! small key for each. The merge reads only those keys.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

use super::merge_input::MergeRun;
use crate::block_pool::PooledBlock;
use crate::record::{Page, Record};

pub(super) enum MatchRun {
    Record(Record),
    Texts(Box<TextRun>),
}

/// The texts of one block that have not been delivered.
pub(super) struct TextRun {
    block: Arc<PooledBlock>,
    /// In scan order. Those before `next` have been delivered.
    keys: Vec<TextKey>,
    next: usize,
    /// The least timestamp and the memory of all the keys' texts.
    least_time: i64,
    memory_size: usize,
    /// See [`Page::push_text`].
    index_in_page: u32,
}

/// What the merge needs to know of one formatted record.
pub(super) struct TextKey {
    pub(super) time: i64,
    pub(super) offset: i64,
    /// Where the text is in its block.
    pub(super) text: Range<u32>,
}

impl TextKey {
    #[inline]
    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

impl TextRun {
    /// `keys` must be in scan order, and not empty.
    pub(super) fn new(block: Arc<PooledBlock>, keys: Vec<TextKey>) -> Self {
        let mut run =
            Self { block, keys, next: 0, least_time: 0, memory_size: 0, index_in_page: 0 };
        run.measure();
        run
    }

    fn measure(&mut self) {
        self.least_time = self.keys.iter().map(|key| key.time).min().unwrap_or(i64::MAX);
        self.memory_size = self.keys.iter().map(TextKey::memory_size).sum();
    }
}

impl MatchRun {
    /// The record, in a scan that formats none.
    #[inline]
    pub(super) fn record(&self) -> &Record {
        match self {
            Self::Record(record) => record,
            Self::Texts(_) => unreachable!("formatted records are only ever put in pages"),
        }
    }

    /// Adds the run's first match to the page, and returns the memory that it takes.
    #[inline(always)]
    pub(super) fn add_first_to(&mut self, page: &mut Page) -> usize {
        match self {
            Self::Record(record) => {
                page.push_record(record.clone());
                record.memory()
            }
            Self::Texts(run) => {
                let key = &run.keys[run.next];
                page.push_text(&run.block, &mut run.index_in_page, key.text.clone());
                key.memory_size()
            }
        }
    }
}

impl MergeRun for MatchRun {
    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Record(_) => 1,
            Self::Texts(run) => run.keys.len() - run.next,
        }
    }

    #[inline]
    fn offset(&self, index: usize) -> i64 {
        match self {
            Self::Record(record) => record.offset(),
            Self::Texts(run) => run.keys[run.next + index].offset,
        }
    }

    #[inline]
    fn time(&self, index: usize) -> i64 {
        match self {
            Self::Record(record) => record.raw_timestamp(),
            Self::Texts(run) => run.keys[run.next + index].time,
        }
    }

    #[inline]
    fn least_time(&self) -> i64 {
        match self {
            Self::Record(record) => record.raw_timestamp(),
            Self::Texts(run) => run.least_time,
        }
    }

    #[inline]
    fn memory_size(&self) -> usize {
        match self {
            Self::Record(record) => record.memory(),
            Self::Texts(run) => run.memory_size,
        }
    }

    fn truncate(&mut self, len: usize) {
        if let Self::Texts(run) = self {
            run.keys.truncate(len);
            run.measure();
        }
    }

    #[inline]
    fn advance(&mut self) -> Option<(usize, i64)> {
        let Self::Texts(run) = self else { return None };
        let [first, second, ..] = &run.keys[run.next..] else { return None };
        // Another core wrote the keys. Reading them all at once makes their cache misses overlap.
        if run.next == 0 {
            black_box(run.keys.iter().step_by(2).fold(0, |all, key| all ^ key.time));
        }
        run.next += 1;
        Some((first.memory_size(), second.time))
    }
}
