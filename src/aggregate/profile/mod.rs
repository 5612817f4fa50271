//! What a topic holds, from one pass: counts, sizes, times, codecs and where its keys lie.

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

/// The [`Figures`] of each topic and partition of a fold.
///
/// They do not depend on how the fold was cut into accumulators. A partition costs a few KiB, and
/// up to 36 KiB more for its keys.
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

/// The figures of one stretch of a partition, to be [added](Profile::add) to a profile.
#[derive(Clone, Debug)]
pub struct Profiled {
    place: Option<(String, i32)>,
    figures: Figures,
}

impl Profile {
    /// A profile of no records.
    pub fn new() -> Self {
        Self::default()
    }

    /// The reducer to fold with. `partitions` says how many a topic has, without which no
    /// [partitioner](Figures::partitioner) is tried.
    pub fn reducer(
        partitions: impl Fn(&str) -> Option<NonZeroU32> + Send + Sync + 'static,
    ) -> Reducer<Profiled> {
        let step = move |part: &mut Profiled, record: &RecordView<'_>| {
            if part.place.is_none() {
                part.place = Some((record.topic().to_owned(), record.partition()));
                part.figures.partitions = partitions(record.topic());
            }
            part.figures.add_record(record);
        };
        Reducer::new(|| Profiled { place: None, figures: Figures::default() }, step)
            .with_batches(|part, batch| part.figures.add_batch(batch))
    }

    /// Adds what the fold gave next. The order matters to the figures on late timestamps.
    pub fn add(&mut self, part: Profiled) {
        let Some((topic, partition)) = part.place else { return };
        self.topics.entry(topic).or_default().entry(partition).or_default().append(&part.figures);
    }

    /// The figures of a whole topic, which are zero if it had no match.
    pub fn topic(&self, topic: &str) -> Figures {
        let mut whole = Figures::default();
        let partitions = self.topics.get(topic).into_iter().flat_map(BTreeMap::values);
        partitions.for_each(|partition| whole.merge(partition));
        whole
    }

    /// The figures of one partition, which are zero if it had no match.
    pub fn partition(&self, topic: &str, partition: i32) -> Figures {
        self.topics.get(topic).and_then(|it| it.get(&partition)).cloned().unwrap_or_default()
    }
}
