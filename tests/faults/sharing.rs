//! The threads and memory that the scans of one client share, in async and in blocking use.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use kseek::blocking::Source;
use kseek::logdir::LogDir;
use kseek::{ErrorKind, Filter, Query, Record};
use tempfile::TempDir;
use tokio::runtime::Handle;

use crate::fake::{FakeCluster, LONG_TIMEOUT, Log, TOPIC, run_concurrently, wait_until};
use crate::host_process::{MIB, large_log};

#[tokio::test]
async fn two_hundred_scans_share_one_set_of_threads() {
    let fake = FakeCluster::new(vec![large_log(1)]);
    let topic =
        fake.client(LONG_TIMEOUT).threads(3).connect().await.unwrap().topic(TOPIC).await.unwrap();
    let worker_ids = Arc::new(Mutex::new(HashSet::new()));
    let filter = Filter::custom({
        let worker_ids = worker_ids.clone();
        move |_| {
            let current = thread::current();
            if current.name() == Some("kseek-worker") {
                worker_ids.lock().unwrap().insert(current.id());
            }
            false
        }
    });
    run_concurrently(0..50, |_| {
        let topic = topic.clone();
        let query = Query::forward().threads(8).filter(filter.clone());
        async move {
            for _ in 0..4 {
                assert_eq!(topic.scan(query.clone()).try_collect().await.unwrap(), []);
            }
        }
    })
    .await;
    assert!((1..=3).contains(&worker_ids.lock().unwrap().len()), "{worker_ids:?}");
}

#[tokio::test]
async fn paused_scans_share_one_memory_budget() {
    let fake = FakeCluster::new(vec![large_log(32)]);
    let client = fake.client(LONG_TIMEOUT).memory(16 * MIB).connect().await.unwrap();
    let topic = client.topic(TOPIC).await.unwrap();
    let mut scans = Vec::from_iter((0..8).map(|_| topic.scan(Query::forward())));
    for _ in 0..32 {
        for scan in &mut scans {
            scan.try_next().await.unwrap().unwrap();
        }
    }
    wait_until("requests end", || Handle::current().metrics().num_alive_tasks() == 0).await;
    // Each scan has returned 8 MiB. With a budget of its own, each would read that much ahead.
    let examined = client.stats().records_examined() as usize * MIB / 4;
    assert!(examined - 8 * 8 * MIB <= 16 * MIB, "{} MiB were examined", examined / MIB);
}

/// A log directory with `log` as its one partition.
fn directory(log: &Log) -> TempDir {
    let root = TempDir::new().unwrap();
    let partition = root.path().join(format!("{TOPIC}-0"));
    std::fs::create_dir(&partition).unwrap();
    std::fs::write(partition.join("00000000000000000000.log"), log.bytes()).unwrap();
    root
}

#[test]
fn a_filter_can_run_a_scan_of_its_own_source() {
    let root = directory(&large_log(2));
    let topic = LogDir::open([&root]).unwrap().topic(TOPIC).unwrap();
    let inner = topic.clone();
    let joined = Arc::new(AtomicUsize::new(0));
    let join = Filter::custom({
        let joined = joined.clone();
        move |_| joined.fetch_add(inner.scan(Query::forward().threads(1)).count(), Relaxed) > 0
    });
    for record in topic.scan(Query::forward().threads(1).filter(join)) {
        record.unwrap();
    }
    assert_eq!(joined.load(Relaxed), 8 * 8);
}

#[test]
fn one_function_serves_either_source_from_many_threads() {
    let fake = FakeCluster::new(vec![Log::with_batches(4)]);
    let root = directory(&Log::with_batches(4));
    let sources: [Source; 2] = [
        fake.client(LONG_TIMEOUT).connect_blocking().unwrap().into(),
        LogDir::open([&root]).unwrap().into(),
    ];
    for source in sources {
        let topic = source.topic(TOPIC).unwrap();
        let look_up =
            |offset| topic.latest(format!("k{offset}")).unwrap().record().map(Record::offset);
        thread::scope(|scope| {
            for offset in 0..20 {
                scope.spawn(move || assert_eq!(look_up(offset), Some(offset)));
            }
        });
        assert_eq!(topic.bounds([0]).unwrap()[0].end(), 20);
        assert_eq!(topic.bounds([1]).unwrap_err().kind(), ErrorKind::UnknownPartition);

        let query =
            Query::forward().start(3).start_in_topic(TOPIC, 0, 19).start_in_topic("other", 7, 0);
        let mut scan = topic.scan(query.follow());
        assert_eq!(scan.next().unwrap().unwrap().offset(), 19);
        assert!(matches!(scan.next_within(Duration::from_millis(10)), Poll::Pending));
        assert_eq!(scan.summary().checkpoint().unwrap().next_offset(TOPIC, 0), Some(20));
    }
}
