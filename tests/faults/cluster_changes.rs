//! A cluster that changes under a scan, and brokers that behave differently from Apache Kafka.

use kafka_protocol::messages::ApiKey;
use kseek::{ErrorKind, Query};

use crate::doubts::doubted_offsets;
use crate::encode::{Rec, V2};
use crate::fake::{
    ClusterState, Delivery, FakeCluster, KafkaRelease, LONG_TIMEOUT, Log, SHORT_TIMEOUT,
    ScanResult, T0, TOPIC, refusing_address, run_concurrently,
};

const RELEASES: [KafkaRelease; 3] = [KafkaRelease::V1_0, KafkaRelease::V2_4, KafkaRelease::V4_3];

/// Two brokers and a long log. `change` is applied once the first Fetch has been answered.
fn changed_after_first_fetch(
    release: KafkaRelease,
    change: impl Fn(&mut ClusterState) + Send + 'static,
) -> FakeCluster {
    let fake = FakeCluster::start(release, 2, vec![Log::with_batches(40)]);
    fake.on_fetch(move |call| {
        if call.nth == 0 {
            change(call.state);
        }
    });
    fake
}

#[tokio::test]
async fn every_version_of_every_request_gives_the_same_answer() {
    for step in 0..=10 {
        let release = KafkaRelease {
            fetch: (0, 4 + step),
            list_offsets: (0, 2 + step),
            metadata: (0, 4 + step),
        };
        FakeCluster::start(release, 2, vec![Log::with_batches(3); 3]).assert_reads_all().await;
    }
}

#[tokio::test]
async fn a_broker_that_is_too_old_is_refused_before_it_could_create_the_topic() {
    let fake = FakeCluster::start(
        KafkaRelease { fetch: (0, 3), list_offsets: (0, 1), metadata: (0, 2) },
        1,
        vec![Log::with_batches(1)],
    );
    fake.assert_fails(LONG_TIMEOUT, ErrorKind::Unsupported, "it offers versions 0 to 2").await;
    assert_eq!(fake.request_count(ApiKey::Metadata), 0);
}

#[tokio::test]
async fn a_leader_that_moves_is_followed() {
    for release in RELEASES {
        let fake = changed_after_first_fetch(release, |state| state.logs[0].move_leader(1));
        fake.assert_reads_all().await;
        assert_eq!(fake.state(|state| state.requests.last().unwrap().node), 1);
    }
}

#[tokio::test]
async fn a_partition_with_no_leader_is_waited_for_and_never_left_out() {
    run_concurrently([3, usize::MAX], |times| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(1); 2]);
        fake.on_metadata(move |call| {
            if call.nth < times {
                let partition = &mut call.reply.topics[0].partitions[1];
                partition.leader_id = (-1).into();
                partition.error_code = 5;
            }
        });
        match times {
            3 => fake.assert_reads_all().await,
            _ => {
                fake.assert_fails(SHORT_TIMEOUT, ErrorKind::Broker, "partition 1: it has no leader")
                    .await
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_dead_leader_is_waited_for_until_another_is_elected() {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 2, vec![Log::with_batches(2); 2]);
    let (_socket, refusing) = refusing_address();
    fake.state(|state| state.advertised[1] = refusing);
    fake.on_metadata(|call| {
        if call.nth == 4 {
            call.state.logs[1].move_leader(0);
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn an_advertised_address_that_does_not_work_is_named_with_the_one_that_does() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let (_socket, refusing) = refusing_address();
    fake.state(|state| state.advertised[0] = refusing);
    let result = fake.read(LONG_TIMEOUT).await;
    let error = result.expect_error(ErrorKind::AdvertisedUnreachable, &fake.address());
    assert_eq!(error.broker(), Some(&*refusing.to_string()));
}

#[tokio::test]
async fn a_tunnel_to_a_broker_that_is_not_the_leader_is_reported_at_once() {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 2, vec![Log::with_batches(1); 2]);
    let result =
        ScanResult::connect_and_scan(fake.client(LONG_TIMEOUT).via_bootstrap(), Query::forward())
            .await;
    result.expect_error(ErrorKind::AdvertisedUnreachable, "cannot reach this partition's leader");
    assert!(fake.request_count(ApiKey::Metadata) <= 4);
}

#[tokio::test]
async fn metadata_that_is_incomplete_is_asked_for_again() {
    for fault in 0..4 {
        let fake = FakeCluster::new(vec![Log::with_batches(1); 3]);
        fake.on_metadata(move |call| match fault {
            _ if call.nth > 1 => {}
            0 => {
                call.reply.brokers.clear();
                call.reply.topics[0].error_code = 3;
            }
            1 => call.reply.topics.clear(),
            2 => call.reply.topics[0].partitions.clear(),
            _ => drop(call.reply.topics[0].partitions.remove(1)),
        });
        fake.assert_reads_all().await;
    }
}

#[tokio::test]
async fn a_topic_that_was_listed_with_no_partitions_is_not_empty() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_metadata(|call| call.reply.topics[0].partitions.retain(|_| call.nth > 0));
    let topics = fake.client(LONG_TIMEOUT).connect().await.unwrap().list_topics().await.unwrap();
    assert!(topics[0].latest("k3").await.unwrap().record().is_some());
}

#[tokio::test]
async fn replies_in_another_order_are_matched_by_partition() {
    let fake = FakeCluster::new((1..5).map(Log::with_batches).collect());
    fake.on_metadata(|call| call.reply.topics[0].partitions.reverse());
    fake.on_list_offsets(|call| call.reply.topics[0].partitions.reverse());
    fake.on_fetch(|call| call.reply.responses[0].partitions.reverse());
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn bounds_that_a_reply_leaves_out_are_asked_for_again() {
    let fake = FakeCluster::new(vec![Log::with_batches(1); 2]);
    fake.on_list_offsets(|call| match call.nth {
        0 => drop(call.reply.topics[0].partitions.pop()),
        1 => call.reply.topics[0].partitions[0].offset = -1,
        _ => {}
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_topic_that_is_deleted_is_an_error() {
    run_concurrently(RELEASES, |release| async move {
        let fake = changed_after_first_fetch(release, |state| state.topic_id = None);
        fake.assert_fails(LONG_TIMEOUT, ErrorKind::LogChanged, "deleted during the scan").await;
    })
    .await;
}

#[tokio::test]
async fn a_topic_that_one_lagging_broker_does_not_know_is_not_deleted() {
    let fake = changed_after_first_fetch(KafkaRelease::V4_3, |state| state.logs[0].move_leader(1));
    fake.on_metadata(|call| call.reply.topics[0].error_code = if call.nth == 1 { 3 } else { 0 });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_topic_that_is_created_again_is_an_error_even_if_it_is_as_long() {
    let fake = changed_after_first_fetch(KafkaRelease::V4_3, |state| state.topic_id = Some(2));
    fake.assert_fails(LONG_TIMEOUT, ErrorKind::LogChanged, "made again").await;
}

#[tokio::test]
async fn a_log_that_is_truncated_is_an_error() {
    run_concurrently([0, 100], |end| async move {
        let fake =
            changed_after_first_fetch(KafkaRelease::V4_3, move |state| state.logs[0].truncate(end));
        fake.assert_fails(SHORT_TIMEOUT, ErrorKind::LogChanged, "partition 0").await;
    })
    .await;
}

#[tokio::test]
async fn retention_that_overtakes_a_forward_scan_is_an_error() {
    let fake = changed_after_first_fetch(KafkaRelease::V4_3, |state| state.logs[0].start = 100);
    fake.assert_fails(LONG_TIMEOUT, ErrorKind::LogChanged, "partition 0").await;
}

#[tokio::test]
async fn retention_that_meets_a_backward_scan_ends_it_and_is_reported() {
    let fake = changed_after_first_fetch(KafkaRelease::V4_3, |state| state.logs[0].start = 100);
    let result = fake.run(Query::backward().fetch_size(400)).await;
    assert_eq!(result.offsets(), Vec::from_iter((100..200).rev()));
    assert!(doubted_offsets(&result.summary, kseek::DoubtKind::Overtaken).is_some());
    assert_eq!(result.summary.partitions()[0].range(), 100..200);
}

#[tokio::test]
async fn a_producer_that_never_pauses_does_not_move_the_end() {
    let fake = FakeCluster::new(vec![Log::with_batches(10)]);
    fake.on_fetch(|call| {
        for _ in 0..10 {
            call.state.logs[0].produce();
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_following_scan_survives_resets_and_a_move_of_its_leader() {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 2, vec![Log::with_batches(1)]);
    fake.on_frame(
        ApiKey::Fetch,
        |nth, _| if nth % 2 == 1 { Delivery::Reset } else { Delivery::Send },
    );
    fake.on_fetch(|call| {
        call.state.logs[0].produce();
        if call.nth == 2 {
            call.state.logs[0].move_leader(1);
        }
    });
    let result = fake.run(Query::forward().follow().limit(40)).await;
    assert_eq!(result.offsets(), Vec::from_iter(0..40));
}

#[tokio::test]
async fn records_before_the_time_are_dropped_when_a_look_up_answers_too_early() {
    let fake = FakeCluster::new(vec![Log::with_batches(2)]);
    fake.on_list_offsets(|call| {
        if call.request.topics[0].partitions[0].timestamp >= 0 {
            call.reply.topics[0].partitions[0].offset = 5;
        }
    });
    assert_eq!(fake.run(Query::forward().since(T0 + 8)).await.offsets(), [8, 9]);
    assert_eq!(fake.run(Query::backward().since(T0 + 8)).await.offsets(), [9, 8]);
}

#[tokio::test]
async fn a_batch_with_no_max_timestamp_is_decoded_and_not_skipped() {
    let batch = |offset| {
        let records = [offset, offset + 1].map(|at| Rec::new(at, T0 + at, "k", "v"));
        V2 { max_timestamp: -1, ..V2::new(records.into()) }
    };
    let fake = FakeCluster::new(vec![Log::from_batches([0, 2, 4].map(batch))]);
    assert_eq!(fake.run(Query::forward().since(T0 + 3)).await.offsets(), [3, 4, 5]);
    assert_eq!(fake.run(Query::backward().since(T0 + 3)).await.offsets(), [5, 4, 3]);
}

#[tokio::test]
async fn seven_megabytes_for_a_limit_of_256_kib_are_accepted() {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0, "k", vec![7; 100_000])]);
    let fake = FakeCluster::new(vec![Log::from_batches((0..70).map(batch))]);
    fake.on_fetch(|call| {
        let rest = &call.state.logs[0].batches[call.offset() as usize..];
        let bytes = Vec::from_iter(rest.iter().map(|batch| &batch.bytes[..])).concat();
        call.parts().next().unwrap().records = Some(bytes.into());
    });
    let topic = fake.client(LONG_TIMEOUT).connect().await.unwrap().topic(TOPIC).await.unwrap();
    let result = ScanResult::collect(topic.scan(Query::forward().fetch_size(256 << 10))).await;
    assert_eq!(result.offsets(), Vec::from_iter(0..70));
}
