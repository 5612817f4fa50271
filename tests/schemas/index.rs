//! Tests of indexes on decoded fields: which decoding settings an index stores, and which searches
//! may use it.

use serde_json::Value;

use crate::fake_registry::{FakeRegistry, error};
use crate::kseek::{CommandOutput, ScratchDir};

const SCHEMA: &str = r#"{"type":"record","name":"R","fields":[{"name":"a","type":"int"},
    {"name":"b","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}}]}"#;

/// Writes the topic `t`, with `prefix` before each Avro value. Field `a` counts up from 0, and
/// field `b` is 1.50 only in the first record.
fn write_topic(scratch: &ScratchDir, prefix: &[u8], records: u8) {
    let value = |n: u8| [prefix, &[2 * n, 4, 0, 150 + n]].concat();
    scratch.partition(0, &Vec::from_iter((0..records).map(value)));
}

/// Runs a search, and returns the offsets that it found and the number of offsets that an index
/// covered.
#[track_caller]
fn search(scratch: &ScratchDir, flags: &str) -> (Vec<Value>, u64) {
    let run = scratch.kseek(&format!("read t --json --stats -q --lenient {flags}"));
    let stats: Value = serde_json::from_str(&run.stderr).unwrap();
    (run.field("offset"), stats["indexed_offsets"].as_u64().unwrap())
}

#[track_caller]
fn offsets_read(run: &CommandOutput) -> Value {
    run.field("offsets_read").remove(0)
}

/// Starts a registry that serves `SCHEMA` only to requests with this `Authorization` header.
fn registry(authorization: &'static str) -> FakeRegistry {
    FakeRegistry::new(move |request| {
        if request.header("authorization") == Some(authorization) {
            (200, serde_json::json!({ "schema": SCHEMA }))
        } else {
            error(401, "Unauthorized")
        }
    })
}

#[test]
fn an_avro_file_is_remembered_by_name_and_contents() {
    let scratch = ScratchDir::new();
    write_topic(scratch.file("r.avsc", SCHEMA), &[], 10);
    scratch.kseek("index t --on /a --on /b --avro-schema r.avsc --json").records();
    write_topic(&scratch, &[], 12);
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
    let scratch = ScratchDir::new();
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
    let scratch = ScratchDir::new();
    let registry = registry("Basic bWU6aHVudGVyMg==");
    let with_password = registry.url.replace("://", "://me:hunter2@");
    write_topic(&scratch, &[0, 0, 0, 0, 1], 10);
    scratch.kseek(&format!("index t --on /a --json --schema-registry {with_password}")).records();
    let list = scratch.kseek("index --list");
    assert!(list.stdout.contains(&registry.url), "{list:?}");
    list.assert_hides("hunter2");

    write_topic(&scratch, &[0, 0, 0, 0, 1], 11);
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
    let scratch = ScratchDir::new();
    let registry = registry("Bearer t");
    let config = format!("-X schema.registry.url={} -X bearer.auth.token=t", registry.url);
    write_topic(&scratch, &[0, 0, 0, 0, 1], 9);
    scratch.kseek(&format!("index t --on /a --json {config}")).records();
    write_topic(&scratch, &[0, 0, 0, 0, 1], 10);
    assert_eq!(offsets_read(&scratch.kseek(&format!("index t --json {config}"))), 1);
    assert_eq!(search(&scratch, &format!("--where /a=3 {config}")), (vec![3.into()], 10));
    assert_eq!(search(&scratch, "--where /a=3"), (vec![], 0));
}

#[test]
fn words_are_those_that_the_schema_decodes() {
    let scratch = ScratchDir::new();
    write_topic(scratch.file("r.avsc", SCHEMA), &[], 10);
    scratch.kseek("index t --on words --avro-schema r.avsc --json").records();
    write_topic(&scratch, &[], 12);
    assert_eq!(offsets_read(&scratch.kseek("index t --json")), 2);
    assert_eq!(search(&scratch, "--word a:11 --avro-schema r.avsc"), (vec![11.into()], 12));
    assert_eq!(search(&scratch, "--word 1.53 --avro-schema r.avsc"), (vec![3.into()], 12));
    assert_eq!(search(&scratch, "--word 11"), (vec![], 0));
}

#[test]
fn an_index_with_other_settings_is_noted_unless_another_serves() {
    let scratch = ScratchDir::new();
    write_topic(scratch.file("r.avsc", SCHEMA).file("copy.avsc", SCHEMA), &[], 10);
    scratch.kseek("index t --on words --avro-schema copy.avsc --json").records();
    let notes = |flags: &str| {
        let run = scratch.kseek(&format!("read t --json {flags}"));
        assert_eq!(run.field("offset"), [3], "{flags}");
        run.stderr
    };
    assert_eq!(notes("--word a:3 --avro-schema copy.avsc"), "");
    for filter in ["--word a:3", "--where /a=3"] {
        let notes = notes(&format!("{filter} --avro-schema r.avsc"));
        assert!(notes.contains("decodes differently was skipped (words of t)"), "{notes}");
        assert_eq!(notes.lines().count(), 1, "{notes}");
    }
    assert_eq!(notes("--word a:3 --avro-schema r.avsc --no-index"), "");
    scratch.kseek("index t --on /a --avro-schema r.avsc --json").records();
    assert_eq!(notes("--where /a=3 --avro-schema r.avsc"), "");
}

#[test]
fn an_index_of_words_notes_records_that_do_not_decode() {
    let scratch = ScratchDir::new();
    write_topic(scratch.file("r.avsc", SCHEMA), &[], 3);
    let build = || scratch.kseek("index t --on words --avro-schema r.avsc").stderr;
    assert_eq!(build(), "");
    scratch.partition(1, &[[0xff]]);
    assert!(build().contains("do not decode, so every search by words reads them"));
}
