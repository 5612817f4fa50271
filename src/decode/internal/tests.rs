//! Tests of internal records that no release of Kafka writes. `tests/kafka/cases/internal.rs`
//! covers those that real brokers write.

use super::*;
use crate::decode::Error;
use crate::decode::memory::{MemoryLimit, MemoryTracker};
use crate::decode::visit::{JsonWriter, Style};

const COMMIT_KEY: &[u8] = b"\0\x01\0\x01g\0\x01t\0\0\0\x07";
const CONSUMER_GROUP_KEY: &[u8] = b"\0\x03\0\x01g";

/// Decodes `stored` to JSON, or returns the error message.
fn read(side: Side, key: &[u8], stored: &[u8]) -> String {
    let mut json = Vec::new();
    let memory = MemoryLimit::new(usize::MAX);
    match visit(
        side,
        Some(key),
        stored,
        &mut JsonWriter::new(&mut json, Style::Display, &MemoryTracker::new(&memory)),
    ) {
        Ok(()) => String::from_utf8(json).unwrap(),
        Err(reason) => Error::from(reason).to_string(),
    }
}

fn key(key: &[u8]) -> String {
    read(Side::Key, key, key)
}

fn value(key: &[u8], value: &[u8]) -> String {
    read(Side::Value, key, value)
}

#[test]
fn both_types_of_commit_have_one_key() {
    let commit = r#"{"type":"offset_commit","group":"g","topic":"t","partition":7}"#;
    assert_eq!([key(COMMIT_KEY), key(&[b"\0\0", &COMMIT_KEY[2..]].concat())], [commit; 2]);
    assert_eq!(key(b"\0\0\0\x01g"), r#"{"type":"transaction_log","transactionalId":"g"}"#);
}

#[test]
fn unknown_tagged_fields_are_listed() {
    assert_eq!(
        value(CONSUMER_GROUP_KEY, b"\0\0\0\0\0\x05\x02\x07\x01x\x80\x01\0"),
        r#"{"epoch":5,"@unknown_fields":[7,128]}"#
    );
}

#[test]
fn redpanda_group_members_decode_like_those_of_kafka() {
    let group = |member_version: &[u8]| {
        let mut stored = b"\0\x03\0\x07connect\0\0\0\x09\0\x01p\0\x03one".to_vec();
        stored.extend(77_i64.to_be_bytes());
        stored.extend(2_i32.to_be_bytes());
        for id in [b"\0\x03one", b"\0\x03two"] {
            stored.extend(member_version);
            stored.extend(id);
            stored.extend(b"\xff\xff\0\x01c\0\x01h\0\0\0\x05\0\0\0\x06\0\0\0\x01s\0\0\0\0");
        }
        value(b"\0\x02\0\x01g", &stored)
    };
    assert!(group(b"").contains(r#"{"memberId":"two","groupInstanceId":null,"clientId":"c""#));
    assert_eq!(group(b"\0\x03"), group(b""));
    assert!(group(b"\0\x02").starts_with("group_metadata: "));
}

#[test]
fn the_cause_of_a_failure_is_named() {
    for (found, expected) in [
        (key(b"\0"), "not an internal key: it is too short to have a type"),
        (key(b"\0\x63\0\x01g"), "not an internal key that kseek knows: its type is 99"),
        (key(b"\0\x02\0\x01\xff"), "not an internal key of type 2: a string is not UTF-8"),
        (
            value(b"\0\x02", b""),
            "its key is not an internal key of type 2: the record ends too soon",
        ),
        (
            value(COMMIT_KEY, b"\0\x05"),
            "offset_commit: its version is 5, and kseek knows none past 4",
        ),
        (
            value(CONSUMER_GROUP_KEY, b"\0\0\0\0\0\x05\x01\0\x0a0123456789"),
            "consumer_group_metadata: 2 bytes follow the last field",
        ),
    ] {
        assert_eq!(found, expected);
    }
}

#[test]
fn a_count_of_billions_is_only_a_record_that_ends_too_soon() {
    for (key, stored) in [
        (&b"\0\x02\0\x01g"[..], &b"\0\0\0\0\0\0\0\0\0\0\0\0\x7f\xff\xff\xff"[..]),
        (b"\0\x04\0\x01g", b"\0\0\xff\xff\xff\xff\x7f"),
        (CONSUMER_GROUP_KEY, b"\0\0\0\0\0\x05\xff\xff\xff\xff\x7f"),
    ] {
        assert!(value(key, stored).ends_with(": the record ends too soon"), "{key:?}");
    }
}

#[test]
fn any_bytes_are_json_or_an_error_whatever_the_visitor_wants() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut json = Vec::new();
    let mut decoded = 0;
    for RecordType { value, .. } in TYPES.iter().cycle().take(100_000) {
        let body = (0..random.usize(..40)).map(|_| random.choice([0, 0, 1, 1, 2, 0xff]).unwrap());
        let stored = Vec::from_iter([0, 0].into_iter().chain(body));
        let memory = MemoryLimit::new(usize::MAX);
        let written = reader::value(
            value,
            &stored,
            &mut JsonWriter::new(&mut json, Style::Display, &MemoryTracker::new(&memory)),
        );
        assert_eq!(written, reader::value(value, &stored, &mut Skip));
        assert!(written.is_err() || crate::decode::json::is_valid(&json), "{stored:?}");
        if written.is_ok() {
            decoded += 1;
        }
    }
    assert!(decoded > 100, "{decoded}");
}
