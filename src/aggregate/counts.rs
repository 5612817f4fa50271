//! Exact counts of records, by any group.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::io::{self, Read, Write};

use super::runs::{Entries, Total, read_number, write_numbers};
use super::tally::{Tally, Totals};
use crate::engine::sink::Reducer;
use crate::error::Result;
use crate::record::RecordView;

/// What a place among the greatest costs, beside its group.
const TOP_ENTRY_BYTES: usize = 256;

/// Counts records by a group of the caller's choosing, exactly and in bounded memory.
///
/// ```
/// use kseek::aggregate::Counts;
/// use kseek::{Query, logdir::LogDir};
///
/// # fn main() -> kseek::Result<()> {
/// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
/// let by_key = Counts::reducer(|record, group| Ok(group.extend(record.key().unwrap_or_default())));
/// let mut counts = Counts::new(64 << 20);
/// for tallied in orders.fold(Query::forward(), by_key) {
///     counts.add(tallied?)?;
/// }
/// for count in counts.greatest_first(Some(10))? {
///     let count = count?;
///     println!("{} {}", count.records(), count.group().escape_ascii());
/// }
/// # Ok(())
/// # }
/// ```
pub struct Counts {
    tally: Tally<Amount>,
    memory: usize,
}

/// The counts of one stretch of a partition, to be [added](Counts::add) to the rest.
pub struct Tallied {
    totals: Totals<Amount>,
    group: Vec<u8>,
}

/// One group's part of [`Counts`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count {
    group: Vec<u8>,
    amount: Amount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Amount {
    records: u64,
    bytes: u64,
}

impl Counts {
    /// No counts yet. Groups past about `memory` bytes go to temporary files.
    pub fn new(memory: usize) -> Self {
        // The rest is for putting them in order.
        Self { tally: Tally::new(memory / 4 * 3), memory }
    }

    /// Counts each match of a fold in the group that `group_of` writes. That starts empty, and
    /// groups are the same only if their bytes are.
    pub fn reducer(
        group_of: impl Fn(
            &RecordView<'_>,
            &mut Vec<u8>,
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Reducer<Tallied> {
        let start = || Tallied { totals: Totals::default(), group: Vec::new() };
        Reducer::try_new(start, move |Tallied { totals, group }, record| {
            group.clear();
            group_of(record, group)?;
            totals.add(group, Amount::of(record));
            Ok(())
        })
        .with_memory(|tallied| tallied.totals.memory_size() + tallied.group.capacity())
    }

    /// Adds what a fold gave.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be written.
    pub fn add(&mut self, tallied: Tallied) -> Result<()> {
        self.tally.add_all(tallied.totals)
    }

    /// Counts one record.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be written.
    pub fn add_record(&mut self, group: &[u8], record: &RecordView<'_>) -> Result<()> {
        self.tally.add(group, Amount::of(record))
    }

    /// Every group, in the order of its bytes.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be used.
    pub fn by_group(self) -> Result<impl Iterator<Item = Result<Count>> + Send + Sync> {
        let entries = self.tally.into_sorted()?;
        Ok(entries.map(|entry| entry.map(|(group, amount)| Count { group, amount })))
    }

    /// The `top` groups with the most records, or all. Ties are in the order of their bytes.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be used.
    pub fn greatest_first(
        self,
        top: Option<usize>,
    ) -> Result<impl Iterator<Item = Result<Count>> + Send + Sync> {
        let (top, room) = (top.unwrap_or(usize::MAX), self.memory / 4);
        let ranked = match top <= room / (TOP_ENTRY_BYTES + self.tally.longest_key()) {
            true => greatest(self.tally, top)?,
            false => ranked(self.tally, room)?,
        };
        Ok(ranked.take(top).map(|entry| entry.map(|(group, amount)| Count { group, amount })))
    }
}

fn greatest(tally: Tally<Amount>, top: usize) -> Result<Entries<Amount>> {
    // The worst of the best so far is on top.
    let mut best = BinaryHeap::<(Reverse<u64>, Vec<u8>, u64)>::new();
    tally.drain(|group, Amount { records, bytes }| {
        let beats = |(least, last, _): &(_, Vec<u8>, _)| (Reverse(records), group) < (*least, last);
        if best.len() < top || (best.peek().is_some_and(beats) && best.pop().is_some()) {
            best.push((Reverse(records), group.to_vec(), bytes));
        }
        Ok(())
    })?;
    let entry = |(Reverse(records), group, bytes)| Ok((group, Amount { records, bytes }));
    Ok(Box::new(best.into_sorted_vec().into_iter().map(entry)))
}

/// Sorts by putting each group's rank in front of it.
fn ranked(tally: Tally<Amount>, memory: usize) -> Result<Entries<Amount>> {
    let (mut by_rank, mut key) = (Tally::new(memory), Vec::new());
    tally.drain(|group, amount| {
        key.clear();
        key.extend((!amount.records).to_be_bytes());
        key.extend_from_slice(group);
        by_rank.add(&key, amount)
    })?;
    let unranked = |(mut key, amount): (Vec<u8>, _)| {
        key.drain(..size_of::<u64>());
        (key, amount)
    };
    Ok(Box::new(by_rank.into_sorted()?.map(move |entry| entry.map(unranked))))
}

impl Count {
    /// The bytes that were written for the group.
    pub fn group(&self) -> &[u8] {
        &self.group
    }

    /// How many records it has.
    pub fn records(&self) -> u64 {
        self.amount.records
    }

    /// The size of their keys, their values, and their headers' names and values.
    pub fn bytes(&self) -> u64 {
        self.amount.bytes
    }
}

impl Amount {
    #[inline]
    fn of(record: &RecordView<'_>) -> Self {
        let length = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        let headers = record.headers().map(|it| it.key().len() + length(it.value())).sum::<usize>();
        Self { records: 1, bytes: (length(record.key()) + length(record.value()) + headers) as u64 }
    }
}

impl Total for Amount {
    #[inline]
    fn add(&mut self, other: Self) -> usize {
        (self.records, self.bytes) = (self.records + other.records, self.bytes + other.bytes);
        0
    }

    #[inline]
    fn any_word(&self) -> u64 {
        self.records
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_numbers(out, &[self.records, self.bytes])
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        Ok(Self { records: read_number(input)?, bytes: read_number(input)? })
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counts").field("memory", &self.memory).finish_non_exhaustive()
    }
}

impl fmt::Debug for Tallied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tallied").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::record::{ProducerInfo, TimestampType};

    #[test]
    fn counts_are_the_same_in_any_memory() {
        let record = RecordView {
            topic: "t",
            partition: 0,
            offset: 0,
            timestamp: 0,
            timestamp_type: TimestampType::Create,
            key: Some(b"k"),
            value: Some(b"vv"),
            headers: b"\x02h\x04xy",
            header_count: 1,
            producer: ProducerInfo::NONE,
        };
        let mut random = fastrand::Rng::with_seed(1);
        let mut group = || random.u32(..90).pow(2).wrapping_add(random.u32(..40)).to_string();
        let groups: Vec<_> = (0..6000).map(|_| group().into_bytes()).chain([vec![]]).collect();
        let mut expected = BTreeMap::new();
        groups.iter().for_each(|group| *expected.entry(group.clone()).or_insert(0) += 1);
        let by_group: Vec<_> = expected.into_iter().map(|(group, n)| (group, n, 6 * n)).collect();
        let mut by_count = by_group.clone();
        by_count.sort_by_key(|&(_, records, _)| Reverse(records));

        for memory in [0, 30_000, 1 << 30] {
            let counts = || {
                let mut counts = Counts::new(memory);
                groups.iter().for_each(|group| counts.add_record(group, &record).unwrap());
                counts
            };
            let row = |count: Result<Count>| {
                count.map(|it| (it.group().to_vec(), it.records(), it.bytes())).unwrap()
            };
            assert!(counts().by_group().unwrap().map(row).eq(by_group.clone()), "{memory}");
            for top in [None, Some(0), Some(7), Some(1_000_000)] {
                let expected = by_count.iter().take(top.unwrap_or(usize::MAX)).cloned();
                assert!(counts().greatest_first(top).unwrap().map(row).eq(expected), "{memory}");
            }
        }
    }
}
