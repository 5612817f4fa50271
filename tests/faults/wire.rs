//! Faults of the connection, and bytes that no broker should send.

use std::net::TcpListener;
use std::time::Duration;

use kafka_protocol::messages::ApiKey::{ApiVersions, Fetch, ListOffsets, Metadata};
use kseek::{Client, ErrorKind, Query};

use crate::fake::{AMPLE, BRIEF, Delivery, Fake, Log, Outcome, Release, dead_address, together};

#[tokio::test]
async fn a_reply_cut_short_anywhere_is_asked_for_again() {
    let cases = [ApiVersions, Metadata, ListOffsets, Fetch].into_iter().flat_map(|key| {
        [0, 2, 6, 8, 20].map(|kept| [(key, kept, Delivery::Reset), (key, kept, Delivery::Close)])
    });
    together(cases.flatten(), |(key, kept, ending)| async move {
        let fake = Fake::new(vec![Log::of(6)]);
        fake.on_frame(key, move |nth, frame| {
            if nth > 0 {
                return Delivery::Send;
            }
            frame.truncate(kept);
            ending
        });
        fake.assert_reads_all().await;
        assert!(fake.world(|world| world.connections) > 1);
    })
    .await;
}

#[tokio::test]
async fn resets_that_never_stop_give_a_correct_start_and_an_error() {
    let fake = Fake::new(vec![Log::of(20)]);
    fake.on_frame(Fetch, |nth, frame| match nth {
        0 => Delivery::Send,
        _ => {
            frame.truncate(frame.len() / 2);
            Delivery::Reset
        }
    });
    fake.assert_fails(BRIEF, ErrorKind::Io, &fake.address()).await;
    assert!(fake.count(Fetch) < 40, "it pauses between attempts");
}

#[tokio::test]
async fn a_connection_that_the_broker_closed_while_idle_is_replaced() {
    let fake = Fake::new(vec![Log::of(3)]);
    fake.on_frame(Metadata, |nth, _| if nth == 0 { Delivery::Close } else { Delivery::Send });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn dribbled_bytes_are_progress_even_past_the_time_out() {
    let fake = Fake::new(vec![Log::of(1)]);
    fake.on_frame(Fetch, |_, frame| Delivery::Dribble(BRIEF / frame.len() as u32));
    assert_eq!(fake.read(BRIEF).await.offsets(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_stalled_connection_is_given_up_for_a_new_one() {
    together(
        [(ApiVersions, 0), (Metadata, 9), (ListOffsets, 0), (Fetch, 50)],
        |(key, kept)| async move {
            let fake = Fake::new(vec![Log::of(1)]);
            fake.on_frame(key, move |nth, frame| {
                if nth > 0 {
                    return Delivery::Send;
                }
                frame.truncate(kept);
                Delivery::Stall
            });
            assert_eq!(fake.read(3 * BRIEF).await.offsets(), [0, 1, 2, 3, 4]);
        },
    )
    .await;
}

#[tokio::test]
async fn a_broker_that_is_slow_but_within_the_time_out_is_waited_for() {
    let fake = Fake::new(vec![Log::of(1)]);
    fake.on_frame(Fetch, |_, _| Delivery::Delay(BRIEF * 3 / 4));
    assert_eq!(fake.read(2 * BRIEF).await.offsets(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn stalls_that_never_stop_are_a_time_out() {
    together([ApiVersions, Metadata, ListOffsets, Fetch], |key| async move {
        let fake = Fake::new(vec![Log::of(1)]);
        fake.on_frame(key, |_, frame| {
            frame.truncate(10);
            Delivery::Stall
        });
        fake.assert_fails(BRIEF, ErrorKind::Timeout, "does not answer").await;
    })
    .await;
}

#[tokio::test]
async fn a_black_hole_is_a_time_out_that_names_it() {
    let hole = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hole.local_addr().unwrap().to_string();
    let error = Client::builder([&address]).timeout(BRIEF).connect().await.unwrap_err();
    assert_eq!((error.kind(), error.broker()), (ErrorKind::Timeout, Some(&*address)));
}

#[tokio::test]
async fn a_dead_address_and_a_black_hole_first_in_the_list_are_passed_over() {
    let (fake, (_socket, dead)) = (Fake::new(vec![Log::of(1)]), dead_address());
    let hole = TcpListener::bind("127.0.0.1:0").unwrap();
    let list = [dead.to_string(), hole.local_addr().unwrap().to_string(), fake.address()];
    // Waiting out the black hole would take hours.
    let client = Client::builder(list).timeout(1000 * AMPLE);
    let outcome = tokio::time::timeout(AMPLE, Outcome::with(client, Query::forward())).await;
    assert_eq!(outcome.unwrap().offsets(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_server_that_is_not_kafka_is_named_for_what_it_is() {
    let cases: [(&[u8], _, _); 5] = [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", ErrorKind::Protocol, "it answers in HTTP"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", ErrorKind::Protocol, "not seem to be a Kafka broker"),
        (b"-ERR unknown command\r\n", ErrorKind::Protocol, "not seem to be a Kafka broker"),
        (&[0; 64], ErrorKind::Protocol, "not seem to be a Kafka broker"),
        (&[0x15, 3, 3, 0, 2, 2, 0x50], ErrorKind::Tls, "seems to want TLS"),
    ];
    for (greeting, kind, text) in cases {
        let fake = Fake::new(Vec::new());
        fake.on_frame(ApiVersions, move |_, frame| {
            *frame = greeting.to_vec();
            Delivery::Stall
        });
        fake.assert_fails(AMPLE, kind, text).await;
    }
}

#[tokio::test]
async fn a_reply_to_another_request_is_refused() {
    let fake = Fake::new(vec![Log::of(1)]);
    fake.on_frame(Fetch, |_, frame| {
        frame[7] ^= 1;
        Delivery::Send
    });
    fake.assert_fails(AMPLE, ErrorKind::Protocol, "does not belong to the request").await;
}

#[tokio::test]
async fn an_absurd_length_is_refused_without_waiting_for_it() {
    let foreign = (ErrorKind::Protocol, "does not belong");
    let large = (ErrorKind::Limit, "maximum reply size");
    for (length, (kind, text)) in [(0, foreign), (3, foreign), (-1, foreign), (i32::MAX, large)] {
        let fake = Fake::new(vec![Log::of(1)]);
        fake.on_frame(Fetch, move |_, frame| {
            frame[..4].copy_from_slice(&i32::to_be_bytes(length));
            Delivery::Stall
        });
        fake.assert_fails(AMPLE, kind, text).await;
    }
}

/// Decoding any of these unchecked would reserve hundreds of gigabytes, and abort the process.
#[tokio::test]
async fn an_absurd_count_is_a_malformed_reply() {
    const CLASSIC: &[u8] = &[0x7f, 0xff, 0xff, 0xff];
    const COMPACT: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x0f];
    // The release, the request, where a count lies in its reply, and an absurd one.
    let cases = [
        (Release::V1_0, ApiVersions, 10, CLASSIC),
        (Release::V1_0, Metadata, 12, CLASSIC),
        (Release::V1_0, ListOffsets, 12, CLASSIC),
        (Release::V1_0, ListOffsets, 24, CLASSIC),
        (Release::V1_0, Fetch, 12, CLASSIC),
        (Release::V1_0, Fetch, 24, CLASSIC),
        (Release::V1_0, Fetch, 58, CLASSIC),
        (Release::V4_3, Metadata, 13, COMPACT),
        (Release::V4_3, ListOffsets, 13, COMPACT),
        (Release::V4_3, ListOffsets, 21, COMPACT),
        (Release::V4_3, Fetch, 19, COMPACT),
        (Release::V4_3, Fetch, 36, COMPACT),
        (Release::V4_3, Fetch, 67, COMPACT),
    ];
    for (release, key, at, count) in cases {
        let fake = Fake::start(release, 1, vec![Log::of(1)]);
        fake.on_frame(key, move |_, frame| {
            frame[at..at + count.len()].copy_from_slice(count);
            Delivery::Send
        });
        fake.assert_fails(AMPLE, ErrorKind::Protocol, &format!("{key:?} reply is malformed")).await;
    }
}

#[tokio::test]
async fn absurd_offsets_give_an_error() {
    together([(i64::MAX, 0), (5, 9), (-7, 0)], |(end, start)| async move {
        let fake = Fake::new(vec![Log::of(1)]);
        fake.on_list_offsets(move |call| {
            let is_start = call.request.topics[0].partitions[0].timestamp == -2;
            call.reply.topics[0].partitions[0].offset = if is_start { start } else { end };
        });
        let outcome = Outcome::with(fake.client(BRIEF), Query::backward()).await;
        // A start above the end is a log that retention emptied between the two answers.
        assert!(
            outcome.places.is_empty() && (outcome.error.is_some() || start > end),
            "{outcome:?}"
        );
    })
    .await;
}

/// No checksum covers a batch's offset or the reply around it. Records, though, are never made up,
/// and damage to the bytes that a CRC covers is never passed over.
#[tokio::test]
async fn a_flipped_bit_in_a_batch_gives_the_right_answer_or_an_error() {
    let batch_size = Log::of(2).batches[1].bytes.len();
    for at in (8..70).chain((70..batch_size).step_by(9)) {
        let fake = Fake::new(vec![Log::of(3)]);
        let mut bytes = fake.world(|world| world.logs[0].batches[1].bytes.to_vec());
        bytes[at] ^= 1 << (at % 8);
        fake.world(|world| world.logs[0].batches[1].bytes = bytes.into());
        let outcome = fake.run(Query::forward()).await;
        if (12..16).contains(&at) {
            assert_eq!(outcome.complete().len(), 15, "the leader's epoch does not matter");
        } else {
            assert_eq!(outcome.places, [0, 1, 2, 3, 4].map(|offset| (0, offset)), "byte {at}");
            assert_eq!(outcome.failure(ErrorKind::Corrupt, "").offset(), Some(5), "byte {at}");
        }
    }
}

#[tokio::test]
async fn a_flipped_bit_around_the_batches_neither_hangs_nor_loses_a_record() {
    // The throttle, at 9 to 12, would be waited out.
    together((4..9).chain(13..76), |at| async move {
        let fake = Fake::new(vec![Log::of(2)]);
        fake.on_frame(Fetch, move |nth, frame| {
            frame[at] ^= u8::from(nth == 0) << (at % 8);
            Delivery::Send
        });
        let (expected, outcome) = (fake.world(|world| world.places()), fake.read(AMPLE).await);
        match outcome.error {
            None => assert_eq!(outcome.places, expected, "byte {at}"),
            Some(_) => assert!(expected.starts_with(&outcome.places), "byte {at}"),
        }
    })
    .await;
}

#[tokio::test]
async fn a_broker_that_resets_on_a_high_api_versions_is_never_sent_one() {
    let fake = Fake::new(vec![Log::of(1)]);
    fake.assert_reads_all().await;
    let first = fake.world(|world| world.seen[0].clone());
    assert_eq!((first.key, first.version, fake.count(ApiVersions)), (ApiVersions, 0, 1));
}

#[tokio::test]
async fn replies_that_come_in_any_order_give_the_same_answer() {
    let fake = Fake::start(Release::V4_3, 3, vec![Log::of(4); 6]);
    let pause = Duration::from_millis(100);
    fake.on_frame(Fetch, move |nth, _| Delivery::Delay(pause * u32::from(nth % 4 == 0)));
    fake.assert_reads_all().await;
}
