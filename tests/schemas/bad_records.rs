//! Tests of records and schemas that do not decode. Each such record is shown with the reason, and
//! the command goes on to the next.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::fake_registry::{FakeRegistry, recorded_schemas};
use crate::formats::read_one_record;
use crate::kseek::{ScratchDir, kseek};

#[test]
fn an_undecodable_record_is_shown_as_it_is_stored() {
    let values: [&[u8]; 4] = [b"plain text", b"", b"\0\0\0", b"\0\0\0\x01\0\xff"];
    let scratch = ScratchDir::new();
    let read = format!(
        "read t --value-format registry --schema-registry {}",
        FakeRegistry::new(recorded_schemas).url
    );
    let run = scratch.partition(0, &values).kseek(&format!("{read} --json"));
    let unframed = "does not begin with a schema id";
    run.assert_reasons(&[unframed, unframed, unframed, "the registry has no schema 256"]);
    assert_eq!(run.field("value"), scratch.kseek("read t --json").field("value"));

    let text = scratch.kseek(&read);
    assert!(text.stdout.contains("plain text"), "{text:?}");
    assert!((text.stdout + &text.stderr).contains(unframed));
}

#[test]
fn wrong_avro_bytes() {
    let record =
        |of| json!({ "type": "record", "name": "R", "fields": [{ "name": "f", "type": of }] });
    let huge = b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    let cases: [(_, &[u8], _); 12] = [
        (json!("long"), b"\x02\x02", "covers only 1 of 2 bytes"),
        (json!("long"), &[0xff; 11], "more than 64 bits"),
        (json!("int"), huge, "more than 32 bits"),
        (json!("boolean"), b"\x02", "2 is not a boolean"),
        (json!("string"), b"\x02\xff", "not UTF-8"),
        (json!("string"), b"\x01", "negative"),
        (record(json!("bytes")), huge, "ends too soon, in f"),
        (json!(["null", "int"]), b"\x04", "no union branch 2"),
        (json!({ "type": "fixed", "name": "F", "size": u32::MAX }), b"", "ends too soon"),
        (json!({ "type": "array", "items": "null" }), huge, "more than 128 MiB"),
        (record(json!(["null", "R"])), &[2; 100_000], "deeper than 100"),
        (record(json!("R")), b"", "deeper than 100"),
    ];
    for (schema, body, reason) in cases {
        read_one_record("AVRO", &schema.to_string(), body).assert_reasons(&[reason]);
    }
}

#[test]
fn wrong_protobuf_bytes() {
    let source = "syntax = 'proto3'; import 'google/protobuf/any.proto';
        message M { M m = 1; google.protobuf.Any any = 2; string s = 3; }";
    let nest = |inner: Vec<u8>| field(1, &inner);
    let pack = |inner: Vec<u8>| field(2, &[field(1, b"/M"), field(2, &inner)].concat());
    let deep =
        |levels, wrap: &dyn Fn(Vec<u8>) -> Vec<u8>, core| (0..levels).fold(core, |m, _| wrap(m));
    let first = |message: Vec<u8>| [vec![0], message].concat();
    let cases = [
        (vec![], "ends too soon"),
        (vec![2, 2], "no message at indexes [1]"),
        (vec![0xfe, 0xff, 0xff, 0x7f], "no valid message indexes"),
        (first(b"\x1a\xff\xff\xff\xff\x0f".to_vec()), "not a M"),
        (first(field(3, b"\xff")), "not a M"),
        (first(vec![0x7b; 100_000]), "recursion limit"),
        (first(deep(2000, &nest, vec![])), "recursion limit"),
        (first(deep(2000, &pack, vec![])), "deeper than 100"),
        // This takes the most stack of any record: the parser's deepest nesting, inside the deepest
        // nesting of `Any`.
        (first(deep(49, &pack, deep(100, &nest, vec![]))), "deeper than 100"),
    ];
    for (body, reason) in cases {
        read_one_record("PROTOBUF", source, &body).assert_reasons(&[reason]);
    }
}

/// Encodes a length-delimited Protobuf field.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let mut field = vec![number << 3 | 2];
    let mut length = bytes.len();
    while length > 0x7f {
        field.push(length as u8 | 0x80);
        length >>= 7;
    }
    field.push(length as u8);
    field.extend(bytes);
    field
}

#[test]
fn wrong_json() {
    read_one_record("JSON", "{}", b"{\"a\":").assert_reasons(&["not JSON"]);
    read_one_record("JSON", "{}", &[b'['; 100_000]).assert_reasons(&["EOF while parsing"]);
}

#[test]
fn a_record_past_the_size_limit() {
    read_one_record("JSON", "{}", &vec![b' '; 16 << 20]).assert_reasons(&["larger than 16 MiB"]);
}

#[test]
fn a_schema_that_cannot_be_used() {
    read_one_record("AVRO", r#""Missing""#, b"").assert_reasons(&[r#""Missing" is not defined"#]);
    read_one_record("PROTOBUF", "message {", b"\0").assert_reasons(&["1:9"]);
    for fields in ["int32 key = 1;", "float key = 1; int32 value = 2;"] {
        let source = format!(
            "syntax = 'proto3';
            message M {{ repeated E e = 1; message E {{ option map_entry = true; {fields} }} }}"
        );
        read_one_record("PROTOBUF", &source, b"\0\x0a\0")
            .assert_reasons(&["M.E is not a valid map entry"]);
    }
    read_one_record("XML", "", b"").assert_reasons(&["is not supported"]);
}

#[test]
fn damaged_copies_of_real_records_all_come_out() {
    let mut random = fastrand::Rng::with_seed(8);
    let url = FakeRegistry::new(recorded_schemas).url;
    for topic in ["avro-types", "protobuf"] {
        let stored = kseek(&format!("read {topic} -n 1 --json --value-format base64")).values();
        let stored = BASE64_STANDARD.decode(stored[0].as_str().unwrap()).unwrap();
        let mut copies: Vec<_> =
            (0..stored.len()).map(|length| stored[..length].to_vec()).collect();
        copies.extend((0..2000).map(|_| {
            let mut copy = stored.clone();
            for _ in 0..random.usize(1..4) {
                // The schema id is left intact, or few copies would reach the decoder.
                copy[random.usize(5..stored.len())] = random.u8(..);
            }
            copy
        }));
        let reasons = ScratchDir::new()
            .partition(0, &copies)
            .kseek(&format!("read t --json --schema-registry {url}"))
            .field("value_error");
        assert_eq!(reasons.len(), copies.len());
        assert!(reasons.iter().any(|r| r.is_null()) && reasons.iter().any(|r| r.is_string()));
    }
}
