//! Topics whose records are in remote storage.

use std::ops::Range;
use std::time::SystemTime;

use kseek::{Client, DoubtKind, Isolation, Query};

use super::ask_around;
use super::oracle::Truth;
use super::traffic::Traffic;
use crate::lab::{Kafka, Log, Reader, drafts, kafka_jar, run, version, wait_until};

/// A segment holds some twenty batches, and leaves the local log as soon as it has been copied.
const SETTINGS: [&str; 4] = [
    "remote.storage.enable=true",
    "local.retention.ms=1",
    "segment.index.bytes=240",
    "index.interval.bytes=1",
];

/// Apache's test jar has a remote store that is a directory.
fn tiered_kafka() -> &'static Kafka {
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
    Box::leak(Kafka::start(1, &properties).into())
}

#[test]
#[ignore = "needs Kafka"]
fn remote_segments() {
    let kafka = tiered_kafka();
    let log = Log::on(kafka, 2, &SETTINGS);
    let mut traffic = Traffic { partitions: 2, burst: 100, ..Traffic::default() };
    traffic.write_transactions(&log, 25);
    traffic.write(&log, 25);
    let truth = [Truth::of(&log)];

    wait_until("no record is local", || {
        log.apache_offsets("earliest-local") == log.apache_offsets("latest")
    });
    let [cluster, files] = kafka.sources();
    ask_around(&[&log], &truth, &[Reader::cluster(kafka)], &[cluster]);

    run(log.arguments("get absent", &files)).exits(2);
    run(log.arguments("get absent --lenient", &files)).exits(1);
    let mut scan = Reader::files(kafka).scan(&log, Query::forward().lenient());
    assert!(scan.next().is_none());
    let doubts = Vec::from_iter(scan.summary().doubts().map(|it| (it.kind(), it.offsets())));
    let partitions = log.read(Isolation::ReadUncommitted).into_iter();
    assert_eq!(doubts, Vec::from_iter(partitions.map(|it| (DoubtKind::Missing, it.start..it.end))));
    kafka.end();
}

/// Both partitions have lost their first record, which in partition 0 was later than all the rest.
#[test]
#[ignore = "needs Kafka"]
fn time_look_ups_after_delete_records() {
    let kafka = tiered_kafka();
    // Local retention can roll a segment at any moment, and the first must hold more than offset 0.
    let settings = SETTINGS.into_iter().filter(|it| !it.starts_with("local.retention"));
    let log = Log::on(kafka, 2, &Vec::from_iter(settings));
    let producer = log.producer(&[]);
    let start_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 60_000;
    let record = |partition, time: i64| drafts(partition, &format!("k@{}", start_ms + time));
    let write = |offsets: Range<i64>| {
        for offset in offsets {
            let time = if offset == 0 { 9000 } else { 10 * offset };
            producer.send(&[record(0, time), record(1, 10 * offset)].concat());
        }
    };
    write(0..100);
    log.configure(&["local.retention.ms=1"]);
    wait_until("no record is local", || {
        log.apache_offsets("earliest-local") == log.apache_offsets("latest")
    });
    log.configure(&["local.retention.ms=-2"]);
    write(100..110);
    for partition in 0..2 {
        log.trim(partition, 1);
    }

    let first = |time: i64, flags: &str| {
        let since = start_ms + time;
        let line = format!("read --since {since} -n 1 --per-partition --format %p:%o, {flags}");
        run(log.arguments(&line, &kafka.sources()[0])).exits(0).to_owned()
    };
    // The broker skips to its first local segment, which starts wherever it last rolled.
    let trusted = first(695, "--trust-time-lookup");
    assert!(trusted.starts_with("1:70,0:"), "the broker no longer skips: {trusted}");
    assert_eq!(first(695, ""), "0:70,1:70,");
    assert_eq!(first(1045, ""), "0:105,1:105,");

    let client = Client::builder([kafka.address()]).connect_blocking().unwrap();
    let topic = client.topic(&log.name).unwrap();
    assert_eq!(topic.offsets_at(start_ms + 695, [0, 1]).unwrap(), [(0, 70), (1, 70)].into());
    // Partition 1's answer is shown to be sound, so no scan is needed.
    let examined = client.stats().records_examined();
    assert!(examined > 0);
    assert_eq!(topic.offsets_at(start_ms + 1045, [1]).unwrap(), [(1, 105)].into());
    assert_eq!(client.stats().records_examined(), examined);
    kafka.end();
}
