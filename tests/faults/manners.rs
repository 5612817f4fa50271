//! What a broker is asked, and how often. The fake broker also fails any test in which a request
//! could change the cluster or lacks a client id.

use std::collections::HashSet;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{ClientBuilder, ErrorKind, Partitioner, Query, Sasl};

use crate::encode::{Rec, V2};
use crate::fake::{AMPLE, BRIEF, Delivery, Fake, Log, Outcome, T0, TOPIC};

const MOST_ROUND_TRIPS: usize = 7;

/// Partitions that were written in turn, each key to the one that Java's producer would choose.
fn evenly_written(partitions: u32) -> Vec<Log> {
    let home = Partitioner::Murmur2.partition(b"recent", partitions.try_into().unwrap());
    let log = |partition| {
        let record = |offset| {
            let key = if (partition, offset) == (home, 490) { "recent" } else { "other" };
            Rec::new(offset, T0 + offset * 1000 + i64::from(partition), key, [7; 100])
        };
        let batch = |first| V2::new((first..first + 20).map(record).collect());
        Log::holding((0..500).step_by(20).map(batch))
    };
    (0..partitions as i32).map(log).collect()
}

fn far_away(logs: Vec<Log>) -> Fake {
    let fake = Fake::new(logs);
    fake.world(|world| world.latency = Duration::from_millis(10));
    fake
}

/// Enough for a scan to open all the connections that it may.
fn long_logs() -> Vec<Log> {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", vec![7; 16 << 10])]);
    vec![Log::holding((0..512).map(batch)); 16]
}

/// It answers as Amazon MSK does when logins come too fast.
fn crowded(logs: Vec<Log>, refuses: fn(usize) -> bool) -> Fake {
    let fake = Fake::new(logs);
    fake.on_login(move |call| {
        if refuses(call.nth) {
            call.reply.error_code = 58;
            call.reply.error_message = Some("[5e1f]: Too many connects".into());
        }
    });
    fake
}

fn logging_in(fake: &Fake, timeout: Duration) -> ClientBuilder {
    fake.client(timeout).sasl(Sasl::plain("ada", "secret"))
}

#[tokio::test]
async fn a_slow_login_does_not_make_a_cluster_far() {
    let fake = Fake::new(long_logs());
    fake.on_frame(ApiKey::SaslAuthenticate, |_, _| Delivery::Delay(Duration::from_millis(20)));
    let client = logging_in(&fake, AMPLE).connect().await.unwrap();
    // However busy the machine, one of these is quick.
    for _ in 0..100 {
        client.list_topics().await.unwrap();
    }
    assert!(client.topic(TOPIC).await.unwrap().latest("absent").await.unwrap().is_absent());
    let connections = fake.world(|world| world.connections);
    assert!(connections <= 4, "{connections}");
}

#[tokio::test]
async fn a_first_login_that_comes_too_soon_is_tried_again() {
    let fake = crowded(vec![Log::of(1)], |nth| nth < 2);
    let outcome = Outcome::with(logging_in(&fake, AMPLE), Query::forward()).await;
    assert_eq!((outcome.complete().len(), fake.count(ApiKey::SaslAuthenticate)), (5, 3));
}

#[tokio::test]
async fn a_scan_goes_on_with_one_connection_if_it_is_refused_more() {
    let fake = crowded(long_logs(), |nth| nth > 0);
    let outcome = Outcome::with(logging_in(&fake, AMPLE), Query::backward().key("absent")).await;
    assert_eq!(outcome.complete(), []);
    let (logins, fetches) = (fake.count(ApiKey::SaslAuthenticate), fake.count(ApiKey::Fetch));
    assert!((2..fetches).contains(&logins), "{logins} {fetches}");
}

#[tokio::test]
async fn a_broker_that_stays_crowded_is_not_hammered_and_the_password_is_not_blamed() {
    let fake = crowded(vec![Log::of(1)], |_| true);
    let outcome = Outcome::with(logging_in(&fake, BRIEF), Query::forward()).await;
    let error = outcome.failure(ErrorKind::Timeout, "limits the rate of new connections");
    assert!(!error.to_string().contains("password"), "{error}");
    assert!(fake.count(ApiKey::SaslAuthenticate) <= 4);
}

#[tokio::test]
async fn a_long_scan_from_afar_makes_few_requests_on_at_most_eight_connections() {
    let fake = far_away(long_logs());
    assert_eq!(fake.run(Query::backward().key("absent")).await.complete(), []);
    let (connections, fetches) = (fake.world(|world| world.connections), fake.count(ApiKey::Fetch));
    assert!((5..=8).contains(&connections) && fetches <= 80, "{connections} {fetches}");
}

#[tokio::test]
async fn a_recent_key_and_the_last_records_take_few_round_trips_on_one_connection() {
    for partitions in [1, 16, 256] {
        let logs = evenly_written(partitions);
        let recent = Query::backward().key("recent").limit_per_key(1);
        for (query, records) in [(recent, 1), (Query::backward().limit(10), 10)] {
            let fake = far_away(logs.clone());
            assert_eq!(fake.run(query).await.complete().len(), records);
            let (seen, connections) = fake.world(|world| (world.seen.clone(), world.connections));
            let trips = Vec::from_iter(seen.iter().filter(|it| !it.is_pipelined).map(|it| it.key));
            let case = format!("{records} of {partitions} partitions: {trips:?}");
            assert!(trips.len() <= MOST_ROUND_TRIPS && connections == 1, "{case}");
        }
    }
}

#[tokio::test]
async fn a_follow_asks_the_broker_to_wait_and_does_not_spin_if_it_will_not() {
    let fake = Fake::new(vec![Log::of(1); 16]);
    fake.on_fetch(|call| assert!(call.request.min_bytes > 0 && call.request.max_wait_ms >= 250));
    let mut scan = fake.topic().await.scan(Query::forward().start(5).follow());
    let began = std::time::Instant::now();
    assert!(tokio::time::timeout(Duration::from_secs(1), scan.try_next()).await.is_err());
    let requests = fake.world(|world| world.seen.len());
    assert!(requests as u128 <= 8 + began.elapsed().as_millis() / 50, "{requests} requests");

    fake.world(|world| world.logs[9].produce());
    let record = scan.try_next().await.unwrap().unwrap();
    assert_eq!((record.partition(), record.offset()), (9, 5));
}

#[tokio::test]
async fn a_log_whose_start_equals_its_end_is_not_fetched() {
    let fake = Fake::new(vec![Log { start: 100, end: 100, ..Log::default() }]);
    for query in [Query::forward(), Query::backward().limit(10), Query::backward().key("k")] {
        assert_eq!(fake.run(query).await.complete(), []);
    }
    assert_eq!(fake.count(ApiKey::Fetch), 0);
}

#[tokio::test]
async fn only_requests_that_read_are_sent_and_no_topic_is_created() {
    let fake = Fake::new(vec![Log::of(2); 2]);
    let client = fake.client(AMPLE).connect().await.unwrap();
    assert_eq!(client.topic("misspelt").await.unwrap_err().kind(), ErrorKind::UnknownTopic);
    let topic = client.list_topics().await.unwrap().remove(0);
    assert!(topic.latest("absent").await.unwrap().is_absent());
    assert_eq!(topic.bounds([0]).await.unwrap()[0].end(), 10);
    assert_eq!(topic.offsets_at(T0 + 7, [1]).await.unwrap()[&1], 7);

    let keys = fake.world(|world| HashSet::from_iter(world.seen.iter().map(|it| it.key as i16)));
    let reading = [ApiKey::ApiVersions, ApiKey::Metadata, ApiKey::ListOffsets, ApiKey::Fetch];
    assert_eq!(keys, HashSet::from(reading.map(|key| key as i16)));
}

#[tokio::test]
async fn every_request_has_the_client_id() {
    for id in [None, Some("incident-42")] {
        let fake = Fake::new(vec![Log::of(1)]);
        let client = id.into_iter().fold(fake.client(AMPLE), |client, id| client.client_id(id));
        assert_eq!(Outcome::with(client, Query::forward()).await.complete().len(), 5);
        for seen in fake.world(|world| world.seen.clone()) {
            assert_eq!(seen.client_id.as_deref(), id.or(Some("kseek")), "{seen:?}");
        }
    }
}

#[tokio::test]
async fn a_scan_that_is_never_polled_asks_nothing() {
    let fake = Fake::new(vec![Log::of(1)]);
    let client = fake.client(AMPLE).connect().await.unwrap();
    let (topic, before) = (client.topic(TOPIC).await.unwrap(), client.stats().requests());
    let _scan = topic.scan(Query::forward());
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(client.stats().requests(), before);
}
