//! Tests of decoding MessagePack: every marker byte, and damaged records.

#![cfg(feature = "msgpack")]

use kseek::Record;
use kseek::decode::{Decoder, Format, Node, Side};

fn decode(stored: &[u8]) -> Result<String, String> {
    let mut scratch = Vec::new();
    let decoded = Format::MessagePack.decode(stored, &mut scratch);
    match decoded.error() {
        None => Ok(String::from_utf8(decoded.bytes().into()).unwrap()),
        Some(error) => Err(error.to_string()),
    }
}

#[test]
fn every_marker_is_read_whole_and_refused_if_cut_short() {
    let cases: &[(&[u8], &str)] = &[
        (b"\xc0", "null"),
        (b"\xc1", "null"),
        (b"\xc2", "false"),
        (b"\xc3", "true"),
        (b"\x7f", "127"),
        (b"\xe0", "-32"),
        (b"\xcc\xff", "255"),
        (b"\xcd\xff\xfe", "65534"),
        (b"\xce\xff\xff\xff\xfe", "4294967294"),
        (b"\xcf\xff\xff\xff\xff\xff\xff\xff\xfe", "18446744073709551614"),
        (b"\xd0\x80", "-128"),
        (b"\xd1\x80\0", "-32768"),
        (b"\xd2\x80\0\0\0", "-2147483648"),
        (b"\xd3\x80\0\0\0\0\0\0\0", "-9223372036854775808"),
        (b"\xca\x3d\xcc\xcc\xcd", "0.1"),
        (b"\xcb\x3f\xf8\0\0\0\0\0\0", "1.5"),
        (b"\xa1a", r#""a""#),
        (b"\xd9\x01a", r#""a""#),
        (b"\xda\0\x01a", r#""a""#),
        (b"\xdb\0\0\0\x01a", r#""a""#),
        (b"\xc4\x01a", r#""YQ==""#),
        (b"\xc5\0\x01a", r#""YQ==""#),
        (b"\xc6\0\0\0\x01a", r#""YQ==""#),
        (b"\x92\x01\x90", "[1,[]]"),
        (b"\xdc\0\x01\x01", "[1]"),
        (b"\xdd\0\0\0\x01\x01", "[1]"),
        (b"\x82\x01\x80\xc4\x01a\xc0", r#"{"1":{},"YQ==":null}"#),
        (b"\xde\0\x01\xa1a\x01", r#"{"a":1}"#),
        (b"\xdf\0\0\0\x01\xa1a\x01", r#"{"a":1}"#),
        (b"\xd4\x05a", r#"{"@type":5,"value":"YQ=="}"#),
        (b"\xd5\xffaa", r#"{"@type":-1,"value":"YWE="}"#),
        (b"\xd6\xff\0\0\0\x01", r#""1970-01-01T00:00:01Z""#),
        (b"\xd7\xff\0\0\0\x04\0\0\0\x01", r#""1970-01-01T00:00:01.000000001Z""#),
        (b"\xd8\x05aaaaaaaaaaaaaaaa", r#"{"@type":5,"value":"YWFhYWFhYWFhYWFhYWFhYQ=="}"#),
        (b"\xc7\x01\x05a", r#"{"@type":5,"value":"YQ=="}"#),
        (b"\xc8\0\x01\x05a", r#"{"@type":5,"value":"YQ=="}"#),
        (b"\xc9\0\0\0\x01\x05a", r#"{"@type":5,"value":"YQ=="}"#),
    ];
    for &(stored, json) in cases {
        assert_eq!(decode(stored).as_deref(), Ok(json));
        for length in 0..stored.len() {
            let reason = decode(&stored[..length]).unwrap_err();
            assert_eq!(reason, "not MessagePack: the record ends too soon");
        }
    }
}

#[test]
fn damaged_records_say_what_is_wrong() {
    let nested = |levels| [vec![0x91; levels], b"\xa1a".to_vec()].concat();
    assert!(decode(&nested(100)).is_ok());
    for (stored, reason) in [
        (&nested(101)[..], "it nests deeper than 100 levels"),
        (b"\x01\x02\x03", "not MessagePack: 2 bytes follow the value"),
        (b"\xdd\xff\xff\xff\xff\x01", "not MessagePack: the record ends too soon"),
        (b"\xa1\xff", "a string is not UTF-8"),
        (b"\x81\x90\x01", "a map's key is a map or an array"),
    ] {
        assert_eq!(decode(stored).unwrap_err(), reason);
    }
}

#[test]
fn only_its_size_bounds_the_number_of_a_records_values() {
    let stored = [&b"\xdd\0\x20\0\0"[..], &vec![7; 2 << 20]].concat();
    let record = Record::builder("t", 0, 0).value(stored).build();
    let values = Decoder::new(Side::Value, Format::MessagePack).memory(0);
    let mut scratch = Vec::new();
    let last = values.find(&record.view(), &"/2097151".parse().unwrap(), &mut scratch);
    assert_eq!(last, Ok(Some(Node::Number("7"))));
}
