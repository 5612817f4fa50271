//! Filters on times and decimals whose type comes from a schema, or from Kafka Connect's JSON
//! envelope.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::Shell;
use crate::support::log::partition;

/// 2026-03-01T14:00:00Z.
const SECONDS: i64 = 1_772_373_600;

/// Each record's key, and how many milliseconds after [`SECONDS`] its time is.
const TIMES: [(&str, i64); 3] = [("before", -1000), ("at", 0), ("after", 250)];

fn keys(shell: &Shell, flags: &str) -> String {
    let printed = shell.stdout(&format!("kseek read t --fields key {flags}"));
    Vec::from_iter(printed.lines()).join(" ")
}

fn avro_record<const N: usize>(fields: [Value; N]) -> String {
    json!({"type": "record", "name": "R", "fields": &fields[..]}).to_string()
}

fn debezium_field(field: &str, stored_as: &str, time_type: &str) -> Value {
    let name = format!("io.debezium.time.{time_type}");
    json!({"name": field, "type": {"type": stored_as, "connect.name": name}})
}

/// Checks filters, indexes and `--order-by` on a time field. `encode` makes a value whose `field`
/// holds the given epoch milliseconds. `stored` is the number that is stored for the record
/// `after`.
fn check_times(encode: impl Fn(i64) -> Vec<u8>, field: &str, flags: &str, stored: &str) {
    let value = |after| encode(SECONDS * 1000 + after);
    let log = TIMES.iter().fold(partition(), |log, (key, after)| log.put(0, key, value(*after)));
    let shell = Shell::with([
        ("t-0", log),
        ("two-0", partition().put(1, "k", value(0))),
        ("two-1", partition().put(0, "k", value(250))),
    ]);
    let at = json!({"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}});
    shell.write("a.avsc", avro_record([at]));
    for name in ["Timestamp", "MicroTimestamp", "NanoTimestamp"] {
        shell.write(&format!("{name}.avsc"), avro_record([debezium_field("at", "long", name)]));
    }
    shell.write(
        "p.proto",
        r#"syntax = "proto3"; import "google/protobuf/timestamp.proto";
           message M { google.protobuf.Timestamp at = 1; }"#,
    );
    let path = format!(".value{}", field.replace('/', "."));
    for (test, expected) in [
        (r#">= "2026-03-01T14:00:00Z""#, "at after"),
        (r#"> "2026-03-01T15:00:00.000+01:00""#, "after"),
        (r#"< "2026-03-01T14:00:00.2500000001Z""#, "before at after"),
        (r#"<= "2026-03-01T14:00:00.1Z""#, "before at"),
        (r#"== "2026-03-01T09:00:00.2500-05:00""#, "after"),
        (r#"!= "2026-03-01T14:00:00.0Z""#, "before after"),
        (r#"| IN("2026-03-01T14:00:00.000Z", "1999-01-01T00:00:00Z", "x")"#, "at"),
        (r#"> "2026-03""#, "before at after"),
        (r#"< "2027""#, "before at after"),
        (r#"< "2026-03-01 1""#, ""),
        (r#"< "2026-03-01 14:00:00.1 UTC""#, "before at"),
        (&format!("== {stored}"), "after"),
        (&format!("< {stored}"), "before at"),
        (&format!("- {stored} == 0"), "after"),
    ] {
        assert_eq!(keys(&shell, &format!("{flags} --filter '{path} {test}'")), expected, "{test}");
    }

    for text in ["03/02/2026", "2026-31-03", "2026-3-1", "2026-03-01 14:00:00 CET", "14:00"] {
        let run = shell.run(&format!(r#"kseek read t {flags} --filter '"{text}" < {path}'"#));
        assert!(run.code == 2 && run.stderr.contains("cannot order the time"), "{}", run.stderr);
    }

    for has_index in [false, true] {
        if has_index {
            shell.stdout(&format!("kseek index t {flags} --on {field}"));
        }
        for (text, expected) in [
            ("2026-03-01T14:00:00.25Z", "after"),
            ("2026-03-01T22:00:00.250000+08:00", "after"),
            ("2026-03-01T14:00:00.000Z", "at"),
            ("'2026-03-01 14:00:00 UTC'", "at"),
            (stored, "after"),
        ] {
            let found = keys(&shell, &format!("{flags} --where {field}={text}"));
            assert_eq!(found, expected, "{text}");
        }
    }
    let latest = format!("kseek get two k {flags} --fields partition --order-by {field}");
    assert_eq!(shell.stdout(&latest), "1\n");
}

#[cfg(feature = "schemas")]
fn varint(mut number: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

#[test]
#[cfg(feature = "schemas")]
fn avro_timestamps_compare_as_instants() {
    let flags = "--avro-schema a.avsc --framing bare";
    check_times(|millis| varint(millis << 1), "/at", flags, "1772373600250");
}

#[test]
#[cfg(feature = "schemas")]
fn debezium_timestamps_in_avro_compare_as_instants() {
    for (name, per_milli) in
        [("Timestamp", 1), ("MicroTimestamp", 1000), ("NanoTimestamp", 1_000_000)]
    {
        let flags = format!("--avro-schema {name}.avsc --framing bare");
        let stored = (SECONDS * 1000 + 250) * per_milli;
        check_times(|millis| varint((millis * per_milli) << 1), "/at", &flags, &stored.to_string());
    }
}

#[test]
#[cfg(feature = "schemas")]
fn debezium_times_in_avro_are_still_what_is_stored() {
    let string = |text: &str| [varint(2 * text.len() as i64), text.into()].concat();
    let row = [
        varint(2 * 20513),
        varint(2 * SECONDS * 1000),
        varint(2 * 34_200_000_000),
        string("2026-03-01T00:30:00+01:00"),
        string("09:30:00Z"),
        string("infinity"),
    ]
    .concat();
    let shell = Shell::with([
        ("t-0", partition().put(0, "k", &row)),
        ("keyed-0", partition().put(0, &row, "v")),
    ]);
    let fields = [
        debezium_field("day", "int", "Date"),
        debezium_field("at", "long", "Timestamp"),
        debezium_field("opens", "long", "MicroTime"),
        debezium_field("zoned", "string", "ZonedTimestamp"),
        debezium_field("clock", "string", "ZonedTime"),
        debezium_field("ends", "string", "ZonedTimestamp"),
    ];
    shell.write("a.avsc", avro_record(fields));
    let flags = "--avro-schema a.avsc --framing bare";
    let shown = concat!(
        r#"{"day":20513,"at":1772373600000,"opens":34200000000,"#,
        r#""zoned":"2026-03-01T00:30:00+01:00","clock":"09:30:00Z","ends":"infinity"}"#,
    );
    assert_eq!(shell.stdout(&format!("kseek read t {flags} --format %s")).trim_end(), shown);
    assert_eq!(shell.stdout(&format!("kseek read t {flags} --fields /day")), "20513\n");
    let get = "kseek get keyed --key-avro-schema a.avsc --framing bare --fields value";
    assert_eq!(shell.stdout(&format!("{get} '{shown}'")), "v\n");

    for test in [
        r#".day == "2026-03-01" and .opens < "10" and .clock == "09:30""#,
        r#".zoned < "2026-03" and .zoned < .day and .day < .at and .ends == "infinity""#,
        r#".day | IN(1, 20513) and IN(1, "2026-03-01") and (IN(1, "2026-03-02") | not)"#,
        r#".day | type == "number" and tostring == "20513" and . + 1 == 20514 and -. < 0"#,
        r#"(.at / 1000 | todate) == "2026-03-01T14:00:00Z" and ([.at, 5, .day] | sort)[1] == 20513"#,
        &format!("tojson == ({shown} | tojson)"),
    ] {
        assert_eq!(keys(&shell, &format!("{flags} --filter '.value | {test}'")), "k", "{test}");
    }
    for has_index in [false, true] {
        for (field, text) in [
            ("/day", "2026-03-01"),
            ("/day", "20513"),
            ("/opens", "09:30"),
            ("/zoned", "2026-02-28T23:30:00Z"),
            ("/ends", "infinity"),
        ] {
            if has_index {
                shell.stdout(&format!("kseek index t {flags} --on {field}"));
            }
            assert_eq!(keys(&shell, &format!("{flags} --where {field}={text}")), "k", "{text}");
        }
    }
}

#[test]
#[cfg(feature = "schemas")]
fn a_decimal_equals_the_text_that_is_shown() {
    let log = partition().put(0, "12.50", b"\x04\x04\xe2").put(1, "120.00", b"\x04\x2e\xe0");
    let shell = Shell::with([("t-0", log)]);
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    shell.write("a.avsc", avro_record([json!({"name": "price", "type": decimal})]));
    for (test, expected) in [
        (r#". == "12.50""#, "12.50"),
        (r#""12.5" == ."#, "12.50"),
        (r#". != "12.50""#, "120.00"),
        (r#". == "12" or . == "1200""#, ""),
        (r#"IN(7, "12", "12.500", "12.51", "x")"#, "12.50"),
        (r#"IN(12.5, "120")"#, "12.50 120.00"),
        (r#"type == "number" and . * 2 == 25 and -. == -12.5"#, "12.50"),
    ] {
        let flags = format!("--avro-schema a.avsc --framing bare --filter '.value.price | {test}'");
        assert_eq!(keys(&shell, &flags), expected, "{test}");
    }
}

#[test]
#[cfg(feature = "schemas")]
fn protobuf_timestamps_compare_as_instants() {
    let encode = |millis: i64| {
        let time = [vec![8], varint(millis / 1000), vec![16], varint(millis % 1000 * 1_000_000)];
        [vec![10, time.concat().len() as u8], time.concat()].concat()
    };
    check_times(encode, "/at", "--proto p.proto", "1772373600.25");
}

#[test]
fn messagepack_timestamps_compare_as_instants() {
    let encode = |millis: i64| {
        let packed = ((millis % 1000 * 1_000_000) << 34) | (millis / 1000);
        [&b"\x81\xa2at\xd7\xff"[..], &packed.to_be_bytes()].concat()
    };
    check_times(encode, "/at", "--value-format msgpack", "1772373600.25");
}

fn envelope(fields: Value, payload: Value) -> String {
    json!({"schema": {"type": "struct", "fields": fields}, "payload": payload}).to_string()
}

#[test]
fn connect_timestamps_compare_as_instants() {
    for (name, per_milli, flags) in [
        ("org.apache.kafka.connect.data.Timestamp", 1, ""),
        ("io.debezium.time.MicroTimestamp", 1000, "--value-format json"),
        ("io.debezium.time.NanoTimestamp", 1_000_000, ""),
    ] {
        let fields = json!([{"field": "at", "type": "int64", "name": name}]);
        let encode = |millis| envelope(fields.clone(), json!({"at": millis * per_milli})).into();
        let stored = (SECONDS * 1000 + 250) * per_milli;
        check_times(encode, "/payload/at", flags, &stored.to_string());
    }
}

fn decimal(field: &str) -> Value {
    let name = "org.apache.kafka.connect.data.Decimal";
    json!({"field": field, "type": "bytes", "name": name, "parameters": {"scale": "2"}})
}

#[test]
fn connect_decimals_are_numbers() {
    let order = |price| envelope(json!([decimal("price")]), json!({"price": price}));
    let cheap = order(json!("A1I="));
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(cheap.as_bytes()).unwrap();
    let log = partition()
        .put(0, "cheap", order(json!("A1I=")))
        .put(1, "dear", order(json!("AV+Q")))
        .put(2, "numeric", order(json!(8.5)))
        .put(3, "refund", order(json!("/K4=")))
        .put(4, "none", order(json!(null)))
        .put(5, "schemaless", r#"{"schema":null,"payload":{"price":8.5}}"#)
        .put(6, "gzip", gzip.finish().unwrap())
        .put(7, "zstd", zstd::encode_all(cheap.as_bytes(), 3).unwrap());
    let shell = Shell::with([("t-0", log)]);
    for has_index in [false, true] {
        if has_index {
            shell.stdout("kseek index t --on /payload/price");
        }
        for (flags, expected) in [
            ("--where /payload/price=8.5", "cheap numeric schemaless gzip zstd"),
            ("--where /payload/price=-8.50", "refund"),
            ("--where /payload/price=A1I=", "cheap gzip zstd"),
            (r#"--filter '.value.payload.price == "A1I="'"#, "cheap gzip zstd"),
            (r#"--filter '.value.payload.price | IN("AV+Q", "-8.50")'"#, "dear refund"),
            ("--filter '.value.payload.price > 100'", "dear"),
            ("--filter '.value as $it | $it.payload.price < 0'", "refund"),
        ] {
            assert_eq!(keys(&shell, flags), expected, "{flags}");
        }
    }
    assert_eq!(shell.stdout("kseek read t --to 2 --fields /payload/price"), "8.50\n900.00\n");
    let counts = shell.stdout("kseek read t --count-by /payload/price");
    let first = Vec::from_iter(counts.lines().next().unwrap().split_whitespace());
    assert!(first.contains(&"5") && first.contains(&"8.5"), "{counts}");
}

#[test]
fn connect_types_are_found_at_any_depth_and_what_does_not_fit_is_as_stored() {
    let named = |field: &str, name: &str| json!({"field": field, "name": name});
    let row = json!([
        named("day", "io.debezium.time.Date"),
        named("opens", "org.apache.kafka.connect.data.Time"),
        named("too_late", "io.debezium.time.Time"),
        named("zoned", "io.debezium.time.ZonedTimestamp"),
        named("rate", "io.debezium.data.VariableScaleDecimal"),
        decimal("broken"),
        {"field": "list", "type": "array", "items": decimal("")},
        {"field": "map", "type": "map", "keys": {"type": "string"}, "values": decimal("")},
        {"field": "pairs", "type": "map", "keys": {"type": "int32"}, "values": decimal("")},
    ]);
    let after = json!({
        "day": 20513, "opens": 50_400_250, "too_late": 90_000_000,
        "zoned": "2026-03-01T15:00:00.250000+01:00", "rate": {"scale": 3, "value": "A1I="},
        "broken": "?", "list": ["A1I=", null], "map": {"a": "A1I="}, "pairs": [[1, "A1I="]], "extra": 1,
    });
    let fields = json!([{"field": "after", "type": "struct", "fields": row}]);
    let value = envelope(fields, json!({"after": after}));
    let shell = Shell::with([("t-0", partition().put(0, "k", value))]);
    assert_eq!(
        shell.stdout("kseek read t --fields /payload/after").trim_end(),
        concat!(
            r#"{"day":"2026-03-01","opens":"14:00:00.25","too_late":90000000,"#,
            r#""zoned":"2026-03-01T15:00:00.250000+01:00","rate":0.850,"broken":"?","#,
            r#""list":[8.50,null],"map":{"a":8.50},"pairs":[[1,8.50]],"extra":1}"#,
        )
    );
    for test in [
        "day=2026-03-01",
        "day=20513",
        "opens=14:00:00.250",
        "zoned=2026-03-01T14:00:00.25Z",
        "rate=0.85",
        "rate/scale=3",
        "list/0=8.5",
    ] {
        assert_eq!(keys(&shell, &format!("--where /payload/after/{test}")), "k", "{test}");
    }
}

#[test]
fn text_times_order_versions_as_instants() {
    let shell = Shell::with([
        ("t-0", partition().put(1, "k", r#"{"at":"2026-03-01T15:00:00+01:00"}"#)),
        ("t-1", partition().put(0, "k", r#"{"at":"2026-03-01T14:00:00.25Z"}"#)),
    ]);
    assert_eq!(shell.stdout("kseek get t k --fields partition --order-by /at"), "1\n");
}

#[test]
fn a_mix_of_numbers_times_and_other_text_has_no_latest() {
    let time = json!("2026-03-01T14:00:00Z");
    for clocks in [
        [json!(10), json!(9), json!("")],
        [json!(10), json!(9), time.clone()],
        [json!("unknown"), time.clone(), time],
    ] {
        let logs = clocks.map(|clock| partition().put(0, "k", json!({"v": clock}).to_string()));
        let shell = Shell::with(["t-0", "t-1", "t-2"].into_iter().zip(logs));
        let run = shell.run("kseek get t k --order-by /v");
        assert_eq!((run.code, run.stdout.as_str()), (2, ""));
        assert!(run.stderr.contains("field /v is a number or a time in some"), "{}", run.stderr);
    }
}
