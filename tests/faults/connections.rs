//! Faults of the connection, and bytes that no broker should send.

use std::net::TcpListener;
use std::time::Duration;

use kafka_protocol::messages::ApiKey::{ApiVersions, Fetch, ListOffsets, Metadata};
use kseek::{Client, ErrorKind, Query};

use crate::fake::{
    Delivery, FakeCluster, KafkaRelease, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult,
    refusing_address, run_concurrently,
};

#[tokio::test]
async fn a_reply_cut_short_anywhere_is_asked_for_again() {
    let cases = [ApiVersions, Metadata, ListOffsets, Fetch].into_iter().flat_map(|key| {
        [0, 2, 6, 8, 20].map(|kept| [(key, kept, Delivery::Reset), (key, kept, Delivery::Close)])
    });
    run_concurrently(cases.flatten(), |(key, kept, ending)| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(6)]);
        fake.on_frame(key, move |nth, frame| {
            if nth > 0 {
                return Delivery::Send;
            }
            frame.truncate(kept);
            ending
        });
        fake.assert_reads_all().await;
        assert!(fake.state(|state| state.connections) > 1);
    })
    .await;
}

#[tokio::test]
async fn resets_that_never_stop_give_a_correct_start_and_an_error() {
    let fake = FakeCluster::new(vec![Log::with_batches(20)]);
    fake.on_frame(Fetch, |nth, frame| match nth {
        0 => Delivery::Send,
        _ => {
            frame.truncate(frame.len() / 2);
            Delivery::Reset
        }
    });
    fake.assert_fails(SHORT_TIMEOUT, ErrorKind::Io, &fake.address()).await;
    assert!(fake.request_count(Fetch) < 40, "it pauses between attempts");
}

#[tokio::test]
async fn a_connection_that_the_broker_closed_while_idle_is_replaced() {
    let fake = FakeCluster::new(vec![Log::with_batches(3)]);
    fake.on_frame(Metadata, |nth, _| if nth == 0 { Delivery::Close } else { Delivery::Send });
    fake.assert_reads_all().await;
}

#[tokio::test]
async fn a_reply_that_arrives_byte_by_byte_may_take_longer_than_the_time_out() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_frame(Fetch, |_, frame| Delivery::InPieces(1, SHORT_TIMEOUT / frame.len() as u32));
    assert_eq!(fake.read(SHORT_TIMEOUT).await.offsets(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_connection_that_hangs_is_replaced() {
    run_concurrently(
        [(ApiVersions, 0), (Metadata, 9), (ListOffsets, 0), (Fetch, 50)],
        |(key, kept)| async move {
            let fake = FakeCluster::new(vec![Log::with_batches(1)]);
            fake.on_frame(key, move |nth, frame| {
                if nth > 0 {
                    return Delivery::Send;
                }
                frame.truncate(kept);
                Delivery::Hang
            });
            assert_eq!(fake.read(3 * SHORT_TIMEOUT).await.offsets(), [0, 1, 2, 3, 4]);
        },
    )
    .await;
}

#[tokio::test]
async fn a_broker_that_is_slow_but_within_the_time_out_is_waited_for() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_frame(Fetch, |_, _| Delivery::Delay(SHORT_TIMEOUT * 3 / 4));
    assert_eq!(fake.read(2 * SHORT_TIMEOUT).await.offsets(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn connections_that_always_hang_give_a_time_out() {
    run_concurrently([ApiVersions, Metadata, ListOffsets, Fetch], |key| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        fake.on_frame(key, |_, frame| {
            frame.truncate(10);
            Delivery::Hang
        });
        fake.assert_fails(SHORT_TIMEOUT, ErrorKind::Timeout, "does not answer").await;
    })
    .await;
}

#[tokio::test]
async fn a_listener_that_never_answers_gives_a_time_out_that_names_it() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let error = Client::builder([&address]).timeout(SHORT_TIMEOUT).connect().await.unwrap_err();
    assert_eq!((error.kind(), error.broker()), (ErrorKind::Timeout, Some(&*address)));
}

#[tokio::test]
async fn bootstrap_addresses_that_refuse_or_never_answer_are_skipped() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    let (_socket, refusing) = refusing_address();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let list = [refusing.to_string(), silent.local_addr().unwrap().to_string(), fake.address()];
    // Waiting for the silent listener to time out would take hours.
    let client = Client::builder(list).timeout(1000 * LONG_TIMEOUT);
    let result =
        tokio::time::timeout(LONG_TIMEOUT, ScanResult::connect_and_scan(client, Query::forward()))
            .await;
    assert_eq!(result.unwrap().offsets(), [0, 1, 2, 3, 4]);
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
    for (first_reply, kind, text) in cases {
        let fake = FakeCluster::new(Vec::new());
        fake.on_frame(ApiVersions, move |_, frame| {
            *frame = first_reply.to_vec();
            Delivery::Hang
        });
        fake.assert_fails(LONG_TIMEOUT, kind, text).await;
    }
}

#[tokio::test]
async fn a_reply_to_another_request_is_refused() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_frame(Fetch, |_, frame| {
        frame[7] ^= 1;
        Delivery::Send
    });
    fake.assert_fails(LONG_TIMEOUT, ErrorKind::Protocol, "does not belong to the request").await;
}

#[tokio::test]
async fn an_absurd_length_is_refused_without_waiting_for_it() {
    let wrong_reply = (ErrorKind::Protocol, "does not belong");
    let large = (ErrorKind::Limit, "maximum reply size");
    for (length, (kind, text)) in
        [(0, wrong_reply), (3, wrong_reply), (-1, wrong_reply), (i32::MAX, large)]
    {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        fake.on_frame(Fetch, move |_, frame| {
            frame[..4].copy_from_slice(&i32::to_be_bytes(length));
            Delivery::Hang
        });
        fake.assert_fails(LONG_TIMEOUT, kind, text).await;
    }
}

/// Decoding any of these unchecked would reserve hundreds of gigabytes, and abort the process.
#[tokio::test]
async fn an_absurd_count_is_a_malformed_reply() {
    const CLASSIC: &[u8] = &[0x7f, 0xff, 0xff, 0xff];
    const COMPACT: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x0f];
    // The release, the request, the position of an array's length in its reply, and an absurd
    // length.
    let cases = [
        (KafkaRelease::V1_0, ApiVersions, 10, CLASSIC),
        (KafkaRelease::V1_0, Metadata, 12, CLASSIC),
        (KafkaRelease::V1_0, ListOffsets, 12, CLASSIC),
        (KafkaRelease::V1_0, ListOffsets, 24, CLASSIC),
        (KafkaRelease::V1_0, Fetch, 12, CLASSIC),
        (KafkaRelease::V1_0, Fetch, 24, CLASSIC),
        (KafkaRelease::V1_0, Fetch, 58, CLASSIC),
        (KafkaRelease::V4_3, Metadata, 13, COMPACT),
        (KafkaRelease::V4_3, ListOffsets, 13, COMPACT),
        (KafkaRelease::V4_3, ListOffsets, 21, COMPACT),
        (KafkaRelease::V4_3, Fetch, 19, COMPACT),
        (KafkaRelease::V4_3, Fetch, 36, COMPACT),
        (KafkaRelease::V4_3, Fetch, 67, COMPACT),
    ];
    for (release, key, at, count) in cases {
        let fake = FakeCluster::start(release, 1, vec![Log::with_batches(1)]);
        fake.on_frame(key, move |_, frame| {
            frame[at..at + count.len()].copy_from_slice(count);
            Delivery::Send
        });
        fake.assert_fails(
            LONG_TIMEOUT,
            ErrorKind::Protocol,
            &format!("{key:?} reply is malformed"),
        )
        .await;
    }
}

#[tokio::test]
async fn absurd_offsets_give_an_error() {
    run_concurrently([(i64::MAX, 0), (5, 9), (-7, 0)], |(end, start)| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(1)]);
        fake.on_list_offsets(move |call| {
            let is_start = call.request.topics[0].partitions[0].timestamp == -2;
            call.reply.topics[0].partitions[0].offset = if is_start { start } else { end };
        });
        let result =
            ScanResult::connect_and_scan(fake.client(SHORT_TIMEOUT), Query::backward()).await;
        // A start above the end is a log that retention emptied between the two answers.
        assert!(
            result.positions.is_empty() && (result.error.is_some() || start > end),
            "{result:?}"
        );
    })
    .await;
}

/// No checksum covers a batch's offset or the reply around it. Records, though, are never made up,
/// and damage to the bytes that a CRC covers is never passed over.
#[tokio::test]
async fn a_flipped_bit_in_a_batch_gives_the_right_answer_or_an_error() {
    let batch_size = Log::with_batches(2).batches[1].bytes.len();
    for at in (8..70).chain((70..batch_size).step_by(9)) {
        let fake = FakeCluster::new(vec![Log::with_batches(3)]);
        let mut bytes = fake.state(|state| state.logs[0].batches[1].bytes.to_vec());
        bytes[at] ^= 1 << (at % 8);
        fake.state(|state| state.logs[0].batches[1].bytes = bytes.into());
        let result = fake.run(Query::forward()).await;
        if (12..16).contains(&at) {
            assert_eq!(result.expect_positions().len(), 15, "the leader's epoch does not matter");
        } else {
            assert_eq!(result.positions, [0, 1, 2, 3, 4].map(|offset| (0, offset)), "byte {at}");
            assert_eq!(result.expect_error(ErrorKind::Corrupt, "").offset(), Some(5), "byte {at}");
        }
    }
}

#[tokio::test]
async fn a_flipped_bit_around_the_batches_neither_hangs_nor_loses_a_record() {
    // Bytes 9 to 12 are skipped. They hold the throttle time, which the client would wait for.
    run_concurrently((4..9).chain(13..76), |at| async move {
        let fake = FakeCluster::new(vec![Log::with_batches(2)]);
        fake.on_frame(Fetch, move |nth, frame| {
            if nth == 0 {
                frame[at] ^= 1 << (at % 8);
            }
            Delivery::Send
        });
        let expected = fake.state(|state| state.positions());
        let result = fake.read(LONG_TIMEOUT).await;
        match result.error {
            None => assert_eq!(result.positions, expected, "byte {at}"),
            Some(_) => assert!(expected.starts_with(&result.positions), "byte {at}"),
        }
    })
    .await;
}

#[tokio::test]
async fn a_broker_that_resets_on_a_high_api_versions_is_never_sent_one() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.assert_reads_all().await;
    let first = fake.state(|state| state.requests[0].clone());
    assert_eq!((first.key, first.version, fake.request_count(ApiVersions)), (ApiVersions, 0, 1));
}

#[tokio::test]
async fn replies_that_come_in_any_order_give_the_same_answer() {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 3, vec![Log::with_batches(4); 6]);
    let pause = Duration::from_millis(100);
    fake.on_frame(
        Fetch,
        move |nth, _| if nth % 4 == 0 { Delivery::Delay(pause) } else { Delivery::Send },
    );
    fake.assert_reads_all().await;
}
