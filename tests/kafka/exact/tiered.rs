//! Tests of topics with tiered storage, whose older segments are only in remote storage.

use std::ops::Range;
use std::time::SystemTime;

use kseek::{Client, DoubtKind, Isolation, Query};

use super::check_random_queries;
use super::oracle::TopicContents;
use super::traffic::TrafficGenerator;
use crate::harness::{
    LibraryReader, TestCluster, TestTopic, kafka_jar, kafka_version, parse_records, run_kseek,
    wait_until,
};

/// Topic settings under which a segment holds about twenty batches, and leaves the local log as
/// soon as it has been copied to remote storage.
const SETTINGS: [&str; 4] = [
    "remote.storage.enable=true",
    "local.retention.ms=1",
    "segment.index.bytes=240",
    "index.interval.bytes=1",
];

/// Starts a broker whose remote storage is a local directory, using a plugin from Apache's test
/// jar.
fn tiered_kafka() -> &'static TestCluster {
    let jars = kafka_jar(
        "kafka-storage",
        Some(if kafka_version() >= (4, 4) { "test-fixtures" } else { "test" }),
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
    Box::leak(TestCluster::start(1, &properties).into())
}

#[test]
#[ignore = "needs Kafka"]
fn remote_segments() {
    let kafka = tiered_kafka();
    let topic = TestTopic::on(kafka, 2, &SETTINGS);
    let mut traffic = TrafficGenerator { partitions: 2, burst: 100, ..TrafficGenerator::default() };
    traffic.write_transactions(&topic, 25);
    traffic.write(&topic, 25);
    let contents = [TopicContents::of(&topic)];

    wait_until("no record is local", || {
        topic.get_offset_shell("earliest-local") == topic.get_offset_shell("latest")
    });
    let [cluster, files] = kafka.source_flags();
    check_random_queries(&[&topic], &contents, &[LibraryReader::cluster(kafka)], &[cluster]);

    run_kseek(topic.arguments("get absent", &files)).expect_exit(2);
    run_kseek(topic.arguments("get absent --lenient", &files)).expect_exit(1);
    let mut scan = LibraryReader::files(kafka).scan(&topic, Query::forward().lenient());
    assert!(scan.next().is_none());
    let doubts = Vec::from_iter(scan.summary().doubts().map(|it| (it.kind(), it.offsets())));
    let partitions = topic.read(Isolation::ReadUncommitted).into_iter();
    assert_eq!(doubts, Vec::from_iter(partitions.map(|it| (DoubtKind::Missing, it.start..it.end))));
    kafka.end();
}

/// DeleteRecords removes the first record of both partitions. In partition 0, that record has a
/// later timestamp than all the rest.
#[test]
#[ignore = "needs Kafka"]
fn time_look_ups_after_delete_records() {
    let kafka = tiered_kafka();
    // Local retention can roll a segment at any moment, and the first must hold more than offset 0.
    let settings = SETTINGS.into_iter().filter(|it| !it.starts_with("local.retention"));
    let topic = TestTopic::on(kafka, 2, &Vec::from_iter(settings));
    let producer = topic.producer(&[]);
    let start_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 60_000;
    let record = |partition, time: i64| parse_records(partition, &format!("k@{}", start_ms + time));
    let write = |offsets: Range<i64>| {
        for offset in offsets {
            let time = if offset == 0 { 9000 } else { 10 * offset };
            producer.send(&[record(0, time), record(1, 10 * offset)].concat());
        }
    };
    write(0..100);
    topic.configure(&["local.retention.ms=1"]);
    wait_until("no record is local", || {
        topic.get_offset_shell("earliest-local") == topic.get_offset_shell("latest")
    });
    topic.configure(&["local.retention.ms=-2"]);
    write(100..110);
    for partition in 0..2 {
        topic.delete_records(partition, 1);
    }

    let first = |time: i64, flags: &str| {
        let since = start_ms + time;
        let line = format!("read --since {since} -n 1 --per-partition --format %p:%o, {flags}");
        run_kseek(topic.arguments(&line, &kafka.source_flags()[0])).expect_exit(0).to_owned()
    };
    // The broker skips to its first local segment, which starts wherever it last rolled.
    let trusted = first(695, "--trust-time-lookup");
    assert!(trusted.starts_with("1:70,0:"), "the broker no longer skips: {trusted}");
    assert_eq!(first(695, ""), "0:70,1:70,");
    assert_eq!(first(1045, ""), "0:105,1:105,");

    let client = Client::builder([kafka.address()]).connect_blocking().unwrap();
    let topic = client.topic(&topic.name).unwrap();
    assert_eq!(topic.offsets_at(start_ms + 695, [0, 1]).unwrap(), [(0, 70), (1, 70)].into());
    // Partition 1's answer is shown to be sound, so no scan is needed.
    let examined = client.stats().records_examined();
    assert!(examined > 0);
    assert_eq!(topic.offsets_at(start_ms + 1045, [1]).unwrap(), [(1, 105)].into());
    assert_eq!(client.stats().records_examined(), examined);
    kafka.end();
}
