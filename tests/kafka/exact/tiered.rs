//! A topic whose records are in remote storage only.

use std::sync::LazyLock;

use kseek::{DoubtKind, Isolation, Query};

use super::ask_around;
use super::oracle::Truth;
use super::traffic::Traffic;
use crate::lab::{Kafka, Log, Reader, kafka_jar, run, version, wait_until};

/// Apache's test jar has a remote store that is a directory.
static TIERED: LazyLock<Kafka> = LazyLock::new(|| {
    let jars = kafka_jar(
        "kafka-storage",
        Some(if version() >= (4, 4) { "test-fixtures" } else { "test" }),
    );
    let store = "org.apache.kafka.server.log.remote.storage.LocalTieredStorage";
    let properties = [
        "remote.log.storage.system.enable=true",
        &format!("remote.log.storage.manager.class.path={jars}/*"),
        &format!("remote.log.storage.manager.class.name={store}"),
        "rsm.config.dir={node}",
        "remote.log.manager.task.interval.ms=200",
        "remote.log.metadata.manager.listener.name=PLAINTEXT",
        "rlmm.config.remote.log.metadata.topic.num.partitions=1",
        "rlmm.config.remote.log.metadata.topic.replication.factor=1",
        "rlmm.config.remote.log.metadata.topic.min.isr=1",
    ];
    Kafka::start(1, &properties)
});

#[test]
#[ignore = "needs Kafka"]
fn remote_segments() {
    let settings = [
        "remote.storage.enable=true",
        "local.retention.ms=1",
        "segment.index.bytes=240",
        "index.interval.bytes=1",
    ];
    let log = Log::on(&TIERED, 2, &settings);
    let mut traffic = Traffic { partitions: 2, burst: 100, ..Traffic::default() };
    traffic.write_transactions(&log, 25);
    traffic.write(&log, 25);
    let truth = [Truth::of(&log)];

    wait_until("no record is local", || {
        log.apache_offsets("earliest-local") == log.apache_offsets("latest")
    });
    let [cluster, files] = TIERED.sources();
    ask_around(&[&log], &truth, &[Reader::cluster(&TIERED)], &[cluster]);

    run(log.arguments("get absent", &files)).exits(1);
    run(log.arguments("get absent --strict", &files)).exits(2);
    let mut scan = Reader::files(&TIERED).scan(&log, Query::forward());
    assert!(scan.next().is_none());
    let doubts = Vec::from_iter(scan.summary().doubts().map(|it| (it.kind(), it.offsets())));
    let partitions = log.read(Isolation::ReadUncommitted).into_iter();
    assert_eq!(doubts, Vec::from_iter(partitions.map(|it| (DoubtKind::Missing, it.start..it.end))));
    TIERED.end();
}
