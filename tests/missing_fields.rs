//! Tests that filters tell two cases apart. A record that certainly does not have a field, such as
//! plain text, does not match. A record that cannot be decoded may match, so the filter is unsure.

#![cfg(feature = "jq")]

#[path = "support/encode.rs"]
mod encode;
#[path = "support/one_record.rs"]
mod one_record;

use kseek::decode::{Cell, Decoder, Decoders, ErrorKind, Format, Grouping, Side};
use kseek::{Filter, Record};
use one_record::OneRecord;

/// Values that are plain text, and so certainly have no fields.
const PLAIN: [&[u8]; 11] = [
    b"<html>502 paid</html>",
    b"",
    b" \r\n",
    b"status=paid",
    b"[INFO] started",
    b"[2026-03-01] started [ok]",
    b"[2026-03-01 14:00:00] started",
    b"\"GET /\" 200",
    b"\x1b[31mfailed\x1b[0m\n",
    "\u{feff}<p>Ōsaka</p>".as_bytes(),
    b"\n<html></html>",
];

/// Values that are damaged JSON or binary, and so may have fields.
const UNREADABLE: [&[u8]; 9] = [
    br#"{"status":"paid","total":6"#,
    br#"[{"status":"paid"},"#,
    br#"[{"status":"paid"}] more"#,
    b"[1, 2",
    b"\"paid",
    b"{'status': 'paid'}",
    b"\0\0\0\0\x01\x08paid",
    b"\xff\xfe",
    b"\n$01234567-89ab-cdef-0123-456789abcdef",
];

fn record(value: &[u8]) -> Record {
    Record::builder("t", 0, 0).key("b").value(value).build()
}

/// The decoders that expect text: with no format, in JSON, and with a fallback.
fn value_decoders() -> [Decoder; 3] {
    let stored = Decoder::new(Side::Value, Format::String);
    let with_fallback = stored.clone().fall_back_on(Ok(Decoder::internal(Side::Value)));
    [stored, Decoder::new(Side::Value, Format::Json), with_fallback]
}

/// Whether the filter passes the record, or `None` if it is unsure.
fn passes(filter: &Filter, record: &Record) -> Option<bool> {
    OneRecord::new(record).passes(filter).unwrap()
}

#[test]
fn plain_text_has_no_fields_and_what_is_unreadable_may_have_them() {
    let status = "/status".parse().unwrap();
    for decoder in value_decoders() {
        let decoders = Decoders::new().with(decoder.clone());
        let grouping = Grouping::new(["/status".parse().unwrap()], &decoders);
        let filters = [
            decoder.field_equals(&status, "paid"),
            decoders.jq(".value.total > 500").unwrap(),
            decoders.jq(".value.total? > 500").unwrap(),
            decoders.jq(r#".value.status != "paid""#).unwrap(),
        ];
        for (all, is_plain) in [(&PLAIN[..], true), (&UNREADABLE[..], false)] {
            for value in all {
                let record = record(value);
                let shown = value.escape_ascii();
                for filter in &filters {
                    assert_eq!(passes(filter, &record), is_plain.then_some(false), "{shown}");
                }

                let mut scratch = Vec::new();
                let found = decoder.find(&record.view(), &status, &mut scratch);
                let expected = if is_plain { Ok(None) } else { Err(ErrorKind::Undecodable) };
                assert_eq!(found.map_err(|it| it.kind()), expected, "{shown}");

                let mut group = Vec::new();
                let reason = grouping.write(&record.view(), &mut group).unwrap();
                assert_eq!(reason.is_none(), is_plain, "{shown}");
                assert_eq!(grouping.cells(&group), [Cell::Null]);
            }
        }
    }
}

#[test]
fn text_whose_header_names_a_schema_is_not_plain() {
    for header in ["__value_schema_id", "apicurio.value.globalId"] {
        let record =
            Record::builder("t", 0, 0).value("Hello").header(header, "\0\0\0\0\x01").build();
        for decoder in value_decoders() {
            let filter = decoder.field_equals(&"/status".parse().unwrap(), "paid");
            assert_eq!(passes(&filter, &record), None);
        }
    }
}

#[test]
fn under_a_binary_format_text_is_undecodable_and_not_plain() {
    let filter = Decoder::internal(Side::Value).field_equals(&"/a".parse().unwrap(), "1");
    assert_eq!(passes(&filter, &record(b"<html>")), None);
}

#[test]
fn text_keys_and_null_keys_have_no_fields() {
    for format in [Format::String, Format::Json] {
        let keys = Decoder::new(Side::Key, format);
        let by_jq = Decoders::new().with(keys.clone()).jq(".key.id == 1").unwrap();
        for filter in [keys.field_equals(&"/id".parse().unwrap(), "1"), by_jq] {
            assert_eq!(passes(&filter, &record(b"{}")), Some(false));
            assert_eq!(passes(&filter, &Record::builder("t", 0, 0).build()), Some(false));
        }
    }
}

#[test]
fn a_json_key_that_jq_sees_as_text_may_match() {
    let record = Record::builder("t", 0, 0).key(r#"{"id":1}"#).build();
    for expression in [".key.id == 1", ".key.id? == 1"] {
        assert_eq!(passes(&Decoders::new().jq(expression).unwrap(), &record), None);
    }
}

#[test]
fn an_undecodable_value_that_jq_never_evaluates_leaves_the_filter_sure() {
    let filter = Decoders::new().jq(r#".key == "a" and .value.total > 500"#).unwrap();
    assert_eq!(passes(&filter, &record(b"\xff\xfe")), Some(false));
}

#[test]
fn a_search_of_plain_text_among_json_is_certain() {
    let json = Decoder::new(Side::Value, Format::Json);
    let absent = json.text_matches(|_| false);
    for value in PLAIN {
        assert_eq!(passes(&absent, &record(value)), Some(false));
        assert_eq!(passes(&json.text_matches(move |it| it == value), &record(value)), Some(true));
    }
    for value in UNREADABLE {
        assert_eq!(passes(&absent, &record(value)), None);
    }
}

#[test]
fn plain_text_among_json_is_counted_whole_as_it_is_stored() {
    for decoder in value_decoders() {
        let grouping = Grouping::new(["value".parse().unwrap()], &Decoders::new().with(decoder));
        let mut group = Vec::new();
        assert_eq!(grouping.write(&record(b"<html>").view(), &mut group), Ok(None));
        assert_eq!(grouping.cells(&group), [Cell::Bytes("<html>".into())]);
    }
}

#[test]
fn plain_text_among_json_is_still_undecodable() {
    let decoders = Decoders::new().with(Decoder::new(Side::Value, Format::Json));
    for filter in [decoders.undecodable(), decoders.jq(".value_error != null").unwrap()] {
        assert_eq!(passes(&filter, &record(b"<html>")), Some(true));
    }
}

#[test]
fn in_jq_only_the_test_of_the_missing_part_is_false() {
    let records = [
        record(b"<html>"),
        record(b"42"),
        Record::builder("t", 0, 0).key("b").build(),
        Record::builder("t", 0, 0).value(r#"{"name":"x","total":1}"#).build(),
    ];
    // The letters are the verdicts on the four records: `y` for pass, `n` for fail, `u` for unsure.
    let cases = [
        ("nnnn", ".value.total > 500"),
        ("nnny", ".value.total < 500"),
        ("nnnn", "(.value.total // 0) > 500"),
        ("nnnn", r#".value.total > 500 and header("source") != "test""#),
        ("nnny", r#".value.name | test("x")"#),
        ("nnny", r#".value | .name | test("x")"#),
        ("nnnn", r#".value.name | test("x") | not"#),
        ("nnnn", ".value.name == .key"),
        ("yyyn", r#".key | startswith("b")"#),
        ("nnnn", r#".value.total == 1 and (.key | startswith("b"))"#),
        ("yyyy", r#"(.key | startswith("b")) or (.value.name | test("x"))"#),
        ("yyyn", r#"(.value.name | test("y")) or .key == "b""#),
        ("yyyn", r#"(.value.name | test("y")), .key == "b""#),
        ("yyyn", r#"((.value.name | test("y")) or .key == "b") and .offset == 0"#),
        ("yyyn", "(.value.name | test(\"y\")) # or\n or .key == \"b\" # and"),
        ("yyyn", r#"if .key or .key then false else false end or .value.total > 1 or .key == "b""#),
        ("ynnn", r#".value.total > 500 or .value == "<html>""#),
        // Where these are unsure, the failure has another cause than a missing field, or the rest
        // of the expression might have passed the record.
        ("uunu", r#".value | test("(" + "")"#),
        ("nnnu", r#".value.other | test("x")"#),
        ("uuuu", r#".value.total > 500 or (.topic | tonumber) > 1"#),
        ("uuyn", r#"if .value.total then false else .key == "b" end"#),
        ("uunn", r#".value.total as $total | $total > 500"#),
    ];
    for decoder in value_decoders() {
        for (expected, expression) in cases {
            let filter = Decoders::new().with(decoder.clone()).jq(expression).unwrap();
            let letters = records.iter().map(|record| match passes(&filter, record) {
                Some(true) => 'y',
                Some(false) => 'n',
                None => 'u',
            });
            assert_eq!(String::from_iter(letters), expected, "{expression}");
        }
    }
}
