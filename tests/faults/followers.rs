//! A client with a rack reads from followers, and gives the leader's answer whatever they do.

use kafka_protocol::messages::ApiKey;
use kseek::{ClientBuilder, Properties, Query, Stats};

use crate::encode::{Rec, V2};
use crate::fake::{
    FakeCluster, KafkaRelease, LONG_TIMEOUT, Log, ScanResult, T0, TOPIC, refusing_address,
};

const FOLLOWER: i32 = 1;

/// Twenty batches of five records, which take many reads.
fn log() -> Log {
    let record = |offset| Rec::new(offset, T0 + offset, "k", [b'x'; 2000]);
    Log::from_batches((0..20).map(|it| V2::new((5 * it..5 * (it + 1)).map(record).collect())))
}

/// A cluster with one partition, of which broker [`FOLLOWER`] has a copy that `change` has changed.
fn cluster(release: KafkaRelease, change: impl FnOnce(&mut Log)) -> FakeCluster {
    let fake = FakeCluster::start(release, 2, vec![log()]);
    let mut copy = Log { leader: FOLLOWER, ..log() };
    change(&mut copy);
    fake.state(|state| state.followers.insert(0, copy));
    fake
}

fn in_rack(fake: &FakeCluster) -> ClientBuilder {
    fake.client(LONG_TIMEOUT).properties(Properties::new().set("client.rack", "west")).unwrap()
}

/// Asserts that scans in both directions give the leader's records, and returns their cost.
async fn assert_gives_leaders_answer(fake: &FakeCluster) -> Stats {
    let client = in_rack(fake).connect().await.unwrap();
    let topic = client.topic(TOPIC).await.unwrap();
    let mut expected = fake.state(|state| state.positions());
    for query in [Query::forward(), Query::backward()] {
        let result = ScanResult::collect(topic.scan(query.fetch_size(400))).await;
        assert_eq!(result.expect_positions(), expected);
        assert_eq!(result.summary.doubts().count(), 0);
        expected.reverse();
    }
    client.stats()
}

#[tokio::test]
async fn records_come_from_the_follower_and_bounds_from_the_leader() {
    for release in [KafkaRelease::V2_4, KafkaRelease::V4_3] {
        let fake = cluster(release, |_| {});
        let stats = assert_gives_leaders_answer(&fake).await;
        fake.state(|state| {
            assert_eq!(stats.bytes_from_followers(), state.record_bytes_served as u64);
            let mut bounds = state.requests.iter().filter(|it| it.key == ApiKey::ListOffsets);
            assert!(bounds.all(|request| request.node != FOLLOWER));
        });
    }
}

#[tokio::test]
async fn the_leader_gives_what_a_follower_lacks() {
    let changes: [fn(&mut Log); 6] = [
        |lagging| lagging.truncate(50),
        |trimmed| trimmed.start = 50,
        |with_gap| drop(with_gap.batches.remove(10)),
        |without_tail| drop(without_tail.batches.pop()),
        |compacted| {
            let records = [50, 54].map(|offset| Rec::new(offset, T0 + offset, "k", "value"));
            compacted.batches[10].bytes = V2::new(records.into()).encode().into();
        },
        |damaged| {
            let mut bytes = damaged.batches[10].bytes.to_vec();
            bytes[70] ^= 1;
            damaged.batches[10].bytes = bytes.into();
        },
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let stats = assert_gives_leaders_answer(&cluster(KafkaRelease::V4_3, change)).await;
        assert!(stats.bytes_from_followers() > 0, "case {number}");
    }
}

#[tokio::test]
async fn a_replica_that_ends_short_of_a_read_is_not_believed() {
    let fake = cluster(KafkaRelease::V4_3, |shorter| shorter.truncate(90));
    let client = in_rack(&fake).connect().await.unwrap();
    let mut scan = client.topic(TOPIC).await.unwrap().scan(Query::forward().fetch_size(400));
    assert_eq!(scan.try_collect().await.unwrap().len(), 100);
    assert_eq!(client.stats().bytes_from_followers(), 0);
}

#[tokio::test]
async fn a_topic_that_may_be_compacted_is_read_from_its_leader() {
    for policy in [Some("compact"), Some("delete,compact"), None] {
        let fake = cluster(KafkaRelease::V4_3, |_| {});
        fake.state(|state| {
            state.cleanup_policy = policy;
            state.logs[0].batches.drain(3..9);
        });
        assert_gives_leaders_answer(&fake).await;
        assert!(fake.state(|state| state.requests.iter().all(|it| it.node != FOLLOWER)));
    }
}

#[tokio::test]
async fn a_follower_that_cannot_be_used_is_done_without() {
    let dead = cluster(KafkaRelease::V4_3, |_| {});
    let (_socket, address) = refusing_address();
    dead.state(|state| state.advertised[FOLLOWER as usize] = address);
    let unknown = cluster(KafkaRelease::V4_3, |copy| copy.leader = 7);
    let too_old = cluster(KafkaRelease::V1_0, |_| {});
    let redirecting = cluster(KafkaRelease::V4_3, |_| {});
    redirecting.on_fetch(|call| {
        let has_rack = !call.request.rack_id.is_empty();
        for part in call.parts().filter(|part| has_rack && part.preferred_read_replica.0 < 0) {
            part.preferred_read_replica = 0.into();
        }
    });
    for fake in [dead, unknown, too_old, redirecting] {
        let stats = assert_gives_leaders_answer(&fake).await;
        assert_eq!(stats.bytes_from_followers(), 0);
        assert!(stats.retries() <= 2, "each scan tries a broker that fails only once: {stats:?}");
    }
}

#[tokio::test]
async fn following_goes_on_when_the_follower_stops_replicating() {
    let fake = cluster(KafkaRelease::V4_3, |_| {});
    let topic = in_rack(&fake).connect().await.unwrap().topic(TOPIC).await.unwrap();
    let mut scan = topic.scan(Query::forward().follow().limit(110));
    for _ in 0..100 {
        scan.try_next().await.unwrap().unwrap();
    }
    fake.state(|state| {
        state.followers.get_mut(&0).unwrap().produce();
        state.logs[0].produce();
        state.logs[0].produce();
    });
    assert_eq!(ScanResult::collect(scan).await.offsets(), Vec::from_iter(100..110));
}
