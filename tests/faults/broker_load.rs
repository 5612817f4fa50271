//! Which requests a broker gets, and on how many connections. The fake cluster also fails any test
//! in which a request could change the cluster or lacks a client id.

use std::collections::HashSet;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{ClientBuilder, ErrorKind, Partitioner, Query, Sasl};

use crate::encode::{Rec, V2};
use crate::fake::{Delivery, FakeCluster, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult, T0, TOPIC};

const MAX_ROUND_TRIPS: usize = 7;

/// Logs whose timestamps interleave. One late record has the key `recent`, in the partition that
/// Java's producer would choose for that key.
fn evenly_written(partitions: u32) -> Vec<Log> {
    let key_partition = Partitioner::Murmur2.partition(b"recent", partitions.try_into().unwrap());
    let log = |partition| {
        let record = |offset| {
            let key = if (partition, offset) == (key_partition, 490) { "recent" } else { "other" };
            Rec::new(offset, T0 + offset * 1000 + i64::from(partition), key, [7; 100])
        };
        let batch = |first| V2::new((first..first + 20).map(record).collect());
        Log::from_batches((0..500).step_by(20).map(batch))
    };
    (0..partitions as i32).map(log).collect()
}

fn with_high_latency(logs: Vec<Log>) -> FakeCluster {
    let fake = FakeCluster::new(logs);
    fake.state(|state| state.latency = Duration::from_millis(10));
    fake
}

/// Logs that are long enough for a scan to open all the connections that it may.
fn long_logs() -> Vec<Log> {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", vec![7; 16 << 10])]);
    vec![Log::from_batches((0..512).map(batch)); 16]
}

/// A cluster that refuses logins as Amazon MSK does when they come too fast. `refuses` gets the
/// number of earlier logins.
fn limiting_logins(logs: Vec<Log>, refuses: fn(usize) -> bool) -> FakeCluster {
    let fake = FakeCluster::new(logs);
    fake.on_login(move |call| {
        if refuses(call.nth) {
            call.reply.error_code = 58;
            call.reply.error_message = Some("[5e1f]: Too many connects".into());
        }
    });
    fake
}

fn sasl_client(fake: &FakeCluster, timeout: Duration) -> ClientBuilder {
    fake.client(timeout).sasl(Sasl::plain("ada", "secret"))
}

#[tokio::test]
async fn a_slow_login_is_not_mistaken_for_network_latency() {
    let fake = FakeCluster::new(long_logs());
    fake.on_frame(ApiKey::SaslAuthenticate, |_, _| Delivery::Delay(Duration::from_millis(20)));
    let client = sasl_client(&fake, LONG_TIMEOUT).threads(2).connect().await.unwrap();
    // However busy the machine, one of these requests has a short round trip.
    for _ in 0..100 {
        client.list_topics().await.unwrap();
    }
    assert!(client.topic(TOPIC).await.unwrap().latest("absent").await.unwrap().is_absent());
    let connections = fake.state(|state| state.connections);
    assert!(connections <= 4, "{connections}");
}

#[tokio::test]
async fn a_first_login_that_comes_too_soon_is_tried_again() {
    let fake = limiting_logins(vec![Log::with_batches(1)], |nth| nth < 2);
    let result =
        ScanResult::connect_and_scan(sasl_client(&fake, LONG_TIMEOUT), Query::forward()).await;
    assert_eq!(
        (result.expect_positions().len(), fake.request_count(ApiKey::SaslAuthenticate)),
        (5, 3)
    );
}

#[tokio::test]
async fn a_scan_goes_on_with_one_connection_if_it_is_refused_more() {
    let fake = limiting_logins(long_logs(), |nth| nth > 0);
    let result = ScanResult::connect_and_scan(
        sasl_client(&fake, LONG_TIMEOUT),
        Query::backward().key("absent"),
    )
    .await;
    assert_eq!(result.expect_positions(), []);
    let logins = fake.request_count(ApiKey::SaslAuthenticate);
    let fetches = fake.request_count(ApiKey::Fetch);
    assert!((2..fetches).contains(&logins), "{logins} {fetches}");
}

#[tokio::test]
async fn a_lasting_login_limit_is_retried_slowly_and_is_not_reported_as_a_wrong_password() {
    let fake = limiting_logins(vec![Log::with_batches(1)], |_| true);
    let result =
        ScanResult::connect_and_scan(sasl_client(&fake, SHORT_TIMEOUT), Query::forward()).await;
    let error = result.expect_error(ErrorKind::Timeout, "limits the rate of new connections");
    assert!(!error.to_string().contains("password"), "{error}");
    assert!(fake.request_count(ApiKey::SaslAuthenticate) <= 4);
}

/// Eight connections are allowed from the start, and more if the measured rate calls for them. A test
/// of `FetchSizer` checks that rule with a clock of its own.
#[tokio::test]
async fn a_long_scan_with_high_latency_makes_few_requests_on_several_connections() {
    let fake = with_high_latency(long_logs());
    assert_eq!(fake.run(Query::backward().key("absent")).await.expect_positions(), []);
    let connections = fake.state(|state| state.connections);
    let fetches = fake.request_count(ApiKey::Fetch);
    assert!((5..=32).contains(&connections) && fetches <= 80, "{connections} {fetches}");
}

#[tokio::test]
async fn a_recent_key_and_the_last_records_take_few_round_trips_on_one_connection() {
    for partitions in [1, 16, 256] {
        let logs = evenly_written(partitions);
        let recent = Query::backward().key("recent").limit_per_key(1);
        for (query, records) in [(recent, 1), (Query::backward().limit(10), 10)] {
            let fake = with_high_latency(logs.clone());
            assert_eq!(fake.run(query).await.expect_positions().len(), records);
            let requests = fake.state(|state| state.requests.clone());
            let connections = fake.state(|state| state.connections);
            let trips =
                Vec::from_iter(requests.iter().filter(|it| !it.is_pipelined).map(|it| it.key));
            let case = format!("{records} of {partitions} partitions: {trips:?}");
            assert!(trips.len() <= MAX_ROUND_TRIPS && connections == 1, "{case}");
        }
    }
}

#[tokio::test]
async fn a_following_scan_asks_the_broker_to_wait_and_does_not_spin_if_it_will_not() {
    let fake = FakeCluster::new(vec![Log::with_batches(1); 16]);
    fake.on_fetch(|call| assert!(call.request.min_bytes > 0 && call.request.max_wait_ms >= 250));
    let mut scan = fake.topic().await.scan(Query::forward().start(5).follow());
    let began = std::time::Instant::now();
    assert!(tokio::time::timeout(Duration::from_secs(1), scan.try_next()).await.is_err());
    let requests = fake.state(|state| state.requests.len());
    assert!(requests as u128 <= 8 + began.elapsed().as_millis() / 50, "{requests} requests");

    fake.state(|state| state.logs[9].produce());
    let record = scan.try_next().await.unwrap().unwrap();
    assert_eq!((record.partition(), record.offset()), (9, 5));
}

#[tokio::test]
async fn a_log_whose_start_equals_its_end_is_not_fetched() {
    let fake = FakeCluster::new(vec![Log { start: 100, end: 100, ..Log::default() }]);
    for query in [Query::forward(), Query::backward().limit(10), Query::backward().key("k")] {
        assert_eq!(fake.run(query).await.expect_positions(), []);
    }
    assert_eq!(fake.request_count(ApiKey::Fetch), 0);
}

#[tokio::test]
async fn only_requests_that_read_are_sent_and_no_topic_is_created() {
    let fake = FakeCluster::new(vec![Log::with_batches(2); 2]);
    let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
    assert_eq!(client.topic("misspelt").await.unwrap_err().kind(), ErrorKind::UnknownTopic);
    let topic = client.list_topics().await.unwrap().remove(0);
    assert!(topic.latest("absent").await.unwrap().is_absent());
    assert_eq!(topic.bounds([0]).await.unwrap()[0].end(), 10);
    assert_eq!(topic.offsets_at(T0 + 7, [1]).await.unwrap()[&1], 7);

    let keys =
        fake.state(|state| HashSet::from_iter(state.requests.iter().map(|it| it.key as i16)));
    let reading = [ApiKey::ApiVersions, ApiKey::Metadata, ApiKey::ListOffsets, ApiKey::Fetch];
    assert_eq!(keys, HashSet::from(reading.map(|key| key as i16)));
}

#[tokio::test]
async fn every_request_has_the_client_id() {
    for id in [None, Some("incident-42")] {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        let mut client = fake.client(LONG_TIMEOUT);
        if let Some(id) = id {
            client = client.client_id(id);
        }
        assert_eq!(
            ScanResult::connect_and_scan(client, Query::forward()).await.expect_positions().len(),
            5
        );
        for request in fake.state(|state| state.requests.clone()) {
            assert_eq!(request.client_id.as_deref(), id.or(Some("kseek")), "{request:?}");
        }
    }
}

#[tokio::test]
async fn a_scan_that_is_never_polled_asks_nothing() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
    let topic = client.topic(TOPIC).await.unwrap();
    let before = client.stats().requests();
    let _scan = topic.scan(Query::forward());
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(client.stats().requests(), before);
}
