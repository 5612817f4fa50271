//! Generating random logs with awkward features, and random queries on them.

use std::time::Duration;

use super::ModelLog;
use super::choices::Choices;
use super::encode::{Rec, V2, message};
use super::log::ModelBatch;
use crate::query::{Filter, Isolation, Partitioner, Position, Query, Verdict};

const KEYS: [&str; 8] = ["a", "b", "", "order_10086", "order_10087", "k", "rare", "never"];

/// The logs of one or two topics, sorted by topic and partition.
pub(super) fn logs(choices: &mut Choices<'_>) -> Vec<ModelLog> {
    let topics = if choices.one_in(4) { 2 } else { 1 };
    let partitions = choices.pick(&[1, 2, 3, 5, 9]);
    let topic_partitions = ["orders", "orders.dlq"]
        .into_iter()
        .take(topics)
        .flat_map(|topic| (0..partitions).map(move |it| (topic, it)));
    topic_partitions
        .map(|(topic, partition)| log(choices, ModelLog::new(topic, partition)))
        .collect()
}

/// Appends random batches to a log. They may have gaps, transactions, legacy formats and timestamps
/// that are out of order. Retention may then move the log's start.
pub(super) fn log(choices: &mut Choices<'_>, mut log: ModelLog) -> ModelLog {
    // The last size is long enough for a thousand records in a row past a query's `until`, after
    // which a scan may leave out the rest of the partition.
    let (batches, most_records) =
        choices.pick(&[(0, 1), (1, 3), (6, 4), (12, 1), (30, 8), (30, 8), (40, 3), (30, 160)]);
    let step = if most_records > 100 { 2 } else { choices.pick(&[1, 30, 100]) };
    let wrong_clocks = choices.pick(&[1 << 20, 1500, 10]);
    let is_compacted = choices.one_in(3);
    let has_transactions = choices.one_in(2);
    let legacy_batches =
        if choices.one_in(6) && log.end == 0 { choices.below(batches + 1) } else { 0 };
    let has_late_records = most_records > 100 && choices.one_in(2);
    let mut clock = choices.int(500);

    for number in 0..batches {
        if number % 7 == 6 {
            log.leader_epoch += 1;
        }
        if is_compacted && choices.one_in(5) {
            log.end += choices.pick(&[1, 7, 5000, 100_000_000]);
        }
        let size = choices.pick(&[0, 5, 5, 5, 200, 9000]) / most_records;
        let count = 1 + choices.below(most_records);
        let is_ahead = has_late_records && (5..25).contains(&number);
        let records = (log.end..).take(count).map(|offset| {
            clock += choices.int(step + 1);
            let timestamp = if choices.one_in(wrong_clocks) {
                choices.pick(&[-1, 0, clock / 2, clock + 900, 1 << 40])
            } else if is_ahead {
                clock + 20_000
            } else {
                clock
            };
            let key = if choices.one_in(60) {
                Some("rare")
            } else {
                KEYS[..6].get(choices.below(7)).copied()
            };
            let value = (!choices.one_in(8)).then(|| vec![choices.pick(b"xyz"); size]);
            Rec { offset, timestamp, key: key.map(Into::into), value, headers: Vec::new() }
        });
        let mut batch = V2::new(records.collect());
        if number < legacy_batches {
            for record in batch.records {
                append_legacy(&mut log, u8::from(number > 1), record);
            }
            continue;
        }
        if is_compacted {
            let kept = choices.pick(&[1, 2, 1000]);
            batch.records.retain(|_| choices.one_in(kept));
        }
        if choices.one_in(20) {
            batch.max_timestamp = -1;
        }
        let producer = choices.int(3);
        log.append(if has_transactions && !choices.one_in(3) {
            batch.in_transaction(producer)
        } else {
            batch
        });
        if has_transactions && choices.one_in(2) {
            log.end_transaction(
                choices.int(3),
                choices.one_in(2),
                clock + choices.pick(&[0, 5000]),
            );
        }
    }
    if has_transactions && !choices.one_in(4) {
        for producer in 0..3 {
            log.end_transaction(producer, choices.one_in(2), clock);
        }
    }
    if is_compacted && choices.one_in(6) {
        log.end += choices.pick(&[1, 100_000]);
    }
    if choices.one_in(4) {
        log.start = some_offset(choices, &log).min(log.bounds().stable_end).max(log.start);
    }
    log
}

/// Appends a record in message format 0 or 1.
fn append_legacy(log: &mut ModelLog, magic: u8, mut record: Rec) {
    if magic == 0 {
        record.timestamp = -1;
    }
    let bytes = message(magic, 0, &record).into();
    let offsets = record.offset..record.offset + 1;
    log.push(ModelBatch {
        bytes,
        offsets,
        records: vec![record],
        is_control: false,
        transaction: None,
    });
}

/// A random offset at or just after the start of a batch or the end of the log.
pub(super) fn some_offset(choices: &mut Choices<'_>, log: &ModelLog) -> i64 {
    let near = log.batches.get(choices.below(log.batches.len() + 1));
    near.map_or(log.end, |batch| batch.offsets.start) + choices.int(3)
}

/// The offsets at which a simulated filter cannot read the record: those equal to `phase` modulo
/// `period`.
#[derive(Clone, Copy, Debug)]
pub(super) struct UnreadableOffsets {
    period: i64,
    phase: i64,
}

impl UnreadableOffsets {
    pub(super) fn new(choices: &mut Choices<'_>) -> Self {
        let period = choices.pick(&[1, 3, 20, 20, 150]);
        Self { period, phase: choices.int(period) }
    }

    /// A filter that returns `verdict` at these offsets, or an error if that is `None`. It passes
    /// all other records.
    pub(super) fn filter(self, verdict: Option<Verdict>) -> Filter {
        Filter::judge(move |record| {
            if record.offset() % self.period == self.phase {
                verdict.clone().ok_or_else(|| "no registry".into())
            } else {
                Ok(Verdict::Pass)
            }
        })
    }
}

/// A valid query with a random combination of options.
pub(super) fn query(choices: &mut Choices<'_>, logs: &[ModelLog]) -> Query {
    let mut query = if choices.one_in(3) { Query::forward() } else { Query::backward() };
    let partitions = logs[logs.len() - 1].partition as usize + 1;
    let mut sometimes = |times, change: &dyn Fn(Query, &mut Choices<'_>) -> Query| {
        if choices.one_in(times) {
            query = change(query.clone(), choices);
        }
    };
    let limit = |choices: &mut Choices<'_>| choices.pick(&[1, 1, 1, 2, 3, 10, 70, 0]);
    let time =
        |choices: &mut Choices<'_>| choices.pick(&[300, 1500, 6000]) * choices.int(50) / 50 - 5;
    let position = |choices: &mut Choices<'_>| match choices.below(8) {
        0 => Position::Earliest,
        1 => Position::Latest,
        _ => {
            let log = &logs[choices.below(logs.len())];
            Position::Offset(some_offset(choices, log))
        }
    };

    sometimes(2, &|query, choices| {
        let count = choices.pick(&[1, 1, 1, 2, 3, 9, 0]);
        let query = query.keys((0..count).map(|_| choices.pick(&KEYS)));
        let query = if choices.one_in(2) { query.limit_per_key(limit(choices)) } else { query };
        let query = if choices.one_in(5) {
            query.limit_per_key_in_partition(limit(choices))
        } else {
            query
        };
        let query = if choices.one_in(8) {
            query.partitioner(choices.pick(&Partitioner::ALL))
        } else {
            query
        };
        if choices.one_in(8) { query.order_by(|a, b| a.offset().cmp(&b.offset())) } else { query }
    });
    sometimes(2, &|query, choices| query.limit(limit(choices)));
    sometimes(5, &|query, choices| query.limit_per_partition(limit(choices)));
    sometimes(6, &|query, choices| {
        query.partitions([choices.below(partitions) as i32, choices.below(partitions) as i32])
    });
    sometimes(6, &|query, choices| query.start(position(choices)));
    sometimes(6, &|query, choices| query.end(position(choices)));
    sometimes(12, &|query, choices| {
        query.start_in(0, position(choices)).end_in(partitions as i32 - 1, position(choices))
    });
    sometimes(5, &|query, choices| query.since(time(choices)));
    sometimes(4, &|query, choices| {
        query.until(time(choices)).lateness(Duration::from_millis(choices.pick(&[0, 50])))
    });
    sometimes(2, &|query, _| query.any_lateness());
    sometimes(12, &|query, _| query.no_time_lookup());
    sometimes(6, &|query, _| query.filter(Filter::value_contains("x")));
    sometimes(8, &|query, choices| query.filter(Filter::key(choices.pick(&KEYS))));
    sometimes(12, &|query, choices| {
        query.filter(Filter::contains(choices.pick(&["yy", "1008", ""])))
    });
    sometimes(8, &|query, choices| {
        let [key, text] = [Filter::key(choices.pick(&KEYS)), Filter::value_contains("x")];
        query.filter(match choices.below(4) {
            0 => key.or(text),
            1 => text.or(key),
            2 => key.not(),
            _ => text.not(),
        })
    });
    sometimes(4, &|query, _| query.isolation(Isolation::ReadUncommitted));
    sometimes(2, &|query, choices| query.fetch_size(choices.pick(&[1, 100, 700, 20_000])));
    sometimes(3, &|query, choices| query.memory(choices.pick(&[1, 600, 5000, 100_000])));
    sometimes(16, &|query, choices| query.max_bytes(choices.pick(&[0, 500, 20_000])));
    if query.check().is_ok() { query } else { Query::backward() }
}
