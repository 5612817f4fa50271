//! Where each key was last written in each partition.

use std::io::{self, Read, Write};
use std::iter;
use std::ops::Range;

use crate::aggregate::runs::{Total, read_number, write_numbers};
use crate::engine::Slot;

/// One key's last record in each partition that has it.
///
/// Inside a partition the offset decides, and between partitions the timestamp. So a partition
/// that is behind can still come out ahead, and none is dropped before the end.
#[derive(Default)]
pub(super) struct Versions {
    first: Version,
    /// By source. Most keys have none.
    #[expect(clippy::box_collection, reason = "one word in each of millions of entries")]
    others: Option<Box<Vec<Version>>>,
}

#[derive(Clone, Copy, Default)]
struct Version {
    /// Twice the slot, and one more for a version past the query's upper bound.
    source: usize,
    offset: i64,
    time: i64,
}

impl Version {
    fn slot(self) -> Slot {
        self.source / 2
    }

    fn is_later(self) -> bool {
        self.source % 2 == 1
    }
}

impl Versions {
    #[inline]
    pub(super) fn of(slot: Slot, offset: i64, time: i64, is_later: bool) -> Self {
        let source = 2 * slot + usize::from(is_later);
        Self { first: Version { source, offset, time }, others: None }
    }

    /// The slot and the offset of the one that a look-up would give.
    pub(super) fn latest(&self) -> Option<(Slot, i64)> {
        let latest =
            self.iter().filter(|it| !it.is_later()).max_by_key(|it| (it.time, it.source))?;
        Some((latest.slot(), latest.offset))
    }

    /// The offset of the last within the bound, in one partition.
    #[inline]
    pub(super) fn offset_in(&self, slot: Slot) -> Option<i64> {
        self.iter().find(|version| version.source == 2 * slot).map(|version| version.offset)
    }

    /// For each partition with a version past the bound, the offsets between that and the last
    /// version within it.
    pub(super) fn below_later_versions(&self) -> impl Iterator<Item = (Slot, Range<i64>)> {
        self.iter().filter(|version| version.is_later()).map(|later| {
            let start = self.offset_in(later.slot()).map_or(0, |offset| offset + 1);
            (later.slot(), start..later.offset)
        })
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = Version> {
        iter::once(self.first).chain(self.others.iter().flat_map(|others| others.iter().copied()))
    }

    /// Gives the bytes that this allocated.
    #[inline]
    fn insert(&mut self, version: Version) -> usize {
        let known = if version.source == self.first.source {
            &mut self.first
        } else {
            let others = self.others.get_or_insert_default();
            match others.binary_search_by_key(&version.source, |it| it.source) {
                Ok(at) => &mut others[at],
                Err(at) => {
                    others.insert(at, version);
                    return if others.len() == 1 { 6 } else { 2 } * size_of::<Version>();
                }
            }
        };
        if version.offset > known.offset {
            *known = version;
        }
        0
    }
}

impl Total for Versions {
    #[inline]
    fn add(&mut self, other: Self) -> usize {
        let others = other.others.into_iter().flat_map(|others| *others);
        self.insert(other.first) + others.map(|version| self.insert(version)).sum::<usize>()
    }

    #[inline]
    fn any_word(&self) -> u64 {
        self.first.source as u64
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_numbers(out, &[self.others.as_ref().map_or(0, |others| others.len() as u64)])?;
        self.iter().try_for_each(|Version { source, offset, time }| {
            write_numbers(out, &[source as u64, offset.cast_unsigned(), time.cast_unsigned()])
        })
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        let others = read_number(input)?;
        let mut read = || {
            let (source, offset, time) =
                (read_number(input)?, read_number(input)?, read_number(input)?);
            io::Result::Ok(Version {
                source: source as usize,
                offset: offset as i64,
                time: time as i64,
            })
        };
        let mut versions = Self { first: read()?, others: None };
        for _ in 0..others {
            versions.insert(read()?);
        }
        Ok(versions)
    }
}
