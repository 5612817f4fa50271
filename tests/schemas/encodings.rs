//! Decodes records that other systems' serializers wrote, and compares the results with the
//! serializers' inputs in `testdata/encodings/expected.json`.

use std::fs;

use serde_json::{Value, json};

use crate::fake_registry::{FakeRegistry, apicurio, encodings_schemas};
use crate::kseek::{CommandOutput, ScratchDir, encodings, kseek_on_encodings};

/// Returns one member, such as `key` or `value`, of what the serializer was given for each of a
/// topic's records.
fn serializer_input(topic: &str, member: &str) -> Vec<Value> {
    let all: Value =
        serde_json::from_slice(&fs::read(encodings().join("expected.json")).unwrap()).unwrap();
    all[topic].as_array().unwrap().iter().map(|record| record[member].clone()).collect()
}

#[test]
fn a_union_of_records_names_its_branch() {
    let read =
        format!("read union --json --schema-registry {}", FakeRegistry::new(encodings_schemas).url);
    let change = |kind| json!({ "change": { "@type": kind, "id": 7, "by": "ana" } });
    let run = kseek_on_encodings(&read);
    assert_eq!(
        run.values(),
        [change("shop.Created"), change("shop.Deleted"), json!({ "change": null })]
    );
    assert_eq!(
        kseek_on_encodings(&format!("{read} --where /change/@type=shop.Deleted")).field("offset"),
        [1]
    );
}

#[test]
fn json_says_which_schema_wrote_a_record() {
    let url = FakeRegistry::new(encodings_schemas).url;
    let read = format!("read cdc-avro --json --key-format registry --schema-registry {url}");
    let stored = kseek_on_encodings("read cdc-avro --json --key-format hex --value-format hex");
    for side in ["key", "value"] {
        let id = |hex: &Value| {
            json!(hex.as_str().map(|it| u32::from_str_radix(&it[2..10], 16).unwrap()))
        };
        let ids = Vec::from_iter(stored.field(side).iter().map(id));
        assert_eq!(kseek_on_encodings(&read).field(&format!("{side}_schema_id")), ids);
        let run = kseek_on_encodings(&format!("{read} --filter .{side}_schema_id=={}", ids[0]));
        assert_eq!(run.records().len(), ids.iter().filter(|&id| *id == ids[0]).count());
    }
}

#[test]
fn javas_numbers_and_uuids() {
    for format in ["int32", "int64", "uuid"] {
        let text = |it: &Value| it.as_str().map_or(it.to_string(), String::from);
        let run = kseek_on_encodings(&format!("read {format} --json --value-format {format}"));
        assert_eq!(
            run.values(),
            Vec::from_iter(serializer_input(format, "value").iter().map(text))
        );
    }
    let doubles = "read double --value-format double --key-format double";
    assert_eq!(
        kseek_on_encodings(&format!("{doubles} --format %s,")).stdout,
        "12.5,0.1,-0.0,1e300,NaN,-Infinity,"
    );
    assert_eq!(kseek_on_encodings(&format!("{doubles} --key 0.1 --format %o")).stdout, "1");
    let large = "read int64 --value-format int64 --filter .value>9007199254740992 --format %o";
    assert_eq!(kseek_on_encodings(large).stdout, "34");
    kseek_on_encodings("read int32 -n 1 --json --value-format int64")
        .assert_reasons(&["it has 4 bytes"]);
}

#[test]
fn messagepack_is_the_nearest_json() {
    let run = kseek_on_encodings("read msgpack --json --key-format msgpack --value-format msgpack");
    assert_eq!(run.field("key"), serializer_input("msgpack", "key"));
    let values = run.values();
    let input = serializer_input("msgpack", "value");
    assert_eq!([&values[0], &values[4]], [&input[0], &input[4]]);
    assert_eq!(values[1], json!({ "token": "AP8=" }));
    assert_eq!(
        values[2],
        json!({ "1": "one", "-2": "minus two", "false": "no", "null": "nil", "/w==": "bin" })
    );
    assert_eq!(values[3]["times"][1], "2026-01-01T00:00:00.123456789Z");
    let in_osaka = "read msgpack --value-format msgpack --where /to/city=Ōsaka --format %o";
    assert_eq!(kseek_on_encodings(in_osaka).stdout, "0");
}

#[test]
fn dead_letter_headers_are_numbers() {
    const OFFSET: &str = "kafka_dlt-original-offset";
    let run = |line: &str| {
        let line = line.replace("OFFSET", OFFSET);
        kseek_on_encodings(&format!("{line} dead-letters --header-format {OFFSET}=int64"))
    };
    assert_eq!(run("read --fields header:OFFSET").stdout, "0\n10086\n4294967301\n");
    assert_eq!(run("read --header OFFSET=10086 --format %k").stdout, "order_1");
    assert_eq!(run(r#"read --filter header("OFFSET")=="10086" --format %k"#).stdout, "order_1");
    for output in ["--headers", "--headers --csv", r"--format %h"] {
        assert!(run(&format!("read {output}")).stdout.contains("-offset=10086,"), "{output}");
    }
    let header = json!({ "key": OFFSET, "value": "10086", "value_encoding": "int64" });
    assert!(run("read --json").field("headers")[1].as_array().unwrap().contains(&header));
    let grep = format!("grep dead-letters 4294967301 --format %k --header-format {OFFSET}=int64");
    assert_eq!(kseek_on_encodings(&grep).stdout, "order_2");
    run("read --header OFFSET=ten").assert_fails("not int64");
}

#[test]
fn apicurios_ids_in_front_and_in_headers() {
    let registry =
        format!("--schema-registry {}/apis/registry/v2", FakeRegistry::new(apicurio).url);
    for kind in ["", "protobuf-", "json-"] {
        for topic in ["prefix", "header"].map(|place| format!("apicurio-{kind}{place}")) {
            let flags =
                format!("{topic} --framing apicurio --key-format registry --json {registry}");
            let run = kseek_on_encodings(&format!("read {flags}"));
            let mut values = serializer_input(&topic, "value");
            if kind == "protobuf-" {
                // A field that was not set is shown with its default.
                values[0]["note"] = json!("");
            }
            assert_eq!((run.field("key"), run.values()), (serializer_input(&topic, "key"), values));
            assert_eq!(
                kseek_on_encodings(&format!(r#"get {flags} {{"id":1}}"#)).code,
                Some(3),
                "{topic}"
            );
        }
    }
    for topic in ["apicurio-avro-references", "apicurio-protobuf-references"] {
        let run = kseek_on_encodings(&format!("read {topic} --framing apicurio --json {registry}"));
        assert_eq!(run.values(), serializer_input(topic, "value"));
    }
    for topic in ["apicurio-prefix", "apicurio-header"] {
        let run = kseek_on_encodings(&format!(
            "read {topic} --framing apicurio --json --avro-schema avro/parcel.avsc"
        ));
        assert_eq!(run.values(), serializer_input(topic, "value"));
    }
}

#[test]
fn avro_in_its_other_envelopes() {
    let read =
        |topic| kseek_on_encodings(&format!("read {topic} --json --avro-schema avro/parcel.avsc"));
    assert_eq!(read("glue").values(), serializer_input("glue", "value"));
    assert_eq!(read("glue").field("value_schema_id"), serializer_input("glue", "schema_version"));

    let unwrap_single = |all: Value| if all[1].is_null() { all[0].clone() } else { all };
    assert_eq!(
        read("container").values(),
        Vec::from_iter(serializer_input("container", "value").into_iter().map(unwrap_single))
    );

    // The third record has another schema's fingerprint, and must not be decoded with this schema.
    let run = read("single-object");
    assert_eq!(run.field("value")[..2], serializer_input("single-object", "value")[..2]);
    assert!(run.field("value_error")[2].as_str().unwrap().contains("fingerprint"), "{run:?}");
    let undecodable = kseek_on_encodings(
        "read single-object --undecodable --format %o --avro-schema avro/parcel.avsc",
    );
    assert_eq!(undecodable.stdout, "2");
}

#[test]
fn descriptor_sets_and_several_files() {
    for proto in [
        "--proto shipment.desc",
        "--proto proto/depot/shipment.proto --proto proto/depot/parcel.proto",
        "--proto shipment-alone.desc --proto-path proto",
    ] {
        let run =
            kseek_on_encodings(&format!("read descriptors --json {proto} --message Shipment"));
        assert_eq!(run.values(), serializer_input("descriptors", "value"), "{proto}");
    }
    kseek_on_encodings("read descriptors --proto shipment-alone.desc").assert_fails("place.proto");
}

#[test]
fn a_filter_orders_floats_that_are_not_finite() {
    let values = |test| {
        kseek_on_encodings(&format!(
            "read double --value-format double --filter {test} --format %s;"
        ))
        .stdout
    };
    let above = values(".value>1");
    let below = values(".value<1");
    assert!(!above.contains("NaN") && !above.contains("-Infinity"), "{above}");
    assert!(below.contains("-Infinity"), "{below}");
}

#[test]
fn javas_uuids_are_not_undecodable() {
    let run =
        kseek_on_encodings("read uuid --key-format uuid --value-format uuid --undecodable --count");
    assert_eq!(run.stdout, "0\n");
}

#[test]
fn flags_that_could_do_nothing_are_refused() {
    kseek_on_encodings("read double --fields window:start").assert_fails("--key-window");
    kseek_on_encodings("read double --count-by window:end").assert_fails("--key-window");
    kseek_on_encodings("read double --framing glue").assert_fails("--avro-schema");
}

#[test]
fn a_filter_doubts_a_key_only_if_no_registry_is_known() {
    let read =
        format!("read cdc-avro --schema-registry {}", FakeRegistry::new(encodings_schemas).url);
    let filter = r#"--filter .key=={"id":42} --count --strict"#;
    kseek_on_encodings(&format!("read cdc-avro {filter}")).assert_fails("--schema-registry");
    assert_eq!(kseek_on_encodings(&format!("{read} {filter}")).stdout, "1\n");
}

#[test]
fn a_key_is_counted_once_whichever_schema_wrote_it() {
    let url = FakeRegistry::new(encodings_schemas).url;
    let run = |job| {
        kseek_on_encodings(&format!("{job} cdc-avro --key-format registry --schema-registry {url}"))
    };
    let counts = run("read --count-by key").stdout;
    assert_eq!(counts.lines().count(), run("table --deleted").stdout.lines().count(), "{counts}");
}

#[test]
fn apicurio_3s_content_ids_in_front_and_in_headers() {
    let registry = FakeRegistry::new(|request| {
        let mut request = request.clone();
        request.path = request.path.replace("/schemas/ids/", "/apis/registry/v2/ids/contentIds/");
        let (status, body) = apicurio(&request);
        (status, json!({ "schemaType": "PROTOBUF", "schema": body["$raw"] }))
    });
    let schema_flags = [
        format!("--key-format registry --schema-registry {}", registry.url),
        format!("--schema-registry {}/apis/registry/v2", FakeRegistry::new(apicurio).url),
        "--key-proto proto/depot/parcel.proto --proto proto/depot/parcel.proto".into(),
    ];
    for topic in ["apicurio3-protobuf-prefix", "apicurio3-protobuf-header"] {
        let mut values = serializer_input(topic, "value");
        values[0]["note"] = json!("");
        for flags in &schema_flags {
            let run = kseek_on_encodings(&format!("read {topic} --json {flags}"));
            assert_eq!(run.values(), values, "{topic} {flags}");
            assert_eq!(run.field("key"), serializer_input(topic, "key"));
            assert_eq!(run.field("value_schema_id")[0], 3);
        }
    }
}

/// The name's length decides what its bytes would mean if they were read as Confluent's message
/// indexes.
#[test]
fn apicurio_3_names_a_message_of_any_length() {
    let names = Vec::from_iter((1..=130).map(|length| "M".repeat(length)));
    let mut proto = String::from("syntax = 'proto3';");
    let mut records = Vec::new();
    for name in &names {
        proto += &format!("message {name} {{ int32 n{} = 1; }}", name.len());
        let reference = [&b"\x0a"[..], &delimited(name.as_bytes())].concat();
        records.push([&b"\0\0\0\0\x07"[..], &delimited(&reference), b"\x08\x01"].concat());
    }
    let scratch = ScratchDir::new();
    let run = scratch
        .file("m.proto", proto)
        .partition(0, &records)
        .kseek("read t --json --proto m.proto");
    let expected = names.iter().map(|name| json!({ format!("n{}", name.len()): 1 }));
    assert_eq!(run.values(), Vec::from_iter(expected));
}

/// Puts the length in front of fewer than 256 bytes, as a varint.
fn delimited(body: &[u8]) -> Vec<u8> {
    match u8::try_from(body.len()).unwrap() {
        length @ ..0x80 => [&[length], body].concat(),
        length => [&[length, 1], body].concat(),
    }
}

#[test]
fn delimited_messages_are_read_with_the_flag_and_never_misread_without() {
    let lengths = 1..200;
    let bare = Vec::from_iter(lengths.clone().map(|length| {
        [&b"\x0a"[..], &delimited("x".repeat(length).as_bytes()), b"\x10\x07"].concat()
    }));
    let expected = Vec::from_iter(lengths.map(|it| json!({ "text": "x".repeat(it), "n": 7 })));
    let scratch = ScratchDir::new();
    scratch
        .file("m.proto", "syntax = 'proto3'; message M { string text = 1; int32 n = 2; }")
        .file("old.proto", "syntax = 'proto3'; message M { string text = 1; }")
        .topic_partition("bare", 0, &bare)
        .topic_partition("delimited", 0, &Vec::from_iter(bare.iter().map(|it| delimited(it))));
    let read = |flags: &str| scratch.kseek(&format!("read {flags} --json"));

    assert_eq!(read("delimited --proto m.proto --framing delimited").values(), expected);
    assert_eq!(read("bare --proto m.proto").values(), expected);
    assert_eq!(read("bare --proto old.proto").values().len(), expected.len());
    for file in ["m.proto", "old.proto"] {
        read(&format!("delimited --proto {file}")).assert_reasons(&vec!["--framing"; bare.len()]);
    }
    read("bare -n 1 --proto m.proto --framing delimited").assert_reasons(&["its length in front"]);
}

/// Reads one Protobuf record with a registry that has these schemas, each a name and a text. The
/// first is schema 1, and the others are its references.
fn read_registered(schemas: &[(&str, &str)], indexes_and_body: &[u8]) -> CommandOutput {
    let reference = |name: &&str| json!({ "name": name, "subject": name, "version": 1 });
    let mut replies = json!({});
    for (name, text) in schemas {
        let path = format!("/subjects/{name}/versions/1");
        replies[path] = json!({ "schemaType": "PROTOBUF", "schema": text });
    }
    let references = Vec::from_iter(schemas[1..].iter().map(|(name, _)| reference(name)));
    replies["/schemas/ids/1"] =
        json!({ "schemaType": "PROTOBUF", "schema": schemas[0].1, "references": references });
    let registry = FakeRegistry::new(move |request| (200, replies[&request.path].clone()));
    ScratchDir::new()
        .partition(0, &[[b"\0\0\0\0\x01", indexes_and_body].concat()])
        .kseek(&format!("read t --json --schema-registry {}", registry.url))
}

#[test]
fn a_file_that_only_imports_stands_for_what_it_makes_public() {
    let schemas = [
        ("main", "syntax = 'proto3'; import 'private.proto'; import public 'middle.proto';"),
        ("private.proto", "syntax = 'proto3'; message P { int32 p = 1; } message Q {}"),
        ("middle.proto", "syntax = 'proto3'; import public 'last.proto';"),
        ("last.proto", "syntax = 'proto3'; message A { int32 a = 1; } message B { int32 b = 1; }"),
    ];
    assert_eq!(read_registered(&schemas, b"\0\x08\x05").values(), [json!({ "a": 5 })]);
    assert_eq!(read_registered(&schemas, b"\x02\x02\x08\x05").values(), [json!({ "b": 5 })]);
}

/// The descriptors are as Python's protobuf serializes them.
#[test]
fn a_schema_and_its_references_may_be_descriptors_in_base64() {
    let schemas = [
        ("main", "CgdtLnByb3RvGgduLnByb3RvIhYKAU0SEQoFaW5uZXIYASABKAsyAi5OYgZwcm90bzM="),
        ("n.proto", "CgduLnByb3RvIhMKAU4SDgoGaXNfc2V0GAEgASgIYgZwcm90bzM="),
    ];
    let run = read_registered(&schemas, b"\0\x0a\x02\x08\x01");
    assert_eq!(run.values(), [json!({ "inner": { "is_set": true } })]);
}
