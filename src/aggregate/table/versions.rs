//! A table's first pass: where each key was last written in each partition.

use std::io::{self, Read, Write};
use std::iter;
use std::sync::Arc;

use crate::aggregate::runs::{Total, read_number, write_numbers};
use crate::aggregate::tally::Totals;
use crate::batch::{Batch, DecodeError, Decoder};
use crate::engine::Slot;
use crate::engine::sink::{Collector, Found, Sifter};
use crate::error::Failure;
use crate::query::{Names, Naming, Verdict};
use crate::record::RecordView;

/// One key's last record in each partition that has it.
///
/// Inside a partition the offset decides, and between partitions the timestamp. So a partition
/// that is behind can still come out ahead, and none is dropped before the end.
#[derive(Default)]
pub(super) struct Versions {
    first: Version,
    /// By slot. Most keys have none.
    #[expect(clippy::box_collection, reason = "one word in each of millions of entries")]
    others: Option<Box<Vec<Version>>>,
}

#[derive(Clone, Copy, Default)]
struct Version {
    slot: Slot,
    offset: i64,
    time: i64,
}

/// What one job saw.
#[derive(Default)]
pub(super) struct Noted {
    pub(super) totals: Totals<Versions>,
    pub(super) null_keys: u64,
}

pub(super) struct Noting {
    slot: Slot,
    /// The topic's number, if it has one, and room for a key after that.
    key: Vec<u8>,
    naming: Option<Arc<Naming>>,
    noted: Noted,
}

impl Versions {
    /// The slot and the offset of the one that a look-up would give.
    pub(super) fn latest(&self) -> (Slot, i64) {
        let later =
            |a: Version, b: Version| if (a.time, a.slot) > (b.time, b.slot) { a } else { b };
        let Version { slot, offset, .. } = self.iter().fold(self.first, later);
        (slot, offset)
    }

    fn iter(&self) -> impl Iterator<Item = Version> {
        iter::once(self.first).chain(self.others.iter().flat_map(|others| others.iter().copied()))
    }

    /// Gives the bytes that this allocated.
    #[inline]
    fn insert(&mut self, version: Version) -> usize {
        let known = if version.slot == self.first.slot {
            &mut self.first
        } else {
            let others = self.others.get_or_insert_default();
            match others.binary_search_by_key(&version.slot, |it| it.slot) {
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
        self.first.slot as u64
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_numbers(out, &[self.others.as_ref().map_or(0, |others| others.len() as u64)])?;
        self.iter().try_for_each(|Version { slot, offset, time }| {
            write_numbers(out, &[slot as u64, offset.cast_unsigned(), time.cast_unsigned()])
        })
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        let others = read_number(input)?;
        let mut read = || {
            let (slot, offset, time) =
                (read_number(input)?, read_number(input)?, read_number(input)?);
            io::Result::Ok(Version { slot: slot as Slot, offset: offset as i64, time: time as i64 })
        };
        let mut versions = Self { first: read()?, others: None };
        for _ in 0..others {
            versions.insert(read()?);
        }
        Ok(versions)
    }
}

impl Noting {
    pub(super) fn new(slot: Slot, topic: Option<u32>, naming: Option<Arc<Naming>>) -> Self {
        let key = topic.iter().flat_map(|topic| topic.to_ne_bytes()).collect();
        Self { slot, key, naming, noted: Noted::default() }
    }
}

impl Collector for Noting {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        sifter: &mut Sifter,
        decoder: &mut Decoder,
    ) -> Result<(), DecodeError> {
        if !is_visible {
            return sifter.skip();
        }
        let Self { slot, key: prefixed, naming, noted } = self;
        let (prefix, mut names) = (prefixed.len(), Names::default());
        sifter.each_match(batch, decoder, |record, place| {
            let first = Version { slot: *slot, offset: place.offset, time: record.timestamp };
            let versions = Versions { first, others: None };
            match record.key() {
                None => noted.null_keys += 1,
                Some(key) if prefix == 0 && naming.is_none() => noted.totals.add(key, versions),
                Some(key) => {
                    match naming {
                        Some(naming) => identify(naming, record, key, &mut names, prefixed)?,
                        None => prefixed.extend_from_slice(key),
                    }
                    noted.totals.add(prefixed, versions);
                    prefixed.truncate(prefix);
                }
            }
            Ok(())
        })
    }

    fn weight(&self) -> usize {
        0
    }

    fn take(&mut self) -> Option<Found> {
        Some(Box::new(std::mem::take(&mut self.noted)))
    }
}

/// Appends what a decoded key is known by. One that does not decode is known by its bytes.
fn identify(
    naming: &Naming,
    record: &RecordView<'_>,
    stored: &[u8],
    names: &mut Names,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    let is_named = naming.name(record, names)? == Verdict::Pass;
    out.push(is_named.into());
    out.extend(names.iter().next().filter(|_| is_named).unwrap_or_default());
    out.extend(if is_named { &stored[stored.len() - names.qualifier..] } else { stored });
    Ok(())
}
