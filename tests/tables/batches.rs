//! Where batches end, and what they hold when several threads build them.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use kseek::Query;
use kseek::search::{ArrowOptions, Description, ErrorKind, RecordBatches};
use serde_json::{Value, json};

use crate::support::{Log, Rec, fields, rows};

const MIB: usize = 1 << 20;

/// About 20 MiB in three partitions. Each record's timestamp is its place in the answer.
fn large_log(value: impl Fn(i64) -> Value) -> Log {
    let log = Log::new();
    let padding = "x".repeat(5000);
    for partition in 0..3 {
        let record = |offset| {
            let place = 3 * offset + i64::from(partition);
            let text = format!(r#"{{"n":{place},"pad":"{padding}","v":{}}}"#, value(place));
            Rec::new(offset, place, "k", text)
        };
        log.write(partition, &Vec::from_iter((0..1400).map(record)));
    }
    log
}

fn places(batch: &RecordBatch) -> Vec<i64> {
    batch["value"].as_struct()["n"].as_primitive::<Int64Type>().values().to_vec()
}

fn description_of(log: &Log) -> Description {
    log.search().describe().unwrap().certain().unwrap()
}

fn arrow(log: &Log, query: Query, description: &Description) -> RecordBatches {
    let options = ArrowOptions::new().description(description.clone());
    log.search_with(|it| it.query(query)).arrow(options).unwrap()
}

fn wide() -> Value {
    Value::from_iter((0..1000).map(|n| (format!("f{n}"), n)))
}

#[test]
fn batches_are_in_order_and_end_at_the_same_rows_whatever_the_tuning() {
    // The rows of the middle part are several times as large as their records.
    let log = large_log(|place| match place {
        0 => json!([wide()]),
        1500..2500 => json!([null, null]),
        _ => json!([]),
    });
    let description = description_of(&log);
    let batches =
        |query| Vec::from_iter(arrow(&log, query, &description).map(|it| places(&it.unwrap())));
    let expected = batches(Query::forward().threads(0));
    assert!(expected.len() > 6, "{}", expected.len());
    assert_eq!(expected.concat(), Vec::from_iter(0..4200));
    assert_eq!(batches(Query::forward().threads(4).fetch_size(60_000)), expected);
    assert_eq!(batches(Query::forward().threads(2).memory(16 * MIB)), expected);
}

#[test]
fn an_error_follows_exactly_the_rows_before_it() {
    let description = description_of(&large_log(|_| json!(1)));
    let log = large_log(|place| if matches!(place, 2000 | 3000) { json!("one") } else { json!(1) });
    let mut batches = arrow(&log, Query::forward().threads(4), &description);
    let mut items = Vec::from_iter(batches.by_ref());
    let error = items.pop().unwrap().unwrap_err();
    assert_eq!(error.context(), Some("topic t, partition 2, offset 666"));
    assert_eq!(*error.kind(), ErrorKind::NotAsDescribed);
    assert!(items.iter().flat_map(|it| places(it.as_ref().unwrap())).eq(0..2000));
    assert!(batches.next().is_none() && batches.summary().checkpoint().is_err());
}

#[test]
fn a_batch_has_many_rows_if_the_large_part_of_their_records_is_not_wanted() {
    let log = large_log(|_| json!(1));
    for search in [log.search(), log.search_with(|it| it.key("k"))] {
        let batches = search.arrow(fields("offset,key")).unwrap();
        assert_eq!(Vec::from_iter(batches.map(|it| it.unwrap().num_rows())), [4200]);
    }
}

#[test]
fn a_record_that_is_larger_than_a_batch_ends_one() {
    let large = "x".repeat(5 * MIB);
    let log = Log::of(["a", &large, &large, "b", "c"]);
    for options in [ArrowOptions::new(), ArrowOptions::new().raw()] {
        let batches = Vec::from_iter(log.arrow(options).map(Result::unwrap));
        assert_eq!(Vec::from_iter(batches.iter().map(RecordBatch::num_rows)), [1, 1, 1, 2]);
        assert!(batches[0].get_array_memory_size() < MIB);
    }
}

#[test]
fn there_is_no_checkpoint_until_the_last_batch_has_been_taken() {
    let log = large_log(|_| json!(1));
    let mut batches = arrow(&log, Query::forward().threads(8), &description_of(&log));
    let mut rows = 0;
    while rows < 4200 {
        assert!(batches.summary().checkpoint().is_err(), "after {rows} rows");
        rows += batches.next().unwrap().unwrap().num_rows();
    }
    assert!(batches.next().is_none() && batches.summary().checkpoint().is_ok());
}

#[test]
fn a_row_that_is_refused_half_way_leaves_nothing_in_its_batch() {
    let record = |last: Value| json!({"l": [{"s": "a", "n": null}, null], "o": null, "z": last});
    let mut values = vec![json!({"l": [{"n": 1}], "o": {"b": true}})];
    values.extend(vec![record(json!(1)); 20]);
    let good = Log::of(values.iter().map(Value::to_string));
    values.push(record(json!(0.5)));
    let bad = Log::of(values.iter().map(Value::to_string));

    let mut batches = arrow(&bad, Query::forward(), &description_of(&good));
    assert_eq!(rows(batches.next()), rows(good.arrow(ArrowOptions::new())));
    let error = batches.next().unwrap().unwrap_err();
    assert!(error.message().ends_with("'value.z' is the double '0.5', and its type is int64"));
}

#[test]
fn nulls_count_towards_the_size_of_a_batch_and_of_a_row() {
    let mut values = vec![json!({ "a": wide(), "l": [wide()] }).to_string()];
    values.extend(vec!["{}".to_owned(); 999]);
    let sizes = |values: &[String]| {
        Vec::from_iter(Log::of(values).arrow(ArrowOptions::new()).map(|it| it.unwrap().num_rows()))
    };
    let rows = sizes(&values);
    assert!(rows.iter().sum::<usize>() == 1000 && rows.iter().all(|&rows| rows < 300), "{rows:?}");

    // A row that is larger than a batch gets one of its own.
    values[1] = json!({ "l": vec![(); 1000] }).to_string();
    assert_eq!(sizes(&values[..4]), [1, 1, 2]);

    values[1] = json!({ "l": vec![(); 20_000] }).to_string();
    let error = Log::of(&values).arrow(ArrowOptions::new()).last().unwrap().unwrap_err();
    assert_eq!(error.message(), "as a row, the record takes more than the memory limit");
}
