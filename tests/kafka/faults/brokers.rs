//! Leaders that move, brokers that die and quotas.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use kseek::{Client, ErrorKind, Query};

use super::{DIRECTIONS, Direction, Paused, long_log, records};
use crate::lab::{
    Kafka, Log, PATIENCE, Port, Reader, Running, assert_same, kafka, run, wait_until,
};

/// Three brokers, for one test at a time. The first is the controller, and is never killed.
fn cluster() -> (&'static Kafka, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    static CLUSTER: LazyLock<Kafka> = LazyLock::new(|| {
        Kafka::start(3, &["broker.session.timeout.ms=4000", "broker.heartbeat.interval.ms=500"])
    });
    (&CLUSTER, TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

#[test]
#[ignore = "needs Kafka"]
fn leaders_move() {
    let (cluster, _turn) = cluster();
    let log = long_log(cluster, 3, &[]);
    let scans = Paused::both_ways(&Reader::cluster(cluster), &log);
    for partition in 0..3 {
        log.move_to(partition, &[log.leader(partition) % 3 + 1]);
    }
    for ending in scans.map(Paused::resume) {
        ending.assert_whole();
        assert!(ending.retries > 0, "{}: the fault came too late", ending.context);
    }
    cluster.assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn a_broker_is_killed_and_comes_back() {
    let (cluster, _turn) = cluster();
    let (replicated, alone) = (long_log(cluster, 3, &[]), long_log(cluster, 2, &[]));
    let victim = (0..3).map(|partition| replicated.leader(partition)).max().unwrap();
    assert_ne!(victim, 1);
    alone.move_to(0, &[1]);
    alone.move_to(1, &[victim]);

    let patient = Reader::cluster(cluster);
    let hasty =
        Reader::connect(Client::builder([cluster.address()]).timeout(Duration::from_secs(3)));
    let failing_over = Paused::both_ways(&patient, &replicated);
    let waiting = Paused::both_ways(&patient, &alone);
    let giving_up = Paused::start(&hasty, &alone, Direction::Backward);
    let [source, _] = cluster.sources();
    let mut follower =
        Running::start(alone.arguments("tail -f -n 1 --timeout 5m --format %T\\n", &source));
    assert_eq!(follower.next().unwrap(), "1499");
    cluster.node(victim).kill();

    thread::scope(|scope| {
        let waiting = waiting.map(|scan| scope.spawn(|| scan.resume()));
        let error = giving_up.resume().failure().clone();
        assert!(!matches!(error.kind(), ErrorKind::LogChanged | ErrorKind::Corrupt), "{error}");
        for ending in failing_over.map(Paused::resume) {
            ending.assert_whole();
            assert!(ending.retries > 0, "{}: the fault came too late", ending.context);
        }
        // Half of the topic is no ground for "not found".
        run(alone.arguments("get absent --timeout 1s", &source)).exits(2);

        cluster.node(victim).start();
        for scan in waiting {
            scan.join().unwrap().assert_whole();
        }
    });
    alone.producer(&[]).send(&records(2, 1501..1502));
    assert_eq!(follower.next().unwrap(), "1501");
    cluster.assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn a_dead_address_is_first_in_the_bootstrap_list() {
    let log = Log::of(&["k=found"]);
    let dead = Port::lease();
    let source = format!("--brokers={},{}", dead.address(), kafka().address());
    assert_eq!(run(log.arguments("get k --format %s", &source)).exits(0), "found");
}

#[test]
#[ignore = "needs Kafka"]
fn a_quota_throttles() {
    let log = long_log(kafka(), 2, &[]);
    kafka().limit_rate("throttled", 150_000);
    let builder = Client::builder([kafka().address()]).client_id("throttled");
    let reader = Reader::connect(builder.timeout(PATIENCE));
    for (direction, query) in DIRECTIONS.into_iter().zip([Query::forward(), Query::backward()]) {
        let expected = direction.rows(&log);
        wait_until("the broker applies the quota", || {
            let (mut scan, mut found) = (reader.scan(&log, query.clone()), Vec::new());
            assert_eq!(scan.finish(&mut found).map(|error| error.to_string()), None);
            assert_same(&found, &expected, "throttled");
            scan.stats().throttled() > Duration::ZERO
        });
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_record_is_larger_than_a_quota_allows_at_once() {
    let log = Log::of(&[&format!("big={}", "x".repeat(130_000))]);
    kafka().limit_rate("starved", 10_000);
    let [source, _] = kafka().sources();
    wait_until("the broker applies the quota", || {
        let output = run(log.arguments("get big --timeout 15s -X client.id=starved", &source));
        assert!(output.code == 0 || output.stderr.contains("consumer_byte_rate"), "{output:?}");
        output.code == 2
    });
}
