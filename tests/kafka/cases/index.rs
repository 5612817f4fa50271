//! Tests that an index changes only the cost of a query and never its answer, however the topic
//! changes after the index is built.

use std::fs;
use std::ops::Range;
use std::process::Command;

use kseek::Isolation::{ReadCommitted, ReadUncommitted};
use kseek::Query;
use kseek::index::{Index, Indexer};
use serde_json::Value;

use crate::harness::{
    COMPACTED, IndexPair, LibraryReader, ProducerRecord, TestTopic, is_kfake, kafka_version,
    run_kseek, segment_bytes, shared_cluster, wait_until,
};

/// Returns one record for each number, assigned to the partitions in turn. There are 20 distinct
/// keys and 7 distinct `trace` headers.
fn numbered_records(partitions: i32, numbers: Range<i32>) -> Vec<ProducerRecord> {
    let record = |n: i32| ProducerRecord {
        partition: Some(n % partitions),
        timestamp: Some(n.into()),
        key: Some(format!("key-{}", n % 20).into()),
        value: Some(format!("{n:0200}").into()),
        headers: vec![("trace".into(), Some(format!("trace-{}", n % 7).into()))],
    };
    numbers.map(record).collect()
}

/// Creates a topic of 300 records, in small batches and segments.
fn segmented_topic(partitions: i32) -> TestTopic {
    let topic = TestTopic::new(partitions, &[&segment_bytes(8000)]);
    topic.producer(&["batch.size=1000"]).send(&numbered_records(partitions, 0..300));
    topic
}

#[test]
#[ignore = "needs Kafka"]
fn new_records_tombstones_and_partitions_are_scanned_until_an_update_takes_them_in() {
    let topic = segmented_topic(2);
    let indexes = IndexPair::of(&topic);
    assert_eq!(indexes.assert_covers(300).map(|it| it.records_examined), [0, 0]);

    topic.producer(&[]).write("key-0=null key-1=moved fresh");
    topic.grow_to_partitions(3);
    topic.producer(&[]).send(&numbered_records(3, 300..330));
    assert_eq!(indexes.assert_covers(300).map(|it| it.records_examined), [33, 33]);

    assert_eq!(indexes.update(), [33, 33]);
    assert_eq!(indexes.assert_covers(333).map(|it| it.records_examined), [0, 0]);
    assert_eq!(indexes.update(), [0, 0]);
}

#[test]
#[ignore = "needs Kafka"]
fn compaction_removes_records_that_the_index_names() {
    let topic = segmented_topic(1);
    // The batch at which the index ends loses one record, and keeps the other.
    topic.producer(&[]).write("key-0=null lasting");
    let indexes = IndexPair::of(&topic);
    topic.producer(&["batch.size=1000"]).send(&numbered_records(1, 300..400));
    topic.configure(&COMPACTED);
    topic.await_cleaner();
    assert_eq!(topic.records()[0].offset, 301);
    // kfake's cleaner also moves the start of the log.
    let start = topic.read(ReadCommitted)[0].start.cast_unsigned();

    // Without a topic id, a changed batch could mean that the topic was recreated.
    if is_kfake() || topic.segments(0)[0].with_file_name("partition.metadata").exists() {
        indexes.assert_covers(302 - start);
    } else if kafka_version() >= (2, 8) {
        // The broker reports the topic id, but has not written it to the partition's directory.
        assert_eq!(indexes.check(ReadCommitted).map(|it| it.offsets), [302 - start, 0]);
    } else {
        indexes.assert_rejected("truncated or made again", 402);
    }
    indexes.update();
    indexes.assert_covers(402 - start);
}

#[test]
#[ignore = "needs Kafka"]
fn retention_takes_records_that_the_index_names() {
    let topic = segmented_topic(1);
    let indexes = IndexPair::of(&topic);
    let listed = || indexes.directories().map(|it| Index::new(it).list().unwrap().remove(0));
    let whole = listed();

    topic.delete_records(0, 101);
    indexes.assert_covers(199);
    assert_eq!(indexes.update(), [0, 0]);
    for (rest, whole) in listed().iter().zip(&whole) {
        assert!(rest.offsets() == 199 && rest.bytes() < whole.bytes(), "{rest:?} {whole:?}");
    }
    indexes.assert_covers(199);

    // The existing records have timestamps in 1970 and expire. The next ones get the current time.
    topic.configure(&["retention.ms=3600000"]);
    wait_until("retention has taken it all", || topic.read(ReadCommitted)[0].start == 300);
    topic.delete_records(0, 300);
    topic.producer(&[]).write("key-1 fresh");
    indexes.assert_covers(0);
    assert_eq!(indexes.update(), [2, 2]);
    indexes.assert_covers(2);
}

#[test]
#[ignore = "needs Kafka"]
fn a_transaction_is_open_during_the_build() {
    for commits in [true, false] {
        let topic = TestTopic::of(&["a=old b=old"]);
        let producer = topic.transactional_producer(&[]);
        producer.write("a=new only-inside");
        topic.producer(&[]).write("behind");
        let indexes = IndexPair::of(&topic);
        assert_eq!(indexes.check(ReadUncommitted).map(|it| it.offsets), [5, 5]);
        // If the index's last batch must be verified and the open transaction hides it, the scan
        // does not use the index.
        for usage in indexes.check(ReadCommitted) {
            let is_excused = usage.faults.iter().any(|it| it.contains("open transaction"));
            assert_eq!(usage.offsets, if is_excused { 0 } else { 2 }, "{usage:?}");
        }

        if commits {
            producer.commit();
        } else {
            producer.abort();
        }
        wait_until("it has ended", || topic.records().len() == if commits { 5 } else { 3 });
        indexes.assert_covers(5);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_topic_is_made_again_and_is_longer() {
    let topic = TestTopic::of(&["a@1 b@2 c@3"]);
    let indexes = IndexPair::of(&topic);
    topic.delete();
    topic.create(1, &[]);
    // The new first batch has the same offsets, timestamps, size and epoch as the old one.
    topic.producer(&[]).write("x@1 y@2 z@3").write("a@4");
    indexes.assert_rejected("made again", 4);
}

#[test]
#[ignore = "needs Kafka"]
fn the_command_finds_a_number_however_it_is_spelled() {
    let topic = TestTopic::of(&[
        r#"a={"n":100}@1 b={"n":1e2}@3 c={"n":101}@5"#,
        r#"d={"n":100.0}@2 e={}@4"#,
    ]);
    for source in shared_cluster().source_flags() {
        let directory = tempfile::tempdir().unwrap();
        let directory = ["--index-dir", directory.path().to_str().unwrap()];
        let kseek = |line: &str| run_kseek(topic.arguments(line, &source).chain(directory));
        kseek("index --on /n").expect_exit(0);
        for number in ["100", "100.00", "10e1"] {
            for (flag, indexed) in [("", 5), ("--no-index", 0)] {
                let output = kseek(&format!("read --where /n={number} --json --stats {flag}"));
                let keys =
                    Vec::from_iter(output.records().into_iter().flat_map(|record| record.key));
                assert_eq!(keys, [b"a", b"d", b"b"], "{output:?}");
                let stats: Value = serde_json::from_str(&output.stderr).unwrap();
                assert_eq!(stats["indexed_offsets"], indexed, "{output:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn partitions_that_were_indexed_apart_serve_both_sources_from_one_folder() {
    let topic = segmented_topic(2);
    let directory = tempfile::tempdir().unwrap();
    let all = directory.path().join("all");
    for (partition, reader) in (0..).zip(LibraryReader::both(shared_cluster())) {
        let own = directory.path().join(partition.to_string());
        let query = Query::forward().partitions([partition]);
        assert_eq!(reader.index(&topic.name, &Index::new(&own), &[Indexer::key()], query), 150);
        let mut copy = Command::new("cp");
        fs::create_dir_all(&all).unwrap();
        assert!(copy.arg("-R").arg(own.join(&topic.name)).arg(&all).status().unwrap().success());
    }
    // The files of a broker before 2.4 do not name its cluster, so each source has its own index.
    let offsets = 300 / Index::new(&all).list().unwrap().len() as u64;
    assert_eq!(offsets == 300, kafka_version() >= (2, 4));
    for reader in LibraryReader::both(shared_cluster()) {
        let query = Query::backward().keys(["key-2", "key-3"]);
        assert_eq!(reader.assert_index_agrees(&Index::new(&all), &topic, &query), offsets);
    }
}
