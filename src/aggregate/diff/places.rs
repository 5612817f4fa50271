//! Where the records lie that one side has more of.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use roaring::RoaringTreemap;

use super::Digested;
use crate::aggregate::runs::{Entries, Runs, Total};
use crate::error::Result;

/// One side's records by digest. What outgrows the memory goes to temporary files.
pub(crate) struct Places {
    held: Vec<Digested>,
    room: usize,
    runs: Runs<()>,
}

/// The offsets of one side's surplus records, by partition.
#[derive(Default)]
pub(crate) struct Surplus {
    all: BTreeMap<i32, RoaringTreemap>,
    repeats: BTreeMap<i32, RoaringTreemap>,
}

impl Places {
    pub(crate) fn new(memory: usize) -> Self {
        Self {
            held: Vec::new(),
            room: (memory / size_of::<Digested>()).max(1024),
            runs: Runs::new(),
        }
    }

    pub(crate) fn add(&mut self, some: Vec<Digested>) -> Result<()> {
        if self.held.len() + some.len() > self.room {
            let entries = sorted(std::mem::take(&mut self.held));
            self.runs.push(entries)?;
        }
        self.held.extend(some);
        Ok(())
    }

    /// Pairs the two sides' records off, and gives what is left of each.
    pub(crate) fn compare(sides: [Self; 2]) -> Result<[Surplus; 2]> {
        let [first, second] = sides.map(Self::into_entries);
        let (mut sides, mut surplus) = ([first?, second?], <[Surplus; 2]>::default());
        let mut next =
            |side: usize| sides[side].next().transpose().map(|it| it.map(|it| parse(&it.0)));
        let (mut heads, mut paired) = ([next(0)?, next(1)?], None);
        loop {
            let (side, head) = match heads {
                [Some(a), Some(b)] if a.digest == b.digest => {
                    (heads, paired) = ([next(0)?, next(1)?], Some(a.digest));
                    continue;
                }
                [Some(a), b] if b.is_none_or(|b| a < b) => (0, a),
                [_, Some(b)] => (1, b),
                _ => return Ok(surplus),
            };
            surplus[side].insert(head, paired == Some(head.digest));
            heads[side] = next(side)?;
        }
    }

    fn into_entries(mut self) -> Result<Entries<()>> {
        if self.runs.is_empty() {
            return Ok(sorted(self.held));
        }
        self.runs.push(sorted(self.held))?;
        self.runs.merge()
    }
}

impl Surplus {
    pub(crate) fn len(&self) -> u64 {
        self.all.values().map(RoaringTreemap::len).sum()
    }

    /// Each partition that has some, and the offsets among which they lie.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (i32, Range<i64>)> {
        self.all.iter().filter_map(|(&partition, offsets)| {
            Some((partition, offsets.min()?.cast_signed()..offsets.max()?.cast_signed() + 1))
        })
    }

    pub(crate) fn contains(&self, partition: i32, offset: i64) -> bool {
        self.all.get(&partition).is_some_and(|it| it.contains(offset.cast_unsigned()))
    }

    pub(crate) fn is_repeat(&self, partition: i32, offset: i64) -> bool {
        self.repeats.get(&partition).is_some_and(|it| it.contains(offset.cast_unsigned()))
    }

    fn insert(&mut self, Digested { partition, offset, .. }: Digested, is_repeat: bool) {
        self.all.entry(partition).or_default().insert(offset.cast_unsigned());
        if is_repeat {
            self.repeats.entry(partition).or_default().insert(offset.cast_unsigned());
        }
    }
}

/// As keys whose bytes are in the same order.
fn sorted(mut all: Vec<Digested>) -> Entries<()> {
    all.sort_unstable();
    Box::new(all.into_iter().map(|Digested { digest, partition, offset }| {
        Ok((
            [&digest.to_be_bytes()[..], &partition.to_be_bytes(), &offset.to_be_bytes()].concat(),
            (),
        ))
    }))
}

fn parse(key: &[u8]) -> Digested {
    let fields = || {
        let (digest, place) = key.split_first_chunk()?;
        Some(Digested {
            digest: u128::from_be_bytes(*digest),
            partition: i32::from_be_bytes(*place.first_chunk()?),
            offset: i64::from_be_bytes(*place.last_chunk()?),
        })
    };
    fields().expect("it was written just now")
}

/// A key says it all.
impl Total for () {
    fn add(&mut self, (): Self) -> usize {
        0
    }

    fn any_word(&self) -> u64 {
        0
    }

    fn write(&self, _: &mut impl Write) -> io::Result<()> {
        Ok(())
    }

    fn read(_: &mut impl Read) -> io::Result<Self> {
        Ok(())
    }
}
