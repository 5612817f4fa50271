//! Tests of the engine on simulated logs: random cases checked against the oracle, and helpers for
//! the examples in the submodules.

mod changing_log;
mod checkpoints;
mod cost;
mod filters;
#[cfg(feature = "index")]
mod index;
mod promises;
#[cfg(feature = "aggregate")]
mod table;

use super::model::{self, ModelBroker, ModelLog, RecordId, ScanOutcome, oracle};
use crate::query::Query;

/// For more cases, run `KSEEK_SEEDS=100000 cargo test --release the_engine_agrees`.
#[test]
fn the_engine_agrees_with_the_oracle() {
    for seed in 0..seeds() {
        model::check(&[], seed);
    }
}

#[test]
fn no_key_is_lost_while_the_logs_change() {
    for seed in 0..2 * seeds() {
        model::check_live(seed);
    }
}

fn seeds() -> u64 {
    std::env::var("KSEEK_SEEDS").map_or(600, |seeds| seeds.parse().unwrap())
}

/// Builds the logs of a topic `t`. Each string lists one partition's records as `key@timestamp`,
/// and each record gets its own batch.
fn topic(partitions: &[&str]) -> Vec<ModelLog> {
    let log = |(records, partition): (&&str, i32)| {
        let mut log = ModelLog::new("t", partition);
        for (key, time) in records.split_whitespace().map(|record| record.split_once('@').unwrap())
        {
            log.write([(key, time.parse().unwrap())]);
        }
        log
    };
    partitions.iter().zip(0..).map(log).collect()
}

/// The partition and offset of each record in a query's answer. Panics unless the engine agrees
/// with the oracle at several fetch sizes and under random broker behaviour.
fn answer(logs: &[ModelLog], query: Query) -> Vec<(i32, i64)> {
    let expected = oracle(logs, &query);
    for seed in 0..12 {
        let query = query.clone().fetch_size([1, 300, 1 << 20][seed % 3]);
        let run = ModelBroker::new(logs.to_vec()).with_random_behaviour(seed as u64).run(query);
        assert!(run.error.is_none() && run.found == expected, "{run:?}, not {expected:?}");
    }
    positions(&expected)
}

/// The partition and offset of each record.
fn positions(found: &[RecordId]) -> Vec<(i32, i64)> {
    found.iter().map(|&(_, partition, offset)| (partition, offset)).collect()
}

/// Runs a query on a broker that answers every request in order and in full.
fn run(logs: &[ModelLog], query: Query) -> ScanOutcome {
    ModelBroker::new(logs.to_vec()).run(query)
}
