//! A simulated producer, log cleaner and retention, which change a topic's logs during a scan.

use std::collections::{BTreeMap, BTreeSet};

use super::choices::Choices;
use super::log::ModelLog;
use crate::query::Isolation;

/// The number of distinct keys.
pub(super) const KEYS: usize = 12;

/// A record's partition and offset.
pub(super) type PartitionOffset = (i32, i64);

/// Makes random changes to the logs of one topic, and records what a scan must still find.
pub(super) struct LogActivity {
    pub(super) choices: Choices<'static>,
    pub(super) has_retention: bool,
    /// How many partitions have yet to be asked for their first bounds. A real scan gets all start
    /// offsets before any end offset, so retention does not act until this is 0.
    pub(super) bounds_left: usize,
    /// How many more batches may be produced. Producing stops so that a scan can catch up.
    pub(super) writes_left: usize,
    /// The timestamp of the last record. Each record's timestamp is one more than the last.
    pub(super) time: i64,
    /// The key and the timestamp of every record that was ever written.
    pub(super) written: BTreeMap<PartitionOffset, (usize, i64)>,
    /// The keys that the logs have held at every moment of the scan.
    pub(super) lasting_keys: BTreeSet<usize>,
    /// The records that the logs have held at every moment of the scan.
    pub(super) lasting_records: BTreeSet<PartitionOffset>,
}

impl LogActivity {
    /// Makes a random number of changes.
    pub(super) fn act(&mut self, logs: &mut [ModelLog]) {
        while !self.choices.one_in(3) {
            let at = self.choices.below(logs.len());
            match self.choices.below(8) {
                0..4 if self.writes_left > 0 => {
                    self.writes_left -= 1;
                    let count = logs.len();
                    self.produce(&mut logs[at], |key| key % count == at);
                }
                4..7 => self.clean(&mut logs[at]),
                7 if self.has_retention && self.bounds_left == 0 => {
                    self.delete_oldest(&mut logs[at])
                }
                _ => {}
            }
            let records = records(logs);
            let keys = BTreeSet::from_iter(records.iter().map(|position| self.written[position].0));
            self.lasting_keys.retain(|key| keys.contains(key));
            self.lasting_records.retain(|position| records.contains(position));
        }
    }

    /// Appends a batch whose keys are drawn from those for which `is_chosen` is true.
    pub(super) fn produce(&mut self, log: &mut ModelLog, is_chosen: impl Fn(usize) -> bool) {
        let chosen = Vec::from_iter((0..KEYS).filter(|&key| is_chosen(key)));
        let mut records = Vec::new();
        for offset in (log.end..).take(1 + self.choices.below(4)) {
            let key = self.choices.pick(&chosen);
            self.time += 1;
            self.written.insert((log.partition, offset), (key, self.time));
            records.push((key_name(key), self.time));
        }
        log.write(records);
    }

    /// Runs the log cleaner, which may stop part of the way and never touches the last batch.
    fn clean(&mut self, log: &mut ModelLog) {
        // The cleaner looks for later versions in `mapped` batches, and removes records from the
        // first `cleaned` of them.
        let mapped = log.batches.len().saturating_sub(1 + self.choices.pick(&[0, 0, 1, 5]));
        let cleaned = if self.choices.one_in(3) { self.choices.below(mapped + 1) } else { mapped };
        log.clean(mapped, cleaned);
    }

    /// Moves the log's start past up to three batches, as retention does.
    fn delete_oldest(&mut self, log: &mut ModelLog) {
        let kept = log.batches.iter().map(|batch| batch.offsets.start).filter(|&it| it > log.start);
        log.start = kept.take(1 + self.choices.below(3)).last().unwrap_or(log.start);
    }
}

pub(super) fn key_name(key: usize) -> String {
    format!("k{key}")
}

/// The records that the logs hold now.
pub(super) fn records(logs: &[ModelLog]) -> BTreeSet<PartitionOffset> {
    let of_log = |log: &ModelLog| {
        let records = log.visible(Isolation::ReadCommitted);
        Vec::from_iter(records.iter().map(|record| (log.partition, record.offset)))
    };
    logs.iter().flat_map(of_log).collect()
}
