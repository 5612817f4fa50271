//! Indexes on decoded fields: what they remember, and which searches use them.

use serde_json::Value;

use crate::kseek::{Run, Scratch};
use crate::stand_in::{StandIn, error};

const SCHEMA: &str = r#"{"type":"record","name":"R","fields":[{"name":"a","type":"int"},
    {"name":"b","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}}]}"#;

/// `a` counts up, and `b` is 1.50 in the first record alone.
fn topic(scratch: &Scratch, frame: &[u8], records: u8) {
    let value = |n: u8| [frame, &[2 * n, 4, 0, 150 + n]].concat();
    scratch.partition(0, &Vec::from_iter((0..records).map(value)));
}

/// The offsets found, and how many the index covered.
#[track_caller]
fn search(scratch: &Scratch, flags: &str) -> (Vec<Value>, u64) {
    let run = scratch.kseek(&format!("read t --json --stats -q --lenient {flags}"));
    let stats: Value = serde_json::from_str(&run.stderr).unwrap();
    (run.field("offset"), stats["indexed_offsets"].as_u64().unwrap())
}

#[track_caller]
fn offsets_read(run: &Run) -> Value {
    run.field("offsets_read").remove(0)
}

fn registry(password_header: &'static str) -> StandIn {
    StandIn::new(move |request| match request.header("authorization") == Some(password_header) {
        true => (200, serde_json::json!({ "schema": SCHEMA })),
        false => error(401, "Unauthorized"),
    })
}

#[test]
fn an_avro_file_is_remembered_by_name_and_contents() {
    let scratch = Scratch::new();
    topic(scratch.file("r.avsc", SCHEMA), &[], 10);
    scratch.kseek("index t --on /a --on /b --avro-schema r.avsc --json").records();
    topic(&scratch, &[], 12);
    assert_eq!(offsets_read(&scratch.kseek("index t --json")), 2);
    assert_eq!(search(&scratch, "--where /b=1.5 --avro-schema r.avsc"), (vec![0.into()], 12));
    assert_eq!(search(&scratch, "--where /b=1.5"), (vec![], 0));

    scratch.file("r.avsc", SCHEMA.replace(r#""scale":2"#, r#""scale":1"#));
    assert_eq!(search(&scratch, "--where /b=15 --avro-schema r.avsc"), (vec![0.into()], 0));
    assert_eq!(offsets_read(&scratch.kseek("index t --json")), 12);
    assert_eq!(search(&scratch, "--where /b=15 --avro-schema r.avsc"), (vec![0.into()], 12));

    scratch.file("r.avsc", "gone");
    scratch.kseek("index t").assert_fails("cannot update the index of t on /a");
}

#[test]
fn a_change_in_an_import_is_another_decoding() {
    let scratch = Scratch::new();
    let colours = |name| format!("syntax = 'proto3'; enum Colour {{ NONE = 0; {name} = 1; }}");
    scratch.file("m.proto", "syntax = 'proto3'; import 'c.proto'; message M { Colour c = 1; }");
    scratch.file("c.proto", colours("RED")).partition(0, &[[8, 1]]);
    scratch.kseek("index t --on /c --proto m.proto --json").records();
    assert_eq!(search(&scratch, "--where /c=RED --proto m.proto"), (vec![0.into()], 1));
    scratch.file("c.proto", colours("BLUE"));
    assert_eq!(search(&scratch, "--where /c=BLUE --proto m.proto"), (vec![0.into()], 0));
}

#[test]
fn a_registry_is_remembered_and_its_password_is_not() {
    let (scratch, registry) = (Scratch::new(), registry("Basic bWU6aHVudGVyMg=="));
    let with_password = registry.url.replace("://", "://me:hunter2@");
    topic(&scratch, &[0, 0, 0, 0, 1], 10);
    scratch.kseek(&format!("index t --on /a --json --schema-registry {with_password}")).records();
    let list = scratch.kseek("index --list");
    assert!(list.stdout.contains(&registry.url), "{list:?}");
    list.assert_hides("hunter2");

    topic(&scratch, &[0, 0, 0, 0, 1], 11);
    scratch.kseek("index t").assert_fails("401");
    // A password for another registry is not sent to this one.
    let elsewhere = format!("-X schema.registry.url={}/other", registry.url);
    let login = "--schema-registry-user me:hunter2";
    scratch.kseek(&format!("index t {elsewhere} {login}")).assert_fails("401");
    assert_eq!(offsets_read(&scratch.kseek(&format!("index t --json {login}"))), 1);

    let flags = format!("--where /a=10 --schema-registry {} {login}", registry.url);
    assert_eq!(search(&scratch, &flags), (vec![10.into()], 11));
}

#[test]
fn a_registry_in_the_properties_is_part_of_the_decoding() {
    let (scratch, registry) = (Scratch::new(), registry("Bearer t"));
    let config = format!("-X schema.registry.url={} -X bearer.auth.token=t", registry.url);
    topic(&scratch, &[0, 0, 0, 0, 1], 9);
    scratch.kseek(&format!("index t --on /a --json {config}")).records();
    topic(&scratch, &[0, 0, 0, 0, 1], 10);
    assert_eq!(offsets_read(&scratch.kseek(&format!("index t --json {config}"))), 1);
    assert_eq!(search(&scratch, &format!("--where /a=3 {config}")), (vec![3.into()], 10));
    assert_eq!(search(&scratch, "--where /a=3"), (vec![], 0));
}
