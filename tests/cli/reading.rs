//! With no decoding flags, records are still searched by what they hold: escaped JSON, compressed
//! values and binary keys.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use crate::support::Shell;
use crate::support::log::{TestPartition, TestRecord, partition};

const ORDER: &str = r#"{"order":"A-17","error":"card declined","trace":["retry","retry","retry"]}"#;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zlib(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn log<K: AsRef<[u8]>, V: AsRef<[u8]>>(records: impl IntoIterator<Item = (K, V)>) -> TestPartition {
    records.into_iter().fold(partition(), |log, (key, value)| log.put(0, key, value))
}

/// Asserts the keys, with spaces between, that each search prints, and its exit code.
#[track_caller]
fn assert_finds(shell: &Shell, searches: &[(&str, &str, i32)]) {
    for &(search, keys, code) in searches {
        let run = shell.run(&format!("kseek {search} --format '%k '"));
        assert_eq!((run.stdout.trim_end(), run.code), (keys, code), "{search}: {}", run.stderr);
    }
}

#[test]
fn json_is_searched_by_its_text() {
    let header = TestRecord {
        key: Some(b"header"),
        value: Some(b"{}"),
        headers: &[("city", Some(br#""M\u00fcnchen""#))],
        ..TestRecord::default()
    };
    let values = [
        ("plain", r#"{"city":"München"}"#),
        ("python", r#"{"city":"M\u00fcnchen","face":"\ud83d\ude00"}"#),
        ("outbox", r#"{"payload":"{\"city\":\"M\\u00fcnchen\"}"}"#),
        ("cut", r#"{"city":"M\u00FCnchen","url":"a\/b"#),
        ("path", r"C:\new\u00fc"),
        ("log", r#"INFO got {"msg": "sent {\"to\": \"K\\u00f6ln\"}"}"#),
    ];
    let shell = Shell::with([("t-0", log(values).add(header))]);
    assert_finds(
        &shell,
        &[
            ("grep t München", "header cut outbox python plain", 0),
            ("grep t -i 'MÜN.HEN'", "header cut outbox python plain", 0),
            ("grep t -v München", "log path", 0),
            ("grep t Köln", "log", 0),
            ("read t --contains München", "plain python outbox cut", 0),
            ("read t --regex 'ü.*a/b'", "cut", 0),
            ("grep t 😀", "python", 0),
            (r#"grep t -F '"city":"München"'"#, "cut outbox python plain", 0),
            ("grep t -F 'u00fc' --in value", "path outbox python", 0),
            ("grep t -w ew", "", 1),
            ("read t --contains München --value-format string", "plain", 0),
        ],
    );
}

#[test]
fn json_may_have_a_byte_order_mark_and_numbers_that_are_not_finite() {
    let values = [
        ("nan", r#"{"t": NaN, "s": "NaN ok", "ok": 1}"#),
        ("low", r#"{"ok":1,"t":-Infinity}"#),
        ("bom", "\u{feff}{\"ok\":1,\"t\":2}"),
    ];
    let shell = Shell::with([("t-0", log(values))]);
    assert_finds(
        &shell,
        &[
            ("read t --where /ok=1", "nan low bom", 0),
            ("read t --filter '.value.ok == 1'", "nan low bom", 0),
            ("read t --where /t=NaN", "nan", 0),
            ("read t --value-format json --undecodable", "", 0),
        ],
    );
    assert_eq!(
        shell.stdout("kseek read t --value-format json --format '%s\\n'"),
        "{\"t\":\"NaN\",\"s\":\"NaN ok\",\"ok\":1}\n{\"ok\":1,\"t\":\"-Infinity\"}\n{\"ok\":1,\"t\":2}\n"
    );
    assert_eq!(
        shell.stdout("kseek read t --json --fields /t"),
        "{\"/t\":\"NaN\"}\n{\"/t\":\"-Infinity\"}\n{\"/t\":2}\n"
    );
}

#[test]
fn a_compressed_value_is_searched_and_shown_decompressed() {
    let order = ORDER.as_bytes();
    let values = [
        ("gzip", gzip(order)),
        ("fast", zlib(order, 1)),
        ("best", zlib(order, 9)),
        ("zstd", zstd::encode_all(order, 3).unwrap()),
        ("text", b"x^2 is no zlib".into()),
    ];
    let shell = Shell::with([("t-0", log(values))]);
    let all = "gzip fast best zstd";
    assert_finds(
        &shell,
        &[
            ("grep t 'card declined' --oldest-first", all, 0),
            ("read t --where /order=A-17", all, 0),
            (r#"read t --filter '.value.trace[2] == "retry"'"#, all, 0),
            ("grep t accepted", "", 1),
            ("grep t 'no zlib'", "text", 0),
        ],
    );
    assert_eq!(shell.stdout("kseek read t -n 1 --fields value"), format!("{ORDER}\n"));
    assert_eq!(shell.stdout("kseek read t --count-by value").lines().count(), 2);
    assert_eq!(shell.stdout("kseek read t -n 1 --format %s | gunzip"), ORDER);
    assert!(shell.stdout("kseek read t -n 1 --json").contains(r#""value_encoding":"base64""#));
    assert_eq!(shell.stdout("kseek read t -n 1 --format %s --value-format json"), ORDER);
}

#[test]
fn a_value_that_does_not_decompress_may_match() {
    let whole = gzip(ORDER.as_bytes());
    let large = zstd::encode_all(&vec![b' '; 2 << 20][..], 1).unwrap();
    let shell = Shell::with([
        ("cut-0", log([("whole", &whole[..]), ("cut", &whole[..whole.len() - 9])])),
        ("large-0", log([("large", large)])),
    ]);
    assert_finds(
        &shell,
        &[
            ("grep cut 'card declined'", "whole", 2),
            ("grep cut absent --value-format string", "", 1),
            ("grep large absent", "", 1),
        ],
    );
    let run = shell.run("kseek grep large absent --memory 1MB");
    assert!(run.code == 2 && run.stderr.contains("--memory"), "{}", run.stderr);
}

#[test]
fn a_charset_applies_to_keys_and_values() {
    // In GBK: the key 订单, the city 上海, and 昞, whose second byte is a backslash.
    let key = b"\xb6\xa9\xb5\xa5";
    let value = b"{\"city\":\"\xc9\xcf\xba\xa3\",\"name\":\"\x95\x5c\"}";
    let wide: Vec<_> = "\u{feff}{\"a\":\"é\"}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shell = Shell::with([("t-0", log([(key, value)])), ("wide-0", log([(b"k\0", wide)]))]);
    assert_finds(
        &shell,
        &[
            ("get t 订单 --charset gbk", "订单", 0),
            ("grep t 上海 --charset gbk", "订单", 0),
            ("read t --where /name=昞 --charset gbk", "订单", 0),
            ("read t --key-prefix 订 --charset gb18030", "订单", 0),
            ("get t 其他 --charset gbk", "", 1),
            ("get t 订单", "", 2),
            ("get wide k --where /a=é --charset utf-16le", "k", 0),
        ],
    );
    assert!(shell.run("kseek grep t 上海").stderr.contains("not UTF-8"));
    assert!(shell.run("kseek read t --charset klingon").stderr.contains("expected a charset"));
}

#[test]
fn json_keys_compare_by_meaning_under_their_format() {
    let keys = [r#"{"id": 42, "r": "eu"}"#, r#"{"r":"eu","id":4.2e1}"#, "text"];
    let shell = Shell::with([("t-0", log(keys.into_iter().zip(["old", "new", "other"])))]);
    let get =
        |key: &str| shell.stdout(&format!("kseek get t '{key}' --key-format json --format %s"));
    assert_eq!([get(r#"{"id":42,"r":"eu"}"#), get("text")], ["new", "other"]);
    assert_eq!(shell.stdout("kseek table t --key-format json --count"), "2\n");
    assert_eq!(shell.stdout("kseek table t --count"), "3\n");
}

#[test]
fn a_text_key_is_not_absent_from_binary_ones() {
    let text = |count: usize| (0..count).map(|n| (format!("key_{n}").into_bytes(), "v"));
    let framed = (b"\0\0\0\0\x02\x0eorder_7".to_vec(), "v");
    let shell = Shell::with([
        ("long-0", log([(42_i64.to_be_bytes(), "v")])),
        ("moved-0", log([framed].into_iter().chain(text(100)))),
        ("poison-0", log(text(3).chain([(b"\xff\x01".to_vec(), "v")]))),
    ]);
    assert_finds(
        &shell,
        &[
            ("get long 42", "", 2),
            ("get long 42 --quiet", "", 2),
            ("read long --key 42", "", 2),
            ("get long 42 --key-format int64", "42", 0),
            ("get long 42 --key-format string", "", 1),
            ("get long 42 --lenient", "", 1),
            ("get moved order_7", "", 2),
            ("get moved key_7", "key_7", 0),
            ("get poison key_9", "", 1),
            ("get poison,long 42", "", 2),
        ],
    );
    assert_eq!(shell.run("kseek get long 42 43 --absent").stdout, "");
}

#[test]
fn a_record_that_names_a_schema_may_match_when_no_registry_is_known() {
    let values: [(_, &[u8]); 2] = [("text", b"failed"), ("avro", b"\0\0\0\0\x01\x02")];
    let shell = Shell::with([("t-0", log(values))]);
    assert_finds(
        &shell,
        &[
            ("grep t failed", "text", 2),
            ("read t --regex 'fail.d'", "text", 2),
            ("grep t failed --in key", "", 1),
            ("grep t failed --value-format string", "text", 0),
        ],
    );
}

#[test]
fn a_window_of_another_kind_is_no_miss() {
    let key = [&b"user1"[..], &1_772_373_600_000_i64.to_be_bytes(), &[0; 4]].concat();
    let shell = Shell::with([("t-0", log([(key, "3")]))]);
    assert_finds(
        &shell,
        &[
            ("get t user1 --key-window changelog", "user1", 0),
            ("get t user2 --key-window changelog", "", 1),
            ("get t user1 --key-window time", "", 2),
            ("get t user1 --key-window session", "", 2),
            ("get t user1", "", 2),
        ],
    );
    let start = shell.stdout("kseek read t --key-window changelog --fields window:start");
    assert_eq!(start, "2026-03-01T14:00:00.000Z\n");
}

#[test]
fn a_day_begins_at_local_midnight() {
    // In Shanghai these are at 23:00, and at 01:00 and 09:00 of the next day.
    let records = [1, 3, 11].into_iter().fold(partition(), |log, it| log.put(it * 3600, "k", "v"));
    let shell = Shell::with([("t-0", records)]);
    let run = |flags: &str| shell.stdout(&format!("TZ=CST-8 kseek read t {flags} | cut -f 1,2"));
    assert_eq!(
        run("--count-by time:1d"),
        "2026-02-28T16:00:00.000Z\t1\n2026-03-01T16:00:00.000Z\t2\n"
    );
    assert_eq!(run("--fields time:1d -n 1"), "2026-02-28T16:00:00.000Z\n");
    assert_eq!(
        run("--count-by time:1d --utc"),
        "2026-03-01T00:00:00.000Z\t2\n2026-03-02T00:00:00.000Z\t1\n"
    );
}

#[test]
fn every_miss_names_what_is_there_instead() {
    let record = TestRecord {
        key: Some(b"k"),
        value: Some(br#"{"part_number":"P1","after":{"total":5},"items":[{"sku":"a"}]}"#),
        headers: &[("trace-id", Some(b"\"abc\""))],
        ..TestRecord::default()
    };
    let shell = Shell::with([("t-0", partition().add(record))]);
    assert_snapshot!(shell.transcript(
        r#"kseek read t --where /partNumber=P1
        kseek read t --filter '.value.total == 5'
        kseek read t --fields key,/totl,/after/total,/colour
        kseek read t --count-by /sku
        kseek read t --where /after=5
        kseek read t --header trace-id=abc
        kseek read t --header traceId
        kseek diff t t --where /sku=a
        kseek read t --format json"#
    ));
}

#[test]
fn a_comparison_looks_inside_compression_and_can_ignore_a_header() {
    let copy = TestRecord {
        key: Some(b"a"),
        value: Some(&zlib(ORDER.as_bytes(), 6)),
        headers: &[("via", Some(b"mirror"))],
        ..TestRecord::default()
    };
    let shell = Shell::with([
        ("source-0", log([("a", gzip(ORDER.as_bytes()))])),
        ("copy-0", partition().add(copy)),
        ("one-0", log([("a", r#"{"a":1,"b":2}"#)])),
        ("two-0", log([("a", r#"{"b": 2.0, "a": 1}"#)])),
    ]);
    assert_finds(
        &shell,
        &[
            ("diff source copy", "a a", 1),
            ("diff source copy --ignore-header via", "", 0),
            ("diff source copy --ignore-header via --latest", "", 0),
            ("diff source copy --ignore-header via --value-format string", "a a", 1),
            ("diff one two", "a a", 1),
            ("diff one two --value-format json", "", 0),
        ],
    );
}
