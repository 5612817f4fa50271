//! Statistics of a topic from one scan: counts, sizes, timestamps, codecs, and which partitioner
//! placed its keys.

mod distinct;
mod figures;
mod sizes;
#[cfg(test)]
mod tests;
mod times;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

pub use figures::{CodecUse, Figures};
pub use sizes::LargeRecord;
pub use times::LateRecord;

use crate::engine::sink::Reducer;
use crate::record::RecordView;

/// The [`Figures`] of each topic and partition that a fold has read. A fold is a scan that gives
/// one accumulator, here a [`Profiled`], for each range of offsets.
///
/// The figures do not depend on where the fold split the partitions into ranges. A partition costs
/// a few KiB, and up to 36 KiB more for its keys.
///
/// ```
/// use std::num::NonZeroU32;
///
/// use kseek::{Partitioner, Query, aggregate::Profile, logdir::LogDir};
///
/// # fn main() -> kseek::Result<()> {
/// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
/// let mut profile = Profile::new();
/// for part in orders.fold(Query::forward(), Profile::reducer(|_| NonZeroU32::new(4))) {
///     profile.add(part?);
/// }
/// let figures = profile.topic("orders");
/// assert_eq!(figures.records(), 368);
/// assert_eq!(figures.partitioner(), Some(Partitioner::Murmur2));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Profile {
    topics: BTreeMap<String, BTreeMap<i32, Figures>>,
}

/// The figures of one range of a partition's offsets, to be [added](Profile::add) to a profile.
#[derive(Clone, Debug)]
pub struct Profiled {
    /// This is `None` until the first record is added.
    origin: Option<PartitionOfTopic>,
    figures: Figures,
}

#[derive(Clone, Debug)]
struct PartitionOfTopic {
    topic: String,
    partition: i32,
}

impl Profile {
    /// A profile of no records.
    pub fn new() -> Self {
        Self::default()
    }

    /// The reducer to fold with. `partitions` gives the number of partitions of a topic. If it
    /// returns `None`, the topic's [partitioner](Figures::partitioner) is not worked out.
    pub fn reducer(
        partitions: impl Fn(&str) -> Option<NonZeroU32> + Send + Sync + 'static,
    ) -> Reducer<Profiled> {
        let step = move |part: &mut Profiled, record: &RecordView<'_>| {
            if part.origin.is_none() {
                part.origin = Some(PartitionOfTopic {
                    topic: record.topic().to_owned(),
                    partition: record.partition(),
                });
                part.figures.partitions = partitions(record.topic());
            }
            part.figures.add_record(record);
        };
        Reducer::new(|| Profiled { origin: None, figures: Figures::default() }, step)
            .with_batches(|part, batch| part.figures.add_batch(batch))
    }

    /// Adds the fold's next item. Items must be added in the fold's order, or the figures on
    /// out-of-order timestamps are wrong.
    pub fn add(&mut self, part: Profiled) {
        let Some(PartitionOfTopic { topic, partition }) = part.origin else { return };
        self.topics.entry(topic).or_default().entry(partition).or_default().append(&part.figures);
    }

    /// The figures of a whole topic, which are zero if none of its records matched the query.
    pub fn topic(&self, topic: &str) -> Figures {
        let mut whole = Figures::default();
        if let Some(partitions) = self.topics.get(topic) {
            for partition in partitions.values() {
                whole.merge(partition);
            }
        }
        whole
    }

    /// The figures of one partition, which are zero if none of its records matched the query.
    pub fn partition(&self, topic: &str, partition: i32) -> Figures {
        self.topics.get(topic).and_then(|it| it.get(&partition)).cloned().unwrap_or_default()
    }
}
