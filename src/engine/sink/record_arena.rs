//! An arena that stores records for many sections of an answer. A *section* is the part of the
//! answer for one key, and a *slot* is a partition's index within the scan.
//!
//! There may be millions of records, which arrive in no order of key. An allocation for each would
//! cost more than reading them did. So records are serialised end to end into pages, and each links
//! to the previous record of its section.
//!
//! An entry has the previous entry's page and position, its section and its slot as a `u32` each, its
//! rank as a `u64`, and then the [packed](RecordView::pack) record.

use std::hint::black_box;
use std::iter;

use crate::engine::exchange::Slot;
use crate::limits::{BLOCK_BYTES, CACHE_LINE_BYTES};
use crate::record::{RecordView, take_array};

/// The size of an entry without its record.
const ENTRY_OVERHEAD_BYTES: usize = 4 * size_of::<u32>() + size_of::<u64>();

/// The value of [`SectionHead::full_slot`] if there is no such slot, or if it does not fit in 16
/// bits.
const NO_SLOT: u16 = u16::MAX;

/// The stored records of all sections, with a linked list for each section.
pub(super) struct RecordArena {
    pages: Vec<Vec<u8>>,
    /// Indexed by section.
    heads: Vec<SectionHead>,
    /// The most records that a section takes from one slot.
    max_rank: u64,
    /// The total capacity of the pages, in bytes.
    pub(super) bytes: usize,
    /// The total size of the entries that have not been removed.
    pub(super) live_bytes: usize,
}

/// The location of an entry.
#[derive(Clone, Copy)]
struct EntryLocation {
    /// The page's number, counted from 1. Zero means that there is no entry.
    page: u32,
    /// The entry's position in the page, in bytes.
    position: u32,
}

/// The location of a section's newest entry, packed into 8 bytes.
#[derive(Clone, Copy)]
struct SectionHead {
    page: u32,
    /// Sixteen bits are enough, since any page larger than 64 KiB holds a single entry.
    position: u16,
    /// The entry's slot, if the section takes no more records from it. Most matches are older
    /// versions of a key that has met its limit in their partition, and this field rejects them
    /// without a cache miss on the entry.
    full_slot: u16,
}

const _: () = assert!(BLOCK_BYTES <= 1 << u16::BITS);

impl SectionHead {
    const NONE: Self = Self { page: 0, position: 0, full_slot: NO_SLOT };

    fn location(self) -> EntryLocation {
        EntryLocation { page: self.page, position: self.position.into() }
    }
}

/// A stored record, decoded in place. Its topic and partition are not stored.
#[derive(Clone, Copy)]
pub(super) struct ArenaEntry<'a> {
    /// The section's previous entry.
    previous: EntryLocation,
    pub(super) section: usize,
    pub(super) slot: Slot,
    /// The record's position, counted from 1, among its section's records from its slot.
    pub(super) rank: u64,
    pub(super) record: RecordView<'a>,
}

impl RecordArena {
    pub(super) fn new(sections: usize, max_rank: u64) -> Self {
        let heads = vec![SectionHead::NONE; sections];
        Self { pages: Vec::new(), heads, max_rank, bytes: 0, live_bytes: 0 }
    }

    /// Appends a copy of `record` as the section's newest entry.
    #[inline]
    pub(super) fn push(&mut self, section: usize, slot: Slot, rank: u64, record: &RecordView<'_>) {
        let size = ENTRY_OVERHEAD_BYTES + record.packed_size();
        if self.pages.last().is_none_or(|page| page.len() + size > page.capacity()) {
            // Pages start small and grow with the arena, since the memory limit may be small.
            let capacity = (self.bytes / 16).min(BLOCK_BYTES).max(size);
            self.pages.push(Vec::with_capacity(capacity));
            self.bytes += capacity;
        }
        let number = self.pages.len();
        let Some(page) = self.pages.last_mut() else { return };
        let full_slot =
            if rank == self.max_rank { slot.try_into().unwrap_or(NO_SLOT) } else { NO_SLOT };
        let head = SectionHead { page: number as u32, position: page.len() as u16, full_slot };
        let previous = std::mem::replace(&mut self.heads[section], head).location();
        for word in [previous.page, previous.position, section as u32, slot as u32] {
            page.extend(word.to_ne_bytes());
        }
        page.extend(rank.to_ne_bytes());
        record.pack(page);
        self.live_bytes += size;
    }

    /// A section's entries, newest first.
    #[inline]
    pub(super) fn entries(&self, section: usize) -> impl Iterator<Item = ArenaEntry<'_>> {
        let entry = |location| read_entry(&mut self.bytes_at(location)?);
        iter::successors(entry(self.heads[section].location()), move |newer| entry(newer.previous))
    }

    /// Whether the section's newest entry shows that it takes no more records from this slot. If
    /// this is false, the section may still be full.
    #[inline]
    pub(super) fn is_known_full(&self, section: usize, slot: Slot) -> bool {
        slot < usize::from(NO_SLOT) && slot == usize::from(self.heads[section].full_slot)
    }

    /// Whether the section has any entry.
    pub(super) fn has(&self, section: usize) -> bool {
        self.heads[section].page > 0
    }

    /// Every entry in the order of insertion, even those of sections that have been removed.
    pub(super) fn iter(&self) -> impl Iterator<Item = ArenaEntry<'_>> {
        self.pages.iter().flat_map(|page| entries_in(page))
    }

    /// Removes a section's entries. Their memory is freed by the next [`compact`](Self::compact).
    pub(super) fn remove(&mut self, section: usize) {
        self.live_bytes -= self
            .entries(section)
            .map(|it| ENTRY_OVERHEAD_BYTES + it.record.packed_size())
            .sum::<usize>();
        self.heads[section] = SectionHead::NONE;
    }

    /// Copies the entries of the sections for which `kept` is true to new pages, and frees the old
    /// pages.
    pub(super) fn compact(&mut self, kept: impl Fn(usize) -> bool) {
        self.heads.fill(SectionHead::NONE);
        self.bytes = 0;
        self.live_bytes = 0;
        for page in std::mem::take(&mut self.pages) {
            for entry in entries_in(&page).filter(|entry| kept(entry.section)) {
                self.push(entry.section, entry.slot, entry.rank, &entry.record);
            }
        }
    }

    /// Loads these sections' heads, which a push will read, into the CPU cache. Doing so for many
    /// at once makes the cache misses overlap.
    pub(super) fn prefetch_for_push(&self, sections: impl Iterator<Item = usize>) {
        black_box(sections.fold(0, |all, section| all ^ self.heads[section].position));
    }

    /// Loads the first `lines` cache lines of these sections' newest entries into the CPU cache.
    pub(super) fn prefetch_for_read(&self, sections: impl Iterator<Item = usize>, lines: usize) {
        let entries = sections.filter_map(|section| self.bytes_at(self.heads[section].location()));
        let lines = entries.flat_map(|bytes| bytes.iter().step_by(CACHE_LINE_BYTES).take(lines));
        black_box(lines.fold(0, |all, byte| all ^ byte));
    }

    /// The bytes from an entry to the end of its page, or `None` for a link to no entry.
    #[inline]
    fn bytes_at(&self, EntryLocation { page, position }: EntryLocation) -> Option<&[u8]> {
        Some(&self.pages[(page as usize).checked_sub(1)?][position as usize..])
    }
}

fn entries_in(mut page: &[u8]) -> impl Iterator<Item = ArenaEntry<'_>> {
    iter::from_fn(move || read_entry(&mut page))
}

/// Decodes the entry at the start of `rest` and advances past it. Returns `None` at the end of a
/// page.
#[inline]
fn read_entry<'a>(rest: &mut &'a [u8]) -> Option<ArenaEntry<'a>> {
    let mut word = || take_array(rest).map(|&it| u32::from_ne_bytes(it));
    let previous = EntryLocation { page: word()?, position: word()? };
    let section = word()? as usize;
    let slot = word()? as Slot;
    let rank = u64::from_ne_bytes(*take_array(rest)?);
    Some(ArenaEntry { previous, section, slot, rank, record: RecordView::unpack(rest)? })
}
