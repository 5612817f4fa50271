//! The copies of records that a scan's workers make, for the threads that build batches.
//!
//! A copy is the partition, the length of the topic's name, that name, and the
//! [packed](RecordView::pack) record.

use std::collections::VecDeque;
use std::iter;

use super::layout::Layout;
use super::prefetch::prefetch;
use crate::decode::Side;
use crate::limits::CACHE_LINE_BYTES;
use crate::record::{Page, RecordView, take_array};

#[derive(Clone, Copy)]
pub(super) struct Copier {
    /// Whether a column reads the key, and the value. If not, its copy is empty or null.
    is_read: [bool; 2],
}

/// The copies of consecutive records of the answer.
pub(super) struct Copies(Page);

/// The copies that one thread is to convert.
#[derive(Default)]
pub(super) struct Input {
    pages: VecDeque<Copies>,
    /// The size of all the copies that have been added, even if they have been taken since.
    pub(super) added_bytes: usize,
}

/// A copy has left the CPU's cache by the time that it is read, so it is prefetched this many records
/// earlier. That saves a quarter of the time for raw batches.
const PREFETCH_DISTANCE: usize = 8;

impl Copier {
    pub(super) fn new(layout: &Layout) -> Self {
        Self { is_read: layout.sides.map(|side| side.is_read) }
    }

    #[inline(always)]
    pub(super) fn copy<'a>(self, record: &RecordView<'a>, out: &mut Vec<u8>) {
        let prefix = [record.partition.to_ne_bytes(), (record.topic.len() as u32).to_ne_bytes()];
        out.extend_from_slice(prefix.as_flattened());
        out.extend_from_slice(record.topic.as_bytes());
        let trim = |part: Option<&'a [u8]>, side: Side| {
            part.map(|bytes| if self.is_read[side as usize] { bytes } else { &bytes[..0] })
        };
        let (key, value) = (trim(record.key, Side::Key), trim(record.value, Side::Value));
        RecordView { key, value, ..*record }.pack(out);
        // The buffer was last used by another thread, so its next lines are not in this one's cache.
        prefetch_copy(out, out.len() + 8 * CACHE_LINE_BYTES);
    }

    /// Copies those of the page's records that the workers have not.
    pub(super) fn complete(self, mut page: Page) -> Copies {
        page.format_all(|record, out| self.copy(record, out));
        Copies(page)
    }
}

impl Copies {
    #[inline]
    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|part| part.expect("every record has been copied"))
    }

    fn split_off(&mut self, length: usize) -> Option<Self> {
        self.0.split_off(length).map(Self)
    }
}

impl Input {
    pub(super) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Adds copies until the input has `max_bytes`, and returns those that are left.
    pub(super) fn add(&mut self, mut copies: Copies, max_bytes: usize) -> Option<Copies> {
        let last = copies.iter().position(|copy| {
            self.added_bytes += copy.len();
            self.added_bytes >= max_bytes
        });
        let rest = last.and_then(|last| copies.split_off(last + 1));
        self.pages.push_back(copies);
        rest
    }

    /// Removes records from the front for as long as `take` accepts them.
    #[inline(always)]
    pub(super) fn take_while(&mut self, mut take: impl FnMut(&RecordView<'_>) -> bool) {
        while let Some(mut copies) = self.pages.pop_front() {
            let mut topic = "";
            let ahead = copies.iter().skip(PREFETCH_DISTANCE).map(Some).chain(iter::repeat(None));
            let refused = copies.iter().zip(ahead).position(|(copy, ahead)| {
                if let Some(ahead) = ahead {
                    prefetch_copy(ahead, 0);
                }
                !take(&read(copy, &mut topic).expect("a copy is whole"))
            });
            if let Some(rest) = refused.and_then(|index| copies.split_off(index)) {
                return self.pages.push_front(rest);
            }
        }
    }
}

/// `topic` is that of the previous record, which saves checking the same name again.
#[inline(always)]
fn read<'a>(mut copy: &'a [u8], topic: &mut &'a str) -> Option<RecordView<'a>> {
    let partition = i32::from_ne_bytes(*take_array(&mut copy)?);
    let length = u32::from_ne_bytes(*take_array(&mut copy)?);
    let name = copy.split_off(..length as usize)?;
    if name != topic.as_bytes() {
        *topic = str::from_utf8(name).ok()?;
    }
    Some(RecordView { topic, partition, ..RecordView::unpack(&mut copy)? })
}

/// Prefetches as much as a usual copy takes. The CPU finds the rest of a longer one by itself.
#[inline(always)]
fn prefetch_copy(bytes: &[u8], distance: usize) {
    (0..6).for_each(|line| prefetch(bytes, distance + line * CACHE_LINE_BYTES));
}
