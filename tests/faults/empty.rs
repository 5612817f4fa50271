//! Each reason for which a broker answers a fetch with no records and no error.
//!
//! Most of these stay empty for longer than it takes to believe an unexplained emptiness, so they
//! lose records unless their reason is understood.

use kafka_protocol::messages::ApiKey;
use kseek::{ErrorKind, Query};

use crate::doubts::{doubted_offsets, hidden_offsets};
use crate::encode::{Rec, V2};
use crate::fake::{AMPLE, BRIEF, Fake, Log, Outcome, Release, T0, TOPIC, together};

const LONG: usize = 8;

#[tokio::test]
async fn a_quota_is_waited_out_and_does_not_count_against_the_time_out() {
    let fake = Fake::new(vec![Log::of(1)]);
    let throttle = BRIEF / LONG as u32;
    fake.on_fetch(move |call| {
        if call.nth < LONG {
            call.reply.responses.clear();
            call.reply.throttle_time_ms = throttle.as_millis() as i32;
        }
    });
    let (began, client) = (std::time::Instant::now(), fake.client(BRIEF).connect().await.unwrap());
    let outcome = Outcome::of(client.topic(TOPIC).await.unwrap().scan(Query::forward())).await;
    assert_eq!(outcome.offsets(), [0, 1, 2, 3, 4]);
    assert_eq!(client.stats().throttled(), BRIEF);
    assert!(began.elapsed() >= BRIEF, "nothing is sent while the broker would not read it");
}

#[tokio::test]
async fn a_quota_that_lets_only_small_requests_through_is_met() {
    let fake = Fake::new(vec![Log::of(1); 64]);
    fake.on_fetch(|call| {
        if call.request.max_bytes > 64 << 10 {
            call.reply.responses.clear();
            call.reply.throttle_time_ms = 1;
        }
    });
    assert_eq!(fake.run(Query::forward()).await.complete(), fake.world(|world| world.places()));
    assert!(fake.count(ApiKey::Fetch) > 2);
}

#[tokio::test]
async fn a_quota_is_an_error_only_if_it_never_lets_a_batch_through() {
    together([(10 << 10, true), (0, false)], |(allowed, is_enough)| async move {
        let fake = Fake::new(vec![Log::of(1)]);
        fake.on_fetch(move |call| {
            if call.request.max_bytes > allowed {
                call.reply.responses.clear();
                call.reply.throttle_time_ms = 100;
            }
        });
        let outcome = Outcome::with(fake.client(BRIEF), Query::forward().fetch_size(1 << 20)).await;
        match is_enough {
            true => assert_eq!(outcome.complete().len(), 5),
            false => {
                let error = outcome.failure(ErrorKind::Broker, "consumer_byte_rate");
                assert_eq!(error.partition(), Some(0));
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_throttled_reply_that_lists_the_partition_is_not_the_end() {
    let fake = Fake::new(vec![Log::of(1)]);
    fake.on_fetch(|call| {
        if call.nth < LONG {
            call.withhold();
            call.reply.throttle_time_ms = 1;
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_throttle_of_days_is_an_error() {
    let fake = Fake::new(vec![Log::of(1)]);
    fake.on_fetch(|call| call.reply.throttle_time_ms = i32::MAX);
    fake.assert_fails(AMPLE, ErrorKind::Broker, "its quota throttles this client").await;
}

#[tokio::test]
async fn batches_that_fit_only_when_their_partition_is_first_are_read() {
    let fake = Fake::new(vec![Log::of(3); 2 * LONG]);
    let outcome = fake.run(Query::forward().fetch_size(1)).await;
    assert_eq!(outcome.complete(), fake.world(|world| world.places()));
}

#[tokio::test]
async fn remote_storage_that_serves_one_partition_a_request_is_read() {
    let fake = Fake::new(vec![Log::of(2); 2 * LONG]);
    fake.on_fetch(|call| call.parts().skip(1).for_each(|part| part.records = None));
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_redirect_to_a_follower_is_declined() {
    let fake = Fake::start(Release::V4_3, 2, vec![Log::of(3)]);
    fake.on_fetch(|call| {
        if call.version >= 11 {
            call.withhold();
            call.parts().for_each(|part| part.preferred_read_replica = 1.into());
        }
    });
    fake.assert_reads_all().await;
    assert!(fake.world(|world| world.seen.iter().all(|seen| seen.node == 0)));
}

#[tokio::test]
async fn remote_storage_that_is_slow_or_over_its_quota_is_waited_for() {
    let fake = Fake::new(vec![Log { local_start: 10, ..Log::of(3) }]);
    fake.on_fetch(|call| {
        if call.nth < LONG {
            call.withhold();
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn remote_storage_that_never_answers_is_an_error() {
    let fake = Fake::new(vec![Log { local_start: 10, ..Log::of(3) }]);
    fake.on_fetch(|call| call.withhold());
    fake.assert_fails(BRIEF, ErrorKind::Timeout, "remote storage").await;
}

#[tokio::test]
async fn remote_storage_that_needs_the_request_to_wait_is_given_time() {
    let fake = Fake::new(vec![Log { local_start: 10, ..Log::of(3) }]);
    fake.on_fetch(|call| {
        assert_eq!(call.request.min_bytes, 0, "a local read is answered at once");
        if call.request.max_wait_ms < 500 {
            call.withhold();
        }
    });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_new_leader_whose_watermark_or_stable_end_lags_is_waited_for() {
    together([true, false], |is_watermark| async move {
        let fake = Fake::new(vec![Log::of(2)]);
        fake.on_fetch(move |call| {
            if call.nth < LONG - 2 {
                call.withhold();
                let part = call.parts().next().unwrap();
                *if is_watermark {
                    &mut part.high_watermark
                } else {
                    &mut part.last_stable_offset
                } = 0;
            }
        });
        fake.assert_reads_all().await;
    })
    .await;
}

#[tokio::test]
async fn a_read_committed_scan_stops_at_the_stable_end_and_says_so() {
    let fake = Fake::new(vec![Log::of(3)]);
    fake.on_list_offsets(|call| {
        if call.request.isolation_level == 1 {
            call.reply.topics[0].partitions[0].offset = 5;
        }
    });
    let outcome = fake.run(Query::backward()).await;
    assert_eq!((outcome.offsets(), hidden_offsets(&outcome.summary)), (vec![4, 3, 2, 1, 0], 10));
}

#[tokio::test]
async fn a_watermark_whose_position_is_not_yet_resolved_is_asked_about_again() {
    let fake = Fake::new(vec![Log::of(2)]);
    fake.on_fetch(|call| {
        if call.nth < 3 {
            call.withhold();
        }
    });
    fake.assert_reads_all().await;
}

/// The same as a high watermark that is past what can be fetched.
#[tokio::test]
async fn a_tail_that_compaction_has_emptied_ends_the_scan_and_is_reported() {
    let cases = [Release::V1_0, Release::V4_3].map(|release| [(release, true), (release, false)]);
    together(cases.into_iter().flatten(), |(release, is_forward)| async move {
        let fake = Fake::start(release, 1, vec![Log { end: 6, ..Log::of(1) }]);
        let query = if is_forward { Query::forward() } else { Query::backward() };
        let outcome = fake.run(query.lenient()).await;
        assert_eq!(outcome.complete().len(), 5);
        assert_eq!(doubted_offsets(&outcome.summary, kseek::DoubtKind::Unserved), Some(5..6));
        assert!(fake.count(ApiKey::Fetch) < 2 * LONG, "it does not spin");
        let miss = fake.run(Query::backward().key("absent")).await;
        miss.failure(ErrorKind::Incomplete, "5..6");
    })
    .await;
}

/// So does franz-go's kfake, once a reply is full.
#[tokio::test]
async fn a_reply_that_ends_after_its_first_partition_is_no_failure() {
    let fake = Fake::new(vec![Log::of(2); 40]);
    fake.on_fetch(|call| call.reply.responses[0].partitions.truncate(1));
    let outcome = fake.read(BRIEF).await;
    assert_eq!(outcome.complete(), fake.world(|world| world.places()));
}

#[tokio::test]
async fn a_partition_that_a_reply_leaves_out_is_not_empty() {
    together([2, usize::MAX], |times| async move {
        let fake = Fake::new(vec![Log::of(1)]);
        fake.on_fetch(move |call| call.reply.responses.retain(|_| call.nth >= times));
        match times {
            2 => fake.assert_reads_all().await,
            _ => fake.assert_fails(BRIEF, ErrorKind::Protocol, "leaves the partition out").await,
        }
    })
    .await;
}

#[tokio::test]
async fn replies_that_never_hold_a_whole_batch_are_an_error() {
    let fake = Fake::new(vec![Log::of(2)]);
    fake.on_fetch(|call| call.parts().for_each(|part| part.records.as_mut().unwrap().truncate(70)));
    let outcome = fake.read(AMPLE).await;
    assert!(outcome.places.is_empty() && outcome.error.is_some(), "{outcome:?}");
}

#[tokio::test]
async fn an_empty_batch_is_not_the_end() {
    let sparse = V2 { last_offset: 9, ..V2::new(vec![Rec::new(0, T0, "a", "1")]) };
    let emptied = V2 { records: Vec::new(), ..V2::new(vec![Rec::new(10, T0, "b", "2")]) };
    let fake =
        Fake::new(vec![Log::holding([sparse, emptied, V2::new(vec![Rec::new(11, T0, "c", "3")])])]);
    assert_eq!(fake.run(Query::forward().fetch_size(1)).await.offsets(), [0, 11]);
    assert_eq!(fake.run(Query::backward().fetch_size(1)).await.offsets(), [11, 0]);
}
