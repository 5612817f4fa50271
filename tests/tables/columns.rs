//! Which columns there are, and the options that choose them.

use std::task::Poll;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMillisecondType;
use kseek::search::{ArrowOptions, Description, ErrorKind, RecordBatches};
use serde_json::json;

use crate::support::{Log, Rec, column, fields, rows, types};

fn orders() -> Log {
    let header = |name: &[u8], value: Option<&str>| (name.to_vec(), value.map(Vec::from));
    let headers = vec![header(b"a", Some("1")), header(b"\xff", None), header(b"a", Some(""))];
    let log = Log::new();
    log.write(
        0,
        &[
            Rec {
                headers,
                ..Rec::new(0, 1000, "k", r#"{"id":1,"user":{"first name":"Ann"},"l":[7]}"#)
            },
            Rec { key: None, ..Rec::new(1, -1, "", r#"{"id":2}"#) },
        ],
    );
    log
}

#[test]
fn the_default_columns_keep_nulls_and_repeats() {
    let log = orders();
    let batches = log.arrow(ArrowOptions::new());
    assert_eq!(
        types(&batches),
        "topic: Utf8, partition: Int32, offset: Int64, timestamp: Timestamp(ms, \"UTC\"), key: Utf8, \
         value: {id: Int64, user: {first name: Utf8}, l: [Int64]}, headers: [{key: Utf8, value: Utf8}]"
    );
    let batches = Vec::from_iter(batches);
    let times = batches[0].as_ref().unwrap().column(3).as_primitive::<TimestampMillisecondType>();
    assert_eq!(Vec::from_iter(times), [Some(1000), None]);
    let rows = rows(batches);
    assert_eq!(
        rows[0]["headers"],
        json!([{"key": "a", "value": "1"}, {"key": "\\xff", "value": null}, {"key": "a", "value": ""}])
    );
    assert_eq!(
        rows[1],
        json!({"topic": "t", "partition": 0, "offset": 1, "key": null, "headers": [],
               "value": {"id": 2, "user": null, "l": null}})
    );
}

#[test]
fn raw_batches_have_the_stored_bytes() {
    let log = orders();
    let batches = log.arrow(ArrowOptions::new().raw());
    assert!(batches.description().is_none());
    assert!(
        types(&batches)
            .ends_with("key: Binary, value: Binary, headers: [{key: Utf8, value: Binary}]")
    );
    assert_eq!(column(batches, "key"), json!(["6b", null]));
    let error = log.search().arrow(fields("/id").raw()).unwrap_err();
    assert_eq!(error.message(), "a raw value is only bytes, and has no field /id");
}

#[test]
fn flat_columns_have_names_for_sql() {
    let log = orders();
    let batches = log.arrow(fields("offset,/user/first name,/l/0,header:a,/offset,key:/x,/0"));
    assert_eq!(
        rows(batches)[0],
        json!({"offset": 0, "user_first_name": "Ann", "l_0": 7, "header_a": "", "offset_2": null,
               "key_x": null, "_0": null, "key_bytes": "6b", "key_error": "it is plain text"})
    );
}

#[test]
fn only_the_wanted_columns_are_built() {
    let log = orders();
    let options = ArrowOptions::new().columns(["value", "offset"]).value_fields(["l", "id"]);
    let batches = log.arrow(options);
    assert_eq!(types(&batches), "value: {l: [Int64], id: Int64}, offset: Int64");
    assert_eq!(rows(batches)[0], json!({"value": {"l": [7], "id": 1}, "offset": 0}));
    let batch = log.arrow(ArrowOptions::new().columns([""; 0])).next().unwrap().unwrap();
    assert_eq!((batch.num_columns(), batch.num_rows()), (0, 2));
    let error = log.search().arrow(ArrowOptions::new().columns(["valeu"])).unwrap_err();
    assert_eq!(error.message(), "there is no column named 'valeu'");
}

#[test]
fn chosen_columns_tell_a_value_that_is_set_apart_from_a_tombstone() {
    let log = Log::of([r#"{"a":1}"#, r#"{"a":2}"#, "oops"]);
    let chosen = |names: &[&str]| log.arrow(ArrowOptions::new().columns(names.iter().copied()));
    assert_eq!(
        rows(chosen(&["value", "offset"]))[2],
        json!({"value": null, "offset": 2, "value_error": "it is plain text"})
    );
    assert_eq!(types(&chosen(&["key", "offset"])), "key: Utf8, offset: Int64");
    assert_eq!(types(&chosen(&["value_bytes", "value"])), "value_bytes: Binary, value: {a: Int64}");
    assert_eq!(types(&chosen(&["value_error", "value"])), "value_error: Utf8, value: {a: Int64}");
    assert_eq!(
        types(&log.arrow(fields("key:/x,/a").columns(["a", "key_x"]))),
        "a: Int64, key_x: Utf8, key_error: Utf8, value_error: Utf8"
    );
}

#[test]
fn a_record_that_does_not_fit_a_saved_description_is_an_error() {
    let first = r#"{"a":1,"b":[{"c":0.5}]}"#;
    let saved = Log::of([first]).search().describe().unwrap().certain().unwrap().to_json();
    for (value, problem) in [
        (r#"{"a":"1"}"#, r#"'value.a' is the string '"1"', and its type is int64"#),
        (r#"{"z":1}"#, "'value' has the new field 'z'"),
        (r#"{"a":1,"a":2}"#, "'value' has two members of one name"),
        (
            r#"{"b":[{"c":9007199254740993}]}"#,
            "'value.b[].c' is the long integer '9007199254740993', and its type is float64",
        ),
        ("oops", "'value' needs the column value_bytes: it is plain text"),
    ] {
        let log = Log::of([first, value, first]);
        let mut batches =
            log.arrow(ArrowOptions::new().description(Description::from_json(&saved).unwrap()));
        assert_eq!(batches.next().unwrap().unwrap().num_rows(), 1);
        let error = batches.next().unwrap().unwrap_err();
        assert_eq!(*error.kind(), ErrorKind::NotAsDescribed);
        assert_eq!(error.context(), Some("topic t, partition 0, offset 1"));
        assert_eq!(error.message(), format!("the record does not fit the description: {problem}"));
        assert!(batches.next().is_none());
        assert!(!batches.summary().is_certain() && batches.summary().checkpoint().is_err());
    }
}

fn description_of(log: &Log) -> Description {
    log.search().describe().unwrap().certain().unwrap()
}

#[test]
fn binary_data_is_set_apart_if_a_field_of_it_is_wanted() {
    let log = Log::of([&b"\x08\x96\x01"[..], b"\x08\x97\x01", br#"{"a":1}"#]);
    let wanted = || fields("value,/a");
    for options in [wanted(), wanted().description(description_of(&log))] {
        let binary = json!({"value": null, "a": null, "value_bytes": "089701",
                            "value_error": "it is binary data"});
        let json = json!({"value": r#"{"a":1}"#, "a": 1, "value_bytes": null, "value_error": null});
        assert_eq!(rows(log.arrow(options))[1..], [binary, json]);
    }
}

#[test]
fn text_that_may_have_fields_is_set_apart_if_one_is_wanted() {
    let log = Log::of([r#"{"a":1"#, "\x08\x01", "[INFO] started", r#"{"a":3}"#]);
    let rows = rows(log.arrow(fields("/a,value")));
    let is_set_apart = |row: &serde_json::Value| row["value_error"].is_string();
    assert_eq!(Vec::from_iter(rows.iter().map(is_set_apart)), [true, true, false, false]);
    assert_eq!((&rows[2]["value"], &rows[3]["a"]), (&json!("[INFO] started"), &json!(3)));
    assert_eq!(types(&log.arrow(fields("value"))), "value: Utf8");
}

#[test]
fn a_description_of_no_values_fits_no_value() {
    let (empty, deleted) = (Log::new(), Log::new());
    empty.write(0, &[]);
    deleted.write(0, &[Rec { value: None, ..Rec::new(0, 0, "k", "") }]);
    for (described, records) in [(empty, 0), (deleted, 1)] {
        let options = ArrowOptions::new().description(description_of(&described));
        assert_eq!(rows(described.arrow(options.clone())).len(), records);
        let log = Log::of([r#"{"a":"x"}"#]);
        for options in [options.clone(), options.fields(["/a".parse().unwrap()])] {
            let error = log.arrow(options).next().unwrap().unwrap_err();
            assert_eq!(*error.kind(), ErrorKind::NotAsDescribed);
            assert!(error.message().contains("has no type, since no "), "{error}");
        }
    }
}

#[test]
fn a_field_gives_its_name_up_to_an_added_column() {
    let log = Log::of([r#"{"value_bytes":1}"#, "oops"]);
    assert_eq!(
        types(&log.arrow(fields("/value_bytes"))),
        "value_bytes_2: Int64, value_bytes: Binary, value_error: Utf8"
    );
}

#[test]
fn both_passes_can_be_stopped() {
    fn assert_send(_: &impl Send) {}

    let log = orders();
    let search = log.search_with(|it| it).cancel_on(std::sync::Arc::new(true.into()));
    let error = search.arrow(ArrowOptions::new()).unwrap_err();
    assert_eq!(error.to_string(), "the scan was cancelled");

    let mut batches: RecordBatches = log.arrow(ArrowOptions::new());
    assert_send(&batches);
    let batch = loop {
        if let Poll::Ready(next) = batches.next_within(Duration::ZERO) {
            break next.unwrap().unwrap();
        }
    };
    assert_eq!(batch.num_rows(), 2);
}

#[test]
fn an_uncertain_answer_ends_with_an_error() {
    let log = orders();
    log.write(2, &[Rec::new(0, 0, "k", r#"{"id":3}"#)]);
    assert_eq!(*log.search().arrow(ArrowOptions::new()).unwrap_err().kind(), ErrorKind::Incomplete);
    let mut batches = log.arrow(ArrowOptions::new().raw());
    assert_eq!(batches.next().unwrap().unwrap().num_rows(), 3);
    assert_eq!(*batches.next().unwrap().unwrap_err().kind(), ErrorKind::Incomplete);
}

#[test]
fn headers_with_ever_new_names_are_counted_together() {
    let record = |at: i64| Rec {
        headers: vec![(format!("h{:04}", at * 7 % 1500).into(), None)],
        ..Rec::new(at, 0, "k", "v")
    };
    let log = Log::new();
    log.write(0, &Vec::from_iter((0..3000).map(record)));
    let search = log.search_with(|it| it.query(kseek::Query::forward().fetch_size(20_000)));
    let json = search.describe().unwrap().certain().unwrap().to_json();
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let listed = json["headers"].as_array().unwrap();
    assert!(listed.iter().all(|header| header["count"] == 2));
    assert_eq!(
        (listed.len(), &listed[999]["name"], &json["other_headers"]),
        (1000, &json!("h0999"), &json!(1000))
    );
}
