//! Tests that kseek reads batches from other clients and old brokers as Apache's decoder does. Each
//! topic in `testdata/clients` is named `CLIENT.CODEC`, and has one segment and an `expected.txt`
//! in which Apache's decoder describes that segment.
//!
//! `scripts/make-clients` makes the files.

#![cfg(all(feature = "gzip", feature = "lz4", feature = "snappy", feature = "zstd"))]

use std::fs;
use std::path::{Path, PathBuf};

use kseek::batch::{self, Batch, BatchDecoder, ControlKind};
use kseek::logdir::LogDir;
use kseek::{Isolation, Query, RecordView, TimestampType};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/clients");

#[test]
fn every_client_is_there_in_every_codec() {
    let topics = topics();
    let has = |client, codec| topics.contains(&format!("{client}.{codec}"));
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        for client in ["java", "librdkafka", "franz-go", "sarama", "kafka-python"] {
            assert!(has(client, codec), "{client} in {codec}");
        }
        for client in ["java-v0", "java-v1", "kafka-python-v1"] {
            assert_eq!(has(client, codec), codec != "zstd", "{client} in {codec}");
        }
    }
}

#[test]
fn the_decoder_reads_what_apache_reads() {
    let mut decoder = BatchDecoder::new();
    for topic in topics() {
        let mut lines = Vec::new();
        for batch in batch::batches(&segment(&topic)) {
            let batch = batch.unwrap();
            batch.check_crc().unwrap();
            lines.push(describe_batch(batch));
            if let Some(marker) = decoder.control(batch).unwrap() {
                let kind = match marker.kind() {
                    ControlKind::Commit => "COMMIT",
                    ControlKind::Abort => "ABORT",
                    other => panic!("{topic} has a marker of kind {other:?}"),
                };
                let epoch = marker.coordinator_epoch().unwrap();
                lines.push(format!("  marker {kind} coordinator_epoch={epoch}"));
            } else {
                lines.extend(decoder.records(batch).unwrap().map(|r| describe(r.unwrap())));
            }
        }
        assert_eq!(lines, expected(&topic, ""), "{topic}");
    }
}

#[test]
fn the_key_search_finds_what_apache_reads() {
    let mut decoder = BatchDecoder::new();
    for topic in topics() {
        for key in [&b"order"[..], b"", b"\xff\xfe\x00", b"after", b"absent"] {
            let mut found = Vec::new();
            for batch in batch::batches(&segment(&topic)) {
                let mut records = decoder.records(batch.unwrap()).unwrap();
                while let Some(record) = records.find_key(key).unwrap() {
                    found.push(describe(record));
                }
            }
            assert_eq!(found, expected(&topic, &format!(" key={} ", show(Some(key)))), "{topic}");
        }
    }
}

#[test]
fn a_scan_of_the_directory_reads_the_same_in_both_directions() {
    let directory = LogDir::open([CLIENTS]).unwrap();
    for topic in topics() {
        let scan = |query: Query| -> Vec<_> {
            let query = query.isolation(Isolation::ReadUncommitted);
            let records = directory.topic(&topic).unwrap().scan(query);
            records.map(|record| describe(record.unwrap().view())).collect()
        };
        let mut records = expected(&topic, " offset=");
        assert_eq!(scan(Query::forward()), records, "{topic}");
        records.reverse();
        assert_eq!(scan(Query::backward()), records, "{topic}");
    }
}

fn topics() -> Vec<String> {
    let names = fs::read_dir(CLIENTS).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter_map(|name| Some(name.to_str()?.strip_suffix("-0")?.to_owned())).collect()
}

fn segment(topic: &str) -> Vec<u8> {
    fs::read(file(topic, "00000000000000000000.log")).unwrap()
}

/// Returns the lines of the topic's `expected.txt` that contain `text`.
fn expected(topic: &str, text: &str) -> Vec<String> {
    let description = fs::read_to_string(file(topic, "expected.txt")).unwrap();
    description.lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
}

fn file(topic: &str, name: &str) -> PathBuf {
    Path::new(CLIENTS).join(format!("{topic}-0")).join(name)
}

/// Formats a batch's header as in `expected.txt`.
fn describe_batch(batch: Batch<'_>) -> String {
    let timestamp_type = match batch.timestamp_type() {
        None => "NoTimestampType",
        Some(TimestampType::Append) => "LogAppendTime",
        Some(_) => "CreateTime",
    };
    format!(
        "batch magic={} codec={} last={} max_timestamp={} type={timestamp_type} crc={} size={}",
        batch.magic(),
        batch.codec(),
        batch.last_offset(),
        batch.max_timestamp().unwrap_or(-1),
        batch.crc(),
        batch.as_bytes().len(),
    )
}

/// Formats a record as in `expected.txt`.
fn describe(record: RecordView<'_>) -> String {
    let headers = record.headers().map(|h| format!("{}={}", show(Some(h.key())), show(h.value())));
    format!(
        "  offset={} timestamp={} key={} value={} headers=[{}]",
        record.offset(),
        record.timestamp().unwrap_or(-1),
        show(record.key()),
        show(record.value()),
        headers.collect::<Vec<_>>().join(", "),
    )
}

/// Formats up to 32 bytes as hex, and more as their length and Java's `Arrays.hashCode`.
fn show(bytes: Option<&[u8]>) -> String {
    match bytes {
        None => "null".to_owned(),
        Some(short) if short.len() <= 32 => short.iter().map(|b| format!("{b:02x}")).collect(),
        Some(long) => {
            let step = |hash: i32, &b: &u8| hash.wrapping_mul(31).wrapping_add((b as i8).into());
            format!("{}#{}", long.len(), long.iter().fold(1, step))
        }
    }
}
