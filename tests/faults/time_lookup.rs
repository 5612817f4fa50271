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

/// `find` is given a partition's (timestamp, offset) pairs and the time that is asked for.
fn answering(logs: Vec<Log>, find: fn(&[(i64, i64)], i64) -> Option<i64>) -> Fake {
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
