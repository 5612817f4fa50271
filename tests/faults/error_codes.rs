//! Kafka's error codes, in each reply that can hold one.

use kafka_protocol::messages::ApiKey;
use kseek::ErrorKind;

use crate::fake::{Delivery, FakeCluster, LONG_TIMEOUT, Log, SHORT_TIMEOUT, run_concurrently};

/// The codes that go away once a leader has moved, a broker has started or a disk has failed over.
const RETRIABLE: [i16; 14] = [-1, 3, 5, 6, 7, 8, 9, 56, 70, 74, 75, 78, 100, 103];

/// The codes that are not retried, each with the kind and part of the message of its error.
const FATAL: [(i16, ErrorKind, &str); 7] = [
    (2, ErrorKind::Corrupt, "the broker found its log corrupt"),
    (29, ErrorKind::Authorization, "needs the Read ACL"),
    (31, ErrorKind::Authorization, "not authorised"),
    (35, ErrorKind::Unsupported, "UnsupportedVersion"),
    (42, ErrorKind::Broker, "InvalidRequest"),
    (76, ErrorKind::Unsupported, "UnsupportedCompressionType"),
    (32000, ErrorKind::Broker, "code 32000"),
];

/// Which reply, or which part of it, has the error code.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CodeLocation {
    Metadata,
    ListOffsets,
    FetchPartition,
    FetchTopLevel,
}

const LOCATIONS: [CodeLocation; 4] = [
    CodeLocation::Metadata,
    CodeLocation::ListOffsets,
    CodeLocation::FetchPartition,
    CodeLocation::FetchTopLevel,
];

/// A broker that gives this code in its first `times` replies.
fn failing_with(location: CodeLocation, code: i16, times: usize) -> FakeCluster {
    let fake = FakeCluster::new(vec![Log::with_batches(3); 2]);
    match location {
        CodeLocation::Metadata => fake.on_metadata(move |call| {
            if call.nth < times {
                call.reply.topics[0].error_code = code;
            }
        }),
        CodeLocation::ListOffsets => fake.on_list_offsets(move |call| {
            if call.nth < times {
                let part = &mut call.reply.topics[0].partitions[0];
                part.error_code = code;
                part.offset = 0;
            }
        }),
        CodeLocation::FetchPartition | CodeLocation::FetchTopLevel => {
            fake.on_fetch(move |call| match location {
                _ if call.nth >= times => {}
                CodeLocation::FetchPartition => call.fail_with(code),
                _ => call.reply.error_code = code,
            })
        }
    }
    fake
}

/// Each retriable code in each location, except code 3 in Metadata, where it means "no such topic".
fn retriable_cases() -> impl Iterator<Item = (CodeLocation, i16)> {
    let all = LOCATIONS.into_iter().flat_map(|location| RETRIABLE.map(|code| (location, code)));
    all.filter(|&case| case != (CodeLocation::Metadata, 3))
}

#[tokio::test]
async fn a_retriable_code_that_goes_away_changes_nothing() {
    run_concurrently(retriable_cases(), |(location, code)| async move {
        let fake = failing_with(location, code, 2);
        fake.assert_reads_all().await;
        assert!(
            fake.request_count(ApiKey::Metadata) > 1,
            "leaders are asked for again: {location:?} {code}"
        );
    })
    .await;
}

#[tokio::test]
async fn a_retriable_code_that_stays_is_named_after_the_time_out() {
    run_concurrently(LOCATIONS.into_iter().zip([5, 78, 6, 70]), |(location, code)| async move {
        let text = format!("code {code}) (gave up after");
        failing_with(location, code, usize::MAX)
            .assert_fails(2 * SHORT_TIMEOUT, ErrorKind::Broker, &text)
            .await;
    })
    .await;
}

#[tokio::test]
async fn a_fatal_code_is_not_tried_again() {
    for location in LOCATIONS {
        for (code, kind, text) in FATAL {
            failing_with(location, code, 1).assert_fails(LONG_TIMEOUT, kind, text).await;
        }
    }
}

#[tokio::test]
async fn a_fatal_code_outweighs_a_retriable_one_in_the_same_reply() {
    for codes in [[29, 6], [6, 29]] {
        let fake = FakeCluster::new(vec![Log::with_batches(1); 2]);
        fake.on_fetch(move |call| {
            let codes = if call.nth == 0 { codes } else { [0; 2] };
            for (part, code) in call.parts().zip(codes) {
                part.error_code = code;
            }
        });
        fake.assert_fails(LONG_TIMEOUT, ErrorKind::Authorization, "topic orders, partition").await;
    }
}

#[tokio::test]
async fn a_look_up_that_is_not_authorised_is_never_absent() {
    let fake = failing_with(CodeLocation::FetchPartition, 29, usize::MAX);
    let error = fake.topic().await.latest("nowhere").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Authorization);
}

#[tokio::test]
async fn an_unknown_or_invalid_topic_is_reported_at_once() {
    for code in [3, 17] {
        let fake = failing_with(CodeLocation::Metadata, code, 1);
        fake.assert_fails(LONG_TIMEOUT, ErrorKind::UnknownTopic, "no such topic").await;
    }
}

#[tokio::test]
async fn out_of_range_for_an_offset_that_is_in_range_is_tried_again() {
    failing_with(CodeLocation::FetchPartition, 1, 2).assert_reads_all().await;
}

#[tokio::test]
async fn a_code_in_the_api_versions_reply_is_named() {
    let fake = FakeCluster::new(Vec::new());
    fake.on_frame(ApiKey::ApiVersions, |_, frame| {
        frame[9] = 35;
        Delivery::Send
    });
    fake.assert_fails(LONG_TIMEOUT, ErrorKind::Unsupported, "code 35").await;
}
