//! Tests that each format is decoded with a registry's schemas, both for output and for filters.

use serde_json::json;

use crate::expected;
use crate::fake_registry::{FakeRegistry, recorded_schemas};
use crate::kseek::{CommandOutput, ScratchDir, kseek};

fn with_registry(arguments: &str) -> CommandOutput {
    kseek(&format!(
        "{arguments} --json --schema-registry {}",
        FakeRegistry::new(recorded_schemas).url
    ))
}

#[test]
fn avro_keys_and_values_with_references_by_id_and_by_guid() {
    for topic in ["avro", "avro-guid"] {
        let run =
            with_registry(&format!("read {topic} --key-format registry --value-format registry"));
        assert_eq!(run.values(), expected::avro_orders());
        assert_eq!(run.field("key"), expected::avro_keys());
    }
}

#[test]
fn every_avro_type_in_the_order_written() {
    let values = with_registry("read avro-types --value-format avro").values();
    assert_eq!(json!(values).to_string(), json!(expected::avro_types()).to_string());
}

#[test]
fn avro_primitives_at_the_top() {
    let run = with_registry("read avro-primitives --key-format registry --value-format registry");
    assert_eq!(run.field("key"), ["order_1"]);
    assert_eq!(run.values(), ["AQID"]);
}

#[test]
fn protobuf_with_imports_and_message_indexes_by_id_and_by_guid() {
    for topic in ["protobuf", "protobuf-guid"] {
        let values = with_registry(&format!("read {topic} --value-format protobuf")).values();
        assert_eq!(json!(values).to_string(), json!(expected::protobuf_messages()).to_string());
    }
}

#[test]
fn json_schema() {
    let failed = json!({ "status": "failed", "amount": 12.5, "tags": ["é"] });
    assert_eq!(with_registry("read json").values(), [failed, json!({ "status": "paid" })]);
}

#[test]
fn json_schema_numbers_keep_every_digit() {
    let registry = FakeRegistry::new(|_| (200, json!({ "schemaType": "JSON", "schema": "{}" })));
    let document = r#"{"id":123456789012345678901234567890,"amount":0.10000000000000000010}"#;
    let scratch = ScratchDir::new();
    scratch.partition(0, &[format!("\0\0\0\0\x07 {document}\n")]);
    let run = scratch.kseek(&format!("read t --format %s --schema-registry {}", registry.url));
    assert_eq!(run.stdout, document);
}

#[test]
fn the_newest_avro_record_whose_status_is_failed() {
    let run = with_registry("tail avro -n 1 --where /status=failed");
    assert_eq!(run.values(), expected::avro_orders()[1..2]);
}

#[test]
fn a_record_is_found_by_a_field_of_its_avro_key() {
    for topic in ["avro", "avro-guid"] {
        let run = with_registry(&format!("read {topic} --key-format registry --key-where /id=1"));
        assert_eq!(run.field("offset"), [0, 2]);
    }
}

#[test]
fn searches_see_the_decoded_value() {
    // An enum's symbol is nowhere in the stored bytes.
    assert_eq!(with_registry("grep avro failed").field("offset"), [1, 0]);
    assert_eq!(with_registry("read avro --contains paid").field("offset"), [2]);
    assert_eq!(with_registry("read protobuf --where /status=CREATED").field("offset"), [1]);
}

#[test]
fn every_import_that_a_registry_leaves_out_is_known() {
    let types = [
        ("calendar_period", "CalendarPeriod"),
        ("color", "Color"),
        ("date", "Date"),
        ("datetime", "DateTime"),
        ("dayofweek", "DayOfWeek"),
        ("decimal", "Decimal"),
        ("expr", "Expr"),
        ("fraction", "Fraction"),
        ("interval", "Interval"),
        ("latlng", "LatLng"),
        ("localized_text", "LocalizedText"),
        ("money", "Money"),
        ("month", "Month"),
        ("phone_number", "PhoneNumber"),
        ("postal_address", "PostalAddress"),
        ("quaternion", "Quaternion"),
        ("timeofday", "TimeOfDay"),
    ];
    let mut source = "syntax = 'proto3'; import 'confluent/type/decimal.proto';".to_owned();
    let mut fields = "confluent.type.Decimal price = 1;".to_owned();
    for (number, (file, name)) in (2..).zip(types) {
        source += &format!("import 'google/type/{file}.proto';");
        fields += &format!("optional google.type.{name} {file} = {number};");
    }
    let run = read_one_record(
        "PROTOBUF",
        &format!("{source} message M {{ {fields} }}"),
        b"\0\x0a\x02\x18\x02",
    );
    assert_eq!(run.values(), [json!({ "price": { "value": "", "precision": 0, "scale": 2 } })]);
}

/// This is how a registry prints a map field that came to it compiled.
#[test]
fn a_protobuf_map_whose_entry_type_is_spelled_out() {
    let source = "syntax = 'proto3'; message M { repeated .M.TagsEntry tags = 1;
        message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }";
    let run = read_one_record("PROTOBUF", source, b"\0\x0a\x05\x0a\x01a\x10\x07");
    assert_eq!(run.values(), [json!({ "tags": { "a": 7 } })]);
}

#[test]
fn message_indexes_that_fit_two_messages_are_not_guessed_at() {
    let source =
        "syntax = 'proto3'; message M { map<int32, int32> m = 1; message A {} message B {} }";
    read_one_record("PROTOBUF", source, &[4, 0, 2]).assert_reasons(&["fits both M.A, M.B"]);
}

#[test]
fn an_avro_schema_that_only_a_registry_would_accept() {
    let field = json!({ "name": "first-name", "type": "string", "default": null });
    let schema = json!({ "type": "record", "name": "R", "fields": [field] });
    assert_eq!(
        read_one_record("AVRO", &schema.to_string(), b"\x02a").values(),
        [json!({ "first-name": "a" })]
    );
}

#[test]
fn avro_that_the_python_serializer_does_not_write() {
    let logical = |of, name| json!({ "type": of, "logicalType": name, "name": "F", "size": 16 });
    let cases: [(_, &[u8], _); 6] = [
        // Two blocks, the first with a negative count and its size.
        (json!({ "type": "array", "items": "int" }), &[3, 4, 2, 4, 2, 6, 0], json!([1, 2, 3])),
        (logical("long", "timestamp-nanos"), &[2], json!("1970-01-01T00:00:00.000000001Z")),
        (logical("int", "time-millis"), &[1], json!(-1)),
        (logical("fixed", "uuid"), &[0xff; 16], json!("ffffffff-ffff-ffff-ffff-ffffffffffff")),
        (json!([logical("bytes", "big-decimal")]), &[0, 6, 2, 125, 4], json!("1.25")),
        (json!([logical("bytes", "big-decimal")]), &[0, 6, 2, 125, 3], json!("12500")),
    ];
    for (schema, body, value) in cases {
        assert_eq!(
            read_one_record("AVRO", &schema.to_string(), body).values(),
            [value],
            "{schema}"
        );
    }
}

/// Reads one record, which is a schema id and then `body`, with a registry whose only schema is
/// `schema`. `kind` is the schema's type, such as `AVRO`.
pub(crate) fn read_one_record(kind: &str, schema: &str, body: &[u8]) -> CommandOutput {
    let reply = json!({ "schemaType": kind, "schema": schema });
    let registry = FakeRegistry::new(move |_| (200, reply.clone()));
    ScratchDir::new()
        .partition(0, &[[&[0, 0, 0, 0, 1], body].concat()])
        .kseek(&format!("read t --json --schema-registry {}", registry.url))
}
