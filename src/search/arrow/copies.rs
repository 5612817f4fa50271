//! The copies of records that a scan's workers make, for the threads that build batches.
//!
//! A copy is the partition, the length of the topic's name, that name, and the
//! [packed](RecordView::pack) record.

use std::collections::VecDeque;
use std::iter;

use super::layout::Layout;
use super::prefetch::prefetch;
use crate::record::{Page, Record, RecordView, take_array};

/// Makes copies, and reads them.
#[derive(Clone, Copy)]
pub(super) struct Copier {
    /// Whether to copy the bytes of the key and of the value. If not, they are empty or null.
    keeps: [bool; 2],
}

/// Consecutive records of the answer. A page has a copy of each, or else the record itself.
#[derive(Default)]
pub(super) struct Input {
    pages: VecDeque<Page>,
    /// The size that the copies of all the records have, or would have.
    pub(super) bytes: usize,
}

/// A copy has left the CPU's cache by the time that it is read, so it is prefetched this many records
/// earlier. That saves a quarter of the time for raw batches.
const PREFETCH_DISTANCE: usize = 8;

/// The size of a copy's partition, and of its topic's length.
const PREFIX_BYTES: usize = size_of::<i32>() + size_of::<u32>();

impl Copier {
    pub(super) fn new(layout: &Layout) -> Self {
        Self { keeps: layout.sides.map(|side| side.is_read) }
    }

    #[inline(always)]
    pub(super) fn copy(self, record: &RecordView<'_>, out: &mut Vec<u8>) {
        let prefix = [record.partition.to_ne_bytes(), (record.topic.len() as u32).to_ne_bytes()];
        out.extend_from_slice(prefix.as_flattened());
        out.extend_from_slice(record.topic.as_bytes());
        self.trim(record).pack(out);
    }

    #[inline(always)]
    fn trim<'a>(self, record: &RecordView<'a>) -> RecordView<'a> {
        let trim = |part: Option<&'a [u8]>, keeps| part.map(|it| if keeps { it } else { &it[..0] });
        let (key, value) = (trim(record.key, self.keeps[0]), trim(record.value, self.keeps[1]));
        RecordView { key, value, ..*record }
    }

    /// This is the same whether or not the record was copied, so that batches do not depend on that.
    #[inline(always)]
    fn size(self, part: Result<&[u8], &Record>) -> usize {
        match part {
            Ok(copy) => copy.len(),
            Err(record) => {
                PREFIX_BYTES + record.topic().len() + self.trim(&record.view()).packed_size()
            }
        }
    }
}

impl Input {
    pub(super) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Adds the page's records until the input has `max_bytes`, and returns those that are left.
    pub(super) fn add(&mut self, mut page: Page, copier: Copier, max_bytes: usize) -> Option<Page> {
        let last = page.iter().position(|part| {
            self.bytes += copier.size(part);
            self.bytes >= max_bytes
        });
        let rest = last.and_then(|last| page.split_off(last + 1));
        self.pages.push_back(page);
        rest
    }

    /// Removes records from the front for as long as `take` accepts them. It leaves `bytes` as it is.
    #[inline(always)]
    pub(super) fn take_while(&mut self, mut take: impl FnMut(&RecordView<'_>) -> bool) {
        while let Some(mut page) = self.pages.pop_front() {
            let mut topic = "";
            let ahead = page.iter().skip(PREFETCH_DISTANCE).map(Some).chain(iter::repeat(None));
            let refused = page.iter().zip(ahead).position(|(part, ahead)| {
                if let Some(Ok(copy)) = ahead {
                    prefetch(copy);
                }
                let record = match part {
                    Ok(copy) => read(copy, &mut topic).expect("a copy is whole"),
                    Err(record) => record.view(),
                };
                !take(&record)
            });
            if let Some(rest) = refused.and_then(|index| page.split_off(index)) {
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
