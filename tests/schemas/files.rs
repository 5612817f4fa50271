//! Tests of decoding with local Avro and Protobuf schema files.

use std::fs;

use serde_json::json;

use crate::expected;
use crate::kseek::{ScratchDir, kseek, testdata};

const AVRO_FILES: [&str; 3] = ["avro/order.avsc", "avro/address.avsc", "avro/country.avsc"];
const PROTO_FILES: [&str; 3] = [
    "proto/shop/events.proto",
    "proto/shop/common/address.proto",
    "proto/shop/common/country.proto",
];
const AVRO: &str =
    "--avro-schema avro/order.avsc --avro-schema avro/address.avsc --avro-schema avro/country.avsc";
const PROTO: &str = "--proto proto/shop/events.proto";

#[test]
fn avro_files_read_framed_keys_and_values() {
    for topic in ["avro", "avro-guid"] {
        let run =
            kseek(&format!("read {topic} --json {AVRO} --key-avro-schema avro/order-key.avsc"));
        assert_eq!(run.values(), expected::avro_orders());
        assert_eq!(run.field("key"), expected::avro_keys());
    }
}

#[test]
fn a_proto_file_reads_each_framed_message_as_it_says() {
    for topic in ["protobuf", "protobuf-guid"] {
        assert_eq!(
            kseek(&format!("read {topic} --json {PROTO}")).values(),
            expected::protobuf_messages()
        );
    }
}

#[test]
fn a_bare_message_needs_its_name_when_the_file_has_several() {
    for name in ["Order", "shop.Order", ".shop.Order"] {
        let run = kseek(&format!("read protobuf-bare --json {PROTO} --message {name}"));
        assert_eq!(run.values(), expected::protobuf_messages()[..1]);
    }
    kseek(&format!("read protobuf-bare --json {PROTO}"))
        .assert_reasons(&["--message: shop.Order, shop.Refund"]);
}

#[test]
fn a_record_is_not_decoded_as_a_type_other_than_the_one_it_names() {
    kseek(&format!("read protobuf --from 2 -n 1 --json {PROTO} --message Order"))
        .assert_reasons(&["it is shop.Refund, not shop.Order"]);
}

#[test]
fn fields_that_an_older_file_lacks_are_listed() {
    let run = ScratchDir::new()
        .file("old.proto", "syntax = 'proto3'; message Refund { int64 order_id = 1; }")
        .kseek_recorded("read protobuf --from 2 -n 1 --json --proto old.proto --message Refund");
    assert_eq!(run.values(), [json!({ "order_id": 7, "@unknown_fields": [2] })]);
}

#[test]
fn avro_that_fits_both_bare_and_framed_is_not_guessed_at() {
    let fields = json!([{ "name": "n", "type": "int" }, { "name": "text", "type": "string" }]);
    let scratch = ScratchDir::new();
    scratch.file("r.avsc", json!({ "type": "record", "name": "R", "fields": fields }).to_string());
    let bare_like_a_frame = b"\0\x0ahello";
    let framed = b"\0\0\0\0\x01\x02\x02a";
    let both = b"\0\x0cabc\x02\x02d";
    scratch.partition(0, &[&bare_like_a_frame[..], framed, both]);
    let read = |flags| scratch.kseek(&format!("read t --json --avro-schema r.avsc {flags}"));

    let plain = [json!({ "n": 0, "text": "hello" }), json!({ "n": 1, "text": "a" })];
    assert_eq!(read("-n 2").values(), plain);
    read("--from 2").assert_reasons(&["--framing"]);
    assert_eq!(
        read("--from 2 --framing bare").values(),
        [json!({ "n": 0, "text": "abc\x02\x02d" })]
    );
    assert_eq!(read("--from 2 --framing registry").values(), [json!({ "n": 1, "text": "d" })]);
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let scratch = ScratchDir::new();
        for name in AVRO_FILES.iter().chain(&PROTO_FILES) {
            let text = fs::read_to_string(testdata().join("files").join(name)).unwrap();
            scratch.file(name, encode(&format!("\u{feff}\n{text}\n").replace('\n', "\r\n")));
        }
        let read = |topic, flags| scratch.kseek_recorded(&format!("read {topic} --json {flags}"));
        assert_eq!(read("avro", AVRO).values(), expected::avro_orders());
        assert_eq!(read("protobuf", PROTO).values(), expected::protobuf_messages());
    }
}

#[test]
fn imports_are_sought_along_the_proto_path() {
    let scratch = ScratchDir::new();
    scratch
        .file("app/m.proto", "syntax = 'proto3'; import 'n.proto'; message M { N n = 1; }")
        .file("vendor/n.proto", "syntax = 'proto3'; message N { bool b = 1; }")
        .partition(0, &[b"\x0a\x02\x08\x01"]);
    scratch
        .kseek("read t --proto app/m.proto")
        .assert_fails("n.proto")
        .assert_fails("--proto-path");
    let run = scratch.kseek("read t --json --proto app/m.proto --proto-path vendor");
    assert_eq!(run.values(), [json!({ "n": { "b": true } })]);
}

#[test]
fn a_wrong_file_or_flag_is_an_error_that_names_the_cause() {
    let cases = [
        ("--value-format avro", "--avro-schema FILE"),
        ("--key-format protobuf", "--key-proto FILE"),
        ("--value-format registry", "--schema-registry URL"),
        ("--avro-schema missing.avsc", "missing.avsc"),
        ("--avro-schema proto/shop/events.proto", "is not an Avro schema"),
        ("--avro-schema avro/order.avsc", r#""shop.common.Address" is not defined"#),
        ("--proto avro/order.avsc", "avro/order.avsc:1:1"),
        ("--proto proto/shop/events.proto --message Ordre", "there is shop.Order, shop.Refund"),
        (
            "--proto proto/shop/events.proto --value-format avro",
            "--proto is for the format protobuf",
        ),
    ];
    for (flags, cause) in cases {
        kseek(&format!("read avro {flags}")).assert_fails(cause);
    }
}

#[test]
fn a_descriptor_of_an_edition_is_refused() {
    let set = b"\x0a\x18\x0a\x07m.proto\x22\x03\x0a\x01M\x62\x08editions";
    let scratch = ScratchDir::new();
    scratch.file("m.desc", set).partition(0, &[b""]);
    scratch.kseek("read t --proto m.desc").assert_fails("only proto2 and proto3");
}

/// Makes a folder with an Avro schema, a Protobuf schema and a topic `t`. The topic has one record
/// for each id, which holds that schema id and then `body`.
fn with_ids(ids: impl IntoIterator<Item = u8>, body: &[u8]) -> ScratchDir {
    let scratch = ScratchDir::new();
    let fields = json!([{ "name": "n", "type": "int" }]);
    scratch
        .file("r.avsc", json!({ "type": "record", "name": "R", "fields": fields }).to_string())
        .file("r.proto", "syntax = 'proto3'; message R { int32 n = 1; }")
        .partition(
            0,
            &Vec::from_iter(ids.into_iter().map(|id| [&[0, 0, 0, 0, id], body].concat())),
        );
    scratch
}

#[test]
fn a_second_schema_id_under_one_file_is_uncertain_however_the_topic_is_read() {
    for (file, body) in [("--avro-schema r.avsc", &b"\x02"[..]), ("--proto r.proto", b"\0\x08\x01")]
    {
        let scratch = with_ids((0..1001).map(|offset| if offset == 500 { 8 } else { 9 }), body);
        let check = |tuning: &str| {
            let run = |line: &str| scratch.kseek(&format!("{line} {file} {tuning}"));
            let all = run("read t --where /n=1 --count");
            all.assert_fails("offset 500")
                .assert_fails("names schema 8")
                .assert_fails("--schema-id");
            assert_eq!(all.stdout, "1000\n");
            run("read t --where /n=2").assert_fails("offset 500");
            // A record that was fetched, but lies outside the answer, does not make the answer
            // uncertain.
            for line in ["read t -n 500", "tail t -n 500", "read t --to 500", "read t --from 501"] {
                assert_eq!(run(&format!("{line} --where /n=1 --json")).values().len(), 500);
            }
            assert_eq!(run("read t --from 500 --to 501 --json").values(), [json!({ "n": 1 })]);
            for ids in ["9,8", "any"] {
                let run = run(&format!("read t --where /n=1 --count --schema-id {ids}"));
                assert_eq!((run.code, &*run.stdout), (Some(0), "1001\n"));
            }
            assert_eq!(run("read t --where /n=1 --count --schema-id 8").stdout, "1\n");
        };
        check("--threads 0");
        check("--threads 4 --fetch-size 300");
        assert_eq!(scratch.kseek(&format!("index t --on /n {file}")).code, Some(0));
        check("");
        let indexed = scratch.kseek(&format!("read t --where /n=2 --stats {file}"));
        assert!(indexed.stderr.contains("the index covered 1001"), "{indexed:?}");
    }
}

#[test]
fn a_record_that_does_not_fit_the_file_does_not_give_it_its_id() {
    let scratch = with_ids([], b"");
    scratch.partition(0, &[&b"\0\0\0\0\x01\x02"[..], b"\0\0\0\0\x02\x02\x02"]);
    let run = scratch.kseek("read t --avro-schema r.avsc --where /n=1 --format %o");
    assert_eq!(run.assert_fails("offset 1").stdout, "0");
    scratch.kseek("read t --schema-id 1").assert_fails("--avro-schema");
}
