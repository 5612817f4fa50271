//! Descriptions and typed columns of records that have schemas.

use std::fs::{self, File};

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::{AvroSchema, SchemaStore};
use arrow_schema::{DataType, Field};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;

use crate::fake_registry::{FakeRegistry, encodings_schemas, error, recorded_schemas};
use crate::kseek::{CommandOutput, ScratchDir, encodings, testdata};

/// The file `out`, which `run` has written.
#[track_caller]
fn written(scratch: &ScratchDir, run: CommandOutput) -> RecordBatch {
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let reader =
        ParquetRecordBatchReaderBuilder::try_new(File::open(scratch.path().join("out")).unwrap());
    reader.unwrap().build().unwrap().next().unwrap().unwrap()
}

/// A line for each field that has no fields of its own.
fn outline(path: &str, field: &Field) -> String {
    let inner = |field: &Field| outline(&format!("{path}.{}", field.name()), field);
    match field.data_type() {
        _ if let Some(name) = field.extension_type_name() => format!("{path}: {name}\n"),
        DataType::Struct(fields) => fields.iter().map(|it| inner(it)).collect(),
        DataType::List(item) | DataType::Map(item, _) => inner(item),
        other => format!("{path}: {other}\n"),
    }
}

fn avro_long(number: i64) -> Vec<u8> {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
    bytes
}

fn avro_bytes(bytes: &[u8]) -> Vec<u8> {
    [&avro_long(bytes.len() as i64), bytes].concat()
}

#[test]
fn other_serializers_records_have_real_types() {
    let (scratch, mut text) = (ScratchDir::new(), String::new());
    for (logs, registry, topics) in [
        (
            testdata().join("logs"),
            FakeRegistry::new(recorded_schemas),
            "avro avro-types protobuf json",
        ),
        (
            encodings().join("log"),
            FakeRegistry::new(encodings_schemas),
            "union cdc-avro variable-avro variable-protobuf",
        ),
    ] {
        for topic in topics.split(' ') {
            let flags =
                format!("--schema-registry {} --fields key,value --parquet out", registry.url);
            let batch =
                written(&scratch, scratch.kseek_on(&logs, &format!("read {topic} {flags}")));
            text += &format!("\n{topic}\n");
            text.extend(batch.schema().fields().iter().map(|it| outline(it.name(), it)));
        }
    }
    for format in ["int64", "double", "uuid", "msgpack"] {
        let flags = format!("--value-format {format} --fields value --parquet out");
        let batch =
            written(&scratch, scratch.kseek_on_encodings(&format!("read {format} {flags}")));
        text += &format!("\n{}", outline(format, batch.schema().field(0)));
    }
    insta::assert_snapshot!(text);
}

#[test]
fn arrow_avro_reads_the_same_values() {
    let field = |name: &str, avro_type| json!({ "name": name, "type": avro_type });
    let schema = json!({ "type": "record", "name": "R", "fields": [
        field("long", json!("long")),
        field("double", json!("double")),
        field("float", json!("float")),
        field("text", json!(["null", "string"])),
        field("bytes", json!("bytes")),
        field("price", json!({ "type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 3 })),
        field("day", json!({ "type": "int", "logicalType": "date" })),
        field("local", json!({ "type": "long", "logicalType": "local-timestamp-micros" })),
        field("never", json!(["null", "boolean"])),
    ]})
    .to_string();
    let mut store = SchemaStore::new();
    let prefix = store.register(AvroSchema::new(schema.clone())).unwrap();
    let arrow_avro::schema::Fingerprint::Rabin(fingerprint) = prefix else { panic!("{prefix:?}") };
    let mut rng = fastrand::Rng::with_seed(30);
    let records = Vec::from_iter((0..300).map(|n| {
        let text = String::from_iter((0..n % 7).map(|_| rng.char(..)));
        [
            [&[0xc3, 1][..], &fingerprint.to_le_bytes()].concat(),
            avro_long(rng.i64(..)),
            [f64::from_bits(rng.u64(..) >> 2), f64::NEG_INFINITY, -0.0][n % 3].to_le_bytes().into(),
            f32::from_bits(rng.u32(..) >> 2).to_le_bytes().into(),
            if n % 5 == 0 { vec![0] } else { [vec![2], avro_bytes(text.as_bytes())].concat() },
            avro_bytes(&rng.u64(..).to_le_bytes()[..n % 9]),
            avro_bytes(&(rng.i128(..) >> rng.u32(2..128)).to_be_bytes()),
            avro_long(rng.i64(-700_000..2_000_000)),
            avro_long(rng.i64(-1 << 55..1 << 57)),
            vec![0],
        ]
        .concat()
    }));
    let mut decoder = ReaderBuilder::new().with_writer_schema_store(store).build_decoder().unwrap();
    records.iter().for_each(|record| assert_eq!(decoder.decode(record).unwrap(), record.len()));
    let theirs = decoder.flush().unwrap().unwrap();

    let scratch = ScratchDir::new();
    scratch.file("r.avsc", schema).partition(0, &records);
    let ours = written(&scratch, scratch.kseek("read t --avro-schema r.avsc --parquet out"));
    assert_eq!(ours["value"].as_struct().columns(), theirs.columns());
}

#[test]
fn decimals_and_times_lose_no_digit() {
    let schema = json!({ "type": "record", "name": "R", "fields": [
        { "name": "mixed", "type": { "type": "bytes", "logicalType": "big-decimal" } },
        { "name": "wide", "type": { "type": "bytes", "logicalType": "decimal", "scale": 1 } },
        { "name": "whole", "type": { "type": "long", "logicalType": "timestamp-nanos" } },
        { "name": "fine", "type": { "type": "long", "logicalType": "timestamp-nanos" } },
    ]});
    let record = |scale, wide: i128, nanos| {
        let mixed = avro_bytes(&[avro_bytes(&[15]), avro_long(scale)].concat());
        [mixed, avro_bytes(&wide.to_be_bytes()), avro_long(-2000), avro_long(nanos)].concat()
    };
    let scratch = ScratchDir::new();
    scratch
        .file("r.avsc", schema.to_string())
        .partition(0, &[record(1, 5, 0), record(4, i128::MAX, 1)]);
    let flags = "--avro-schema r.avsc --fields /mixed,/wide,/whole,/fine --parquet out";
    let batch = written(&scratch, scratch.kseek(&format!("read t {flags}")));
    let mixed = batch["mixed"].as_primitive::<Decimal128Type>();
    assert_eq!([0, 1].map(|row| mixed.value_as_string(row)), ["1.5000", "0.0015"]);
    let texts = |name| Vec::from_iter(batch[name].as_string::<i32>().iter().flatten());
    assert_eq!(texts("wide"), ["0.5", "17014118346046923173168730371588410572.7"]);
    assert_eq!(batch["whole"].as_primitive::<TimestampMicrosecondType>().values(), &[-2, -2]);
    assert_eq!(texts("fine"), ["1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000001Z"]);
}

#[test]
fn a_connect_envelopes_payload_has_its_schemas_types() {
    let schema = json!({ "type": "struct", "fields": [
        { "field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal",
          "parameters": { "scale": "2" } },
        { "field": "day", "type": "int32", "name": "io.debezium.time.Date" },
    ]});
    let envelope = |payload| json!({ "schema": schema, "payload": payload }).to_string();
    let scratch = ScratchDir::new();
    scratch.partition(
        0,
        &[envelope(json!({ "price": "BNI=", "day": 20_000, "n": [1] })), envelope(json!(null))],
    );
    let batch =
        written(&scratch, scratch.kseek("read t --fields value,/schema/type --parquet out"));
    assert_eq!(
        outline("", batch.schema().field(0)),
        ".schema: arrow.json\n.payload.price: Decimal128(38, 2)\n.payload.day: Date32\n.payload.n.element: Int64\n"
    );
    let value = batch["value"].as_struct();
    assert_eq!(value["schema"].as_string::<i32>().value(1), schema.to_string());
    let payload = value["payload"].as_struct();
    assert_eq!(payload["price"].as_primitive::<Decimal128Type>().value(0), 1234);
    assert_eq!(payload["day"].as_primitive::<Date32Type>().value(0), 20_000);
    assert!(payload.is_null(1));
    assert_eq!(batch["schema_type"].as_string::<i32>().value(0), r#""struct""#);
}

#[test]
fn a_recursive_or_vast_schema_is_described_by_its_records() {
    let list = json!({ "type": "record", "name": "L", "fields": [{ "name": "next", "type": ["null", "L"] }] });
    let scratch = ScratchDir::new();
    scratch.file("r.avsc", list.to_string()).partition(0, &[[vec![2; 50], vec![0]].concat()]);
    let batch = written(
        &scratch,
        scratch.kseek("read t --avro-schema r.avsc --fields value --parquet out"),
    );
    assert_eq!(
        outline("", batch.schema().field(0)),
        format!("{}: arrow.json\n", ".next".repeat(20))
    );

    let vast = (1..40).fold(json!({ "type": "record", "name": "T0", "fields": [] }), |inner, n| {
        json!({ "type": "record", "name": format!("T{n}"), "fields": [
            { "name": "a", "type": ["null", inner] },
            { "name": "b", "type": ["null", format!("T{}", n - 1)] },
        ]})
    });
    let vast = vast.pointer(&"/fields/0/type/1".repeat(15)).unwrap();
    scratch.file("r.avsc", vast.to_string()).partition(0, &[[0, 0]]);
    let batch = written(
        &scratch,
        scratch.kseek("read t --avro-schema r.avsc --fields value --parquet out"),
    );
    assert_eq!(outline("", batch.schema().field(0)), ".a: Utf8\n.b: Utf8\n");
}

#[test]
fn describe_names_schemas_with_the_versions_that_the_registry_will_give() {
    let registry = FakeRegistry::new(|request| match request.path.strip_suffix("/versions") {
        Some(path) if path.ends_with(['1', '3', '5', '7', '9']) => error(40301, "Forbidden"),
        Some(_) => (200, json!([{ "subject": "orders-value", "version": 2 }])),
        None => recorded_schemas(request),
    });
    let scratch = ScratchDir::new();
    let describe = |flags: &str| {
        let run = scratch.kseek_recorded(&format!("describe avro {flags}"));
        assert_eq!((run.code, &*run.stderr), (Some(0), ""));
        run.stdout
    };
    let flags = format!("--schema-registry {}", registry.url);
    insta::assert_snapshot!(describe(&flags) + &describe(""));

    fs::write(scratch.path().join("saved"), describe(&format!("{flags} --json"))).unwrap();
    let export = |more| {
        written(
            &scratch,
            scratch.kseek_recorded(&format!("read avro {flags} --parquet out {more}")),
        )
    };
    assert_eq!(export("--description saved"), export(""));
}

#[test]
fn decoded_values_among_plain_ones_are_their_text_or_are_set_apart() {
    let registry = FakeRegistry::new(|request| {
        let record =
            json!({ "type": "record", "name": "R", "fields": [{ "name": "a", "type": "long" }] });
        let schema = if request.path.ends_with("/1") { json!("string") } else { record };
        (200, json!({ "schema": schema.to_string() }))
    });
    let string = [&[0, 0, 0, 0, 1][..], &avro_bytes(b"abc")].concat();
    let record = [&[0, 0, 0, 0, 2][..], &avro_long(5)].concat();
    let scratch = ScratchDir::new();
    scratch
        .topic_partition("text", 0, &[&b"a"[..], b"b", br#""abc""#, &string])
        .topic_partition("mixed", 0, &[&b"a"[..], b"b", &record])
        .topic_partition("binary", 0, &[&b"\xff"[..], b"\xfe", &record]);
    let run = |it: &str| scratch.kseek(&format!("{it} --schema-registry {}", registry.url));
    let read = |it: &str| written(&scratch, run(&format!("read {it} --parquet out")));

    let batch = read("text --fields value");
    let texts = Vec::from_iter(batch["value"].as_string::<i32>().iter().flatten());
    assert_eq!((batch.num_columns(), texts), (1, vec!["a", "b", r#""abc""#, "abc"]));

    for topic in ["mixed", "binary"] {
        let batch = read(&format!("{topic} --fields value"));
        assert!(batch["value"].is_valid(1) && batch["value"].is_null(2));
        assert_eq!(batch["value_bytes"].as_binary::<i32>().value(2), record);
    }
    assert_eq!(read("mixed --fields value,/a")["a"].as_primitive::<Int64Type>().value(2), 5);

    scratch.file("saved", run("describe text --json").stdout);
    let refused = run("read mixed --description saved --parquet out");
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("it decodes to the type object"), "{}", refused.stderr);
}
