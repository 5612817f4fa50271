//! The records that were counted under null because they do not decode.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kseek::{PartitionSummary, RecordView, Summary, decode};

use crate::text::words;

/// By topic and partition, the lowest such offset and its reason.
type Firsts = BTreeMap<String, BTreeMap<i32, (i64, String)>>;

/// A fold also meets records past the end of its answer, in any order. A partition's first tells
/// whether any is inside.
#[derive(Default)]
pub(super) struct Unread(Mutex<Firsts>);

impl Unread {
    #[cold]
    pub(super) fn enter(&self, record: &RecordView<'_>, reason: &decode::Error) {
        let mut firsts = self.lock();
        let known = firsts.get(record.topic()).and_then(|topic| topic.get(&record.partition()));
        if known.is_none_or(|&(offset, _)| record.offset() < offset) {
            let first = (record.offset(), reason.to_string());
            firsts.entry(record.topic().into()).or_default().insert(record.partition(), first);
        }
    }

    pub(super) fn describe(&self, summary: &Summary) -> Option<String> {
        let firsts = self.lock();
        let first_in = |part: &PartitionSummary| {
            let (offset, reason) = firsts.get(part.topic())?.get(&part.partition())?;
            let place = format!("{}-{} at offset {offset}", part.topic(), part.partition());
            part.range().contains(offset).then_some((place, reason))
        };
        let (places, reasons): (Vec<_>, Vec<_>) =
            summary.partitions().iter().filter_map(first_in).unzip();
        Some(format!("(the first: {}); {}", words::list(places), reasons.first()?))
    }

    fn lock(&self) -> MutexGuard<'_, Firsts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
