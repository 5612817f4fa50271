//! Tests of scans during which leaders move, brokers die or quotas throttle the client.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use kseek::{Client, ErrorKind, Query};

use super::{DIRECTIONS, Direction, PausedScan, long_topic, numbered_records};
use crate::harness::{
    HANG_TIMEOUT, LibraryReader, PortLease, RunningCommand, TestCluster, TestTopic,
    assert_same_records, is_kfake, kafka_version, run_kseek, shared_cluster, wait_until,
};

/// Returns a cluster of three brokers, and a lock that reserves it for the calling test. Broker 1
/// is the controller, and must never be killed. Each broker's rack is named after its address.
pub(super) fn cluster() -> (&'static TestCluster, MutexGuard<'static, ()>) {
    static LOCK: Mutex<()> = Mutex::new(());
    static CLUSTER: LazyLock<TestCluster> = LazyLock::new(|| {
        TestCluster::start(
            3,
            &[
                "broker.session.timeout.ms=4000",
                "broker.heartbeat.interval.ms=500",
                "broker.rack=127.0.0.1:{port}",
                "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
            ],
        )
    });
    (&CLUSTER, LOCK.lock().unwrap_or_else(PoisonError::into_inner))
}

#[test]
#[ignore = "needs Kafka"]
fn leaders_move() {
    let (cluster, _lock) = cluster();
    let topic = long_topic(cluster, 3, &[]);
    let scans = PausedScan::in_both_directions(&LibraryReader::cluster(cluster), &topic);
    for partition in 0..3 {
        topic.reassign(partition, &[topic.leader(partition) % 3 + 1]);
    }
    for outcome in scans.map(PausedScan::resume) {
        outcome.assert_complete();
        assert!(outcome.retries > 0, "{}: the fault came too late", outcome.context);
    }
    cluster.assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn a_broker_is_killed_and_comes_back() {
    let (cluster, _lock) = cluster();
    let replicated = long_topic(cluster, 3, &[]);
    let unreplicated = long_topic(cluster, 2, &[]);
    let killed_broker = (0..3).map(|partition| replicated.leader(partition)).max().unwrap();
    assert_ne!(killed_broker, 1);
    unreplicated.reassign(0, &[1]);
    unreplicated.reassign(1, &[killed_broker]);

    let default_reader = LibraryReader::cluster(cluster);
    let short_timeout_reader = LibraryReader::connect(
        Client::builder([cluster.address()]).timeout(Duration::from_secs(3)),
    );
    let failing_over = PausedScan::in_both_directions(&default_reader, &replicated);
    let waiting = PausedScan::in_both_directions(&default_reader, &unreplicated);
    let giving_up = PausedScan::start(&short_timeout_reader, &unreplicated, Direction::Backward);
    let [source, _] = cluster.source_flags();
    let mut follower = RunningCommand::start(
        unreplicated.arguments("tail -f -n 1 --timeout 5m --format %T\\n", &source),
    );
    assert_eq!(follower.next().unwrap(), "1499");
    cluster.node(killed_broker).kill();

    thread::scope(|scope| {
        let waiting = waiting.map(|scan| scope.spawn(|| scan.resume()));
        let error = giving_up.resume().expect_failure().clone();
        assert!(!matches!(error.kind(), ErrorKind::LogChanged | ErrorKind::Corrupt), "{error}");
        for outcome in failing_over.map(PausedScan::resume) {
            outcome.assert_complete();
            assert!(outcome.retries > 0, "{}: the fault came too late", outcome.context);
        }
        // With one partition unreachable, kseek must fail instead of reporting the key as absent.
        run_kseek(unreplicated.arguments("get absent --timeout 1s", &source)).expect_exit(2);

        cluster.node(killed_broker).start();
        for scan in waiting {
            scan.join().unwrap().assert_complete();
        }
    });
    unreplicated.producer(&[]).send(&numbered_records(2, 1501..1502));
    assert_eq!(follower.next().unwrap(), "1501");
    cluster.assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn a_client_in_a_rack_reads_from_its_follower_until_that_dies() {
    let (cluster, _lock) = cluster();
    let plain = long_topic(cluster, 1, &[]);
    let compacted =
        long_topic(cluster, 1, &["cleanup.policy=compact", "min.cleanable.dirty.ratio=1"]);
    for topic in [&plain, &compacted] {
        topic.reassign(0, &[1]);
        topic.reassign(0, &[1, 2, 3]);
    }
    // Aborted records must be hidden by the follower's own list of transactions.
    let producer = plain.transactional_producer(&[]);
    producer.send(&numbered_records(1, 2000..2010)).abort();
    producer.send(&numbered_records(1, 2010..2020)).commit();
    wait_until("the commit is visible", || plain.records().len() == 1510);

    let builder = Client::builder([cluster.address()]).rack(cluster.node(3).address());
    let reader = LibraryReader::connect(builder.timeout(HANG_TIMEOUT));
    let share_from_follower = |topic: &TestTopic, direction: Direction| {
        let mut scan = reader.scan(topic, direction.query());
        let mut found = Vec::new();
        assert_eq!(scan.finish(&mut found).map(|error| error.to_string()), None);
        assert_same_records(&found, &direction.records(topic), "in a rack");
        scan.stats().bytes_from_followers() as f64 / scan.stats().bytes_read() as f64
    };
    let has_selector = kafka_version() >= (2, 4) && !is_kfake();
    for direction in DIRECTIONS {
        wait_until("the follower serves the scan", || {
            (share_from_follower(&plain, direction) > 0.5) == has_selector
        });
        assert_eq!(share_from_follower(&compacted, direction), 0.0);
    }

    let scans = PausedScan::in_both_directions(&reader, &plain);
    cluster.node(3).kill();
    for outcome in scans.map(PausedScan::resume) {
        outcome.assert_complete();
        assert!(
            outcome.retries > 0 || !has_selector,
            "{}: the fault came too late",
            outcome.context
        );
    }
    // The follower lags when it returns.
    plain.producer(&["batch.size=2000"]).send(&numbered_records(1, 3000..3500));
    cluster.node(3).start();
    wait_until("the follower serves the scan again", || {
        (share_from_follower(&plain, Direction::Backward) > 0.5) == has_selector
    });
}

#[test]
#[ignore = "needs Kafka"]
fn a_dead_address_is_first_in_the_bootstrap_list() {
    let topic = TestTopic::of(&["k=found"]);
    let dead = PortLease::lease();
    let source = format!("--brokers={},{}", dead.address(), shared_cluster().address());
    assert_eq!(run_kseek(topic.arguments("get k --format %s", &source)).expect_exit(0), "found");
}

#[test]
#[ignore = "needs Kafka"]
fn a_quota_throttles() {
    let topic = long_topic(shared_cluster(), 2, &[]);
    shared_cluster().set_fetch_quota("throttled", 150_000);
    let builder = Client::builder([shared_cluster().address()]).client_id("throttled");
    let reader = LibraryReader::connect(builder.timeout(HANG_TIMEOUT));
    for (direction, query) in DIRECTIONS.into_iter().zip([Query::forward(), Query::backward()]) {
        let expected = direction.records(&topic);
        wait_until("the broker applies the quota", || {
            let mut scan = reader.scan(&topic, query.clone());
            let mut found = Vec::new();
            assert_eq!(scan.finish(&mut found).map(|error| error.to_string()), None);
            assert_same_records(&found, &expected, "throttled");
            scan.stats().throttled() > Duration::ZERO
        });
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_record_is_larger_than_a_quota_allows_at_once() {
    let topic = TestTopic::of(&[&format!("big={}", "x".repeat(130_000))]);
    shared_cluster().set_fetch_quota("starved", 10_000);
    let [source, _] = shared_cluster().source_flags();
    wait_until("the broker applies the quota", || {
        let output =
            run_kseek(topic.arguments("get big --timeout 15s -X client.id=starved", &source));
        assert!(output.code == 0 || output.stderr.contains("consumer_byte_rate"), "{output:?}");
        output.code == 2
    });
}
