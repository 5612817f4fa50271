//! Brokers that answer a look-up by time with an offset that is too late.

use std::collections::BTreeMap;

use kafka_protocol::messages::ApiKey;
use kseek::Query;

use crate::encode::{Rec, V2};
use crate::fake::{FakeCluster, KafkaRelease, LONG_TIMEOUT, Log, ScanResult, T0, TOPIC};

/// A log with one batch for each record. A record is given as (key, milliseconds after `T0`).
fn log(records: &[(&str, i64)]) -> Log {
    let batch = |(&(key, time), offset)| V2::new(vec![Rec::new(offset, T0 + time, key, [7; 100])]);
    Log::from_batches(records.iter().zip(0..).map(batch))
}

/// A broker's search by time. It gets a partition's (timestamp, offset) pairs and the time, and
/// returns the offset to reply with.
type TimeSearch = fn(&[(i64, i64)], i64) -> Option<i64>;

fn with_time_search(logs: Vec<Log>, find: TimeSearch) -> FakeCluster {
    let fake = FakeCluster::new(logs);
    fake.on_list_offsets(move |call| {
        let requested = &call.request.topics[0].partitions;
        for (requested, reply) in requested.iter().zip(&mut call.reply.topics[0].partitions) {
            if requested.timestamp >= 0 {
                let records = call.state.logs[requested.partition_index as usize].records();
                reply.offset = find(&Vec::from_iter(records), requested.timestamp).unwrap_or(-1);
            }
        }
    });
    fake
}

/// The correct search: the first offset whose timestamp is at least `time`.
fn first_since(records: &[(i64, i64)], time: i64) -> Option<i64> {
    records.iter().find(|it| it.0 >= time).map(|it| it.1)
}

/// A broker that names the last record with exactly the requested timestamp, as AutoMQ may.
fn naming_last_of_millisecond() -> FakeCluster {
    with_time_search(
        vec![log(&[("a", 1), ("b", 4), ("c", 4), ("d", 5), ("e", 5), ("f", 9)])],
        |records, time| {
            records.iter().rfind(|it| it.0 == time).map(|it| it.1).or(first_since(records, time))
        },
    )
}

#[tokio::test]
async fn the_offset_at_a_time_is_the_first_of_its_millisecond() {
    let fake = naming_last_of_millisecond();
    let topic = fake.topic().await;
    for (time, offset) in [(0, 0), (1, 0), (2, 1), (4, 1), (5, 3), (6, 5), (9, 5)] {
        assert_eq!(
            topic.offsets_at(T0 + time, [0]).await.unwrap(),
            BTreeMap::from([(0, offset)]),
            "{time}"
        );
    }
}

#[tokio::test]
async fn a_range_starts_with_the_first_record_of_its_millisecond() {
    let fake = naming_last_of_millisecond();
    assert_eq!(fake.run(Query::forward().since(T0 + 4)).await.offsets(), [1, 2, 3, 4, 5]);
    assert_eq!(fake.run(Query::backward().since(T0 + 5)).await.offsets(), [5, 4, 3]);
}

/// A broker that bisects the segments by their greatest timestamps, as Redpanda did. A backfill has
/// put those out of order. The newest `k` is in the first partition, before the backfill.
fn bisecting(cluster_id: &'static str) -> FakeCluster {
    const SEGMENT: usize = 100;
    let segments = [("k", 900), ("old", 1), ("old", 2), ("old", 3), ("other", 950)];
    let backfilled = Vec::from_iter(segments.into_iter().flat_map(|it| [it; SEGMENT]));
    let fake = with_time_search(vec![log(&backfilled), log(&[("k", 500)])], |records, time| {
        let segments = Vec::from_iter(records.chunks(SEGMENT));
        let at = segments.partition_point(|segment| segment.iter().all(|it| it.0 < time));
        first_since(segments.get(at)?, time)
    });
    fake.state(|state| state.cluster_id = cluster_id);
    fake
}

#[tokio::test]
async fn redpanda_is_asked_only_if_it_is_trusted() {
    let cases = [
        ("redpanda.5e1f", false, true, true),
        ("redpanda.5e1f", true, true, false),
        ("redpanda.5e1f", true, false, true),
        ("fake", false, true, false),
        ("fake", false, false, true),
    ];
    for case @ (cluster_id, is_trusted, looks_up, is_right) in cases {
        let fake = bisecting(cluster_id);
        let run = |query: Query| {
            let client = fake.client(LONG_TIMEOUT);
            ScanResult::connect_and_scan(
                if is_trusted { client.trust_time_lookup() } else { client },
                if looks_up { query } else { query.no_time_lookup() },
            )
        };
        let latest = run(Query::backward().key("k").limit_per_key(1).fetch_size(400)).await;
        let since = run(Query::forward().since(T0 + 500)).await;
        let expected = if is_right { ((0, 99), 201) } else { ((1, 0), 101) };
        assert_eq!(
            (latest.expect_positions()[0], since.expect_positions().len()),
            expected,
            "{case:?}"
        );
    }
}

#[tokio::test]
async fn the_offset_at_a_time_is_found_by_reading_on_redpanda() {
    let fake = bisecting("redpanda.5e1f");
    for (client, offset) in
        [(fake.client(LONG_TIMEOUT), 0), (fake.client(LONG_TIMEOUT).trust_time_lookup(), 400)]
    {
        let topic = client.connect().await.unwrap().topic(TOPIC).await.unwrap();
        let offsets = topic.offsets_at(T0 + 600, [0, 1]).await.unwrap();
        assert_eq!(offsets, BTreeMap::from([(0, offset)]));
    }
}

#[cfg(feature = "cli")]
#[test]
fn a_flag_or_a_profile_trusts_the_broker() {
    let fake = bisecting("redpanda.5e1f");
    let home = tempfile::TempDir::new().unwrap();
    std::fs::create_dir(home.path().join("kseek")).unwrap();
    for (name, value) in [("on", "true"), ("off", "false"), ("bad", "perhaps")] {
        let path = home.path().join(format!("kseek/{name}.properties"));
        std::fs::write(path, format!("kseek.trust.time.lookup={value}")).unwrap();
    }
    for (flags, expected) in [
        ("", "orders:0:0\n"),
        ("--trust-time-lookup", "orders:0:400\n"),
        ("-c on", "orders:0:400\n"),
        ("-c off", "orders:0:0\n"),
        ("-c bad", "kseek.trust.time.lookup: expected true or false"),
    ] {
        let mut command = fake.command(&format!("offsets orders --time {} {flags}", T0 + 600));
        let output = command.env("XDG_CONFIG_HOME", home.path()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(expected), "{flags}: {text}");
    }
}

/// The number of records in each segment of [`tiered`].
const SEGMENT: usize = 3;

/// A broker with one partition that has these timestamps, whose segments below `local_start` are in
/// remote storage.
fn tiered(times: &[i64], start: i64, local_start: i64) -> FakeCluster {
    let records = Vec::from_iter(times.iter().map(|&time| ("k", time)));
    let fake = FakeCluster::new(vec![Log { start, local_start, ..log(&records) }]);
    fake.on_list_offsets(|call| {
        let time = call.request.topics[0].partitions[0].timestamp;
        if time >= 0 {
            let offset = search_tiers(&call.state.logs[0], time);
            call.reply.topics[0].partitions[0].offset = offset.unwrap_or(-1);
        }
    });
    fake
}

/// As Kafka does, this searches one remote segment and then one local one.
fn search_tiers(log: &Log, time: i64) -> Option<i64> {
    let all = Vec::from_iter(log.batches.iter().map(|batch| batch.records[0]));
    let search = |tier: &[(i64, i64)]| {
        let mut segments = tier.chunks(SEGMENT).filter(|it| it.iter().any(|it| it.1 >= log.start));
        let segment = segments.find(|segment| first_since(segment, time).is_some())?;
        segment.iter().find(|it| it.0 >= time && it.1 >= log.start).map(|it| it.1)
    };
    let (remote, local) = all.split_at(log.local_start as usize);
    search(remote).or_else(|| search(local))
}

/// Timestamps that make Kafka skip remote segments once the first record, which is later than all
/// the others, has been deleted.
const SKIPPED_SEGMENT_TIMES: [i64; 12] = [90, 1, 2, 10, 50, 12, 20, 21, 22, 60, 61, 62];

#[tokio::test]
async fn remote_segments_that_the_broker_skips_are_read() {
    let fake = tiered(&SKIPPED_SEGMENT_TIMES, 1, 9);
    let query = Query::forward().since(T0 + 40);
    assert_eq!(fake.run(query.clone()).await.offsets(), [4, 9, 10, 11]);
    let offsets = fake.topic().await.offsets_at(T0 + 40, [0]).await.unwrap();
    assert_eq!(offsets, BTreeMap::from([(0, 4)]));

    let trusting = fake.client(LONG_TIMEOUT).trust_time_lookup();
    assert_eq!(ScanResult::connect_and_scan(trusting, query).await.offsets(), [9, 10, 11]);
}

#[tokio::test]
async fn any_tiered_log_gives_every_record_since_a_time() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        // Most records are nearly in order, so that the check often accepts an answer.
        let time = |at: i64| if rng.u8(..5) == 0 { rng.i64(0..40) } else { 2 * at + rng.i64(0..4) };
        let times = Vec::from_iter((0..15).map(time));
        let start = rng.i64(0..6);
        let local_start = SEGMENT as i64 * rng.i64(2..5);
        let since = rng.i64(0..36);
        let fake = tiered(&times, start, local_start);
        let expected = Vec::from_iter((start..15).filter(|&at| times[at as usize] >= since));
        let found = fake.run(Query::forward().since(T0 + since)).await.offsets();
        assert_eq!(found, expected, "{times:?} {start} {local_start} {since}");
    }
}

#[tokio::test]
async fn a_late_record_before_the_last_remote_batch_is_not_missed() {
    // The time of offset 8 is first reached at offset 2, which is not the latest remote record.
    let fake = tiered(&[90, 1, 25, 10, 50, 12, 20, 21, 22, 60], 1, 9);
    assert_eq!(fake.run(Query::forward().since(T0 + 40)).await.offsets(), [4, 9]);
}

#[tokio::test]
async fn a_segment_that_leaves_the_local_log_during_the_look_up_is_not_skipped() {
    let fake = tiered(&SKIPPED_SEGMENT_TIMES, 1, 0);
    fake.on_list_offsets(|call| {
        let time = call.request.topics[0].partitions[0].timestamp;
        if time >= 0 {
            call.state.logs[0].local_start = 9;
            let offset = search_tiers(&call.state.logs[0], time);
            call.reply.topics[0].partitions[0].offset = offset.unwrap_or(-1);
        }
    });
    assert_eq!(fake.run(Query::forward().since(T0 + 40)).await.offsets(), [4, 9, 10, 11]);
}

#[tokio::test]
async fn a_tiered_log_that_is_in_order_is_read_only_at_the_end_of_remote_storage() {
    // The offsets that are fetched, where 1, 2 and 4 records share each millisecond.
    for (records_per_ms, expected) in [(1, &[299][..]), (2, &[299, 298]), (4, &[299, 296])] {
        let times = Vec::from_iter((0..330).map(|offset| offset / records_per_ms * 10));
        let fake = tiered(&times, 3, 300);
        let (sender, fetched) = std::sync::mpsc::channel();
        fake.on_fetch(move |call| sender.send(call.offset()).unwrap());
        let offsets = fake.topic().await.offsets_at(T0 + times[320], [0]).await.unwrap();
        assert_eq!(offsets, BTreeMap::from([(0, 320)]));
        assert_eq!(Vec::from_iter(fetched.try_iter()), expected);
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_checked_is_not_used() {
    const UNKNOWN_SERVER_ERROR: i16 = -1;
    for code in [0, UNKNOWN_SERVER_ERROR] {
        let fake = tiered(&SKIPPED_SEGMENT_TIMES, 1, 9);
        fake.on_fetch(move |call| {
            if call.request.max_bytes == 1 {
                call.fail_with(code);
            }
        });
        assert_eq!(fake.run(Query::forward().since(T0 + 40)).await.offsets(), [4, 9, 10, 11]);
    }
}

#[tokio::test]
async fn a_local_log_is_checked_in_the_same_round_trip_or_not_at_all() {
    // The bounds take three requests. The look-up by time takes one, or four if it is checked.
    for (release, start, requests) in
        [(KafkaRelease::V4_3, 0, 4), (KafkaRelease::V4_3, 5, 7), (KafkaRelease::V2_4, 5, 4)]
    {
        let fake = FakeCluster::start(release, 1, vec![Log { start, ..Log::with_batches(4) }]);
        assert_eq!(fake.run(Query::forward().since(T0 + 18)).await.offsets(), [18, 19]);
        let requests_received = fake.state(|state| state.requests.clone());
        let look_ups =
            Vec::from_iter(requests_received.iter().filter(|it| it.key == ApiKey::ListOffsets));
        let round_trips = look_ups.iter().filter(|it| !it.is_pipelined).count();
        assert_eq!(
            (look_ups.len(), round_trips, fake.request_count(ApiKey::Fetch)),
            (requests, 2, 1)
        );
    }
}

#[tokio::test]
async fn the_start_is_sampled_before_the_ends() {
    let fake = FakeCluster::new(vec![log(&[("k", 1)])]);
    // After the first sample, the key is written again and retention removes the old record.
    fake.on_list_offsets(|call| {
        if call.nth == 0 {
            call.state.logs[0] = Log { start: 1, ..log(&[("k", 1), ("k", 2)]) };
        }
    });
    let bounds = fake.topic().await.bounds([0]).await.unwrap()[0];
    assert_eq!((bounds.start(), bounds.stable_end(), bounds.end()), (0, 2, 2));
}
