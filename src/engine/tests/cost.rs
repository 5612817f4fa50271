//! What answers cost in round trips, reads, bytes and memory.

use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::time::Duration;

use super::{ModelBroker, ModelLog, ScanOutcome, run, topic};
use crate::bounds::Bounds;
use crate::engine::{Chunk, Need, Reply, TopicLayout, sink};
use crate::limits::MIB;
use crate::query::{Filter, Partitioner, Query};
use crate::stats::Monitor;

const RECORDS: i64 = 120_000;

/// A topic of 120 MB in 16 partitions, with one record for each millisecond.
pub(super) static ORDERS: LazyLock<Vec<ModelLog>> = LazyLock::new(|| orders(16, RECORDS));

/// A topic with one record for each millisecond. Most keys are `order_TIME`. The key `age_N` is
/// written N milliseconds before the end, in the partition that murmur2 chooses. The key
/// `stray_4500` follows `age_4500`, in a partition that no partitioner chooses for it.
pub(super) fn orders(partitions: i32, records: i64) -> Vec<ModelLog> {
    let count = NonZeroU32::new(partitions as u32).unwrap();
    let mut keys = vec![Vec::new(); partitions as usize];
    for time in 0..records {
        let (key, partition) = match records - time {
            age @ (10 | 4500 | 45_000) => {
                let key = format!("age_{age}");
                (key.clone(), Partitioner::Murmur2.partition(key, count))
            }
            4499 => {
                let is_stray = |it: &i32| {
                    Partitioner::ALL
                        .iter()
                        .all(|partitioner| partitioner.partition("stray_4500", count) != *it)
                };
                ("stray_4500".into(), (0..partitions).find(is_stray).unwrap_or(0))
            }
            _ => (format!("order_{time}"), time as i32 % partitions),
        };
        keys[partition as usize].push((key, time));
    }
    let log = |(keys, partition): (Vec<_>, i32)| {
        let mut log = ModelLog::new("orders", partition);
        for batch in keys.chunks(7) {
            log.append(log.batch(batch.to_vec(), 975));
        }
        log
    };
    keys.into_iter().zip(0..).map(log).collect()
}

/// Looks up a key's latest record, and checks that it is found unless the key is `absent`.
fn get(logs: &[ModelLog], key: &str) -> ScanOutcome {
    let run = run(logs, Query::backward().key(key).limit(1));
    assert_eq!((run.found.len(), run.error.is_none()), (usize::from(key != "absent"), true));
    run
}

/// The ratio of the bytes that a scan of [`ORDERS`] read to the size of this many of its records.
fn overhead(run: &ScanOutcome, records: i64) -> f64 {
    let all: usize = ORDERS.iter().map(|log| log.size_from(0)).sum();
    run.bytes as f64 / (all as f64 * records as f64 / RECORDS as f64)
}

#[test]
fn a_look_up_reads_little_more_than_what_is_newer_than_its_key() {
    for (key, age, most) in [
        ("age_4500", 4500, 1.5),
        ("age_45000", 45_000, 1.25),
        ("stray_4500", 4500, 3.0),
        ("absent", RECORDS, 1.05),
    ] {
        let overhead = overhead(&get(&ORDERS, key), age);
        assert!(overhead <= most, "{key}: {overhead}");
    }
}

#[test]
fn the_cost_of_a_key_follows_its_age_and_not_the_length_of_the_log() {
    let long = get(&ORDERS, "age_4500");
    let short = get(&orders(16, RECORDS / 10), "age_4500");
    assert_eq!((long.rounds, long.reads), (short.rounds, short.reads));
    assert!(long.bytes.abs_diff(short.bytes) < long.bytes / 20);
}

/// A real client makes two more round trips before the engine's first.
#[test]
fn a_recent_key_or_the_tail_takes_five_rounds_however_many_partitions() {
    assert!(get(&ORDERS, "age_4500").rounds <= 5);
    for partitions in [1, 16, 256, 1000] {
        let logs = orders(partitions, 20_000);
        assert!(get(&logs, "age_10").rounds <= 5, "{partitions}");
        for query in [Query::backward().limit(10), Query::backward().limit_per_partition(10)] {
            assert_eq!(run(&logs, query).rounds, 2, "{partitions}");
        }
    }
}

#[test]
fn ten_thousand_keys_cost_what_one_absent_key_does() {
    let keys = (0..10_000).map(|n| format!("order_{}", n * 13));
    let many = run(&ORDERS, Query::backward().keys(keys).limit_per_key(1));
    assert!(many.found.len() > 9000 && overhead(&many, RECORDS) <= 1.05);
}

#[test]
fn keys_whose_matches_outgrow_the_memory_get_further_passes() {
    let logs = orders(2, 2000);
    let query = Query::backward().keys((0..1900).map(|n| format!("order_{n}"))).limit_per_key(1);
    let roomy = run(&logs, query.clone());
    let tight = run(&logs, query.memory(MIB / 2));
    assert!(roomy.found.len() == 1900 && tight.found == roomy.found);
    assert!(roomy.peak_bytes > 3 * MIB / 2 && tight.peak_bytes <= MIB, "{}", tight.peak_bytes);
}

#[test]
fn a_partition_that_has_met_its_limit_is_read_no_further() {
    let mut logs = orders(2, 20_000);
    logs[0].write([("k", 50_000)]);
    let run = run(&logs, Query::backward().key("k").limit_per_partition(1));
    assert!(run.found.len() == 1 && run.bytes < logs[1].size_from(0) + 2 * MIB, "{}", run.bytes);
}

#[test]
fn keys_that_are_all_recent_share_a_threshold() {
    let keys = (1..200).map(|n| format!("order_{}", RECORDS - 11 * n));
    let many = run(&ORDERS, Query::backward().keys(keys).limit_per_key(1));
    assert!(many.found.len() == 199 && many.bytes < 8 * MIB, "{}", many.bytes);
}

#[test]
fn reading_everything_reads_it_once_within_the_memory_budget() {
    for query in [Query::forward(), Query::backward()] {
        let roomy = run(&ORDERS, query.clone());
        assert_eq!(roomy.found.len() as i64, RECORDS);
        assert!(
            overhead(&roomy, RECORDS) <= 1.06 && roomy.peak_bytes <= 40 * MIB,
            "{} {}",
            overhead(&roomy, RECORDS),
            roomy.peak_bytes
        );
        let tight = run(&ORDERS, query.memory(2 * MIB));
        assert!(
            tight.found == roomy.found && tight.peak_bytes <= 2 * MIB + 16 * 20_000,
            "{}",
            tight.peak_bytes
        );
    }
}

#[test]
fn a_window_of_time_costs_what_it_holds() {
    for query in [Query::forward(), Query::backward()] {
        let window = run(
            &ORDERS,
            query.clone().since(20_000).until(50_000).lateness(Duration::from_secs(10)),
        );
        // Each partition also reads the margin for lateness, and a thousand records past it.
        assert!(window.found.len() == 30_000 && overhead(&window, 30_000 + 10_000 + 16_000) <= 1.4);
        let future = run(&ORDERS, query.since(RECORDS));
        assert!(future.found.is_empty() && future.bytes < MIB);
    }
}

#[test]
fn a_search_gives_its_newest_match_long_before_it_ends() {
    let mut broker = ModelBroker::new(ORDERS.clone());
    broker.between_steps = Box::new(|_, run| assert!(run.bytes < 30 * MIB || run.found.len() == 1));
    let query = Query::backward().filter(Filter::custom(|record| record.key() == Some(b"age_10")));
    assert_eq!(broker.run(query).found.len(), 1);
}

#[test]
fn a_short_chunk_with_a_match_is_completed_before_other_partitions_are_read() {
    let key_partition = Partitioner::Murmur2.partition("k", NonZeroU32::new(8).unwrap());
    let log = |partition| {
        let mut log = ModelLog::new("t", partition);
        for time in 0..1000 {
            let key = if (partition, time) == (key_partition, 988) { "k" } else { "other" };
            log.append(log.batch([(key, time)], 2100));
        }
        log
    };
    let run = get(&Vec::from_iter((0..8).map(log)), "k");
    assert!(run.bytes <= 5 * MIB, "{}", run.bytes);
}

#[test]
fn a_look_up_shows_its_best_hit_to_the_monitor() {
    let monitor = get(&ORDERS, "age_10").monitor.unwrap();
    assert_eq!(monitor.best().unwrap().key(), Some(&b"age_10"[..]));
}

#[test]
fn batches_that_are_wholly_too_early_are_not_opened() {
    let logs = topic(&["a@100 a@1 a@2 a@3 a@101"]);
    let stats = run(&logs, Query::forward().since(50)).monitor.unwrap().stats();
    assert_eq!((stats.batches_skipped(), stats.records_examined()), (3, 2));
}

#[test]
fn a_partition_that_ends_before_the_threshold_is_not_read_again() {
    let mut logs = orders(2, 20_000);
    logs[0].write([("k", 50_000)]);
    assert!(get(&logs, "k").bytes < MIB);
}

#[test]
fn only_the_partitioner_that_a_topic_uses_keeps_its_head_start() {
    let count = NonZeroU32::new(16).unwrap();
    for partitioner in Partitioner::ALL {
        let mut logs = Vec::from_iter((0..16).map(|partition| ModelLog::new("orders", partition)));
        for time in 0..40_000 {
            let key = format!("order_{time}");
            let log = &mut logs[partitioner.partition(&key, count) as usize];
            log.append(log.batch(vec![(key, time)], 100));
        }
        // The key is beyond the first read. Each head start reads about a tenth more.
        let run = get(&logs, "order_24000");
        let newer = logs.iter().map(|log| log.size_from(0)).sum::<usize>() / 10 * 4;
        assert!(run.bytes < newer / 100 * 127, "{partitioner:?}: {} of {newer}", run.bytes);
    }
}

#[test]
fn a_long_forward_scan_of_one_partition_overlaps_its_reads() {
    let logs = orders(1, 60_000);
    let run = ModelBroker::new(logs.clone()).fold(Query::forward());
    assert_eq!(run.found.len(), 60_000);
    assert!(2 * run.rounds < run.reads, "{} reads in {} rounds", run.reads, run.rounds);
    assert!(run.bytes < logs[0].size_from(0) / 20 * 21);
}

#[test]
fn the_next_forward_read_is_planned_before_the_last_chunk_is_decoded() {
    let log = &ORDERS[0];
    let layout = TopicLayout::new("orders".into(), vec![0]);
    let mut engine = crate::engine::Engine::new(
        Query::forward(),
        sink::records(),
        crate::source::MAKE_SKIP_INDEX,
        &[layout],
        Monitor::new(),
    )
    .unwrap();
    engine.plan().unwrap();
    engine.handle_bounds(0, Bounds::new(0, 0, log.end, log.end)).unwrap();

    let bytes = log.bytes();
    let mut decoder = crate::batch::BatchDecoder::new();
    for is_first in [true, false] {
        let Some(Need::Read(read)) = engine.plan().unwrap().pop() else { panic!("no read") };
        let from = bytes.len() - log.size_from(read.window.start);
        let bytes = bytes[from..from + read.max_bytes].to_vec().into();
        let reply = Reply::Chunk(Chunk { bytes, ..Chunk::default() });
        let (receipt, job) = engine.set_up_job(&read).receive(read, reply);
        engine.handle_receipt(receipt).unwrap();
        // The first job must return, so that the engine learns the bytes per offset.
        if is_first {
            engine.handle_job_result(job.unwrap().run(&mut decoder)).unwrap();
        }
    }
    assert!(matches!(engine.plan().unwrap()[..], [Need::Read(_)]) && engine.has_item());
}

#[test]
fn an_empty_range_is_not_read() {
    let mut logs = topic(&["a@1 a@2"]);
    logs[0].start = 2;
    assert_eq!(run(&logs, Query::backward().limit(10)).reads, 0);
}

#[test]
fn a_hundred_records_over_a_hundred_million_offsets_take_few_reads() {
    let mut log = ModelLog::new("t", 0);
    for time in 0..100 {
        log.end = time * 1_000_000;
        log.write([("k", time)]);
    }
    for query in [Query::forward(), Query::backward()] {
        let run = run(&[log.clone()], query);
        assert!(run.found.len() == 100 && run.reads <= 12, "{}", run.reads);
    }
}

#[test]
fn a_gap_costs_reads_in_the_logarithm_of_its_width() {
    let mut log = orders(1, 20_000).remove(0);
    log.end += 100_000_000;
    log.write([("last", 20_000)]);
    let run = run(&[log], Query::backward().limit(2));
    assert!(run.found[1].2 == 19_999 && run.reads <= 40, "{}", run.reads);
}

#[test]
fn records_that_grow_large_do_not_make_the_tail_expensive() {
    let mut log = orders(1, 100).remove(0);
    for time in 0..400 {
        log.append(log.batch([(format!("large_{time}"), time)], 100_000));
    }
    let run = get(&[log], "large_398");
    assert!(run.bytes <= 4 * MIB, "{}", run.bytes);
}

#[test]
fn a_fold_reads_everything_once_and_holds_only_what_is_in_flight() {
    let run = ModelBroker::new(ORDERS.clone()).fold(Query::forward());
    assert_eq!(run.found.len() as i64, RECORDS);
    assert!(overhead(&run, RECORDS) <= 1.02 && run.peak_bytes <= 17 * MIB, "{}", run.peak_bytes);
}

#[test]
fn ten_times_the_partitions_and_records_take_no_more_rounds() {
    let rounds = |partitions| {
        let logs = orders(partitions, 60 * i64::from(partitions));
        run(&logs, Query::forward().memory(20_000 * partitions as usize)).rounds
    };
    let few = rounds(100);
    let many = rounds(1000);
    assert!(many <= 2 * few, "{few}, {many}");
}

#[test]
fn a_busy_partition_is_followed_in_large_reads_among_idle_ones() {
    let mut broker =
        ModelBroker::new((0..2000).map(|partition| ModelLog::new("orders", partition)).collect());
    broker.between_steps = Box::new(|logs, run| {
        if run.rounds == 3 {
            logs[0] = ORDERS[0].clone();
        }
    });
    let run = broker.run(Query::forward().follow().limit(7000));
    assert!(run.found.len() == 7000 && run.rounds <= 20, "{}", run.rounds);
}

#[test]
fn many_keys_come_with_no_pause_between_them() {
    let keys = (0..2000).map(|n| format!("order_{n}"));
    let run = run(&orders(4, 1500), Query::backward().keys(keys.rev()).limit_per_key(1));
    assert!(run.found.len() == 1499 && run.pauses <= 1, "{}", run.pauses);
}
