//! Counts distinct keys in at most 36 KiB: exactly while they are few, and then by estimate, from a
//! *sketch* (a summary of fixed size).

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;
use hashbrown::HashTable;

/// This many hashes fill a hash table of 4,096 buckets, which is about as large as the sketch.
const MAX_EXACT_KEYS: usize = 3584;

/// How many of a hash's low bits choose its register in the sketch.
const INDEX_BITS: u32 = 15;
const REGISTERS: usize = 1 << INDEX_BITS;

/// A set of keys that can only be counted. The count does not depend on the order of the keys, or
/// on how sets were merged.
#[derive(Clone, Debug)]
pub(super) enum DistinctCounter {
    /// The keys' 64-bit hashes. With so few keys, about one set in 10^12 has a collision.
    Exact(HashTable<u64>),
    Estimate(UltraLogLog),
}

impl Default for DistinctCounter {
    fn default() -> Self {
        Self::Exact(HashTable::new())
    }
}

impl DistinctCounter {
    #[inline]
    pub(super) fn insert(&mut self, key: &[u8]) {
        // A fixed seed, so that the same log always gets the same estimate.
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(key);
        self.insert_hash(hasher.finish());
    }

    pub(super) fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Exact(hashes)) => {
                for &hash in hashes {
                    self.insert_hash(hash);
                }
            }
            (Self::Estimate(ours), Self::Estimate(theirs)) => ours.merge(theirs),
            (Self::Exact(_), Self::Estimate(_)) => {
                let exact = std::mem::replace(self, other.clone());
                self.merge(&exact);
            }
        }
    }

    pub(super) fn count(&self) -> u64 {
        match self {
            Self::Exact(hashes) => hashes.len() as u64,
            Self::Estimate(sketch) => sketch.estimate().round() as u64,
        }
    }

    #[inline]
    fn insert_hash(&mut self, hash: u64) {
        match self {
            Self::Estimate(sketch) => sketch.insert(hash),
            Self::Exact(hashes) if hashes.find(hash, |&known| known == hash).is_some() => {}
            Self::Exact(hashes) if hashes.len() < MAX_EXACT_KEYS => {
                hashes.insert_unique(hash, hash, |&known| known);
            }
            Self::Exact(hashes) => {
                *self = Self::Estimate(UltraLogLog::of(hashes.iter().chain([&hash])))
            }
        }
    }
}

/// Ertl's UltraLogLog sketch, with a standard error of 0.42%. HyperLogLog needs twice the bytes for
/// that.
///
/// A hash picks a one-byte register. The hash's *rank* is its number of leading zeros plus one, so
/// a hash has rank `k` with probability `2^-k`. A register holds in its six high bits the greatest
/// rank that it has seen, and in its two low bits whether it has seen the two ranks below that.
#[derive(Clone, Debug)]
pub(super) struct UltraLogLog(Box<[u8]>);

impl UltraLogLog {
    #[cold]
    fn of<'a>(hashes: impl Iterator<Item = &'a u64>) -> Self {
        let mut sketch = Self(vec![0; REGISTERS].into());
        for &hash in hashes {
            sketch.insert(hash);
        }
        sketch
    }

    #[inline]
    fn insert(&mut self, hash: u64) {
        let register = &mut self.0[hash as usize % REGISTERS];
        // The added bit keeps the count of zeros out of the bits that chose the register.
        let rank = (hash | REGISTERS as u64).leading_zeros() + 1;
        *register = pack(unpack(*register) | 4 << rank);
    }

    fn merge(&mut self, other: &Self) {
        for (ours, &theirs) in self.0.iter_mut().zip(&other.0) {
            *ours = pack(unpack(*ours) | unpack(theirs));
        }
    }

    /// The maximum-likelihood estimate: the number of keys that makes these registers likeliest.
    fn estimate(&self) -> f64 {
        let mut histogram = [0_u32; 256];
        for &register in &self.0 {
            histogram[usize::from(register)] += 1;
        }

        let chance = |rank: usize| 0.5_f64.powi(rank as i32);
        // For each rank, how many registers are known to have seen it.
        let mut seen = [0.0; 64];
        // The sum, over all registers, of the chances of the ranks that they are known not to have
        // seen.
        let mut unseen = 0.0;
        for (register, count) in (0..=u8::MAX).zip(histogram).filter(|&(_, count)| count > 0) {
            let greatest = usize::from(register >> 2);
            let count = f64::from(count);
            // The chances of all ranks above the greatest add up to the chance of the greatest.
            unseen += count * chance(greatest);
            // The register has a record of its greatest rank and the two below. Ranks start at 1.
            let known = greatest.saturating_sub(2).max(1)..greatest + 1;
            for (rank, seen) in known.clone().zip(&mut seen[known]) {
                if unpack(register) & 4 << rank == 0 {
                    unseen += count * chance(rank);
                } else {
                    *seen += count;
                }
            }
        }
        // The slope of the log-likelihood falls as the keys per register rise, so bisection finds
        // where it is zero. `keys`, `low` and `high` are all in keys per register.
        let is_too_few = |keys: f64| {
            let slope = |rank| seen[rank] * chance(rank) / (keys * chance(rank)).exp_m1();
            (1..seen.len()).map(slope).sum::<f64>() > unseen
        };
        let mut low = 1e-3_f64;
        let mut high = 1e15;
        // The bounds span many orders of magnitude, so each step takes their geometric mean. After
        // 40 steps they agree to about ten digits.
        for _ in 0..40 {
            let middle = (low * high).sqrt();
            if is_too_few(middle) {
                low = middle;
            } else {
                high = middle;
            }
        }
        low * REGISTERS as f64
    }
}

/// The ranks that a register has seen, with rank `k` as the bit `4 << k`. An empty register gives
/// rank 0, which no hash has.
#[inline]
fn unpack(register: u8) -> u64 {
    u64::from(4 | register & 3) << (register >> 2)
}

/// The inverse of [`unpack`]. It keeps the greatest rank and the two below it.
#[inline]
fn pack(ranks: u64) -> u8 {
    let greatest = (ranks >> 2 | 1).ilog2();
    (greatest << 2) as u8 | (ranks >> greatest) as u8 & 3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(numbers: std::ops::Range<u64>) -> DistinctCounter {
        let mut distinct = DistinctCounter::default();
        for number in numbers {
            distinct.insert(format!("order_{number}").as_bytes());
        }
        distinct
    }

    #[test]
    fn few_keys_are_counted_exactly() {
        let mut distinct = of(0..3000);
        distinct.merge(&of(2000..MAX_EXACT_KEYS as u64));
        assert!(matches!(distinct, DistinctCounter::Exact(_)));
        assert_eq!(distinct.count(), MAX_EXACT_KEYS as u64);
    }

    #[test]
    fn many_keys_are_counted_within_two_percent_whatever_their_shape() {
        let shapes: [fn(u64) -> Vec<u8>; 3] = [
            |number| number.to_be_bytes().into(),
            |number| number.to_string().into(),
            |number| format!("tenant/{}/customer/{number:012}/cart", number % 7).into(),
        ];
        for shape in shapes {
            let mut distinct = DistinctCounter::default();
            let mut next_check = MAX_EXACT_KEYS as u64 + 1;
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
    fn the_count_of_a_union_does_not_depend_on_how_it_was_split() {
        let whole = of(0..20_000).count();
        for cut in [0, 100, 10_000, 19_000] {
            let mut joined = of(0..cut + 50);
            joined.merge(&of(cut..20_000));
            assert_eq!(joined.count(), whole);
        }
    }
}
