//! The hashes by which producers choose a key's partition.

use std::num::NonZeroU32;

use crate::checksum;

/// A producer's rule for choosing a key's partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partitioner {
    /// The default of the Java client, franz-go and KafkaJS.
    Murmur2,
    /// The default of librdkafka and the clients built on it.
    Crc32,
    /// The default of Sarama.
    Fnv1a,
}

impl Partitioner {
    pub(crate) const ALL: [Self; 3] = [Self::Murmur2, Self::Crc32, Self::Fnv1a];

    /// The partition that this rule gives `key`, in a topic of `partitions`.
    ///
    /// ```
    /// # use kseek::Partitioner;
    /// let partitions = std::num::NonZeroU32::new(15).unwrap();
    /// assert_eq!(Partitioner::Murmur2.partition("TT0124", partitions), 10);
    /// assert_eq!(Partitioner::Crc32.partition("TT0124", partitions), 9);
    /// assert_eq!(Partitioner::Fnv1a.partition("TT0124", partitions), 2);
    /// ```
    pub fn partition(self, key: impl AsRef<[u8]>, partitions: NonZeroU32) -> i32 {
        let key = key.as_ref();
        let hash = match self {
            Self::Murmur2 => murmur2(key) & 0x7fff_ffff,
            Self::Crc32 => checksum::ieee(key),
            Self::Fnv1a => fnv1a(key).cast_signed().unsigned_abs(),
        };
        (hash % partitions).cast_signed()
    }
}

fn murmur2(key: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    let mix = |value: u32| value.wrapping_mul(0x5bd1_e995);

    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(SEED ^ key.len() as u32, |hash, &word| {
        let word = mix(u32::from_le_bytes(word));
        mix(hash) ^ mix(word ^ (word >> 24))
    });
    if !tail.is_empty() {
        hash = mix(hash ^ tail.iter().rfold(0, |word, &byte| (word << 8) | u32::from(byte)));
    }
    hash = mix(hash ^ (hash >> 13));
    hash ^ (hash >> 15)
}

fn fnv1a(key: &[u8]) -> u32 {
    key.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn murmur2_agrees_with_java_and_librdkafka() {
        assert_eq!(murmur2(b"21").cast_signed(), -973_932_308);
        assert_eq!(murmur2(b"abc").cast_signed(), 479_470_107);
        assert_eq!(murmur2(b"a-little-bit-long-string").cast_signed(), -985_981_536);
        assert_eq!(murmur2(b""), 0x106e_08d9);
        assert_eq!(murmur2(b"kafka"), 0xd067_cf64);
    }

    #[test]
    fn fnv1a_takes_the_absolute_value_as_sarama_does() {
        let partition =
            |key, count| Partitioner::Fnv1a.partition(key, NonZeroU32::new(count).unwrap());
        assert_eq!(partition("hejsan", 17), 4);
        assert_eq!(fnv1a(b"1468509572224"), 0x8000_0000);
        assert_eq!(partition("1468509572224", 50), 48);
    }
}
