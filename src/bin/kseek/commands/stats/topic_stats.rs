//! One topic's figures, which `kseek stats` shows as text or as JSON.

use std::num::NonZeroU32;

use kseek::aggregate::{Figures, Profile};
use kseek::{PartitionSummary, Partitioner};

pub(super) const PERCENTILES: [(&str, f64); 5] =
    [("min", 0.0), ("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("max", 100.0)];

/// One topic's part of the answer.
pub(super) struct TopicStats<'a> {
    pub(super) topic: &'a str,
    /// The figures of all the partitions together.
    pub(super) whole: Figures,
    /// The figures of every topic and partition that was read.
    pub(super) profile: &'a Profile,
    /// The partitions of this topic that were read.
    pub(super) searched: &'a [PartitionSummary],
    /// The number of partitions that keys were hashed to, or `None` if that is not known.
    pub(super) hashed_to: Option<NonZeroU32>,
    pub(super) is_log_dir: bool,
}

impl TopicStats<'_> {
    pub(super) fn partitions(&self) -> impl Iterator<Item = (i32, Figures)> {
        let numbers = self.searched.iter().map(PartitionSummary::partition);
        numbers.map(|number| (number, self.profile.partition(self.topic, number)))
    }

    /// The partitioner that fits the keys best, as `--partitioner` names it, and how many records
    /// are not in the partition that it gives.
    pub(super) fn partitioner(&self) -> Option<(&'static str, u64)> {
        let partitioner = self.whole.partitioner()?;
        let name = match partitioner {
            Partitioner::Murmur2 => "murmur2",
            Partitioner::Crc32 => "crc32",
            Partitioner::Fnv1a => "fnv1a",
            _ => return None,
        };
        Some((name, self.whole.misplaced(partitioner)?))
    }
}
