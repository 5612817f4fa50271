//! The type that each mix of JSON values gets, and that its column loses nothing.

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use kseek::decode::Side;
use kseek::search::{ArrowOptions, DecodingOptions, Encoding};
use serde_json::{Value, json};

use crate::support::{Log, Rec, column, fields, rows, type_of, types};

/// Checks the column of a member that has these values, in the struct and by itself.
#[track_caller]
fn check(values: &[&str], expected_type: &str, expected: Value) {
    let log = Log::of(values.iter().map(|value| format!(r#"{{"x":{value}}}"#)));
    let flat = log.arrow(fields("/x"));
    assert_eq!(type_of(flat.schema().field(0)), expected_type);
    assert_eq!(column(flat, "x"), expected);
    let nested = log.arrow(fields("value"));
    assert_eq!(types(&nested), format!("value: {{x: {expected_type}}}"));
    assert_eq!(
        Value::from_iter(rows(nested).iter().map(|row| row["value"]["x"].clone())),
        expected
    );
}

#[track_caller]
fn check_is_json(values: &[&str]) {
    check(values, "json", json!(values));
}

#[test]
fn numbers_widen_only_where_that_is_exact() {
    check(
        &["-9223372036854775808", "9223372036854775807", "null"],
        "Int64",
        json!([i64::MIN, i64::MAX, null]),
    );
    check(&["9007199254740992", "0.5", "1e3"], "Float64", json!([9007199254740992.0, 0.5, 1000.0]));
    check_is_json(&["9007199254740993", "0.5"]);
    check_is_json(&["0.1234567890123456789012", "0.5"]);
    check_is_json(&["1e999"]);
    check_is_json(&["1", &"9".repeat(39)]);

    let log = Log::of([r#"{"x":-1}"#.into(), format!(r#"{{"x":{}}}"#, "9".repeat(38))]);
    let batch = log.arrow(fields("/x")).next().unwrap().unwrap();
    assert_eq!(type_of(batch.schema().field(0)), "Decimal128(38, 0)");
    assert_eq!(
        batch.column(0).as_primitive::<Decimal128Type>().values(),
        &[-1, 10_i128.pow(38) - 1]
    );
}

#[test]
fn other_mixes_are_json_text() {
    check_is_json(&["1", r#""1""#, "true", "[1]", r#"{"a":1}"#]);
    check(&["[1, NaN]", "2", "null"], "json", json!([r#"[1,"NaN"]"#, "2", null]));
    check(&[r#"[1,"a"]"#, "[]"], "[json]", json!([["1", r#""a""#], []]));
}

#[test]
fn what_is_always_empty_still_has_a_type_that_parquet_can_write() {
    check(&["null"], "Utf8", json!([null]));
    check(&["[]", "null"], "[Utf8]", json!([[], null]));
    check_is_json(&["{}"]);
    check(&["{}", r#"{"a":1}"#, "null"], "{a: Int64}", json!([{"a": null}, {"a": 1}, null]));
}

#[test]
fn odd_names_and_strings_lose_nothing() {
    check_is_json(&[r#"{"a":1,"\u0061":2}"#, r#"{"a":3}"#]);
    check_is_json(&[r#""\ud83d""#, r#""x""#]);
    check_is_json(&[r#"{"\ud83d":1}"#]);
    check(&[r#""\ud83d\ude00\n\u0000é""#], "Utf8", json!(["😀\n\0é"]));
    check(
        &[r#"{"id":1,"ID":2,"id_2":3,"":4,"a\u0000":5}"#],
        "{id: Int64, ID_3: Int64, id_2: Int64, _: Int64, a_: Int64}",
        json!([{"id": 1, "ID_3": 2, "id_2": 3, "_": 4, "a_": 5}]),
    );
}

#[test]
fn a_field_of_the_last_record_has_its_column() {
    let mut values = vec![r#"{"a":1}"#; 3000];
    values.push(r#"{"b":"late","a":2}"#);
    let batches = Log::of(values).arrow(fields("value"));
    assert_eq!(types(&batches), "value: {a: Int64, b: Utf8}");
}

#[test]
fn deep_nesting_ends_in_json_text() {
    let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let log = Log::of([nested(5000)]);
    let value = &column(log.arrow(fields("value")), "value")[0];
    assert_eq!(value.pointer(&"/a".repeat(20)).unwrap(), &json!(nested(4980)));
    let inside = rows(log.arrow(fields(&"/a".repeat(30))));
    assert_eq!(inside[0].as_object().unwrap().values().next().unwrap(), &json!(nested(4970)));
}

#[test]
fn objects_with_many_names_are_maps() {
    let values = Vec::from_iter((0..1001).map(|n| json!({ format!("user{n}"): {"n": n} })));
    let texts = Vec::from_iter(values.iter().map(Value::to_string));
    check(&Vec::from_iter(texts.iter().map(String::as_str)), "map<{n: Int64}>", json!(values));
    let long = json!({ "n".repeat(256): 1 });
    check(&[&long.to_string()], "map<Int64>", json!([long]));

    // No object has 1,000 names here, but a struct would have 12,000 fields in all.
    let inner = Value::from_iter((0..20).map(|n| (format!("f{n}"), n)));
    let log = Log::of((0..600).map(|n| json!({ format!("user{n}"): inner }).to_string()));
    assert!(types(&log.arrow(fields("value"))).starts_with("value: map<{f0: Int64, f1:"));
}

#[test]
fn values_without_fields_are_set_apart_and_differ_from_tombstones() {
    let log = Log::new();
    let mut records = Vec::from_iter((0..5).map(|at| Rec::new(at, 0, "k", r#"{"a":1}"#)));
    for (at, value) in (5..).zip([&b"null"[..], b"<html>", b"{\"a\":", b"\xff"]) {
        records.push(Rec::new(at, 0, "k", value));
    }
    records.push(Rec { value: None, ..Rec::new(9, 0, "k", "") });
    log.write(0, &records);

    let batches = log.arrow(fields("value"));
    assert_eq!(types(&batches), "value: {a: Int64}, value_bytes: Binary, value_error: Utf8");
    let apart = |hex, error| json!({"value": null, "value_bytes": hex, "value_error": error});
    assert_eq!(
        rows(batches)[4..],
        [
            json!({"value": {"a": 1}, "value_bytes": null, "value_error": null}),
            apart(Some("6e756c6c"), Some("it is plain text")),
            apart(Some("3c68746d6c3e"), Some("it is plain text")),
            apart(
                Some("7b2261223a"),
                Some("not JSON: EOF while parsing a value at line 1 column 5")
            ),
            apart(Some("ff"), Some("it is binary data")),
            apart(None, None),
        ]
    );
    let flat = rows(log.arrow(fields("/a")));
    assert_eq!(
        flat[9],
        json!({"a": null, "value_bytes": null, "value_error": null, "tombstone": true})
    );

    let as_json = DecodingOptions::new().encoding(Side::Value, Encoding::Json);
    let search = log.search_with(|it| it.decoding(as_json));
    assert_eq!(
        rows(search.arrow(fields("value")).unwrap())[5],
        apart(Some("6e756c6c"), Some("it decodes to null"))
    );
}

#[test]
fn values_that_are_mostly_plain_stay_as_they_are() {
    let values = ["started", "42", r#"{"a": 1}"#];
    let batches = Log::of(values).arrow(fields("value,/a"));
    assert_eq!(types(&batches), "value: Utf8, a: Int64, value_bytes: Binary, value_error: Utf8");
    let log = Log::of(values);
    assert_eq!(column(log.arrow(fields("value")), "value"), json!(values));
    let log = Log::of([&b"a"[..], b"\xff"]);
    assert_eq!(column(log.arrow(ArrowOptions::new()), "value"), json!(["61", "ff"]));
}

#[test]
fn records_of_one_shape_may_differ_in_any_scalar() {
    let scalars =
        ["1", "-22.5", r#""a\nb""#, "null", "true", r#""\ud83d""#, "[1]", "{}", "1e999", r#""""#];
    let document =
        |a: &str, b: &str| format!(r#" {{"\u0061" : {a}, "l":[{{"b":{b}}},{{}}], "z":7}}"#);
    let pairs = scalars.iter().flat_map(|a| scalars.map(|b| [("0", "0"), ("0", "0"), (*a, b)]));
    let pairs = Vec::from_iter([("0", "0"); 50].into_iter().chain(pairs.flatten()));
    let mut values = Vec::from_iter(pairs.iter().map(|(a, b)| document(a, b)));
    values.push(document("1", "01"));
    let log = Log::of(values);
    let rows = rows(log.arrow(fields("value")));
    let cell = |json: &str| if json == "null" { json!(null) } else { json!(json) };
    for (row, (a, b)) in rows.iter().zip(&pairs) {
        assert_eq!(row["value"], json!({"a": cell(a), "l": [{"b": cell(b)}, {"b": null}], "z": 7}));
    }
    assert!(rows[pairs.len()]["value_error"].as_str().unwrap().starts_with("not JSON"));
}
