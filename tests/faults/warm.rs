//! What a client remembers from one indexed look-up to the next.

use kafka_protocol::messages::ApiKey;
use kseek::Query;
use kseek::index::{Index, Indexer};
use tempfile::TempDir;

use crate::encode::{Rec, V2};
use crate::fake::{Delivery, Fake, Log, Outcome, T0};

fn log(keys: [&str; 2]) -> Log {
    Log::holding((0..).zip(keys).map(|(offset, key)| V2::new(vec![Rec::new(offset, T0, key, "v")])))
}

#[tokio::test]
async fn the_last_batch_is_compared_once_and_again_after_a_restart() {
    let (fake, folder) = (Fake::new(vec![log(["a", "b"])]), TempDir::new().unwrap());
    let (topic, index) = (fake.topic().await, Index::new(&folder));
    let mut build = topic.index(&index, &[Indexer::key()], Query::forward());
    while build.try_next().await.unwrap().is_some() {}
    let look_up = async || {
        let before = fake.count(ApiKey::Fetch);
        let outcome = Outcome::of(topic.scan(Query::backward().key("x").index(&index))).await;
        (outcome.offsets(), fake.count(ApiKey::Fetch) - before)
    };
    assert_eq!([look_up().await, look_up().await], [(vec![], 1), (vec![], 0)]);

    // It comes back from a copy, with the same epoch and other records.
    fake.world(|world| world.logs[0] = log(["a", "x"]));
    let next = fake.count(ApiKey::ListOffsets);
    fake.on_frame(ApiKey::ListOffsets, move |nth, frame| {
        if nth != next {
            return Delivery::Send;
        }
        frame.clear();
        Delivery::Close
    });
    assert_eq!(look_up().await.0, [1]);
}
