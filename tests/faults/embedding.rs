//! What a program that embeds the async client relies on.

use std::error::Error as _;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, UNIX_EPOCH};

use kafka_protocol::messages::ApiKey;
use kseek::index::{Index, Indexer};
use kseek::{Client, ErrorKind, Filter, Query, Record, Reducer, Verdict};
use tempfile::TempDir;
use tokio::task::{JoinHandle, yield_now};
use tokio::time::sleep;

use crate::fake::{
    Delivery, FakeCluster, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult, T0, TOPIC,
    refusing_address, wait_until,
};

/// A task that increments a counter every millisecond, unless the runtime's only thread is blocked.
struct Ticker {
    ticks: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl Ticker {
    fn start() -> Self {
        let ticks = Arc::new(AtomicUsize::new(0));
        let counted = ticks.clone();
        let task = tokio::spawn(async move {
            loop {
                counted.fetch_add(1, SeqCst);
                sleep(Duration::from_millis(1)).await;
            }
        });
        Self { ticks, task }
    }

    /// A closure that blocks until the next tick. It panics if no tick comes, as happens if it is
    /// called on the runtime's own thread.
    fn blocker(&self) -> impl Fn() + Send + Sync + use<> {
        let ticks = self.ticks.clone();
        move || {
            let before = ticks.load(SeqCst);
            let began = Instant::now();
            while ticks.load(SeqCst) == before {
                assert!(began.elapsed() < LONG_TIMEOUT / 6, "the executor is blocked");
                std::thread::yield_now();
            }
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Debug, PartialEq)]
struct OwnError(i64);

impl fmt::Display for OwnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad record {}", self.0)
    }
}

impl std::error::Error for OwnError {}

#[tokio::test]
async fn filters_reducers_and_indexers_that_block_leave_the_executor_free() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let topic = fake.topic().await;
    let ticker = Ticker::start();

    let block = ticker.blocker();
    let filter = Filter::custom(move |_| {
        block();
        true
    });
    let query = Query::forward().filter(filter);
    for query in [query.clone(), query.clone().latest_per_key()] {
        assert_eq!(ScanResult::collect(topic.scan(query)).await.offsets(), [0, 1, 2, 3, 4]);
    }
    assert!(topic.diff(query.clone(), &topic, query).try_next().await.unwrap().is_none());

    let block = ticker.blocker();
    let count = Reducer::new(
        || 0,
        move |count, _| {
            block();
            *count += 1;
        },
    );
    assert_eq!(topic.fold(Query::forward(), count).try_next().await.unwrap(), Some(5));

    let block = ticker.blocker();
    let indexer = Indexer::custom("slow", "", move |_, _| {
        block();
        Ok(())
    });
    let folder = TempDir::new().unwrap();
    let mut build = topic.index(&Index::new(&folder), &[indexer], Query::forward());
    assert!(build.try_next().await.unwrap().is_some());
}

#[tokio::test]
async fn a_filtered_scan_that_is_cancelled_at_every_wait_loses_nothing() {
    let fake = FakeCluster::new(vec![Log::with_batches(10)]);
    let query = Query::forward().fetch_size(400).filter(Filter::custom(|_| true));
    let mut scan = fake.topic().await.scan(query);
    let mut given = 0;
    let mut cancelled = 0;
    loop {
        tokio::select! {
            biased;
            next = scan.try_next() => match next.unwrap() {
                Some(record) => {
                    assert_eq!(record.offset(), given);
                    given += 1;
                }
                None => break,
            },
            () = yield_now() => cancelled += 1,
        }
        if let Ok(checkpoint) = scan.summary().checkpoint() {
            assert_eq!(checkpoint.next_offset(TOPIC, 0), Some(given));
        }
    }
    assert!(cancelled > 1);
    assert_eq!(given, 50);
}

#[tokio::test]
async fn a_comparison_that_is_cancelled_at_every_wait_reads_no_more() {
    let fakes = [
        FakeCluster::new(vec![Log::with_batches(3)]),
        FakeCluster::new(vec![Log::with_batches(2)]),
    ];
    let first = fakes[0].topic().await;
    let second = fakes[1].topic().await;
    let start = || first.diff(Query::forward(), &second, Query::forward()).max_lag(Duration::ZERO);

    let mut diff = start();
    while diff.try_next().await.unwrap().is_some() {}
    let fetches = fakes[0].request_count(ApiKey::Fetch);

    let mut diff = start();
    let mut offsets = Vec::new();
    let began = Instant::now();
    loop {
        assert!(began.elapsed() < LONG_TIMEOUT / 2, "the comparison starts again each time");
        tokio::select! {
            biased;
            next = diff.try_next() => match next.unwrap() {
                Some(difference) => offsets.push(difference.record().offset()),
                None => break,
            },
            () = yield_now() => {}
        }
    }
    assert_eq!(offsets, [10, 11, 12, 13, 14]);
    assert_eq!(fakes[0].request_count(ApiKey::Fetch), 2 * fetches);
}

#[tokio::test]
async fn look_ups_that_are_dropped_early_leave_their_connections_open() {
    for key in [ApiKey::Metadata, ApiKey::ListOffsets, ApiKey::Fetch] {
        let fake = FakeCluster::new(vec![Log::with_batches(2)]);
        let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
        let topic = client.topic(TOPIC).await.unwrap();
        fake.on_frame(key, |_, _| Delivery::Delay(Duration::from_millis(10)));
        // Only the first look-up of a topic can do without metadata.
        topic.latest("k9").await.unwrap();
        for _ in 0..100 {
            let before = fake.request_count(key);
            tokio::select! {
                _ = topic.latest("k9") => {}
                () = wait_until("the request is sent", || fake.request_count(key) > before) => {}
            }
        }
        assert!(topic.latest("k9").await.unwrap().record().is_some());
        let connections = client.stats().connections();
        assert!(connections <= 32, "{connections} connections for {key:?}");
    }
}

#[tokio::test]
async fn a_closure_s_error_keeps_its_type() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let topic = fake.topic().await;

    let filter = Filter::try_custom(|record| Err(OwnError(record.offset()).into()));
    let from_filter = topic.scan(Query::forward().filter(filter)).try_next().await.unwrap_err();
    let reducer = Reducer::try_new(|| (), |(), record| Err(OwnError(record.offset()).into()));
    let mut fold = topic.fold(Query::forward(), reducer);
    let from_reducer = loop {
        match fold.try_next().await {
            Ok(accumulator) => assert!(accumulator.is_some(), "the fold ends with no error"),
            Err(error) => break error,
        }
    };

    for (error, kind) in [(from_filter, ErrorKind::Filter), (from_reducer, ErrorKind::Reducer)] {
        assert_eq!((error.kind(), error.is_retriable()), (kind, false));
        assert_eq!(error.source().unwrap().downcast_ref(), Some(&OwnError(0)));
    }
}

#[tokio::test]
async fn only_a_temporary_error_is_retriable() {
    const NOT_LEADER_OR_FOLLOWER: i16 = 6;
    const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
    for (code, is_retriable) in
        [(NOT_LEADER_OR_FOLLOWER, true), (TOPIC_AUTHORIZATION_FAILED, false)]
    {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        fake.on_fetch(move |call| call.fail_with(code));
        assert_eq!(
            fake.read(SHORT_TIMEOUT).await.error.unwrap().is_retriable(),
            is_retriable,
            "{code}"
        );
    }
    let (_socket, address) = refusing_address();
    assert!(Client::builder([address.to_string()]).connect().await.unwrap_err().is_retriable());
}

#[tokio::test]
async fn a_topic_of_another_client_is_refused() {
    let fakes = [
        FakeCluster::new(vec![Log::with_batches(1)]),
        FakeCluster::new(vec![Log::with_batches(2)]),
    ];
    let client = fakes[0].client(LONG_TIMEOUT).connect().await.unwrap();
    let foreign = [fakes[1].topic().await];
    let result = ScanResult::collect(client.scan(&foreign, Query::forward())).await;
    assert_eq!(result.expect_error(ErrorKind::InvalidQuery, "another client").topic(), Some(TOPIC));
    let mut fold = client.fold(&foreign, Query::forward(), Reducer::new(|| (), |(), _| {}));
    assert_eq!(fold.try_next().await.unwrap_err().kind(), ErrorKind::InvalidQuery);

    let own = [client.clone().topic(TOPIC).await.unwrap()];
    assert_eq!(
        ScanResult::collect(client.scan(&own, Query::forward())).await.expect_positions().len(),
        5
    );
}

#[tokio::test]
async fn a_look_up_can_use_an_index() {
    let fake = FakeCluster::new(vec![Log::with_batches(4)]);
    let topic = fake.topic().await;
    let folder = TempDir::new().unwrap();
    let index = Index::new(&folder);
    let mut build = topic.index(&index, &[Indexer::key()], Query::forward());
    while build.try_next().await.unwrap().is_some() {}

    let found = topic.lookup(Query::forward().key("k3").index(&index)).await.unwrap();
    assert_eq!(found.record().map(Record::offset), Some(3));
    let absent = topic.lookup(Query::backward().key("x").index(&index).limit(0)).await.unwrap();
    assert_eq!((absent.is_absent(), absent.summary().indexed_offsets()), (true, 20));

    let error = topic.lookup(Query::backward()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidQuery);
}

#[tokio::test]
async fn two_filters_joined_by_and_are_unsure_only_if_neither_fails() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let verdicts = [Verdict::Pass, Verdict::Fail, Verdict::Unsure("why".into())];
    for first in &verdicts {
        for second in &verdicts {
            let always = |verdict: Verdict| Filter::judge(move |_| Ok(verdict.clone()));
            let both = always(first.clone()).and(always(second.clone()));
            let fails = *first == Verdict::Fail || *second == Verdict::Fail;
            let passes = *first == Verdict::Pass && *second == Verdict::Pass;
            // Inside `not`, a query cannot take the two apart.
            for filter in [both.clone(), both.not().not()] {
                let result = fake.run(Query::forward().filter(filter)).await;
                assert_eq!(result.positions.len(), if passes { 5 } else { 0 });
                assert_eq!(result.error.is_some(), !passes && !fails);
            }
        }
    }
}

#[tokio::test]
async fn times_can_be_given_and_read_as_system_times() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let time = |offset| UNIX_EPOCH + Duration::from_millis(T0 as u64 + offset);
    let query = Query::forward().since_time(time(1)).until_time(time(3));
    let records = fake.topic().await.scan(query).try_collect().await.unwrap();
    assert_eq!(
        Vec::from_iter(records.iter().map(Record::system_time)),
        [Some(time(1)), Some(time(2))]
    );
}

#[cfg(feature = "stream")]
#[tokio::test]
async fn everything_with_try_next_is_a_stream() {
    async fn count<T>(stream: impl futures_core::Stream<Item = kseek::Result<T>>) -> usize {
        let mut stream = std::pin::pin!(stream);
        let mut items = 0;
        while let Some(item) = std::future::poll_fn(|it| stream.as_mut().poll_next(it)).await {
            item.unwrap();
            items += 1;
        }
        items
    }

    let fake = FakeCluster::new(vec![Log::with_batches(2)]);
    let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
    let topic = client.topic(TOPIC).await.unwrap();
    let all = Query::forward;
    assert_eq!(count(topic.scan(all())).await, 10);
    assert_eq!(count(topic.batches(all())).await, 2);
    assert!(count(topic.fold(all(), Reducer::new(|| (), |(), _| {}))).await > 0);
    assert_eq!(count(client.around([(TOPIC, 0, 5)], 1, 2, all())).await, 4);
    assert_eq!(count(topic.diff(all().end(10), &topic, all().end(7))).await, 3);
}
