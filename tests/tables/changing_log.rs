//! A log that is written and compacted between two reads.

use std::sync::Arc;

use kseek::Query;
use kseek::search::{ArrowOptions, ErrorKind, Search, SearchEvent, SplitOptions, Uncertainty};
use serde_json::json;

use crate::support::{Log, Rec, column};

/// Writes records that are given as `key@offset`. A key in capitals has a new field.
fn write(log: &Log, records: &str) {
    let record = |text: &str| {
        let (key, offset) = text.split_once('@').unwrap();
        let value = if key == key.to_lowercase() { r#"{"a":1}"# } else { r#"{"new":1}"# };
        Rec::new(offset.parse().unwrap(), 0, key.to_lowercase(), value)
    };
    log.write(0, &Vec::from_iter(records.split(' ').map(record)));
}

fn log(records: &str) -> Log {
    let log = Log::new();
    write(&log, records);
    log
}

fn offsets(search: &Search) -> Vec<i64> {
    search.read().unwrap().map(|record| record.unwrap().offset()).collect()
}

#[test]
fn records_that_come_between_the_passes_are_left_for_the_next_run() {
    let log = log("a@0 b@2 c@3");
    let mut batches = log.arrow(ArrowOptions::new());
    write(&log, "a@0 b@2 c@3 A@4");
    assert_eq!(batches.by_ref().map(|it| it.unwrap().num_rows()).sum::<usize>(), 3);
    assert_eq!(batches.summary().checkpoint().unwrap().next_offset("t", 0), Some(4));
}

#[test]
fn a_key_that_the_cleaner_moves_between_the_passes_is_not_missed() {
    let log = log("a@0 b@1 c@2");
    let batches = log.arrow(ArrowOptions::new());
    write(&log, "a@0 c@2 b@3");
    assert_eq!(column(batches, "key"), json!(["a", "c", "b"]));
}

#[test]
fn a_moved_key_with_other_types_makes_the_answer_uncertain() {
    let log = log("a@0 b@1 c@2");
    let batches = log.arrow(ArrowOptions::new());
    write(&log, "a@0 c@2 B@3");
    let error = batches.last().unwrap().unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Incomplete);
    assert_eq!(error.uncertainty(), Some(Uncertainty::ChangedBetweenPasses));
}

#[test]
fn fixed_ends_give_the_same_records_until_one_is_removed() {
    let log = log("a@0 b@1 c@2");
    let search = log.search();
    assert_eq!(search.fix_ends().unwrap().partitions()[0].range(), 0..3);
    write(&log, "a@0 b@1 c@2 b@3");
    assert_eq!(search.count().unwrap().certain().unwrap(), 3);
    assert_eq!(offsets(&search), [0, 1, 2]);
    assert_eq!(offsets(&search), [0, 1, 2]);
    write(&log, "a@0 c@2 b@3");
    assert_eq!(offsets(&search), [0, 2, 3]);
    assert_eq!(search.describe().unwrap().certain().unwrap().records(), 3);
    write(&log, "a@0");
    assert!(search.read().unwrap().any(|record| record.is_err()));
}

#[test]
fn a_first_read_that_meets_a_gap_reads_on_and_later_ones_end_where_it_did() {
    let log = log("a@0 b@1 c@2");
    let search = log.search();
    search.fix_ends().unwrap();
    write(&log, "a@0 c@2 b@3");
    assert_eq!(offsets(&search), [0, 2, 3]);
    write(&log, "a@0 c@2 b@3 d@4");
    assert_eq!(offsets(&search), [0, 2, 3]);
}

#[test]
fn counts_snapshots_and_tasks_have_the_records_of_the_first_read() {
    for is_table in [false, true] {
        let log = log("a@0 b@2 c@3");
        let open = || log.search_with(|it| if is_table { it.table() } else { it });
        let search = open();
        search.fix_ends().unwrap();
        assert_eq!(search.count().unwrap().certain().unwrap(), 3);
        let snapshot = search.snapshot().unwrap().to_string();
        let check = |expected: &[i64]| {
            let copy = open();
            copy.restore(snapshot.parse().unwrap()).unwrap();
            assert_eq!(copy.count().unwrap().certain().unwrap(), expected.len() as u64);
            assert_eq!(offsets(&copy), expected);
            let of_task = |task| {
                offsets(&log.search_with(|it| if is_table { it.table() } else { it }.task(task)))
            };
            let tasks = search.split(SplitOptions::new(2)).unwrap();
            assert_eq!(Vec::from_iter(tasks.into_iter().flat_map(of_task)), expected);
        };
        write(&log, "a@0 b@2 c@3 b@4 d@5");
        assert_eq!(search.count().unwrap().certain().unwrap(), 3);
        check(&[0, 2, 3]);
        write(&log, "a@0 c@3 b@4 d@5");
        check(&[0, 3, 4, 5]);
    }
}

#[test]
fn a_table_is_collected_once_for_both_passes() {
    let log = log("a@0 b@2 a@3");
    let batches = log.search_with(|it| it.table()).arrow(ArrowOptions::new()).unwrap();
    write(&log, "a@3 B@4");
    assert_eq!(column(batches, "offset"), json!([2, 3]));
}

#[test]
fn an_uncertain_first_pass_fixes_the_ends_or_fails_at_once() {
    let values = [r#"{"a":1}"#, r#"{"a":"x"}"#, r#"{"a":1,"new":1}"#];
    let records = Vec::from_iter((0..).zip(values).map(|(at, it)| Rec::new(at, 0, "k", it)));
    let arrow = |query| {
        let (log, records) = (Arc::new(Log::new()), records.clone());
        log.write(0, &records[..2]);
        let written = log.clone();
        let append = move |event: SearchEvent<'_>| {
            if let SearchEvent::ScanFinished(_) = event {
                written.write(0, &records);
            }
        };
        let search = log.search_with(|it| it.query(query).jq(".value.a + 1 > 0").on_event(append));
        search.arrow(ArrowOptions::new())
    };
    let mut batches = arrow(Query::forward().lenient()).unwrap();
    assert_eq!(batches.by_ref().map(|it| it.unwrap().num_rows()).sum::<usize>(), 1);
    assert!(!batches.summary().is_certain());
    let error = arrow(Query::forward()).unwrap_err();
    assert!(error.to_string().contains("cannot judge the record at offset 1"), "{error}");
}
