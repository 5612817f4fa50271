//! The process that kseek runs in: callers that stall, cancel, panic or crowd.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{Client, Error, ErrorKind, Filter, Query, Record, Scan, Topic};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::encode::{Rec, V2};
use crate::fake::{AMPLE, BRIEF, Delivery, Fake, Log, Outcome, T0, TOPIC, eventually, together};

pub(crate) const MIB: usize = 1 << 20;

/// Records of 256 KiB, one to a batch.
pub(crate) fn heavy(mebibytes: usize) -> Log {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", vec![7; MIB / 4])]);
    Log::holding((0..4 * mebibytes as i64).map(batch))
}

#[tokio::test]
async fn a_reader_that_stalls_stops_the_reads() {
    let fake = Fake::new(vec![heavy(16); 8]);
    let mut scan = fake.topic().await.scan(Query::forward());
    for _ in 0..64 {
        scan.try_next().await.unwrap().unwrap();
    }
    eventually("requests end", || Handle::current().metrics().num_alive_tasks() == 0).await;
    let ahead = fake.world(|world| world.record_bytes_served) - 16 * MIB;
    assert!(ahead < 48 * MIB, "{} MiB were read ahead", ahead / MIB);
    assert_eq!(Outcome::of(scan).await.complete().len(), 8 * 64 - 64);
}

#[tokio::test]
async fn a_runtime_that_is_blocked_for_longer_than_the_time_out_loses_nothing() {
    let fake = Fake::new(vec![Log::of(2)]);
    // The reply is lost too, so that the time-out does fire.
    fake.on_frame(ApiKey::Fetch, |nth, frame| {
        if nth > 0 {
            return Delivery::Send;
        }
        frame.clear();
        Delivery::Stall
    });
    let scan = tokio::spawn(Outcome::with(fake.client(BRIEF), Query::forward()));
    eventually("a fetch is under way", || fake.count(ApiKey::Fetch) > 0).await;
    std::thread::sleep(BRIEF * 5 / 4);
    assert_eq!(scan.await.unwrap().offsets(), Vec::from_iter(0..10));
}

#[tokio::test]
async fn cancelling_try_next_at_every_wait_loses_nothing() {
    let fake = Fake::new(vec![Log::of(10); 3]);
    let mut scan = fake.topic().await.scan(Query::forward().fetch_size(400));
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::Delay(Duration::from_millis(2)));
    let (mut places, mut cancelled) = (Vec::new(), 0);
    loop {
        tokio::select! {
            biased;
            next = scan.try_next() => match next.unwrap() {
                Some(record) => places.push((record.partition(), record.offset())),
                None => break,
            },
            () = tokio::task::yield_now() => cancelled += 1,
        }
    }
    assert!(cancelled > 1);
    assert_eq!(places, fake.world(|world| world.places()));
}

#[tokio::test]
async fn a_scan_dropped_in_any_request_leaves_no_task_or_socket() {
    for key in [ApiKey::Metadata, ApiKey::ListOffsets, ApiKey::Fetch] {
        let fake = Fake::new(vec![Log::of(2); 2]);
        let topic = fake.topic().await;
        // Only the first scan of a topic can do without metadata.
        topic.latest("k9").await.unwrap();
        let before = fake.count(key);
        fake.on_frame(key, |_, frame| {
            frame.truncate(12);
            Delivery::Stall
        });
        let mut scan = topic.scan(Query::forward().follow());
        while fake.count(key) == before {
            assert!(timeout(Duration::from_millis(5), scan.try_next()).await.is_err());
        }
        drop(scan);
        eventually("tasks end", || Handle::current().metrics().num_alive_tasks() == 0).await;
        eventually("its socket closes", || fake.world(|world| world.open_connections) == 0).await;

        fake.on_frame(key, |_, _| Delivery::Send);
        assert!(topic.latest("k9").await.unwrap().record().is_some(), "the client is unharmed");
        drop(topic);
        eventually("idle sockets close", || fake.world(|world| world.open_connections) == 0).await;
    }
}

#[tokio::test]
async fn a_dropped_scan_leaves_no_thread() {
    thread_local!(static WITNESS: OnceCell<Arc<()>> = const { OnceCell::new() });
    let (fake, alive) = (Fake::new(vec![heavy(8)]), Arc::new(()));
    let weak = Arc::downgrade(&alive);
    let filter = Filter::custom(move |_| {
        if std::thread::current().name() == Some("kseek-worker") {
            WITNESS.with(|witness| _ = witness.get_or_init(|| weak.upgrade().unwrap()));
        }
        true
    });
    let mut scan = fake.topic().await.scan(Query::forward().threads(2).filter(filter));
    while Arc::strong_count(&alive) == 1 {
        scan.try_next().await.unwrap().expect("a scan this long starts threads");
    }
    drop(scan);
    eventually("threads end", || Arc::strong_count(&alive) == 1).await;
}

#[tokio::test]
async fn a_filter_that_panics_ends_the_scan_with_an_error() {
    let fake = Fake::new(vec![heavy(4)]);
    for threads in [0, 2] {
        let filter = Filter::custom(|record| record.offset() != 12 || panic!("on purpose"));
        let outcome = fake.run(Query::forward().threads(threads).filter(filter)).await;
        assert_eq!(outcome.failure(ErrorKind::Filter, "panic").partition(), Some(0));
        assert!(fake.world(|world| world.places())[..12].starts_with(&outcome.places));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_look_ups_at_once_share_a_bounded_number_of_connections() {
    let fake = Fake::new(vec![Log::of(40); 2]);
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::Delay(Duration::from_millis(10)));
    let topic = fake.client(AMPLE).connect().await.unwrap().topic(TOPIC).await.unwrap();
    together(0..200, |offset| {
        let topic = topic.clone();
        async move {
            let found = topic.latest(format!("k{offset}")).await.unwrap();
            assert_eq!(found.record().map(Record::offset), Some(offset));
        }
    })
    .await;
    assert!(fake.world(|world| world.connections) <= 32);
}

#[tokio::test]
async fn a_scan_can_move_to_another_task_and_outlive_its_client() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Client, Topic, Scan, Query, Record, Error, kseek::blocking::Scan)>();

    let fake = Fake::new(vec![Log::of(1)]);
    let scan = fake.topic().await.scan(Query::forward());
    assert_eq!(tokio::spawn(Outcome::of(scan)).await.unwrap().offsets(), [0, 1, 2, 3, 4]);
}
