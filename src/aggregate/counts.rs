//! Exact counts of records by group, where a group is any bytes that the caller derives from a
//! record.
//!
//! A fold is a scan that gives accumulators in place of records. Here each accumulator holds the
//! counts of one range of offsets, made on a worker thread. Those partial counts are added to
//! one map that can spill to temporary files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::io::{self, Read, Write};

use super::aggregate_value::AggregateValue;
use super::external_map::ExternalMap;
use super::in_memory_map::InMemoryMap;
use super::sorted_runs::SortedEntries;
use super::temp_file::{read_number, write_numbers};
use crate::engine::sink::Reducer;
use crate::error::Result;
use crate::record::RecordView;

/// The bytes allowed for each entry in the heap of the largest groups, besides the group itself.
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
    groups: ExternalMap<GroupTotals>,
    /// The limit in bytes, for counting and sorting together.
    memory: usize,
}

/// The counts of one range of a partition's offsets, to be [added](Counts::add) to the rest.
pub struct Tallied {
    groups: InMemoryMap<GroupTotals>,
    /// A reused buffer for the group of the record that is being counted.
    group: Vec<u8>,
}

/// One group, with the number and the size of its records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count {
    group: Vec<u8>,
    totals: GroupTotals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct GroupTotals {
    records: u64,
    bytes: u64,
}

impl Counts {
    /// Creates empty counts. Once the groups take about `memory` bytes, they go to temporary files.
    pub fn new(memory: usize) -> Self {
        Self::with_threads(memory, Some(0))
    }

    /// Like [`new`](Self::new), but the groups are sorted on as many threads as a query with this
    /// setting has.
    pub(crate) fn with_threads(memory: usize, threads: Option<usize>) -> Self {
        // Counting gets three quarters of the memory. The rest is for sorting the groups by their
        // counts.
        Self { groups: ExternalMap::new(memory / 4 * 3, threads), memory }
    }

    /// A reducer that counts the records which match a fold's query.
    ///
    /// `group_of` is given each record and an empty buffer, to which it writes the record's group.
    /// Two groups are the same only if their bytes are.
    pub fn reducer(
        group_of: impl Fn(
            &RecordView<'_>,
            &mut Vec<u8>,
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Reducer<Tallied> {
        let start = || Tallied { groups: InMemoryMap::default(), group: Vec::new() };
        Reducer::try_new(start, move |Tallied { groups, group }, record| {
            group.clear();
            group_of(record, group)?;
            groups.add(group, GroupTotals::of(record));
            Ok(())
        })
        .with_memory(|tallied| tallied.groups.memory_size() + tallied.group.capacity())
    }

    /// Adds the partial counts that a fold with [`reducer`](Self::reducer) gave.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be written.
    pub fn add(&mut self, tallied: Tallied) -> Result<()> {
        self.add_concurrently(tallied)
    }

    /// Like [`add`](Self::add), for several threads at once.
    pub(crate) fn add_concurrently(&self, tallied: Tallied) -> Result<()> {
        self.groups.add_all(tallied.groups, |_, _, _| {})
    }

    /// Counts one record in `group`, for a caller that reads records without a fold.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be written.
    pub fn add_record(&mut self, group: &[u8], record: &RecordView<'_>) -> Result<()> {
        self.groups.add(group, GroupTotals::of(record))
    }

    /// Every group, sorted as byte strings are.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be used.
    pub fn by_group(self) -> Result<impl Iterator<Item = Result<Count>> + Send + Sync> {
        let entries = self.groups.into_sorted()?;
        Ok(entries.map(|entry| entry.map(|(group, totals)| Count { group, totals })))
    }

    /// The `top` groups with the most records, or all groups if `top` is `None`. Groups with equal
    /// counts are sorted as byte strings are.
    ///
    /// # Errors
    ///
    /// If a temporary file cannot be used.
    pub fn greatest_first(
        self,
        top: Option<usize>,
    ) -> Result<impl Iterator<Item = Result<Count>> + Send + Sync> {
        let top = top.unwrap_or(usize::MAX);
        let memory = self.memory / 4;
        let fits_in_heap = top <= memory / (TOP_ENTRY_BYTES + self.groups.longest_key_bytes());
        let sorted = if fits_in_heap {
            largest_groups(self.groups, top)?
        } else {
            sort_by_count(self.groups, memory)?
        };
        Ok(sorted.take(top).map(|entry| entry.map(|(group, totals)| Count { group, totals })))
    }
}

/// A group in the binary heap of the largest groups. The derived order is that of the answer: most
/// records first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TopGroup {
    records: Reverse<u64>,
    group: Vec<u8>,
    bytes: u64,
}

/// Returns the `top` groups with the most records, keeping no others in memory.
fn largest_groups(
    groups: ExternalMap<GroupTotals>,
    top: usize,
) -> Result<SortedEntries<GroupTotals>> {
    // `peek` gives the kept group that comes last in the answer. Once the heap is full, a group
    // that comes before it takes its place.
    let mut heap = BinaryHeap::<TopGroup>::new();
    groups.drain(|group, GroupTotals { records, bytes }| {
        let records = Reverse(records);
        if heap.len() == top
            && let Some(last) = heap.peek()
            && (records, group) < (last.records, &last.group)
        {
            heap.pop();
        }
        if heap.len() < top {
            heap.push(TopGroup { records, group: group.to_vec(), bytes });
        }
        Ok(())
    })?;
    let entry =
        |it: TopGroup| Ok((it.group, GroupTotals { records: it.records.0, bytes: it.bytes }));
    Ok(Box::new(heap.into_sorted_vec().into_iter().map(entry)))
}

/// Sorts all groups by descending count, in bounded memory.
///
/// The groups go through a second map, whose keys are the count and then the group. The count's
/// bits are inverted, so that ascending keys give descending counts.
fn sort_by_count(
    groups: ExternalMap<GroupTotals>,
    memory: usize,
) -> Result<SortedEntries<GroupTotals>> {
    let mut by_count = ExternalMap::new(memory, groups.threads());
    let mut key = Vec::new();
    groups.drain(|group, totals| {
        key.clear();
        key.extend((!totals.records).to_be_bytes());
        key.extend_from_slice(group);
        by_count.add(&key, totals)
    })?;
    let strip_count = |(mut key, totals): (Vec<u8>, _)| {
        key.drain(..size_of::<u64>());
        (key, totals)
    };
    Ok(Box::new(by_count.into_sorted()?.map(move |entry| entry.map(strip_count))))
}

impl Count {
    /// The group, as the caller gave it.
    pub fn group(&self) -> &[u8] {
        &self.group
    }

    /// How many records the group has.
    pub fn records(&self) -> u64 {
        self.totals.records
    }

    /// The size in bytes of the keys, values, and header names and values of the group's records.
    pub fn bytes(&self) -> u64 {
        self.totals.bytes
    }
}

impl GroupTotals {
    #[inline]
    fn of(record: &RecordView<'_>) -> Self {
        let length = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        let headers = record.headers().map(|it| it.key().len() + length(it.value())).sum::<usize>();
        Self { records: 1, bytes: (length(record.key()) + length(record.value()) + headers) as u64 }
    }
}

impl AggregateValue for GroupTotals {
    #[inline]
    fn combine(&mut self, other: Self) -> usize {
        self.records += other.records;
        self.bytes += other.bytes;
        0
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
    fn threads_that_add_at_once_lose_no_count_to_a_spill() {
        for (memory, groups) in [(100_000, 5_000), (4 << 20, 80_000), (1 << 30, 80_000)] {
            let counts = Counts::with_threads(memory, Some(4));
            let name = |group: u32| format!("{group:05}").into_bytes();
            let add_every_group = || {
                for start in (0..groups).step_by(1000) {
                    let mut tallied = Tallied { groups: InMemoryMap::default(), group: Vec::new() };
                    for group in start..start + 1000 {
                        tallied.groups.add(&name(group), GroupTotals { records: 1, bytes: 2 });
                    }
                    counts.add_concurrently(tallied).unwrap();
                }
            };
            crate::system::in_parallel(Some(4), vec![(); 4], |()| add_every_group());
            assert_eq!(counts.groups.has_spilled(), memory < 1 << 30);
            let totals = GroupTotals { records: 4, bytes: 8 };
            let expected = (0..groups).map(|group| Count { group: name(group), totals });
            assert!(counts.by_group().unwrap().map(Result::unwrap).eq(expected), "{memory}");
        }
    }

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
        for group in &groups {
            *expected.entry(group.clone()).or_insert(0) += 1;
        }
        let by_group: Vec<_> = expected.into_iter().map(|(group, n)| (group, n, 6 * n)).collect();
        let mut by_count = by_group.clone();
        by_count.sort_by_key(|&(_, records, _)| Reverse(records));

        for memory in [0, 30_000, 1 << 30] {
            let counts = || {
                let mut counts = Counts::new(memory);
                for group in &groups {
                    counts.add_record(group, &record).unwrap();
                }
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
