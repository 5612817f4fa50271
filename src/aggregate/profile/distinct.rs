//! How many different keys there are, in at most 36 KiB.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;
use hashbrown::HashTable;

/// What a table of 4,096 slots holds, and so about the size of a sketch.
const MOST_EXACT: usize = 3584;
const INDEX_BITS: u32 = 15;
const REGISTERS: usize = 1 << INDEX_BITS;

/// The count depends only on the set of keys, not on their order or on how sets were joined.
#[derive(Clone, Debug)]
pub(super) enum Distinct {
    /// Hashes of 64 bits. So few of them collide once in 10^12 sets.
    Few(HashTable<u64>),
    Many(Sketch),
}

impl Default for Distinct {
    fn default() -> Self {
        Self::Few(HashTable::new())
    }
}

impl Distinct {
    #[inline]
    pub(super) fn insert(&mut self, key: &[u8]) {
        // A fixed seed, so that the same log always gets the same estimate.
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(key);
        self.insert_hash(hasher.finish());
    }

    pub(super) fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Few(hashes)) => hashes.iter().for_each(|&hash| self.insert_hash(hash)),
            (Self::Many(ours), Self::Many(theirs)) => ours.merge(theirs),
            (Self::Few(_), Self::Many(_)) => {
                let few = std::mem::replace(self, other.clone());
                self.merge(&few);
            }
        }
    }

    pub(super) fn count(&self) -> u64 {
        match self {
            Self::Few(hashes) => hashes.len() as u64,
            Self::Many(sketch) => sketch.estimate().round() as u64,
        }
    }

    #[inline]
    fn insert_hash(&mut self, hash: u64) {
        match self {
            Self::Many(sketch) => sketch.insert(hash),
            Self::Few(hashes) if hashes.find(hash, |&known| known == hash).is_some() => {}
            Self::Few(hashes) if hashes.len() < MOST_EXACT => {
                hashes.insert_unique(hash, hash, |&known| known);
            }
            Self::Few(hashes) => *self = Self::Many(Sketch::of(hashes.iter().chain([&hash]))),
        }
    }
}

/// Ertl's UltraLogLog, with a standard error of 0.42%. HyperLogLog needs twice the bytes for that.
///
/// A hash picks a register, and has rank `k` with probability `2^-k`. A register holds the greatest
/// rank that it has seen, and in its two low bits whether it has seen the two ranks below that.
#[derive(Clone, Debug)]
pub(super) struct Sketch(Box<[u8]>);

impl Sketch {
    #[cold]
    fn of<'a>(hashes: impl Iterator<Item = &'a u64>) -> Self {
        let mut sketch = Self(vec![0; REGISTERS].into());
        hashes.for_each(|&hash| sketch.insert(hash));
        sketch
    }

    #[inline]
    fn insert(&mut self, hash: u64) {
        let register = &mut self.0[hash as usize % REGISTERS];
        let rank = (hash | REGISTERS as u64).leading_zeros() + 1;
        *register = pack(unpack(*register) | 4 << rank);
    }

    fn merge(&mut self, other: &Self) {
        for (ours, &theirs) in self.0.iter_mut().zip(&other.0) {
            *ours = pack(unpack(*ours) | unpack(theirs));
        }
    }

    /// The number of keys that makes these registers likeliest.
    fn estimate(&self) -> f64 {
        let mut tally = [0_u32; 256];
        self.0.iter().for_each(|&register| tally[usize::from(register)] += 1);

        let chance = |rank: usize| 0.5_f64.powi(rank as i32);
        let (mut seen, mut unseen) = ([0.0; 64], 0.0);
        for (register, count) in (0..=u8::MAX).zip(tally).filter(|&(_, count)| count > 0) {
            let (greatest, count) = (usize::from(register >> 2), f64::from(count));
            unseen += count * chance(greatest);
            let known = greatest.saturating_sub(2).max(1)..greatest + 1;
            for (rank, seen) in known.clone().zip(&mut seen[known]) {
                match unpack(register) & 4 << rank {
                    0 => unseen += count * chance(rank),
                    _ => *seen += count,
                }
            }
        }
        // The slope of the log-likelihood falls as the keys per register rise, so bisect its zero.
        let is_too_few = |keys: f64| {
            let slope = |rank| seen[rank] * chance(rank) / (keys * chance(rank)).exp_m1();
            (1..seen.len()).map(slope).sum::<f64>() > unseen
        };
        let (mut low, mut high) = (1e-3_f64, 1e15);
        for _ in 0..40 {
            let middle = (low * high).sqrt();
            *(if is_too_few(middle) { &mut low } else { &mut high }) = middle;
        }
        low * REGISTERS as f64
    }
}

/// The ranks that a register has seen, with rank `k` as the bit `4 << k`.
#[inline]
fn unpack(register: u8) -> u64 {
    u64::from(4 | register & 3) << (register >> 2)
}

#[inline]
fn pack(ranks: u64) -> u8 {
    let greatest = (ranks >> 2 | 1).ilog2();
    (greatest << 2) as u8 | (ranks >> greatest) as u8 & 3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(numbers: std::ops::Range<u64>) -> Distinct {
        let mut distinct = Distinct::default();
        numbers.for_each(|number| distinct.insert(format!("order_{number}").as_bytes()));
        distinct
    }

    #[test]
    fn few_keys_are_counted_exactly() {
        let mut distinct = of(0..3000);
        distinct.merge(&of(2000..MOST_EXACT as u64));
        assert!(matches!(distinct, Distinct::Few(_)));
        assert_eq!(distinct.count(), MOST_EXACT as u64);
    }

    #[test]
    fn many_keys_are_counted_within_two_percent_whatever_their_shape() {
        let shapes: [fn(u64) -> Vec<u8>; 3] = [
            |number| number.to_be_bytes().into(),
            |number| number.to_string().into(),
            |number| format!("tenant/{}/customer/{number:012}/cart", number % 7).into(),
        ];
        for shape in shapes {
            let (mut distinct, mut next_check) = (Distinct::default(), MOST_EXACT as u64 + 1);
            for count in 1..400_000 {
                distinct.insert(&shape(count));
                if count == next_check {
                    let estimate = distinct.count();
                    assert!(estimate.abs_diff(count) * 50 < count, "{estimate} for {count}");
                    next_check += count / 3;
                }
            }
        }
    }

    #[test]
    fn a_union_does_not_depend_on_its_parts() {
        let whole = of(0..20_000).count();
        for cut in [0, 100, 10_000, 19_000] {
            let mut joined = of(0..cut + 50);
            joined.merge(&of(cut..20_000));
            assert_eq!(joined.count(), whole);
        }
    }
}
