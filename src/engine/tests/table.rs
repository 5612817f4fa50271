//! Table queries, whose answer is each key's latest record.

use super::{ModelBroker, ModelLog, answer, positions, run, topic};
use crate::query::{Filter, Query};

fn table() -> Query {
    Query::forward().latest_per_key()
}

#[test]
fn the_offset_decides_inside_a_partition_and_the_timestamp_between_them() {
    let logs = topic(&["a@100 a@10 b@7 c@3", "a@50 b@7"]);
    assert_eq!(answer(&logs, table()), [(0, 3), (1, 0), (1, 1)]);
    assert_eq!(answer(&logs, table().until(20)), [(1, 1), (0, 1), (0, 3)]);
}

#[test]
fn filters_apply_to_the_latest_alone() {
    let early = Filter::custom(|record| record.timestamp() < Some(3));
    assert_eq!(answer(&topic(&["a@1 b@2 a@3"]), table().filter(early)), [(0, 1)]);
}

#[test]
fn null_keys_are_counted_and_left_out() {
    let mut log = ModelLog::new("t", 0);
    let mut batch = log.batch([("", 1), ("", 2), ("", 3)], 0);
    batch.records[1].key = None;
    batch.records[2].key = None;
    log.append(batch);
    let run = run(&[log], table());
    assert_eq!((positions(&run.found), run.summary.null_keys()), (vec![(0, 0)], 2));
}

#[test]
fn keys_that_outgrow_the_memory_give_the_same_table() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut logs = topic(&["", "", ""]);
    for _ in 0..300 {
        let records: Vec<_> =
            (0..20).map(|_| (random.u32(..2500).to_string(), random.i64(..99))).collect();
        logs[random.usize(..3)].write(records);
    }
    let roomy = run(&logs, table()).found;
    assert!(roomy.len() > 2000 && run(&logs, table().memory(1)).found == roomy);
}

#[test]
fn a_key_that_is_compacted_away_ahead_of_the_first_pass_is_found_where_it_went() {
    let mut broker = ModelBroker::new(topic(&["a@1 b@2"]));
    broker.between_steps = Box::new(|logs, run| {
        if run.rounds == 1 && logs[0].end == 2 {
            logs[0].write([("a", 3)]);
            logs[0].compact_away(0);
        }
    });
    assert_eq!(positions(&broker.run(table()).found), [(0, 1), (0, 2)]);
}

#[test]
fn the_topic_is_read_once_and_nothing_can_take_a_chosen_record_away() {
    let logs = topic(&["a@1 b@2 c@3 a@4"]);
    let mut broker = ModelBroker::new(logs.clone());
    broker.between_steps = Box::new(|logs, run| {
        if !run.found.is_empty() {
            logs[0].start = logs[0].end;
        }
    });
    let run = broker.run(table().memory(1));
    assert_eq!((positions(&run.found), run.error.is_none()), (vec![(0, 1), (0, 2), (0, 3)], true));
    assert_eq!(super::run(&logs, table()).bytes, logs[0].size_from(0));
}

#[test]
fn a_whole_table_can_be_resumed_and_part_of_one_cannot() {
    let logs = topic(&["a@1 b@2 a@3"]);
    assert_eq!(run(&logs, table()).summary.checkpoint().unwrap().next_offset("t", 0), Some(3));
    assert!(run(&logs, table().limit(1)).summary.checkpoint().is_err());
}
