//! Each reason for which a broker answers a fetch with no records and no error.
//!
//! kseek retries an empty reply with no visible cause only a few times. In most of these tests the
//! replies stay empty for longer than that, so records are lost unless kseek recognises the cause.

use kafka_protocol::messages::ApiKey;
use kseek::{ErrorKind, Query};

use crate::doubts::{doubted_offsets, hidden_offsets};
use crate::encode::{Rec, V2};
use crate::fake::{
    FakeCluster, KafkaRelease, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult, T0, TOPIC,
    run_concurrently,
};

/// More empty replies in a row than kseek retries if it can see no cause for them.
const MANY_REPLIES: usize = 8;

#[tokio::test]
async fn a_quota_is_waited_out_and_does_not_count_against_the_time_out() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let throttle = SHORT_TIMEOUT / MANY_REPLIES as u32;
    fake.on_fetch(move |call| {
        if call.nth < MANY_REPLIES {
            call.reply.responses.clear();
            call.reply.throttle_time_ms = throttle.as_millis() as i32;
        }
    });
    let began = std::time::Instant::now();
    let client = fake.client(SHORT_TIMEOUT).connect().await.unwrap();
    let result =
        ScanResult::collect(client.topic(TOPIC).await.unwrap().scan(Query::forward())).await;
    assert_eq!(result.offsets(), [0, 1, 2, 3, 4]);
    assert_eq!(client.stats().throttled(), SHORT_TIMEOUT);
    assert!(began.elapsed() >= SHORT_TIMEOUT, "nothing is sent while the broker would not read it");
}

#[tokio::test]
async fn a_quota_that_lets_only_small_requests_through_gets_smaller_requests() {
    let fake = FakeCluster::new(vec![Log::with_batches(1); 64]);
    fake.on_fetch(|call| {
        if call.request.max_bytes > 64 << 10 {
            call.reply.responses.clear();
            call.reply.throttle_time_ms = 1;
        }
    });
    assert_eq!(
        fake.run(Query::forward()).await.expect_positions(),
        fake.state(|state| state.positions())
    );
    assert!(fake.request_count(ApiKey::Fetch) > 2);
}

#[tokio::test]
async fn a_quota_is_an_error_only_if_it_never_lets_a_batch_through() {
    run_concurrently([(10 << 10, true), (0, false)], |(allowed, is_enough)| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        fake.on_fetch(move |call| {
            if call.request.max_bytes > allowed {
                call.reply.responses.clear();
                call.reply.throttle_time_ms = 100;
            }
        });
        let result = ScanResult::connect_and_scan(
            fake.client(SHORT_TIMEOUT),
            Query::forward().fetch_size(1 << 20),
        )
        .await;
        if is_enough {
            assert_eq!(result.expect_positions().len(), 5);
        } else {
            let error = result.expect_error(ErrorKind::Broker, "consumer_byte_rate");
            assert_eq!(error.partition(), Some(0));
        }
    })
    .await;
}

#[tokio::test]
async fn a_throttled_reply_that_lists_the_partition_is_not_the_end() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_fetch(|call| {
        if call.nth < MANY_REPLIES {
            call.remove_records();
            call.reply.throttle_time_ms = 1;
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_throttle_of_days_is_an_error() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_fetch(|call| call.reply.throttle_time_ms = i32::MAX);
    fake.assert_fails(LONG_TIMEOUT, ErrorKind::Broker, "its quota throttles this client").await;
}

#[tokio::test]
async fn batches_that_fit_only_when_their_partition_is_first_are_read() {
    let fake = FakeCluster::new(vec![Log::with_batches(3); 2 * MANY_REPLIES]);
    let result = fake.run(Query::forward().fetch_size(1)).await;
    assert_eq!(result.expect_positions(), fake.state(|state| state.positions()));
}

#[tokio::test]
async fn remote_storage_that_serves_one_partition_a_request_is_read() {
    let fake = FakeCluster::new(vec![Log::with_batches(2); 2 * MANY_REPLIES]);
    fake.on_fetch(|call| {
        for part in call.parts().skip(1) {
            part.records = None;
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_redirect_to_a_follower_is_declined() {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 2, vec![Log::with_batches(3)]);
    fake.on_fetch(|call| {
        if call.version >= 11 {
            call.remove_records();
            for part in call.parts() {
                part.preferred_read_replica = 1.into();
            }
        }
    });
    fake.assert_reads_all().await;
    assert!(fake.state(|state| state.requests.iter().all(|seen| seen.node == 0)));
}

#[tokio::test]
async fn remote_storage_that_is_slow_or_over_its_quota_is_waited_for() {
    let fake = FakeCluster::new(vec![Log { local_start: 10, ..Log::with_batches(3) }]);
    fake.on_fetch(|call| {
        if call.nth < MANY_REPLIES {
            call.remove_records();
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn remote_storage_that_never_answers_is_an_error() {
    let fake = FakeCluster::new(vec![Log { local_start: 10, ..Log::with_batches(3) }]);
    fake.on_fetch(|call| call.remove_records());
    fake.assert_fails(SHORT_TIMEOUT, ErrorKind::Timeout, "remote storage").await;
}

#[tokio::test]
async fn remote_storage_that_needs_the_request_to_wait_is_given_time() {
    let fake = FakeCluster::new(vec![Log { local_start: 10, ..Log::with_batches(3) }]);
    fake.on_fetch(|call| {
        assert_eq!(call.request.min_bytes, 0, "a local read is answered at once");
        if call.request.max_wait_ms < 500 {
            call.remove_records();
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_new_leader_whose_watermark_or_stable_end_lags_is_waited_for() {
    run_concurrently([true, false], |is_watermark| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(2)]);
        fake.on_fetch(move |call| {
            if call.nth < MANY_REPLIES - 2 {
                call.remove_records();
                let part = call.parts().next().unwrap();
                if is_watermark {
                    part.high_watermark = 0;
                } else {
                    part.last_stable_offset = 0;
                }
            }
        });
        fake.assert_reads_all().await;
    })
    .await;
}

#[tokio::test]
async fn a_read_committed_scan_stops_at_the_stable_end_and_says_so() {
    let fake = FakeCluster::new(vec![Log::with_batches(3)]);
    fake.on_list_offsets(|call| {
        if call.request.isolation_level == 1 {
            call.reply.topics[0].partitions[0].offset = 5;
        }
    });
    let result = fake.run(Query::backward()).await;
    assert_eq!((result.offsets(), hidden_offsets(&result.summary)), (vec![4, 3, 2, 1, 0], 10));
}

#[tokio::test]
async fn a_watermark_whose_position_is_not_yet_resolved_is_asked_about_again() {
    let fake = FakeCluster::new(vec![Log::with_batches(2)]);
    fake.on_fetch(|call| {
        if call.nth < 3 {
            call.remove_records();
        }
    });
    fake.assert_reads_all().await;
}

/// To a client, such a tail looks like a high watermark past the last offset that can be fetched.
#[tokio::test]
async fn a_tail_that_compaction_has_emptied_ends_the_scan_and_is_reported() {
    let cases =
        [KafkaRelease::V1_0, KafkaRelease::V4_3].map(|release| [(release, true), (release, false)]);
    run_concurrently(cases.into_iter().flatten(), |(release, is_forward)| async move {
        let fake = FakeCluster::start(release, 1, vec![Log { end: 6, ..Log::with_batches(1) }]);
        let query = if is_forward { Query::forward() } else { Query::backward() };
        let result = fake.run(query.lenient()).await;
        assert_eq!(result.expect_positions().len(), 5);
        assert_eq!(doubted_offsets(&result.summary, kseek::DoubtKind::Unserved), Some(5..6));
        assert!(fake.request_count(ApiKey::Fetch) < 2 * MANY_REPLIES, "it does not spin");
        let miss = fake.run(Query::backward().key("absent")).await;
        miss.expect_error(ErrorKind::Incomplete, "5..6");
    })
    .await;
}

/// franz-go's kfake leaves out the remaining partitions in this way once a reply is full.
#[tokio::test]
async fn a_reply_that_ends_after_its_first_partition_is_no_failure() {
    let fake = FakeCluster::new(vec![Log::with_batches(2); 40]);
    fake.on_fetch(|call| call.reply.responses[0].partitions.truncate(1));
    let result = fake.read(SHORT_TIMEOUT).await;
    assert_eq!(result.expect_positions(), fake.state(|state| state.positions()));
}

#[tokio::test]
async fn a_partition_that_a_reply_leaves_out_is_not_empty() {
    run_concurrently([2, usize::MAX], |times| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        fake.on_fetch(move |call| call.reply.responses.retain(|_| call.nth >= times));
        match times {
            2 => fake.assert_reads_all().await,
            _ => {
                fake.assert_fails(SHORT_TIMEOUT, ErrorKind::Protocol, "leaves the partition out")
                    .await
            }
        }
    })
    .await;
}

#[tokio::test]
async fn replies_that_never_hold_a_whole_batch_are_an_error() {
    let fake = FakeCluster::new(vec![Log::with_batches(2)]);
    fake.on_fetch(|call| {
        for part in call.parts() {
            part.records.as_mut().unwrap().truncate(70);
        }
    });
    let result = fake.read(LONG_TIMEOUT).await;
    assert!(result.positions.is_empty() && result.error.is_some(), "{result:?}");
}

#[tokio::test]
async fn an_empty_batch_is_not_the_end() {
    let sparse = V2 { last_offset: 9, ..V2::new(vec![Rec::new(0, T0, "a", "1")]) };
    let emptied = V2 { records: Vec::new(), ..V2::new(vec![Rec::new(10, T0, "b", "2")]) };
    let fake = FakeCluster::new(vec![Log::from_batches([
        sparse,
        emptied,
        V2::new(vec![Rec::new(11, T0, "c", "3")]),
    ])]);
    assert_eq!(fake.run(Query::forward().fetch_size(1)).await.offsets(), [0, 11]);
    assert_eq!(fake.run(Query::backward().fetch_size(1)).await.offsets(), [11, 0]);
}
