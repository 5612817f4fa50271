//! Before an index is used, its last batch is compared with the log's. A client remembers the
//! result from one look-up to the next, until the broker may have restarted.

use kafka_protocol::messages::ApiKey;
use kseek::Query;
use kseek::index::{Index, Indexer};
use tempfile::TempDir;

use crate::encode::{Rec, V2};
use crate::fake::{Delivery, FakeCluster, Log, ScanResult, T0};

fn log(keys: [&str; 2]) -> Log {
    Log::from_batches(
        (0..).zip(keys).map(|(offset, key)| V2::new(vec![Rec::new(offset, T0, key, "v")])),
    )
}

#[tokio::test]
async fn the_last_batch_is_compared_once_and_again_after_a_restart() {
    let fake = FakeCluster::new(vec![log(["a", "b"])]);
    let folder = TempDir::new().unwrap();
    let topic = fake.topic().await;
    let index = Index::new(&folder);
    let mut build = topic.index(&index, &[Indexer::key()], Query::forward());
    while build.try_next().await.unwrap().is_some() {}
    let look_up = async || {
        let before = fake.request_count(ApiKey::Fetch);
        let result =
            ScanResult::collect(topic.scan(Query::backward().key("x").index(&index))).await;
        (result.offsets(), fake.request_count(ApiKey::Fetch) - before)
    };
    assert_eq!([look_up().await, look_up().await], [(vec![], 1), (vec![], 0)]);

    // The broker restarts from a copy of its disk, with the same leader epoch but other records.
    fake.state(|state| state.logs[0] = log(["a", "x"]));
    let next = fake.request_count(ApiKey::ListOffsets);
    fake.on_frame(ApiKey::ListOffsets, move |nth, frame| {
        if nth != next {
            return Delivery::Send;
        }
        frame.clear();
        Delivery::Close
    });
    assert_eq!(look_up().await.0, [1]);
}
