//! Awkward logs, and queries to put to them.

use std::time::Duration;

use super::Log;
use super::encode::{Rec, V2, message};
use super::log::Stored;
use crate::query::{Filter, Isolation, Partitioner, Position, Query, Verdict};

const KEYS: [&str; 8] = ["a", "b", "", "order_10086", "order_10087", "k", "rare", "never"];

/// Choices that a fuzzer makes, and after those a seeded generator.
pub(super) struct Dice<'a> {
    choices: &'a [u8],
    state: u64,
}

impl<'a> Dice<'a> {
    pub(super) fn new(choices: &'a [u8], seed: u64) -> Self {
        Self { choices, state: seed }
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        if let Some(&choice) = self.choices.split_off_first() {
            return if bound <= 256 {
                usize::from(choice) % bound
            } else {
                usize::from(choice) * bound / 256
            };
        }
        self.state =
            self.state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        ((u128::from(self.state) * bound as u128) >> 64) as usize
    }

    pub(super) fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    fn int(&mut self, bound: i64) -> i64 {
        self.below(bound as usize) as i64
    }

    pub(super) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}

/// Sorted by topic and partition.
pub(super) fn logs(dice: &mut Dice<'_>) -> Vec<Log> {
    let (topics, partitions) = (if dice.one_in(4) { 2 } else { 1 }, dice.pick(&[1, 2, 3, 5, 9]));
    let places = ["orders", "orders.dlq"]
        .into_iter()
        .take(topics)
        .flat_map(|topic| (0..partitions).map(move |it| (topic, it)));
    places.map(|(topic, partition)| log(dice, Log::new(topic, partition))).collect()
}

/// Writes some more to a log.
pub(super) fn log(dice: &mut Dice<'_>, mut log: Log) -> Log {
    // A long log has room for the run that ends a partition.
    let (batches, most_records) =
        dice.pick(&[(0, 1), (1, 3), (6, 4), (12, 1), (30, 8), (30, 8), (40, 3), (30, 160)]);
    let step = if most_records > 100 { 2 } else { dice.pick(&[1, 30, 100]) };
    let (wrong_clocks, is_compacted, has_transactions) =
        (dice.pick(&[1 << 20, 1500, 10]), dice.one_in(3), dice.one_in(2));
    let legacy_batches = if dice.one_in(6) && log.end == 0 { dice.below(batches + 1) } else { 0 };
    let has_late_records = most_records > 100 && dice.one_in(2);
    let mut clock = dice.int(500);

    for number in 0..batches {
        log.leader_epoch += i32::from(number % 7 == 6);
        if is_compacted && dice.one_in(5) {
            log.end += dice.pick(&[1, 7, 5000, 100_000_000]);
        }
        let (size, count) =
            (dice.pick(&[0, 5, 5, 5, 200, 9000]) / most_records, 1 + dice.below(most_records));
        let is_ahead = has_late_records && (5..25).contains(&number);
        let records = (log.end..).take(count).map(|offset| {
            clock += dice.int(step + 1);
            let timestamp = if dice.one_in(wrong_clocks) {
                dice.pick(&[-1, 0, clock / 2, clock + 900, 1 << 40])
            } else if is_ahead {
                clock + 20_000
            } else {
                clock
            };
            let key =
                if dice.one_in(60) { Some("rare") } else { KEYS[..6].get(dice.below(7)).copied() };
            let value = (!dice.one_in(8)).then(|| vec![dice.pick(b"xyz"); size]);
            Rec { offset, timestamp, key: key.map(Into::into), value, headers: Vec::new() }
        });
        let mut batch = V2::new(records.collect());
        if number < legacy_batches {
            batch
                .records
                .into_iter()
                .for_each(|record| append_legacy(&mut log, u8::from(number > 1), record));
            continue;
        }
        if is_compacted {
            let kept = dice.pick(&[1, 2, 1000]);
            batch.records.retain(|_| dice.one_in(kept));
        }
        if dice.one_in(20) {
            batch.max_timestamp = -1;
        }
        let producer = dice.int(3);
        log.append(if has_transactions && !dice.one_in(3) {
            batch.in_transaction(producer)
        } else {
            batch
        });
        if has_transactions && dice.one_in(2) {
            log.end_transaction(dice.int(3), dice.one_in(2), clock + dice.pick(&[0, 5000]));
        }
    }
    if has_transactions && !dice.one_in(4) {
        (0..3).for_each(|producer| log.end_transaction(producer, dice.one_in(2), clock));
    }
    if is_compacted && dice.one_in(6) {
        log.end += dice.pick(&[1, 100_000]);
    }
    if dice.one_in(4) {
        log.start = some_offset(dice, &log).min(log.bounds().stable_end).max(log.start);
    }
    log
}

fn append_legacy(log: &mut Log, magic: u8, mut record: Rec) {
    if magic == 0 {
        record.timestamp = -1;
    }
    let (bytes, offsets) = (message(magic, 0, &record).into(), record.offset..record.offset + 1);
    log.push(Stored {
        bytes,
        offsets,
        records: vec![record],
        is_control: false,
        transaction: None,
    });
}

pub(super) fn some_offset(dice: &mut Dice<'_>, log: &Log) -> i64 {
    let near = log.batches.get(dice.below(log.batches.len() + 1));
    near.map_or(log.end, |batch| batch.offsets.start) + dice.int(3)
}

/// The offsets on which a caller's filter is at a loss.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trouble {
    period: i64,
    phase: i64,
}

impl Trouble {
    pub(super) fn new(dice: &mut Dice<'_>) -> Self {
        let period = dice.pick(&[1, 3, 20, 20, 150]);
        Self { period, phase: dice.int(period) }
    }

    /// Passes every other record, and gives this verdict on those. With none, it fails there.
    pub(super) fn filter(self, verdict: Option<Verdict>) -> Filter {
        Filter::judge(move |record| match record.offset() % self.period == self.phase {
            true => verdict.clone().ok_or_else(|| "no registry".into()),
            false => Ok(Verdict::Pass),
        })
    }
}

pub(super) fn query(dice: &mut Dice<'_>, logs: &[Log]) -> Query {
    let mut query = if dice.one_in(3) { Query::forward() } else { Query::backward() };
    let partitions = logs[logs.len() - 1].partition as usize + 1;
    let mut sometimes = |times, change: &dyn Fn(Query, &mut Dice<'_>) -> Query| {
        if dice.one_in(times) {
            query = change(query.clone(), dice);
        }
    };
    let limit = |dice: &mut Dice<'_>| dice.pick(&[1, 1, 1, 2, 3, 10, 70, 0]);
    let time = |dice: &mut Dice<'_>| dice.pick(&[300, 1500, 6000]) * dice.int(50) / 50 - 5;
    let position = |dice: &mut Dice<'_>| match dice.below(8) {
        0 => Position::Earliest,
        1 => Position::Latest,
        _ => {
            let log = &logs[dice.below(logs.len())];
            Position::Offset(some_offset(dice, log))
        }
    };

    sometimes(2, &|query, dice| {
        let count = dice.pick(&[1, 1, 1, 2, 3, 9, 0]);
        let query = query.keys((0..count).map(|_| dice.pick(&KEYS)));
        let query = if dice.one_in(2) { query.limit_per_key(limit(dice)) } else { query };
        let query =
            if dice.one_in(5) { query.limit_per_key_in_partition(limit(dice)) } else { query };
        let query =
            if dice.one_in(8) { query.partitioner(dice.pick(&Partitioner::ALL)) } else { query };
        if dice.one_in(8) { query.order_by(|a, b| a.offset().cmp(&b.offset())) } else { query }
    });
    sometimes(2, &|query, dice| query.limit(limit(dice)));
    sometimes(5, &|query, dice| query.limit_per_partition(limit(dice)));
    sometimes(6, &|query, dice| {
        query.partitions([dice.below(partitions) as i32, dice.below(partitions) as i32])
    });
    sometimes(6, &|query, dice| query.start(position(dice)));
    sometimes(6, &|query, dice| query.end(position(dice)));
    sometimes(12, &|query, dice| {
        query.start_in(0, position(dice)).end_in(partitions as i32 - 1, position(dice))
    });
    sometimes(5, &|query, dice| query.since(time(dice)));
    sometimes(4, &|query, dice| {
        query.until(time(dice)).lateness(Duration::from_millis(dice.pick(&[0, 50])))
    });
    sometimes(2, &|query, _| query.any_lateness());
    sometimes(12, &|query, _| query.no_time_lookup());
    sometimes(6, &|query, _| query.filter(Filter::value_contains("x")));
    sometimes(8, &|query, dice| query.filter(Filter::key(dice.pick(&KEYS))));
    sometimes(12, &|query, dice| query.filter(Filter::contains(dice.pick(&["yy", "1008", ""]))));
    sometimes(8, &|query, dice| {
        let [key, text] = [Filter::key(dice.pick(&KEYS)), Filter::value_contains("x")];
        query.filter(match dice.below(4) {
            0 => key.or(text),
            1 => text.or(key),
            2 => key.not(),
            _ => text.not(),
        })
    });
    sometimes(4, &|query, _| query.isolation(Isolation::ReadUncommitted));
    sometimes(2, &|query, dice| query.fetch_size(dice.pick(&[1, 100, 700, 20_000])));
    sometimes(3, &|query, dice| query.memory(dice.pick(&[1, 600, 5000, 100_000])));
    sometimes(16, &|query, dice| query.max_bytes(dice.pick(&[0, 500, 20_000])));
    if query.check().is_ok() { query } else { Query::backward() }
}
