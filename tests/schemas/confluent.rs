//! Tests that kseek accepts the schemas and records that Confluent's code accepts, and reads them
//! alike.

use serde_json::json;

use crate::fake_registry::{FakeRegistry, Reply, error};
use crate::formats::read_one_record;
use crate::kseek::ScratchDir;

/// The schema that Kafka Connect writes for a SMALLINT and a NUMERIC(10,4). No import defines the
/// option `confluent.field_meta`.
const CONNECT: &str = r#"syntax = "proto3";
    import "confluent/type/decimal.proto";
    message Value {
      int32 quantity = 1 [(confluent.field_meta) = {
        params: [ { key: "connect.type", value: "int16" } ]
      }];
      confluent.type.Decimal price = 2 [(confluent.field_meta) = { doc: "in \"]}\"" }];
    }"#;

#[test]
fn options_never_stop_a_protobuf_schema() {
    assert_eq!(
        read_one_record("PROTOBUF", CONNECT, b"\0\x08\x07").values(),
        [json!({ "quantity": 7 })]
    );
    let source = r#"syntax = "proto3";
        import "acme/annotations.proto"; import "acme/annotations.proto";
        option made_up = true; option (acme.owners) = [ { team: "a" }, { team: "b" } ];
        option java_package = "a"; option java_package = "b"; /* /* [ */
        extend google.protobuf.FieldOptions { acme.Policy policy = 5000; }
        message M {
          option (acme.table).name = "m"; // {
          oneof kind { option (acme.required) = true; E e = 1 [default = ON, (acme.max) = -1.5]; }
        }
        enum E { option (acme.open) = { a { b: 1 } }; OFF = 0; ON = 1 [(acme.label) = '[']; }
        service S { rpc Get(acme.Request) returns (M) { option (acme.http) = { get: "/" }; } }"#;
    assert_eq!(read_one_record("PROTOBUF", source, b"\0\x08\x01").values(), [json!({ "e": "ON" })]);
}

#[test]
fn protobuf_names_and_numbers_that_only_protoc_refuses() {
    let source = "syntax = 'proto3';
        message M { reserved 1; int32 id = 1; int32 ID = 2; A A = 3; B b = 4; C c = 5;
          enum A { reserved 1 to 3; UNKNOWN = 0; FIRST = 1; ALIAS = 1; }
          enum B { OTHER = 1; UNKNOWN = 0; }
          enum C { ONE = 1; } }
        extend M { int32 extra = 6; }";
    assert_eq!(
        read_one_record("PROTOBUF", source, b"\0\x08\x01\x10\x02\x18\x01\x30\x09").values(),
        [json!({ "id": 1, "ID": 2, "A": "FIRST", "b": "UNKNOWN", "c": 0, "[extra]": 9 })]
    );
}

#[test]
fn a_missing_import_is_named_if_a_field_needs_it() {
    read_one_record(
        "PROTOBUF",
        "syntax = 'proto3'; import 'n.proto'; message M { N n = 1; }",
        b"\0",
    )
    .assert_reasons(&["the import n.proto was not found"]);
}

#[test]
fn a_framed_message_with_no_indexes_keeps_its_first_field() {
    let source = "syntax = 'proto3'; message Game { string name = 1; int32 score = 2; }";
    let body = b"\x0a\x042048\x10\x3d";
    let game = [json!({ "name": "2048", "score": 61 })];
    let scratch = ScratchDir::new();
    scratch.file("g.proto", format!("{source} message Other {{}}"));
    scratch.partition(0, &[[b"\0\0\0\0\x01", &body[..]].concat()]);
    assert_eq!(scratch.kseek("read t --json --proto g.proto --message Game").values(), game);
    scratch.kseek("read t --json --proto g.proto").assert_reasons(&["no valid message indexes"]);
    assert_eq!(read_one_record("PROTOBUF", source, body).values(), game);
}

/// A registry's reply with an Avro enum of these symbols.
fn symbols(symbols: &[&str]) -> Reply {
    let schema = json!({ "type": "enum", "name": "Status", "symbols": symbols });
    (200, json!({ "schema": schema.to_string() }))
}

#[test]
fn an_id_is_sought_under_its_topics_subject() {
    let registry = FakeRegistry::new(|request| match (&*request.path, &*request.query) {
        ("/schemas/ids/1", "subject=t-value") => {
            let references = json!([{ "name": "Status", "subject": "s", "version": 1 }]);
            (
                200,
                json!({ "subject": ":.eu:t-value", "schema": "\"Status\"", "references": references }),
            )
        }
        ("/subjects/%3A.eu%3As/versions/1", _) => symbols(&["eu"]),
        ("/schemas/ids/1", "subject=u-value") => symbols(&["us"]),
        (_, "") => symbols(&["default"]),
        _ => error(40403, "Schema not found"),
    });
    let scratch = ScratchDir::new();
    for topic in ["t", "u", "v"] {
        scratch.topic_partition(topic, 0, &[[0, 0, 0, 0, 1, 0]]);
    }
    let read = |flags| {
        scratch.kseek(&format!("read t,u,v --json --schema-registry {} {flags}", registry.url))
    };
    assert_eq!(read("").values(), ["eu", "us", "default"]);
    assert_eq!(read("--contains us").field("topic"), ["u"]);
    let by_record = "-X value.subject.name.strategy=io.confluent.RecordNameStrategy";
    assert_eq!(read(by_record).values(), ["default"; 3]);
}

#[test]
fn references_are_resolved_depth_first() {
    let record = |name, of, references| {
        let schema =
            json!({ "type": "record", "name": name, "fields": [{ "name": "f", "type": of }] });
        (200, json!({ "schema": schema.to_string(), "references": references }))
    };
    let to = |name, version| json!({ "name": name, "subject": name, "version": version });
    let registry = FakeRegistry::new(move |request| match &*request.path {
        "/subjects/Line/versions/1" => record("Line", "Status", json!([to("Status", 1)])),
        "/subjects/Status/versions/1" => symbols(&["NEW", "PAID"]),
        "/subjects/Status/versions/2" => symbols(&["NEW", "HELD", "PAID"]),
        _ => record("Order", "Line", json!([to("Line", 1), to("Status", 2)])),
    });
    let run = ScratchDir::new()
        .partition(0, &[[0, 0, 0, 0, 1, 2]])
        .kseek(&format!("read t --json --schema-registry {}", registry.url));
    assert_eq!(run.values(), [json!({ "f": { "f": "PAID" } })]);
}

#[test]
fn decimals_compare_by_value_and_strings_by_text() {
    let scratch = ScratchDir::new();
    scratch.file("connect.proto", CONNECT).file(
        "r.avsc",
        r#"/* A comment, */ { "type": "record", "name": "R", "doc": "http://x", // and another
           "fields": [{ "name": "price", "type": [
             { "type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 4 }, "string"]}]}"#,
    );
    scratch.partition(0, &[&b"\0\x06\x01\xe8\x48"[..], b"\x02\x0e12.5000"]);
    scratch.partition(1, &[b"\x12\x07\x0a\x03\x01\xe8\x48\x18\x04"]);
    let avro =
        |test| scratch.kseek(&format!("read t -p 0 --json --avro-schema r.avsc --where {test}"));
    assert_eq!(avro("/price=12.50").values(), [json!({ "price": "12.5000" })]);
    assert_eq!(avro("/price=12.5000").field("offset"), [0, 1]);
    assert_eq!(avro("/price=12.51").records().len(), 0);

    let proto =
        |test| scratch.kseek(&format!("read t -p 1 --json --proto connect.proto --where {test}"));
    let price = json!({ "value": "AehI", "precision": 0, "scale": 4 });
    assert_eq!(proto("/price=12.50").values(), [json!({ "quantity": 0, "price": price })]);
    assert_eq!(proto("/price/scale=4").records().len(), 1);
    assert_eq!(proto("/price=125").records().len(), 0);

    let groups = |flags| scratch.kseek(&format!("read t --json --count-by {flags}")).field("by");
    assert_eq!(groups("/price -p 0 --avro-schema r.avsc"), [json!([12.5]), json!(["12.5000"])]);
    assert_eq!(
        groups("value -p 1 --proto connect.proto"),
        [json!([{ "price": 12.5, "quantity": 0 }])]
    );
}
