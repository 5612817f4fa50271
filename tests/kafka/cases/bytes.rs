//! Tests that keys, values and headers are read back byte for byte, whatever their content, size or
//! compression.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::harness::{
    ProducerRecord, TestTopic, assert_same_records, kafka_version, parse_records,
};

#[test]
#[ignore = "needs Kafka"]
fn null_empty_and_the_word_null_look_different() {
    let topic = TestTopic::new(1, &[]);
    let values = [None, Some(""), Some("null"), Some("\\N")];
    let record = |value: Option<&str>| ProducerRecord {
        value: value.map(Vec::from),
        ..ProducerRecord::default()
    };
    topic.producer(&[]).send(&values.map(record));

    let table = topic.kseek("read");
    let shown: HashSet<_> =
        table.expect_exit(0).lines().map(|line| line.rsplit('\t').next()).collect();
    assert_eq!(shown.len(), values.len(), "{table:?}");
    assert_same_records(&topic.kseek("read --json").records(), &topic.records(), "--json");
}

#[test]
#[ignore = "needs Kafka"]
fn json_gives_back_bytes_that_are_not_text() {
    let topic = TestTopic::new(1, &[]);
    let bytes = Some(b"\xff\xfe\x00".to_vec());
    let headers =
        vec![("h".into(), bytes.clone()), ("h".into(), None), ("h".into(), bytes.clone())];
    topic.producer(&[]).send(&[ProducerRecord {
        key: bytes.clone(),
        value: bytes,
        headers,
        ..ProducerRecord::default()
    }]);
    assert_same_records(&topic.kseek("read --json").records(), &topic.records(), "--json");
    assert_eq!(topic.kseek("get fffe00 --key-format hex --format %o").expect_exit(0), "0");
}

/// The samples include framed and raw snappy, and format v0's lz4 with its wrong header checksum.
#[test]
#[ignore = "needs Kafka"]
fn what_every_client_writes_is_read_through_a_broker() {
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/clients");
    let partitions = fs::read_dir(clients).unwrap().map(|entry| entry.unwrap().path());
    let segments = partitions.map(|partition| vec![partition.join("00000000000000000000.log")]);
    let mut segments: Vec<_> = segments.collect();
    if kafka_version() < (2, 1) {
        segments.retain(|files| !files[0].to_string_lossy().contains(".zstd-"));
    }
    let topic = TestTopic::of_segments(&segments);

    let mut records = topic.kseek("read --json").records();
    records.sort_by_key(|record| record.partition);
    assert_same_records(&records, &topic.records(), "read");
}

/// Brokers before 4.0 serve a zstd topic only to a recent version of Fetch.
#[test]
#[ignore = "needs Kafka"]
fn a_topic_that_the_broker_compresses_with_zstd() {
    let topic = TestTopic::new(1, &["compression.type=zstd"]);
    topic.producer(&[]).write("a=1 b=2");
    assert_eq!(topic.kseek("batches --json").json_lines().next().unwrap()["codec"], "zstd");
    assert_eq!(topic.kseek("tail --format %k%s").expect_exit(0), "a1b2");
}

#[test]
#[ignore = "needs Kafka"]
fn a_record_far_larger_than_a_fetch() {
    let topic = TestTopic::new(2, &[]);
    let producer = topic.producer(&[]);
    for partition in [0, 1] {
        let mut records =
            parse_records(partition, &format!("small@1 large@{} small@9", 2 + partition));
        records[1].value = Some(vec![b'x'; 5 << 20]);
        producer.send(&records);
    }
    assert_eq!(topic.kseek("get large --format %p:%S").expect_exit(0), "1:5242880");
    let sizes = topic.kseek("read --fetch-size 1000 --memory 1000 --format %S,");
    assert_eq!(sizes.expect_exit(0), "5,5,5242880,5242880,5,5,");
}
