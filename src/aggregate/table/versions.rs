//! Where one key was last written in each partition, which decides its latest record. A *version*
//! is one record of the key.
//!
//! A query may have an upper bound, an offset or a time. A version past that bound cannot be the
//! answer, but is noted too, since it may have let the log cleaner remove the version that was
//! wanted.

use std::io::{self, Read, Write};
use std::iter;
use std::ops::Range;

use crate::aggregate::aggregate_value::AggregateValue;
use crate::aggregate::temp_file::{read_number, write_numbers};
use crate::engine::Slot;

/// For each partition that has the key, its last version within the bound and its last version past
/// the bound. A partition and a side of the bound together are an *origin*.
///
/// Inside a partition the highest offset is latest, and between partitions the greatest timestamp.
/// A partition's last record can have any timestamp, so every partition's version is kept until the
/// scan ends.
#[derive(Default)]
pub(super) struct KeyVersions {
    /// The version for the `origin` that was added first.
    first: KeyVersion,
    /// The versions for other origins, sorted by origin. Most keys have none.
    #[expect(clippy::box_collection, reason = "one word in each of millions of entries")]
    others: Option<Box<Vec<KeyVersion>>>,
}

#[derive(Clone, Copy, Default)]
struct KeyVersion {
    /// Twice the slot (the partition's index within the scan), plus one if the version is past the
    /// query's upper bound.
    origin: usize,
    offset: i64,
    timestamp: i64,
}

impl KeyVersion {
    fn slot(self) -> Slot {
        self.origin / 2
    }

    fn is_past_bound(self) -> bool {
        self.origin % 2 == 1
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        Ok(Self {
            origin: read_number(input)? as usize,
            offset: read_number(input)?.cast_signed(),
            timestamp: read_number(input)?.cast_signed(),
        })
    }
}

impl KeyVersions {
    /// The versions of a key that has only this record.
    #[inline]
    pub(super) fn of(slot: Slot, offset: i64, timestamp: i64, is_past_bound: bool) -> Self {
        let origin = 2 * slot + usize::from(is_past_bound);
        Self { first: KeyVersion { origin, offset, timestamp }, others: None }
    }

    /// The slot and the offset of the key's latest record, which a look-up of the key would give
    /// too. Of equal timestamps, the one in the highest slot wins. Returns `None` if every version
    /// is past the bound.
    pub(super) fn latest(&self) -> Option<(Slot, i64)> {
        let within_bound = self.iter().filter(|version| !version.is_past_bound());
        let latest = within_bound.max_by_key(|version| (version.timestamp, version.origin))?;
        Some((latest.slot(), latest.offset))
    }

    /// The offset of the key's last record within the bound in one partition, if it has one there.
    #[inline]
    pub(super) fn offset_in(&self, slot: Slot) -> Option<i64> {
        self.iter().find(|version| version.origin == 2 * slot).map(|version| version.offset)
    }

    /// For each partition with a version past the bound, the offsets between the last version
    /// within the bound (or offset 0) and the version past the bound. The cleaner may have removed
    /// the wanted version from there.
    pub(super) fn ranges_at_risk(&self) -> impl Iterator<Item = (Slot, Range<i64>)> {
        self.iter().filter(|version| version.is_past_bound()).map(|later| {
            let start = self.offset_in(later.slot()).map_or(0, |offset| offset + 1);
            (later.slot(), start..later.offset)
        })
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = KeyVersion> {
        iter::once(self.first).chain(self.others.iter().flat_map(|others| others.iter().copied()))
    }

    /// Keeps `version`, unless one with the same origin and a higher offset is known. Returns about
    /// how many bytes of heap memory that allocated.
    #[inline]
    fn insert(&mut self, version: KeyVersion) -> usize {
        let known = if version.origin == self.first.origin {
            &mut self.first
        } else {
            let others = self.others.get_or_insert_default();
            match others.binary_search_by_key(&version.origin, |it| it.origin) {
                Ok(at) => &mut others[at],
                Err(at) => {
                    others.insert(at, version);
                    // This is in units of a version's size. The first insertion allocates the box
                    // and the vector's least capacity, which is 4. After that the vector doubles,
                    // so it takes up to 2 for each version.
                    let versions = if others.len() == 1 { 6 } else { 2 };
                    return versions * size_of::<KeyVersion>();
                }
            }
        };
        if version.offset > known.offset {
            *known = version;
        }
        0
    }
}

impl AggregateValue for KeyVersions {
    #[inline]
    fn combine(&mut self, other: Self) -> usize {
        let mut allocated = self.insert(other.first);
        if let Some(others) = other.others {
            for version in *others {
                allocated += self.insert(version);
            }
        }
        allocated
    }

    /// Writes the number of `others`, and then every version.
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_numbers(out, &[self.others.as_ref().map_or(0, |others| others.len() as u64)])?;
        for KeyVersion { origin, offset, timestamp } in self.iter() {
            write_numbers(
                out,
                &[origin as u64, offset.cast_unsigned(), timestamp.cast_unsigned()],
            )?;
        }
        Ok(())
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        let others = read_number(input)?;
        let mut versions = Self { first: KeyVersion::read(input)?, others: None };
        for _ in 0..others {
            versions.insert(KeyVersion::read(input)?);
        }
        Ok(versions)
    }
}
