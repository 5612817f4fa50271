//! Tests that decoding stays within its memory limit, or refuses the record. This is a module of
//! the test `allocations`, whose allocator counts the bytes in use.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use kseek::decode::{
    AvroSchema, Decoder, Decoders, ErrorKind, Format, Grouping, ProtobufSchema, Setting, Side,
};
use kseek::{Filter, Record};

use crate::one_record::OneRecord;
use crate::{ALLOCATED_BYTES, PEAK_BYTES, allocations, lock_counters};

const MIB: usize = 1 << 20;

/// The heap memory that some work used, and what the work returned.
struct Measurement<T> {
    /// The most bytes that were allocated at once.
    peak: usize,
    /// The bytes that were still allocated afterwards.
    kept: usize,
    result: T,
}

fn measure<T>(work: impl FnOnce() -> T) -> Measurement<T> {
    let before = ALLOCATED_BYTES.load(Ordering::Relaxed);
    PEAK_BYTES.store(before, Ordering::Relaxed);
    let result = work();
    let peak = PEAK_BYTES.load(Ordering::Relaxed).saturating_sub(before);
    let kept = ALLOCATED_BYTES.load(Ordering::Relaxed).saturating_sub(before);
    Measurement { peak, kept, result }
}

/// What happened when a filter tested one record.
struct FilterRun {
    /// The most bytes that the filter had allocated at once, beyond those for reading the record.
    peak: usize,
    /// Whether the record was refused for taking more than the memory limit.
    refused: bool,
}

fn record(value: impl AsRef<[u8]>) -> Record {
    Record::builder("t", 0, 0).key(value.as_ref()).value(value.as_ref()).build()
}

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number > 0x7f {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A length-delimited Protobuf field.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2], &varint(bytes.len())[..], bytes].concat()
}

fn json_list(item: &str, count: usize) -> Record {
    record(format!(r#"{{"a":[{}]}}"#, vec![item; count].join(",")))
}

fn protobuf() -> Decoder {
    let source = "syntax = 'proto3'; import 'google/protobuf/struct.proto';
        import 'google/protobuf/any.proto';
        message M { repeated int32 a = 1; repeated M m = 2; map<int32, int32> map = 3;
            google.protobuf.ListValue list = 4; google.protobuf.Any any = 5; repeated string s = 6; }";
    Decoder::protobuf(Side::Value, &ProtobufSchema::parse(source, []).unwrap())
}

fn avro(schema: &str) -> Decoder {
    Decoder::avro(Side::Value, &AvroSchema::parse(schema, []).unwrap())
}

fn is_refused(filter: &Filter, record: &Record) -> bool {
    run(filter, record).refused
}

/// Runs a filter on one record, and asserts that it either passes the record or refuses it for its
/// memory.
fn run(filter: &Filter, record: &Record) -> FilterRun {
    let log = OneRecord::new(record);
    let baseline = measure(|| log.passes(&Filter::custom(|_| false))).peak;
    let Measurement { peak, kept, result } = measure(|| log.passes(&filter.clone().not()));
    assert!(kept < MIB, "{kept}");
    match &result {
        Ok(passes) => assert_eq!(*passes, Some(false)),
        Err(error) => assert!(format!("{error:?}").contains("raise Decoder::memory"), "{error:?}"),
    }
    FilterRun { peak: peak.saturating_sub(baseline), refused: result.is_err() }
}

/// Asserts that the filter's own count of memory is within a factor of two of what it allocates.
/// The record must pass under a limit of twice that, and be refused under half. Under a limit of 1
/// MiB it must be refused before that much is allocated. `filter` makes the filter for a given
/// limit.
#[track_caller]
fn assert_accounting_is_accurate(record: &Record, filter: impl Fn(usize) -> Filter) {
    let FilterRun { peak: needed, refused } = run(&filter(usize::MAX), record);
    assert!(!refused && needed > 3 * MIB, "{needed}");
    assert!(!is_refused(&filter(2 * needed), record), "{needed}");
    assert!(is_refused(&filter(needed / 2), record), "{needed}");
    let FilterRun { peak, refused } = run(&filter(MIB), record);
    assert!(refused && peak < MIB, "{peak}");
}

#[test]
fn jq_builds_no_tree_past_the_limit() {
    let _lock = lock_counters();
    let items = [
        ("1", 250_000),
        ("1.5", 70_000),
        (r#""a\"b""#, 70_000),
        ("[]", 100_000),
        ("[1]", 50_000),
        (r#"{"id":1,"tags":["a"]}"#, 10_000),
    ];
    for (item, count) in items {
        // The first expression takes the fast path for simple paths, and the second does not.
        for test in [".value.a | length > 0", ".value | length > 0"] {
            let filter = |memory| Decoders::new().memory(memory).jq(test).unwrap();
            assert_accounting_is_accurate(&json_list(item, count), filter);
        }
    }
}

#[test]
fn jq_counts_headers() {
    let _lock = lock_counters();
    let record = (0..20_000).fold(Record::builder("t", 0, 0), |it, _| it.header("a", "b")).build();
    assert_accounting_is_accurate(&record, |memory| {
        Decoders::new().memory(memory).jq(".headers | length > 0").unwrap()
    });
}

#[test]
fn protobuf_parses_no_message_past_the_limit() {
    let _lock = lock_counters();
    let numbers = b"\x08\x01".repeat(120_000);
    let entry = |key| field(3, &[&[8], &varint(key)[..]].concat());
    let messages = [
        numbers.clone(),
        field(2, &field(1, &[1])).repeat(40_000),
        (0..40_000).flat_map(entry).collect(),
        field(4, &field(1, b"\x20\x01").repeat(40_000)),
        field(5, &[field(1, b"/M"), field(2, &numbers)].concat()),
        field(6, b"text").repeat(80_000),
        b"\x78\x01".repeat(120_000),
    ];
    let decoder = protobuf();
    for message in messages {
        assert_accounting_is_accurate(&record(message), |memory| {
            decoder.clone().memory(memory).text_matches(|_| true)
        });
    }
}

#[test]
fn a_protobuf_field_that_overruns_its_message_is_counted() {
    let _lock = lock_counters();
    let record = record([&[0x12, 1], &field(2, &b"\x08\x01".repeat(250_000))[..]].concat());
    let filter = protobuf().memory(MIB).text_matches(|_| true);
    let FilterRun { peak, refused } = run(&filter, &record);
    assert!(refused && peak < MIB, "{peak}");
}

#[test]
fn a_warm_protobuf_decoder_allocates_nothing() {
    let _lock = lock_counters();
    let message = [
        field(6, b"text"),
        field(1, &[1; 1000]),
        field(2, &field(3, b"\x08\x01\x10\x02")),
        field(4, &field(1, b"\x20\x01")),
        field(5, &[field(1, b"/M"), field(2, b"\x78\x01")].concat()),
    ]
    .concat();
    let (decoder, mut text) = (protobuf(), Vec::new());
    // Bare, and with a schema id and message indexes.
    for prefix in [&b""[..], b"\0\0\0\0\x07\0"] {
        let record = record([prefix, &message].concat());
        let mut decode = || assert!(decoder.decode(&record.view(), &mut text).is_ok());
        decode();
        assert_eq!(allocations(decode), 0);
    }
}

/// Records that each decode to about 3 MB of text, with their decoders.
fn long_texts() -> Vec<(Decoder, Record)> {
    let format = |format| Decoder::new(Side::Value, format);
    vec![
        (format(Format::MessagePack), record([&b"\xdd\0\x08\0\0"[..], &[0xc2; 1 << 19]].concat())),
        (format(Format::MessagePack), record([&b"\xdb\0\x08\0\0"[..], &[1; 1 << 19]].concat())),
        (format(Format::Json), record(format!("\"{}\"", "a".repeat(3 * MIB)))),
        (format(Format::Hex), record(vec![0; 3 * MIB / 2])),
        (avro(r#"{"type":"array","items":"null"}"#), record([varint(1_200_000), vec![0]].concat())),
    ]
}

#[test]
fn text_past_the_limit_is_an_error_wherever_it_is_wanted() {
    let _lock = lock_counters();
    for (decoder, record) in long_texts() {
        for (memory, expected) in [(MIB, Some(ErrorKind::Memory)), (16 * MIB, None)] {
            let decoder = decoder.clone().memory(memory);
            let decoders = Decoders::new().with(decoder.clone());
            let grouping = Grouping::new(["value".parse().unwrap()], &decoders);
            let Measurement { peak, result: errors, .. } = measure(|| {
                let shown = decoder.decode(&record.view(), &mut Vec::new()).err();
                let counted = grouping.write(&record.view(), &mut Vec::new()).err();
                [shown, counted].map(|error| error.map(|error| error.kind()))
            });
            assert_eq!(errors, [expected; 2]);
            assert!(peak < 4 * memory, "{peak}");
            for filter in [decoder.text_matches(|_| true), decoders.undecodable().not()] {
                assert_eq!(is_refused(&filter, &record), expected.is_some());
            }
        }
    }
}

#[test]
fn a_refusal_names_the_record_and_the_setting() {
    let _lock = lock_counters();
    let (decoder, record) = long_texts().remove(0);
    let decoder = decoder.memory(2 * MIB).name_settings(|_| Some("--memory".into()));
    let error = decoder.find(&record.view(), &Default::default(), &mut Vec::new()).unwrap_err();
    assert_eq!(error.setting(), Some(Setting::Memory));
    assert_eq!(
        error.to_string(),
        "topic t, partition 0, offset 0: decoding the record takes more than 2.0 MiB; raise --memory"
    );
}

#[test]
fn one_field_of_messagepack_takes_no_memory() {
    let _lock = lock_counters();
    let (decoder, record) = long_texts().remove(0);
    let filter = decoder.memory(0).field_equals(&"/500000".parse().unwrap(), "false");
    let FilterRun { peak, refused } = run(&filter, &record);
    assert!(!refused && peak < 64 << 10, "{peak}");
}

#[test]
fn a_key_past_the_limit_is_an_error() {
    let _lock = lock_counters();
    let (_, record) = long_texts().remove(0);
    let keys = Decoder::new(Side::Key, Format::MessagePack);
    let error = keys.clone().memory(MIB).key_names(&record.view(), |_| {}).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Memory);
    let mut lengths = Vec::new();
    keys.key_names(&record.view(), |name| lengths.push(name.len())).unwrap();
    assert_eq!(lengths, [3 * MIB + 1]);
}

#[test]
fn the_members_that_a_group_sorts_are_counted() {
    let _lock = lock_counters();
    let record = record(format!("{{{}\"a\":2}}", r#""a":1,"#.repeat(100_000)));
    let group = |memory| {
        let decoder = Decoder::new(Side::Value, Format::Json).memory(memory);
        let grouping = Grouping::new(["value".parse().unwrap()], &Decoders::new().with(decoder));
        let mut group = Vec::new();
        grouping.write(&record.view(), &mut group).map(|_| grouping.cells(&group))
    };
    assert_eq!(group(MIB).unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(group(8 * MIB).unwrap(), [kseek::decode::Cell::Json(r#"{"a":2}"#.into())]);
}

#[test]
fn compressed_avro_is_counted_as_it_is_unpacked() {
    let _lock = lock_counters();
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&[varint(16 * MIB), vec![b'a'; 8 * MIB]].concat()).unwrap();
    let record = record([&[3, 5][..], &[0; 16], &zlib.finish().unwrap()].concat());
    let decoder = avro(r#"{"type":"record","name":"R","fields":[{"name":"a","type":"string"}]}"#);
    let filter =
        |memory| decoder.clone().memory(memory).field_equals(&"/b".parse().unwrap(), "").not();
    let least = filter(MIB);
    let FilterRun { peak, refused } = run(&least, &record);
    assert!(refused && peak < 4 * MIB, "{peak}");
    assert!(!is_refused(&filter(9 * MIB), &record));
}

#[test]
fn large_records_are_decoded_one_at_a_time_and_small_ones_side_by_side() {
    let _lock = lock_counters();
    let decoder = Decoder::new(Side::Value, Format::Hex).memory(4 * MIB);
    let on_threads = |filter: Filter, record: Record| {
        let log = OneRecord::new(&record);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(log.passes(&filter).unwrap(), Some(true)));
            }
        });
    };
    let all_inside = Barrier::new(4);
    on_threads(decoder.text_matches(move |_| all_inside.wait().is_leader() | true), record("a"));

    let inside = Arc::new(AtomicUsize::new(0));
    let large = record(vec![0; MIB]);
    let inner = decoder.clone();
    let again = large.clone();
    let is_alone = decoder.text_matches(move |_| {
        let others = inside.fetch_add(1, Ordering::SeqCst);
        // A filter that itself decodes must not wait for the lock that its own thread holds.
        inner.decode(&again.view(), &mut Vec::new()).unwrap();
        inside.fetch_sub(1, Ordering::SeqCst);
        others == 0
    });
    on_threads(is_alone, large);
}

#[test]
fn threads_do_not_multiply_the_trees_of_jq() {
    let _lock = lock_counters();
    let record = json_list("[1]", 50_000);
    let filter = Decoders::new().memory(16 * MIB).jq(".value.a | length > 0").unwrap();
    let one = run(&filter, &record).peak;
    let log = OneRecord::new(&record);
    let Measurement { peak: four, .. } = measure(|| {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(log.passes(&filter).unwrap(), Some(true)));
            }
        });
    });
    assert!(four < 2 * one, "{four}, {one}");
}

#[cfg(feature = "index")]
#[test]
fn an_index_does_not_depend_on_the_limit() {
    let _lock = lock_counters();
    let keys = Decoder::new(Side::Key, Format::MessagePack);
    let indexer = |keys: Decoder| keys.key_indexer().settings().to_owned();
    assert_eq!(indexer(keys.clone().memory(MIB)), indexer(keys));
}
