//! An index changes what an answer costs, and never what it is, whatever becomes of the log.

use std::fs;
use std::ops::Range;
use std::process::Command;

use kseek::Isolation::{ReadCommitted, ReadUncommitted};
use kseek::Query;
use kseek::index::{Index, Indexer};
use serde_json::Value;

use crate::lab::{
    COMPACTED, Draft, Indexes, Log, Reader, is_kfake, kafka, run, segment_bytes, version,
    wait_until,
};

/// Records of 20 keys and 7 traces, dealt to the partitions in turn.
fn records(partitions: i32, numbers: Range<i32>) -> Vec<Draft> {
    let record = |n: i32| Draft {
        partition: Some(n % partitions),
        timestamp: Some(n.into()),
        key: Some(format!("key-{}", n % 20).into()),
        value: Some(format!("{n:0200}").into()),
        headers: vec![("trace".into(), Some(format!("trace-{}", n % 7).into()))],
    };
    numbers.map(record).collect()
}

/// 300 records, in small batches and segments.
fn written(partitions: i32) -> Log {
    let log = Log::new(partitions, &[&segment_bytes(8000)]);
    log.producer(&["batch.size=1000"]).send(&records(partitions, 0..300));
    log
}

#[test]
#[ignore = "needs Kafka"]
fn new_records_tombstones_and_partitions_are_scanned_until_an_update_takes_them_in() {
    let log = written(2);
    let indexes = Indexes::of(&log);
    assert_eq!(indexes.assert_cover(300).map(|it| it.records_examined), [0, 0]);

    log.producer(&[]).write("key-0=null key-1=moved fresh");
    log.grow(3);
    log.producer(&[]).send(&records(3, 300..330));
    assert_eq!(indexes.assert_cover(300).map(|it| it.records_examined), [33, 33]);

    assert_eq!(indexes.update(), [33, 33]);
    assert_eq!(indexes.assert_cover(333).map(|it| it.records_examined), [0, 0]);
    assert_eq!(indexes.update(), [0, 0]);
}

#[test]
#[ignore = "needs Kafka"]
fn compaction_removes_records_that_the_index_names() {
    let log = written(1);
    // The batch at which the index ends loses one record, and keeps the other.
    log.producer(&[]).write("key-0=null lasting");
    let indexes = Indexes::of(&log);
    log.producer(&["batch.size=1000"]).send(&records(1, 300..400));
    log.configure(&COMPACTED);
    log.await_cleaner();
    assert_eq!(log.rows()[0].offset, 301);
    // kfake's cleaner also moves the start of the log.
    let start = log.read(ReadCommitted)[0].start.cast_unsigned();

    // With no topic id, a batch that has changed may be another log's.
    if is_kfake() || log.segments(0)[0].with_file_name("partition.metadata").exists() {
        indexes.assert_cover(302 - start);
    } else if version() >= (2, 8) {
        // The broker tells the id, and has not written it to the partition's directory.
        assert_eq!(indexes.check(ReadCommitted).map(|it| it.offsets), [302 - start, 0]);
    } else {
        indexes.assert_refused("truncated or made again", 402);
    }
    indexes.update();
    indexes.assert_cover(402 - start);
}

#[test]
#[ignore = "needs Kafka"]
fn retention_takes_records_that_the_index_names() {
    let log = written(1);
    let indexes = Indexes::of(&log);
    let sizes = || indexes.folders().map(|it| Index::new(it).list().unwrap()[0].bytes());
    let whole = sizes();

    log.trim(0, 101);
    indexes.assert_cover(199);
    assert_eq!(indexes.update(), [0, 0]);
    assert_eq!(sizes(), whole.map(|bytes| bytes - 101 * 8));
    indexes.assert_cover(199);

    // Those records are stamped in 1970, and the next ones now.
    log.configure(&["retention.ms=3600000"]);
    wait_until("retention has taken it all", || log.read(ReadCommitted)[0].start == 300);
    log.trim(0, 300);
    log.producer(&[]).write("key-1 fresh");
    indexes.assert_cover(0);
    assert_eq!(indexes.update(), [2, 2]);
    indexes.assert_cover(2);
}

#[test]
#[ignore = "needs Kafka"]
fn a_transaction_is_open_during_the_build() {
    for commits in [true, false] {
        let log = Log::of(&["a=old b=old"]);
        let producer = log.transactional_producer(&[]);
        producer.write("a=new only-inside");
        log.producer(&[]).write("behind");
        let indexes = Indexes::of(&log);
        assert_eq!(indexes.check(ReadUncommitted).map(|it| it.offsets), [5, 5]);
        // Where its last batch has to be read, the index is done without while that is hidden.
        for service in indexes.check(ReadCommitted) {
            let is_excused = service.faults.iter().any(|it| it.contains("open transaction"));
            assert_eq!(service.offsets, if is_excused { 0 } else { 2 }, "{service:?}");
        }

        if commits {
            producer.commit()
        } else {
            producer.abort()
        };
        wait_until("it has ended", || log.rows().len() == if commits { 5 } else { 3 });
        indexes.assert_cover(5);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_topic_is_made_again_and_is_longer() {
    let log = Log::of(&["a@1 b@2 c@3"]);
    let indexes = Indexes::of(&log);
    log.delete();
    log.create(1, &[]);
    // Its first batch has the offsets, the times, the size and the epoch of the old one.
    log.producer(&[]).write("x@1 y@2 z@3").write("a@4");
    indexes.assert_refused("made again", 4);
}

#[test]
#[ignore = "needs Kafka"]
fn the_command_finds_a_number_however_it_is_spelled() {
    let log =
        Log::of(&[r#"a={"n":100}@1 b={"n":1e2}@3 c={"n":101}@5"#, r#"d={"n":100.0}@2 e={}@4"#]);
    for source in kafka().sources() {
        let folder = tempfile::tempdir().unwrap();
        let folder = ["--index-dir", folder.path().to_str().unwrap()];
        let kseek = |line: &str| run(log.arguments(line, &source).chain(folder));
        kseek("index --on /n").exits(0);
        for number in ["100", "100.00", "10e1"] {
            for (flag, indexed) in [("", 5), ("--no-index", 0)] {
                let output = kseek(&format!("read --where /n={number} --json --stats {flag}"));
                let keys = Vec::from_iter(output.rows().into_iter().flat_map(|row| row.key));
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
    let (log, folder) = (written(2), tempfile::tempdir().unwrap());
    let all = folder.path().join("all");
    for (partition, reader) in (0..).zip(Reader::both(kafka())) {
        let own = folder.path().join(partition.to_string());
        let query = Query::forward().partitions([partition]);
        assert_eq!(reader.index(&log.name, &Index::new(&own), &[Indexer::key()], query), 150);
        let mut copy = Command::new("cp");
        fs::create_dir_all(&all).unwrap();
        assert!(copy.arg("-R").arg(own.join(&log.name)).arg(&all).status().unwrap().success());
    }
    // The files of a broker before 2.4 do not name its cluster, so each source has its own index.
    let offsets = 300 / Index::new(&all).list().unwrap().len() as u64;
    assert_eq!(offsets == 300, version() >= (2, 4));
    for reader in Reader::both(kafka()) {
        let query = Query::backward().keys(["key-2", "key-3"]);
        assert_eq!(reader.assert_same_with(&Index::new(&all), &log, &query), offsets);
    }
}
