//! Records with more fields than a struct or the memory holds.

use kseek::Query;
use kseek::search::{self, Description, ErrorKind};
use serde_json::{Value, json};

use crate::support::{Log, fields, types};

/// An object with this many members, which all have the same value.
fn object(members: usize, value: &Value) -> Value {
    (0..members).map(|n| (format!("f{n}"), value.clone())).collect()
}

fn describe(log: &Log, query: Query) -> search::Result<Description> {
    log.search_with(|it| it.query(query.memory(32 << 20))).describe()?.certain()
}

/// The type of the value, which must not depend on the records' order or on the threads.
#[track_caller]
fn value_type(mut values: Vec<Value>) -> String {
    let mut found = Vec::new();
    for query in [Query::forward().threads(0), Query::forward().threads(2).fetch_size(20_000)] {
        for _ in 0..2 {
            let log = Log::of(values.iter().map(Value::to_string));
            let description = describe(&log, query.clone()).unwrap();
            found.push(types(&log.arrow(fields("value").description(description))));
            values.reverse();
        }
    }
    found.dedup();
    assert_eq!(found.len(), 1, "{found:?}");
    found.remove(0)
}

#[test]
fn objects_with_many_fields_below_them_are_maps_in_any_order() {
    let user = object(40, &json!(1));
    let mut values = Vec::from_iter((0..800).map(|n| json!({ format!("u{n}"): user })));
    values.push(json!({ "n".repeat(300): user }));
    assert!(value_type(values).starts_with("value: map<{f0: Int64, f1:"));

    let values = (0..1500).map(|n| json!({ "id": n, "users": { format!("u{n}"): user } }));
    assert!(value_type(values.collect()).starts_with("value: {id: Int64, users: map<{f0: Int64,"));
}

#[test]
fn a_parent_has_one_type_however_late_its_members_become_maps() {
    let (large, map) = (object(600, &json!(1)), json!({ "n".repeat(300): 1 }));
    let parent = |members| value_type(vec![object(members, &large), object(members, &map)]);
    assert!(parent(20).starts_with("value: {f0: map<Int64>, f1:"));
    assert_eq!(parent(21), "value: map<map<Int64>>");
}

#[test]
fn one_record_becomes_a_map_before_it_fills_the_memory() {
    let members = (0..100).map(|n| json!({ format!("u{n}"): object(500, &json!(1)) }));
    for value in [object(100, &object(500, &json!(1))), members.collect()] {
        let description = describe(&Log::of([value.to_string()]), Query::forward()).unwrap();
        assert!(description.to_string().contains("object used as a map"));
    }
}

#[test]
fn fields_that_exceed_the_memory_are_an_error() {
    let value = object(10, &object(10, &object(400, &json!(1))));
    let error = describe(&Log::of([value.to_string()]), Query::forward()).unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::TooManyFields);
}
