//! The engine against the model: at random, promise by promise, and by what it costs.

mod changing_log;
mod checkpoints;
mod cost;
mod filters;
#[cfg(feature = "index")]
mod index;
mod promises;
#[cfg(feature = "aggregate")]
mod table;

use super::model::{self, Broker, Found, Log, Run, oracle};
use crate::query::Query;

/// `KSEEK_SEEDS=100000 cargo test --release the_engine_agrees` goes further.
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

/// One topic, from each partition's records written `key@timestamp`, one to a batch.
fn topic(partitions: &[&str]) -> Vec<Log> {
    let log = |(records, partition): (&&str, i32)| {
        let mut log = Log::new("t", partition);
        for (key, time) in records.split_whitespace().map(|record| record.split_once('@').unwrap())
        {
            log.write([(key, time.parse().unwrap())]);
        }
        log
    };
    partitions.iter().zip(0..).map(log).collect()
}

/// The (partition, offset)s that answer a query, which must be the same for the oracle, at any
/// size of read and under any whims.
fn answer(logs: &[Log], query: Query) -> Vec<(i32, i64)> {
    let expected = oracle(logs, &query);
    for seed in 0..12 {
        let query = query.clone().fetch_size([1, 300, 1 << 20][seed % 3]);
        let run = Broker::new(logs.to_vec()).with_whims(seed as u64).run(query);
        assert!(run.error.is_none() && run.found == expected, "{run:?}, not {expected:?}");
    }
    places(&expected)
}

fn places(found: &[Found]) -> Vec<(i32, i64)> {
    found.iter().map(|&(_, partition, offset)| (partition, offset)).collect()
}

/// A run on a broker with no whims.
fn run(logs: &[Log], query: Query) -> Run {
    Broker::new(logs.to_vec()).run(query)
}
