//! What lets a query be run again with the same answer, while its topics are being written.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// The offset at which each partition ended when an earlier scan began or finished. A scan treats
/// these as the ends that it found itself, and not as bounds that the caller asked for.
#[derive(Clone, Debug)]
pub(crate) struct FixedEnds {
    offsets: Arc<BTreeMap<String, BTreeMap<i32, i64>>>,
    /// Whether a scan that meets a gap reads on past these ends, as one with no fixed ends does. If
    /// it does not, the caller must find out whether compaction has moved a key.
    pub(crate) catches_up: bool,
}

/// Holds a table's records once a scan has collected them. Their type is that of a higher layer.
pub(crate) type KeptTable = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

impl FixedEnds {
    /// Takes each end after its topic and its partition.
    pub(crate) fn new<'a>(ends: impl IntoIterator<Item = (&'a str, i32, i64)>) -> Self {
        let mut offsets = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (topic, partition, end) in ends {
            offsets.entry(topic.into()).or_default().insert(partition, end);
        }
        Self { offsets: offsets.into(), catches_up: true }
    }

    pub(crate) fn without_catch_up(&self) -> Self {
        Self { catches_up: false, ..self.clone() }
    }

    /// Each end, after its topic and its partition.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, i32, i64)> {
        let topics = self.offsets.iter();
        topics.flat_map(|(topic, ends)| ends.iter().map(move |(&it, &end)| (&**topic, it, end)))
    }

    /// A partition that is not listed is newer than the ends, so it had no records.
    pub(crate) fn of(&self, topic: &str, partition: i32) -> i64 {
        self.offsets.get(topic).and_then(|ends| ends.get(&partition)).copied().unwrap_or(0)
    }
}
