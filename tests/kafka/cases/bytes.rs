//! Bytes come out as they went in.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::lab::{Draft, Log, assert_same, drafts, version};

#[test]
#[ignore = "needs Kafka"]
fn null_empty_and_the_word_null_look_different() {
    let log = Log::new(1, &[]);
    let values = [None, Some(""), Some("null"), Some("\\N")];
    let record = |value: Option<&str>| Draft { value: value.map(Vec::from), ..Draft::default() };
    log.producer(&[]).send(&values.map(record));

    let table = log.kseek("read");
    let shown: HashSet<_> = table.exits(0).lines().map(|line| line.rsplit('\t').next()).collect();
    assert_eq!(shown.len(), values.len(), "{table:?}");
    assert_same(&log.kseek("read --json").rows(), &log.rows(), "--json");
}

#[test]
#[ignore = "needs Kafka"]
fn json_gives_back_bytes_that_are_not_text() {
    let log = Log::new(1, &[]);
    let bytes = Some(b"\xff\xfe\x00".to_vec());
    let headers =
        vec![("h".into(), bytes.clone()), ("h".into(), None), ("h".into(), bytes.clone())];
    log.producer(&[]).send(&[Draft {
        key: bytes.clone(),
        value: bytes,
        headers,
        ..Draft::default()
    }]);
    assert_same(&log.kseek("read --json").rows(), &log.rows(), "--json");
    assert_eq!(log.kseek("get fffe00 --key-format hex --format %o").exits(0), "0");
}

/// Among them are snappy framed and raw, and format v0's lz4 with its wrong header checksum.
#[test]
#[ignore = "needs Kafka"]
fn what_every_client_writes_is_read_through_a_broker() {
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/clients");
    let partitions = fs::read_dir(clients).unwrap().map(|entry| entry.unwrap().path());
    let segments = partitions.map(|partition| vec![partition.join("00000000000000000000.log")]);
    let mut segments: Vec<_> = segments.collect();
    if version() < (2, 1) {
        segments.retain(|files| !files[0].to_string_lossy().contains(".zstd-"));
    }
    let log = Log::of_segments(&segments);

    let mut rows = log.kseek("read --json").rows();
    rows.sort_by_key(|row| row.partition);
    assert_same(&rows, &log.rows(), "read");
}

/// Brokers before 4.0 serve such a topic only to a recent version of Fetch.
#[test]
#[ignore = "needs Kafka"]
fn a_topic_that_the_broker_compresses_with_zstd() {
    let log = Log::new(1, &["compression.type=zstd"]);
    log.producer(&[]).write("a=1 b=2");
    assert_eq!(log.kseek("batches --json").objects().next().unwrap()["codec"], "zstd");
    assert_eq!(log.kseek("tail --format %k%s").exits(0), "a1b2");
}

#[test]
#[ignore = "needs Kafka"]
fn a_record_far_larger_than_a_fetch() {
    let log = Log::new(2, &[]);
    let producer = log.producer(&[]);
    for partition in [0, 1] {
        let mut records = drafts(partition, &format!("small@1 large@{} small@9", 2 + partition));
        records[1].value = Some(vec![b'x'; 5 << 20]);
        producer.send(&records);
    }
    assert_eq!(log.kseek("get large --format %p:%S").exits(0), "1:5242880");
    let sizes = log.kseek("read --fetch-size 1000 --memory 1000 --format %S,");
    assert_eq!(sizes.exits(0), "5,5,5242880,5242880,5,5,");
}
