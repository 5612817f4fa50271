//! Brokers that are not Apache's, and answer a look-up by time with an offset that is too late.

use std::collections::BTreeMap;

use kseek::Query;

use crate::encode::{Rec, V2};
use crate::fake::{Fake, Log, T0};

/// A batch for each record, written (key, milliseconds after `T0`).
fn log(records: &[(&str, i64)]) -> Log {
    let batch = |(&(key, time), offset)| V2::new(vec![Rec::new(offset, T0 + time, key, [7; 100])]);
    Log::holding(records.iter().zip(0..).map(batch))
}

/// From a partition's (timestamp, offset) pairs and a time, the offset that the broker names.
type Find = fn(&[(i64, i64)], i64) -> Option<i64>;

fn answering(logs: Vec<Log>, find: Find) -> Fake {
    let fake = Fake::new(logs);
    fake.on_list_offsets(move |call| {
        let asked = &call.request.topics[0].partitions;
        for (asked, reply) in asked.iter().zip(&mut call.reply.topics[0].partitions) {
            if asked.timestamp >= 0 {
                let records = call.world.logs[asked.partition_index as usize].records();
                reply.offset = find(&Vec::from_iter(records), asked.timestamp).unwrap_or(-1);
            }
        }
    });
    fake
}

fn first_since(records: &[(i64, i64)], time: i64) -> Option<i64> {
    records.iter().find(|it| it.0 >= time).map(|it| it.1)
}

/// As AutoMQ may, it names the last record of the very millisecond.
fn landing_late() -> Fake {
    answering(
        vec![log(&[("a", 1), ("b", 4), ("c", 4), ("d", 5), ("e", 5), ("f", 9)])],
        |records, time| {
            records.iter().rfind(|it| it.0 == time).map(|it| it.1).or(first_since(records, time))
        },
    )
}

#[tokio::test]
async fn the_offset_at_a_time_is_the_first_of_its_millisecond() {
    let fake = landing_late();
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
    let fake = landing_late();
    assert_eq!(fake.run(Query::forward().since(T0 + 4)).await.offsets(), [1, 2, 3, 4, 5]);
    assert_eq!(fake.run(Query::backward().since(T0 + 5)).await.offsets(), [5, 4, 3]);
}

/// As Redpanda did, it bisects the segments by their greatest times, which a backfill has put out
/// of order. The newest `k` is in the first partition, before the backfill.
fn bisecting(cluster_id: &'static str) -> Fake {
    const SEGMENT: usize = 100;
    let segments = [("k", 900), ("old", 1), ("old", 2), ("old", 3), ("other", 950)];
    let backfilled = Vec::from_iter(segments.into_iter().flat_map(|it| [it; SEGMENT]));
    let fake = answering(vec![log(&backfilled), log(&[("k", 500)])], |records, time| {
        let segments = Vec::from_iter(records.chunks(SEGMENT));
        let at = segments.partition_point(|segment| segment.iter().all(|it| it.0 < time));
        first_since(segments.get(at)?, time)
    });
    fake.world(|world| world.cluster_id = cluster_id);
    fake
}

#[tokio::test]
async fn a_broker_that_bisects_its_segments_is_not_asked_if_the_query_says_so() {
    type Care = fn(Query) -> Query;
    let cases: [(_, Care, _); 4] = [
        ("fake", Query::no_time_lookup, true),
        ("redpanda.5e1f", Query::strict, true),
        ("fake", Query::strict, false),
        ("redpanda.5e1f", |query| query, false),
    ];
    for (cluster_id, care, is_right) in cases {
        let fake = bisecting(cluster_id);
        let latest =
            fake.run(care(Query::backward().key("k").limit_per_key(1).fetch_size(400))).await;
        let since = fake.run(care(Query::forward().since(T0 + 500))).await;
        let expected = if is_right { ((0, 99), 201) } else { ((1, 0), 101) };
        assert_eq!((latest.complete()[0], since.complete().len()), expected, "{cluster_id}");
    }
}
