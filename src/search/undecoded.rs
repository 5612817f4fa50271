//! The records that were counted under null because they do not decode.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::decode;
use crate::mutex::lock;
use crate::record::RecordView;
use crate::summary::{PartitionSummary, Summary};

/// By topic and partition, the lowest such offset and its reason.
type Firsts = BTreeMap<String, BTreeMap<i32, (i64, String)>>;

/// Notes the records that a [`Grouping`](decode::Grouping) could not decode, from any thread. Counts
/// are not certain if one of them lies in the answer's range.
///
/// A fold also meets records past the end of its answer, in any order. A partition's first tells
/// whether any is inside.
#[derive(Debug, Default)]
pub struct UndecodedRecords(Mutex<Firsts>);

impl UndecodedRecords {
    /// Notes a record, and why it did not decode.
    #[cold]
    pub fn add(&self, record: &RecordView<'_>, reason: &decode::Error) {
        let mut firsts = lock(&self.0);
        let known = firsts.get(record.topic()).and_then(|topic| topic.get(&record.partition()));
        if known.is_none_or(|&(offset, _)| record.offset() < offset) {
            let first = (record.offset(), reason.to_string());
            firsts.entry(record.topic().into()).or_default().insert(record.partition(), first);
        }
    }

    /// Each partition whose range has such a record, with the offset of the first and its reason.
    pub fn firsts<'s>(&self, summary: &'s Summary) -> Vec<(&'s PartitionSummary, i64, String)> {
        let firsts = lock(&self.0);
        let first_in = |part: &'s PartitionSummary| {
            let (offset, reason) = firsts.get(part.topic())?.get(&part.partition())?;
            part.range().contains(offset).then(|| (part, *offset, reason.clone()))
        };
        summary.partitions().iter().filter_map(first_in).collect()
    }
}
