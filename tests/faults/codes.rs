//! Kafka's error codes, in each reply that can hold one.

use kafka_protocol::messages::ApiKey;
use kseek::ErrorKind;

use crate::fake::{AMPLE, BRIEF, Delivery, Fake, Log, together};

/// Those that pass when a leader has moved, a broker has started or a disk has failed over.
const RETRIABLE: [i16; 14] = [-1, 3, 5, 6, 7, 8, 9, 56, 70, 74, 75, 78, 100, 103];

const FATAL: [(i16, ErrorKind, &str); 7] = [
    (2, ErrorKind::Corrupt, "the broker found its log corrupt"),
    (29, ErrorKind::Authorization, "needs the Read ACL"),
    (31, ErrorKind::Authorization, "not authorised"),
    (35, ErrorKind::Unsupported, "UnsupportedVersion"),
    (42, ErrorKind::Broker, "InvalidRequest"),
    (76, ErrorKind::Unsupported, "UnsupportedCompressionType"),
    (32000, ErrorKind::Broker, "code 32000"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Metadata,
    ListOffsets,
    Fetch,
    WholeFetch,
}

const PLACES: [Place; 4] = [Place::Metadata, Place::ListOffsets, Place::Fetch, Place::WholeFetch];

/// A broker that gives this code in its first `times` replies.
fn failing(place: Place, code: i16, times: usize) -> Fake {
    let fake = Fake::new(vec![Log::of(3); 2]);
    match place {
        Place::Metadata => fake.on_metadata(move |call| {
            if call.nth < times {
                call.reply.topics[0].error_code = code;
            }
        }),
        Place::ListOffsets => fake.on_list_offsets(move |call| {
            if call.nth < times {
                let part = &mut call.reply.topics[0].partitions[0];
                (part.error_code, part.offset) = (code, 0);
            }
        }),
        Place::Fetch | Place::WholeFetch => fake.on_fetch(move |call| match place {
            _ if call.nth >= times => {}
            Place::Fetch => call.refuse(code),
            _ => call.reply.error_code = code,
        }),
    }
    fake
}

/// In metadata, code 3 is the plain answer that there is no such topic.
fn retriable() -> impl Iterator<Item = (Place, i16)> {
    let all = PLACES.into_iter().flat_map(|place| RETRIABLE.map(|code| (place, code)));
    all.filter(|&case| case != (Place::Metadata, 3))
}

#[tokio::test]
async fn a_retriable_code_that_passes_changes_nothing() {
    together(retriable(), |(place, code)| async move {
        let fake = failing(place, code, 2);
        fake.assert_reads_all().await;
        assert!(fake.count(ApiKey::Metadata) > 1, "leaders are asked for again: {place:?} {code}");
    })
    .await;
}

#[tokio::test]
async fn a_retriable_code_that_stays_is_named_after_the_time_out() {
    together(PLACES.into_iter().zip([5, 78, 6, 70]), |(place, code)| async move {
        let text = format!("code {code}) (gave up after");
        failing(place, code, usize::MAX).assert_fails(2 * BRIEF, ErrorKind::Broker, &text).await;
    })
    .await;
}

#[tokio::test]
async fn a_fatal_code_is_not_tried_again() {
    for place in PLACES {
        for (code, kind, text) in FATAL {
            failing(place, code, 1).assert_fails(AMPLE, kind, text).await;
        }
    }
}

#[tokio::test]
async fn a_fatal_code_outweighs_a_retriable_one_in_the_same_reply() {
    for codes in [[29, 6], [6, 29]] {
        let fake = Fake::new(vec![Log::of(1); 2]);
        fake.on_fetch(move |call| {
            let codes = if call.nth == 0 { codes } else { [0; 2] };
            call.parts().zip(codes).for_each(|(part, code)| part.error_code = code);
        });
        fake.assert_fails(AMPLE, ErrorKind::Authorization, "topic orders, partition").await;
    }
}

#[tokio::test]
async fn a_look_up_that_is_not_authorised_is_never_absent() {
    let fake = failing(Place::Fetch, 29, usize::MAX);
    let error = fake.topic().await.latest("nowhere").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Authorization);
}

#[tokio::test]
async fn an_unknown_or_invalid_topic_is_said_at_once() {
    for code in [3, 17] {
        let fake = failing(Place::Metadata, code, 1);
        fake.assert_fails(AMPLE, ErrorKind::UnknownTopic, "no such topic").await;
    }
}

#[tokio::test]
async fn out_of_range_for_an_offset_that_is_in_range_is_tried_again() {
    failing(Place::Fetch, 1, 2).assert_reads_all().await;
}

#[tokio::test]
async fn a_code_in_the_greeting_is_named() {
    let fake = Fake::new(Vec::new());
    fake.on_frame(ApiKey::ApiVersions, |_, frame| {
        frame[9] = 35;
        Delivery::Send
    });
    fake.assert_fails(AMPLE, ErrorKind::Unsupported, "code 35").await;
}
