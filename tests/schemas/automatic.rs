//! Tests of automatic decoding. If a registry is configured, a key or value that carries a schema
//! id is decoded, and any other is shown as it is stored.

use serde_json::json;

use crate::fake_registry::FakeRegistry;
use crate::kseek::{CommandOutput, ScratchDir};

const ORDER: &str = r#"{"type":"record","name":"Order","fields":[
    {"name":"id","type":"int"},{"name":"note","type":"bytes"}]}"#;
const PERSON: &str = r#"{"type":"record","name":"Person","fields":[
    {"name":"name","type":"string"},{"name":"ssn","type":"string","confluent:tags":["PII"]}]}"#;

fn registry() -> FakeRegistry {
    FakeRegistry::new(|request| match request.path.rsplit('/').next().unwrap() {
        "1" | "2" => (200, json!({ "schema": r#""string""# })),
        "3" | "103" => (200, json!({ "schema": ORDER })),
        "4" | "104" => {
            let source = "syntax = 'proto3'; message M { int32 id = 1; }";
            (200, json!({ "schemaType": "PROTOBUF", "schema": source }))
        }
        "6" | "7" => {
            let more = if request.path.ends_with('7') { "string tenant = 3;" } else { "" };
            let source =
                format!("syntax = 'proto3'; message K {{ int32 id = 1; string r = 2; {more} }}");
            (200, json!({ "schemaType": "PROTOBUF", "schema": source }))
        }
        "5" => {
            let rule = json!({ "type": "ENCRYPT", "mode": "WRITEREAD", "tags": ["PII"] });
            (200, json!({ "schema": PERSON, "ruleSet": { "domainRules": [rule] } }))
        }
        _ => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
    })
}

/// Puts Confluent's prefix for schema `id` before `body`.
fn framed(id: u8, body: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, id], body].concat()
}

/// Encodes a short Avro string.
fn string(text: &str) -> Vec<u8> {
    [&[2 * text.len() as u8], text.as_bytes()].concat()
}

fn order(schema: u8, id: u8, note: &str) -> Vec<u8> {
    framed(schema, &[vec![2 * id], string(note)].concat())
}

#[track_caller]
fn assert_gives(run: CommandOutput, stdout: &str, code: i32) {
    assert_eq!((run.stdout.trim_end(), run.code), (stdout, Some(code)), "{run:?}");
}

#[test]
fn decoding_is_the_same_however_the_registry_is_configured() {
    let scratch = ScratchDir::new();
    let url = registry().url;
    scratch.file("kseek/prod.properties", format!("schema.registry.url={url}")).keyed(
        "t",
        &[
            (framed(1, &string("order_7")), order(3, 1, "old")),
            (framed(2, &string("order_7")), order(3, 2, "card declined")),
            (b"order_8".into(), br#"{"id":3}"#.into()),
            (br#"{"a": 1}"#.into(), b"text".into()),
        ],
    );
    let configurations = [
        format!("--schema-registry {url}"),
        format!("-X schema.registry.url={url}"),
        "-c prod".into(),
        "--config kseek/prod.properties".into(),
    ];
    for configuration in configurations {
        let run = |job: &str| scratch.kseek(&format!("{job} {configuration}"));
        assert_gives(run("get t order_7 --fields /id"), "2", 0);
        assert_gives(run(r#"get t "order_7" --fields /id"#), "2", 0);
        assert_gives(run("get t order_8 --fields /id"), "3", 0);
        assert_gives(run(r#"get t {"a":1} --format %s"#), "text", 0);
        assert_gives(run("get t order_9"), "", 1);
        assert_gives(run("table t --count"), "3", 0);
        assert_gives(run("read t --key-prefix order_ --count"), "3", 0);
        assert_gives(run(r#"read t --filter .key|.=="order_7" --count"#), "2", 0);
        // The note is `bytes`, and so is shown in base64.
        assert_gives(run("grep t declined --fields /id"), "2", 0);
        assert_gives(run("read t --undecodable --fields offset"), "2\n3", 0);
        assert_gives(run("read t -n 1 --value-format string --format %S"), "10", 0);
        assert_gives(run("get t order_7 --key-format string"), "", 1);
    }

    assert_eq!(scratch.kseek("index t -c prod").code, Some(0));
    let indexed = scratch.kseek("get t order_7 -c prod --fields /id --stats");
    assert!(indexed.stdout == "2\n" && indexed.stderr.contains("covered 4 of 4"), "{indexed:?}");
}

#[test]
fn a_copy_whose_schema_ids_were_translated_is_the_same() {
    let scratch = ScratchDir::new();
    let url = registry().url;
    let key = |schema| framed(schema, &string("k"));
    // Field 2 is not in the schema.
    let message = |schema, unknown| framed(schema, &[0, 0x08, 1, 0x10, unknown]);
    scratch
        .keyed("source", &[(key(1), order(3, 1, "")), (key(1), message(4, 1))])
        .keyed("copy", &[(key(2), order(103, 1, "")), (key(2), message(104, 1))])
        .keyed("altered", &[(key(2), order(103, 1, "")), (key(2), message(104, 2))])
        .keyed("unknown", &[(key(2), order(99, 1, "")), (key(2), message(104, 1))]);
    let diff = |copy: &str| {
        scratch.kseek(&format!("diff source {copy} --format %o --schema-registry {url}"))
    };
    assert_gives(diff("copy"), "", 0);
    assert_gives(diff("copy --latest"), "", 0);
    assert_gives(diff("altered"), "11", 1);
    assert_gives(diff("unknown"), "00", 2);
    assert_gives(scratch.kseek("diff source copy --format %o"), "0101", 2);

    // A record that only one topic has is a difference, however it would decode.
    scratch.keyed("short", &[(key(1), order(3, 1, ""))]);
    assert_gives(scratch.kseek("diff source short --format %o"), "1", 1);
}

#[test]
fn an_encrypted_field_cannot_be_tested() {
    let scratch = ScratchDir::new();
    let url = registry().url;
    scratch.partition(0, &[framed(5, &[string("ann"), string("Y2lwaGVy")].concat())]);
    let run = |job: &str| scratch.kseek(&format!("{job} --format %o --schema-registry {url}"));
    for is_indexed in [false, true] {
        run("read t --where /ssn=123").assert_fails("encrypted");
        run(r#"read t --filter .value.ssn=="123""#).assert_fails("encrypted");
        run(r#"read t --filter .value.ssn!="123""#).assert_fails("encrypted");
        run(r#"read t --filter any(.value[];.=="123")"#).assert_fails("encrypted");
        run("grep t 123").assert_fails("encrypted");
        run("read t --word 123").assert_fails("encrypted");
        assert_gives(run("read t --word ann"), "0", 0);
        assert_gives(run("read t --where /ssn=Y2lwaGVy"), "0", 0);
        assert_gives(run("read t --where /name=bob"), "", 0);
        assert_gives(run(r#"read t --filter .value.name=="bob""#), "", 0);
        assert_gives(run("grep t ann"), "0", 0);
        if !is_indexed {
            let built =
                scratch.kseek(&format!("index t --on /ssn --on words --schema-registry {url}"));
            assert_eq!(built.code, Some(0), "{built:?}");
        }
    }
}

#[test]
fn a_key_is_one_key_in_every_form_that_it_is_shown_in() {
    let scratch = ScratchDir::new();
    let url = registry().url;
    let record = |key: &[u8], value: &str| (key.to_vec(), value.into());
    let old = framed(6, &[0, 0x08, 2]);
    let new = framed(7, &[0, 0x08, 2]);
    scratch
        .keyed(
            "t",
            &[
                record(b"first", "a"),
                record(b"k5", "text"),
                record(&old, "old"),
                record(&new, "new"),
                record(&framed(1, &string("k5")), "avro"),
            ],
        )
        .keyed("old", &[record(&old, "v")])
        .keyed("new", &[record(&new, "v")]);
    let run = |job: &str| scratch.kseek(&format!("{job} --format %s, --schema-registry {url}"));
    assert_gives(run(r#"get t first {"id":2,"r":""} k5"#), "a,new,avro,", 0);
    assert_gives(run(r#"get t {"id":2,"r":""} "k5" -n 5"#), "new,old,avro,text,", 0);
    assert_gives(run(r#"read t --key {"id":2,"r":""}"#), "old,new,", 0);
    assert_gives(run(r#"table t --key {"id":2,"r":""}"#), "new,", 0);
    assert_gives(run("table t"), "a,new,avro,", 0);
    assert_gives(run("diff old new --latest"), "", 0);
}
