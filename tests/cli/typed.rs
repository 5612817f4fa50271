//! A schema's times, and the decimals and times in Connect's envelope.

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

/// `encode` gives a value whose `field` has so many milliseconds, and `stored` is that of `after`.
fn check_times(encode: impl Fn(i64) -> Vec<u8>, field: &str, flags: &str, stored: &str) {
    let value = |after| encode(SECONDS * 1000 + after);
    let log = TIMES.iter().fold(partition(), |log, (key, after)| log.put(0, key, value(*after)));
    let shell = Shell::with([
        ("t-0", log),
        ("two-0", partition().put(1, "k", value(0))),
        ("two-1", partition().put(0, "k", value(250))),
    ]);
    let at = json!({"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}});
    shell.write("a.avsc", json!({"type": "record", "name": "R", "fields": [at]}).to_string());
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
        (r#"| startswith("2026-03-01T14")"#, "at after"),
        (&format!("== {stored}"), "after"),
        (&format!("< {stored}"), "before at"),
        (&format!("- {stored} == 0"), "after"),
    ] {
        assert_eq!(keys(&shell, &format!("{flags} --filter '{path} {test}'")), expected, "{test}");
    }

    for has_index in [false, true] {
        if has_index {
            shell.stdout(&format!("kseek index t {flags} --on {field}"));
        }
        for (text, expected) in [
            ("2026-03-01T14:00:00.25Z", "after"),
            ("2026-03-01T22:00:00.250000+08:00", "after"),
            ("2026-03-01T14:00:00.000Z", "at"),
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
    let log = partition()
        .put(0, "cheap", order(json!("A1I=")))
        .put(1, "dear", order(json!("AV+Q")))
        .put(2, "numeric", order(json!(8.5)))
        .put(3, "refund", order(json!("/K4=")))
        .put(4, "none", order(json!(null)))
        .put(5, "schemaless", r#"{"schema":null,"payload":{"price":8.5}}"#);
    let shell = Shell::with([("t-0", log)]);
    for has_index in [false, true] {
        if has_index {
            shell.stdout("kseek index t --on /payload/price");
        }
        for (flags, expected) in [
            ("--where /payload/price=8.5", "cheap numeric schemaless"),
            ("--where /payload/price=-8.50", "refund"),
            ("--where /payload/price=A1I=", "cheap"),
            ("--filter '.value.payload.price > 100'", "dear"),
            ("--filter '.value as $it | $it.payload.price < 0'", "refund"),
        ] {
            assert_eq!(keys(&shell, flags), expected, "{flags}");
        }
    }
    assert_eq!(shell.stdout("kseek read t --to 2 --fields /payload/price"), "8.50\n900.00\n");
    let counts = shell.stdout("kseek read t --count-by /payload/price");
    let first = Vec::from_iter(counts.lines().next().unwrap().split_whitespace());
    assert!(first.contains(&"3") && first.contains(&"8.5"), "{counts}");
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
