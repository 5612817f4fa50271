//! Records by turn, packed end to end.
//!
//! There may be millions, which come in no order. An allocation for each would cost more than
//! reading them did, so they are appended to pages, and each links to its turn's one before.

use std::hint::black_box;
use std::iter;

use crate::engine::Slot;
use crate::limits::BLOCK_BYTES;
use crate::record::{ProducerInfo, RecordView, TimestampType, TransactionState};

/// The bytes of an entry beyond its record's own.
const FRONT_BYTES: usize = 5 * 4 + 4 * 8 + 2 + 3 * 4;

/// Each is stored as its place in here.
const TRANSACTIONS: [Option<TransactionState>; 5] = {
    use TransactionState::{Aborted, Committed, Open, Unknown};
    [None, Some(Committed), Some(Aborted), Some(Open), Some(Unknown)]
};

/// In place of a length. Kafka measures a whole record with an `i32`.
const NULL: u32 = u32::MAX;

/// In place of a slot, which may also be too great for its field.
const NO_SLOT: u16 = u16::MAX;

const CACHE_LINE_BYTES: usize = 64;

pub(super) struct Shelf {
    pages: Vec<Vec<u8>>,
    /// By turn.
    newest: Vec<Newest>,
    /// The rank that fills a turn from one slot.
    last_rank: u64,
    /// What the pages hold, and how much of that has not been removed.
    pub(super) bytes: usize,
    pub(super) live_bytes: usize,
}

/// An entry's page, counted from 1, and its place in that.
#[derive(Clone, Copy)]
struct Link {
    page: u32,
    at: u32,
}

/// Most matches are older versions of a key that has its fill, and this turns those away without
/// a cache miss on the entry.
#[derive(Clone, Copy)]
struct Newest {
    page: u32,
    /// A page that is larger than this can tell holds one entry.
    at: u16,
    /// The entry's slot, if that can give the turn no more.
    full_slot: u16,
}

const _: () = assert!(BLOCK_BYTES <= 1 << u16::BITS);

impl Newest {
    const NONE: Self = Self { page: 0, at: 0, full_slot: NO_SLOT };

    fn link(self) -> Link {
        Link { page: self.page, at: self.at.into() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    before: Link,
    pub(super) turn: usize,
    pub(super) slot: Slot,
    /// How many records its turn had from its partition, with this one.
    pub(super) rank: u64,
    pub(super) record: RecordView<'a>,
}

impl Shelf {
    pub(super) fn new(turns: usize, last_rank: u64) -> Self {
        let newest = vec![Newest::NONE; turns];
        Self { pages: Vec::new(), newest, last_rank, bytes: 0, live_bytes: 0 }
    }

    #[inline]
    pub(super) fn push(&mut self, turn: usize, slot: Slot, rank: u64, record: &RecordView<'_>) {
        let size = FRONT_BYTES + record.size();
        if self.pages.last().is_none_or(|page| page.len() + size > page.capacity()) {
            // Pages start small, since the memory may be.
            let capacity = (self.bytes / 16).min(BLOCK_BYTES).max(size);
            self.pages.push(Vec::with_capacity(capacity));
            self.bytes += capacity;
        }
        let (number, Some(page)) = (self.pages.len(), self.pages.last_mut()) else { return };
        let full_slot = slot.try_into().ok().filter(|_| rank == self.last_rank).unwrap_or(NO_SLOT);
        let newest = Newest { page: number as u32, at: page.len() as u16, full_slot };
        let before = std::mem::replace(&mut self.newest[turn], newest).link();
        for word in [before.page, before.at, turn as u32, slot as u32, record.header_count] {
            page.extend(word.to_ne_bytes());
        }
        for word in
            [rank.cast_signed(), record.offset, record.timestamp, record.producer.producer_id]
        {
            page.extend(word.to_ne_bytes());
        }
        page.push((record.timestamp_type == TimestampType::Append).into());
        page.push(TRANSACTIONS.iter().take_while(|&&it| it != record.transaction()).count() as u8);
        for part in [record.key, record.value, Some(record.headers)] {
            page.extend(part.map_or(NULL, |part| part.len() as u32).to_ne_bytes());
            page.extend_from_slice(part.unwrap_or_default());
        }
        self.live_bytes += size;
    }

    /// A turn's entries, the newest first.
    #[inline]
    pub(super) fn entries(&self, turn: usize) -> impl Iterator<Item = Entry<'_>> {
        let entry = |link| read(&mut self.bytes_at(link)?);
        iter::successors(entry(self.newest[turn].link()), move |later| entry(later.before))
    }

    /// Whether it is plain at a glance that this slot has filled the turn.
    #[inline]
    pub(super) fn is_known_full(&self, turn: usize, slot: Slot) -> bool {
        slot < usize::from(NO_SLOT) && slot == usize::from(self.newest[turn].full_slot)
    }

    pub(super) fn has(&self, turn: usize) -> bool {
        self.newest[turn].page > 0
    }

    /// Every entry as it came, even of turns that have been removed.
    pub(super) fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.pages.iter().flat_map(|page| entries_in(page))
    }

    pub(super) fn remove(&mut self, turn: usize) {
        self.live_bytes -=
            self.entries(turn).map(|it| FRONT_BYTES + it.record.size()).sum::<usize>();
        self.newest[turn] = Newest::NONE;
    }

    /// Removes the turns that are not `kept`, and frees the room of all that have been removed.
    pub(super) fn compact(&mut self, kept: impl Fn(usize) -> bool) {
        self.newest.fill(Newest::NONE);
        (self.bytes, self.live_bytes) = (0, 0);
        for page in std::mem::take(&mut self.pages) {
            let entries = entries_in(&page).filter(|entry| kept(entry.turn));
            entries.for_each(|it| self.push(it.turn, it.slot, it.rank, &it.record));
        }
    }

    /// Brings what a push to these turns will read into the cache, all at once.
    pub(super) fn warm_to_push(&self, turns: impl Iterator<Item = usize>) {
        black_box(turns.fold(0, |all, turn| all ^ self.newest[turn].at));
    }

    /// The same for the first `lines` of their newest entries.
    pub(super) fn warm_to_read(&self, turns: impl Iterator<Item = usize>, lines: usize) {
        let entries = turns.filter_map(|turn| self.bytes_at(self.newest[turn].link()));
        let lines = entries.flat_map(|bytes| bytes.iter().step_by(CACHE_LINE_BYTES).take(lines));
        black_box(lines.fold(0, |all, byte| all ^ byte));
    }

    #[inline]
    fn bytes_at(&self, Link { page, at }: Link) -> Option<&[u8]> {
        Some(&self.pages[(page as usize).checked_sub(1)?][at as usize..])
    }
}

fn entries_in(mut page: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    iter::from_fn(move || read(&mut page))
}

#[inline]
fn read<'a>(rest: &mut &'a [u8]) -> Option<Entry<'a>> {
    let mut word = || fixed(rest).map(u32::from_ne_bytes);
    let before = Link { page: word()?, at: word()? };
    let (turn, slot, header_count) = (word()? as usize, word()? as Slot, word()?);
    let mut word = || fixed(rest).map(i64::from_ne_bytes);
    let (rank, offset, timestamp, producer_id) =
        (word()?.cast_unsigned(), word()?, word()?, word()?);
    let [is_append, transaction] = fixed(rest)?;
    let timestamp_type = if is_append == 1 { TimestampType::Append } else { TimestampType::Create };
    let producer =
        ProducerInfo { producer_id, transaction: TRANSACTIONS[usize::from(transaction)] };
    let mut part = || match u32::from_ne_bytes(fixed(rest)?) {
        NULL => Some(None),
        length => rest.split_off(..length as usize).map(Some),
    };
    let (key, value, headers) = (part()?, part()?, part()??);
    let record = RecordView {
        topic: "",
        partition: -1,
        offset,
        timestamp,
        timestamp_type,
        key,
        value,
        headers,
        header_count,
        producer,
    };
    Some(Entry { before, turn, slot, rank, record })
}

#[inline]
fn fixed<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}
