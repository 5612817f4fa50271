//! What a long scan leaves to its worker threads: reading replies, and formatting records.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{Filter, Page, Query, Record, RecordView};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::fake::{
    Delivery, FakeCluster, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult, TOPIC, run_concurrently,
    wait_until,
};
use crate::host_process::{MIB, large_log};

#[tokio::test]
async fn connections_grow_with_the_threads_and_a_short_look_up_keeps_its_one() {
    let fake = FakeCluster::new(vec![large_log(12); 16]);
    // Requests must overlap, or they would reuse one connection.
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::Delay(Duration::from_millis(20)));
    let connections = async |query: Query| {
        let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
        client.topic(TOPIC).await.unwrap().scan(query).try_collect().await.unwrap();
        client.stats().connections()
    };
    let absent = Query::backward().key("absent");
    let few = connections(absent.clone().threads(2)).await;
    let many = connections(absent.threads(16)).await;
    assert!(few < many, "{few} connections for 2 threads, and {many} for 16");
    let one_record = Query::backward().partitions([0]).limit(1).threads(16);
    assert_eq!(connections(one_record).await, 1);
}

#[tokio::test]
async fn workers_that_are_busy_for_longer_than_the_time_out_lose_no_reply() {
    let fake = FakeCluster::new(vec![large_log(16); 4]);
    let has_paused = AtomicBool::new(false);
    let filter = Filter::custom(move |record| {
        if record.offset() == 40 && !has_paused.swap(true, Relaxed) {
            thread::sleep(SHORT_TIMEOUT * 5 / 4);
        }
        record.offset() == 63
    });
    let query = Query::forward().threads(1).filter(filter);
    let result = ScanResult::connect_and_scan(fake.client(SHORT_TIMEOUT), query).await;
    assert_eq!(result.expect_positions(), [(0, 63), (1, 63), (2, 63), (3, 63)]);
}

#[tokio::test]
async fn a_filter_can_look_a_key_up_while_replies_for_its_thread_hold_the_connections() {
    let fake = FakeCluster::new(vec![large_log(8); 4]);
    let client = fake.client(LONG_TIMEOUT).threads(1).memory(1024 * MIB).connect().await.unwrap();
    let topic = client.topic(TOPIC).await.unwrap();
    let filter = Filter::custom({
        let (topic, runtime) = (topic.clone(), Handle::current());
        move |record| {
            if record.offset() != 20 || thread::current().name() != Some("kseek-worker") {
                return false;
            }
            let lookup = topic.lookup(Query::backward().key("k").partitions([0]).threads(0));
            let lookup = runtime.block_on(async { timeout(LONG_TIMEOUT, lookup).await });
            lookup.expect("it waits for ever").unwrap().record().is_some()
        }
    });
    run_concurrently(0..16, |_| {
        let mut scan = topic.scan(Query::forward().filter(filter.clone()));
        async move { assert_eq!(scan.try_collect().await.unwrap().len(), 4) }
    })
    .await;
}

#[tokio::test]
async fn a_long_scan_that_is_dropped_finishes_its_replies_and_keeps_their_connections() {
    let fake = FakeCluster::new(vec![large_log(16); 8]);
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::Delay(Duration::from_millis(20)));
    let client = fake.client(LONG_TIMEOUT).threads(2).connect().await.unwrap();
    let mut scan = client.topic(TOPIC).await.unwrap().scan(Query::forward());
    for _ in 0..200 {
        scan.try_next().await.unwrap().unwrap();
    }
    drop(scan);
    wait_until("requests end", || Handle::current().metrics().num_alive_tasks() == 0).await;
    let open = fake.state(|state| state.open_connections);
    assert!(open > 1 && open as u64 == client.stats().connections(), "{open}");
}

#[tokio::test]
async fn a_large_reply_that_is_slow_but_steady_does_not_time_out() {
    let fake = FakeCluster::new(vec![large_log(1)]);
    // Half of the record takes longer to arrive than the whole time-out.
    fake.on_frame(ApiKey::Fetch, |_, _| Delivery::InPieces(1024, SHORT_TIMEOUT / 100));
    let query = Query::forward().limit(1).fetch_size(1024);
    let result = ScanResult::connect_and_scan(fake.client(SHORT_TIMEOUT), query).await;
    assert_eq!(result.expect_positions(), [(0, 0)]);
}

/// Takes 10,000 records in pages. Returns each record's text, or its offset if it came as it is.
fn texts(
    format: impl FnMut(&RecordView<'_>, &mut Vec<u8>) -> bool + Clone + Send + Sync + 'static,
) -> Vec<Result<Vec<u8>, i64>> {
    let fake = FakeCluster::new(vec![Log::with_batches(2000)]);
    let topic = fake.client(LONG_TIMEOUT).connect_blocking().unwrap().topic(TOPIC).unwrap();
    let pages = topic.scan(Query::forward().fetch_size(4096).memory(4 * MIB)).into_pages(format);
    let own = |page: Page| {
        Vec::from_iter(page.iter().map(|part| part.map(<[u8]>::to_vec).map_err(Record::offset)))
    };
    pages.flat_map(|page| own(page.unwrap())).collect()
}

#[test]
fn a_record_that_the_formatter_declines_or_panics_on_comes_as_it_is() {
    let parts = texts(|record, out| {
        out.extend(record.offset().to_string().bytes());
        assert!(record.offset() != 9000, "on purpose");
        record.offset() % 1000 != 500
    });
    assert_eq!(parts.len(), 10_000);
    for (part, offset) in parts.into_iter().zip(0..) {
        match part {
            Ok(text) => assert!(text == offset.to_string().as_bytes() && offset % 1000 != 500),
            Err(own) => {
                assert_eq!(own, offset);
                assert!(offset < 8000 || offset == 9000 || offset % 1000 == 500, "{offset}");
            }
        }
    }
}

#[test]
fn texts_that_are_far_larger_than_their_records_are_not_piled_up() {
    let formatted = Arc::new(Mutex::new(0));
    let parts = texts({
        let formatted = formatted.clone();
        move |record, out| {
            if (9000..9050).contains(&record.offset()) {
                *formatted.lock().unwrap() += 1;
                out.resize(out.len() + 2 * MIB, b'x');
            }
            true
        }
    });
    assert!(parts[9000..9050].iter().all(Result::is_err) && parts[9999].is_ok());
    assert!((1..25).contains(&*formatted.lock().unwrap()), "{formatted:?}");
}
