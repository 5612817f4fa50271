//! Faults of the program that uses kseek: it stops reading, cancels, panics or runs many scans.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{Client, Error, ErrorKind, Filter, Query, Record, Scan, Topic};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::encode::{Rec, V2};
use crate::fake::{
    Delivery, FakeCluster, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult, T0, TOPIC,
    run_concurrently, wait_until,
};

pub(crate) const MIB: usize = 1 << 20;

/// A log of this total size, with one record of 256 KiB in each batch.
pub(crate) fn large_log(mebibytes: usize) -> Log {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", vec![7; MIB / 4])]);
    Log::from_batches((0..4 * mebibytes as i64).map(batch))
}

#[tokio::test]
async fn reads_stop_when_the_caller_stops_taking_records() {
    let fake = FakeCluster::new(vec![large_log(16); 8]);
    let mut scan = fake.topic().await.scan(Query::forward());
    for _ in 0..64 {
        scan.try_next().await.unwrap().unwrap();
    }
    wait_until("requests end", || Handle::current().metrics().num_alive_tasks() == 0).await;
    let ahead = fake.state(|state| state.record_bytes_served) - 16 * MIB;
    assert!(ahead < 48 * MIB, "{} MiB were read ahead", ahead / MIB);
    assert_eq!(ScanResult::collect(scan).await.expect_positions().len(), 8 * 64 - 64);
}

#[tokio::test]
async fn a_runtime_that_is_blocked_for_longer_than_the_time_out_loses_nothing() {
    let fake = FakeCluster::new(vec![Log::with_batches(2)]);
    // The reply is lost too, so that the time-out does fire.
    fake.on_frame(ApiKey::Fetch, |nth, frame| {
        if nth > 0 {
            return Delivery::Send;
        }
        frame.clear();
        Delivery::Hang
    });
    let scan =
        tokio::spawn(ScanResult::connect_and_scan(fake.client(SHORT_TIMEOUT), Query::forward()));
    wait_until("a fetch is under way", || fake.request_count(ApiKey::Fetch) > 0).await;
    std::thread::sleep(SHORT_TIMEOUT * 5 / 4);
    assert_eq!(scan.await.unwrap().offsets(), Vec::from_iter(0..10));
}

#[tokio::test]
async fn cancelling_try_next_at_every_wait_loses_nothing() {
    let fake = FakeCluster::new(vec![Log::with_batches(10); 3]);
    let mut scan = fake.topic().await.scan(Query::forward().fetch_size(400));
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::Delay(Duration::from_millis(2)));
    let mut positions = Vec::new();
    let mut cancelled = 0;
    loop {
        tokio::select! {
            biased;
            next = scan.try_next() => match next.unwrap() {
                Some(record) => positions.push((record.partition(), record.offset())),
                None => break,
            },
            () = tokio::task::yield_now() => cancelled += 1,
        }
    }
    assert!(cancelled > 1);
    assert_eq!(positions, fake.state(|state| state.positions()));
}

#[tokio::test]
async fn a_flag_stops_a_scan_that_has_given_nothing_yet() {
    let fake = FakeCluster::new(vec![large_log(64)]);
    let flag = Arc::new(AtomicBool::new(false));
    let query = Query::forward().cancel_on(flag.clone()).filter(Filter::custom(move |_| {
        flag.store(true, Ordering::Relaxed);
        false
    }));
    fake.run(query).await.expect_error(ErrorKind::Cancelled, "cancelled");
    assert!(fake.state(|state| state.record_bytes_served) < 64 * MIB);
}

#[tokio::test]
async fn a_scan_dropped_in_any_request_leaves_no_task_or_socket() {
    for key in [ApiKey::Metadata, ApiKey::ListOffsets, ApiKey::Fetch] {
        let fake = FakeCluster::new(vec![Log::with_batches(2); 2]);
        let topic = fake.topic().await;
        // Only the first scan of a topic can do without metadata.
        topic.latest("k9").await.unwrap();
        let before = fake.request_count(key);
        fake.on_frame(key, |_, frame| {
            frame.truncate(12);
            Delivery::Hang
        });
        let mut scan = topic.scan(Query::forward().follow());
        while fake.request_count(key) == before {
            assert!(timeout(Duration::from_millis(5), scan.try_next()).await.is_err());
        }
        drop(scan);
        wait_until("tasks end", || Handle::current().metrics().num_alive_tasks() == 0).await;
        wait_until("its socket closes", || fake.state(|state| state.open_connections) == 0).await;

        fake.on_frame(key, |_, _| Delivery::Send);
        assert!(topic.latest("k9").await.unwrap().record().is_some(), "the client is unharmed");
        drop(topic);
        wait_until("idle sockets close", || fake.state(|state| state.open_connections) == 0).await;
    }
}

#[tokio::test]
async fn a_dropped_scan_leaves_no_thread() {
    // Each worker thread keeps a clone of `alive` until it ends.
    thread_local!(static HELD_BY_THREAD: OnceCell<Arc<()>> = const { OnceCell::new() });
    let fake = FakeCluster::new(vec![large_log(8)]);
    let alive = Arc::new(());
    let weak = Arc::downgrade(&alive);
    let filter = Filter::custom(move |_| {
        if std::thread::current().name() == Some("kseek-worker") {
            HELD_BY_THREAD.with(|held| _ = held.get_or_init(|| weak.upgrade().unwrap()));
        }
        true
    });
    let mut scan = fake.topic().await.scan(Query::forward().threads(2).filter(filter));
    while Arc::strong_count(&alive) == 1 {
        scan.try_next().await.unwrap().expect("a scan this long starts threads");
    }
    drop(scan);
    wait_until("threads end", || Arc::strong_count(&alive) == 1).await;
}

#[tokio::test]
async fn a_filter_that_panics_ends_the_scan_with_an_error() {
    let fake = FakeCluster::new(vec![large_log(4)]);
    for threads in [0, 2] {
        let filter = Filter::custom(|record| record.offset() != 12 || panic!("on purpose"));
        let result = fake.run(Query::forward().threads(threads).filter(filter)).await;
        assert_eq!(result.expect_error(ErrorKind::Filter, "panic").partition(), Some(0));
        assert!(fake.state(|state| state.positions())[..12].starts_with(&result.positions));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_look_ups_at_once_share_a_bounded_number_of_connections() {
    let fake = FakeCluster::new(vec![Log::with_batches(40); 2]);
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::Delay(Duration::from_millis(10)));
    let topic = fake.client(LONG_TIMEOUT).connect().await.unwrap().topic(TOPIC).await.unwrap();
    run_concurrently(0..200, |offset| {
        let topic = topic.clone();
        async move {
            let found = topic.latest(format!("k{offset}")).await.unwrap();
            assert_eq!(found.record().map(Record::offset), Some(offset));
        }
    })
    .await;
    assert!(fake.state(|state| state.connections) <= 32);
}

#[tokio::test]
async fn a_scan_can_move_to_another_task_and_outlive_its_client() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Client, Topic, Scan, Query, Record, Error, kseek::blocking::Scan)>();

    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let scan = fake.topic().await.scan(Query::forward());
    assert_eq!(tokio::spawn(ScanResult::collect(scan)).await.unwrap().offsets(), [0, 1, 2, 3, 4]);
}
