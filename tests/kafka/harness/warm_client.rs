//! A long-lived client that makes one indexed look-up after another, as a service does. Its cached
//! state must never make an answer differ from a new client's.

use kseek::blocking::Topic;
use kseek::index::Index;
use kseek::{Client, Isolation, Query};

use super::{ConsumedRecord, HANG_TIMEOUT, IndexPair, TestTopic};

/// A client that stays connected to one topic between look-ups.
pub(crate) struct WarmClient {
    topic: TestTopic,
    connected: Topic,
    index: Index,
}

/// The result of one look-up.
pub(crate) struct LookUp {
    /// The key's latest record, or `None` if the key is absent.
    pub(crate) record: Option<ConsumedRecord>,
    /// How many requests the look-up sent to the broker.
    pub(crate) requests: u64,
}

impl WarmClient {
    /// Connects to the topic. Look-ups use the index that was built from the cluster.
    pub(crate) fn of(topic: &TestTopic, indexes: &IndexPair) -> Self {
        Self {
            topic: topic.clone(),
            connected: connect(topic),
            index: Index::new(&indexes.directories()[0]),
        }
    }

    /// Looks up the key's latest record. Asserts that a newly connected client gets the same record
    /// and the same summary.
    #[track_caller]
    pub(crate) fn look_up(&self, key: &str, isolation: Isolation) -> LookUp {
        let query = Query::backward().key(key).limit(1).isolation(isolation).index(&self.index);
        let [(warm, requests), (cold, _)] = [&self.connected, &connect(&self.topic)].map(|topic| {
            let mut scan = topic.scan(query.clone());
            let record = scan.by_ref().last().map(|record| ConsumedRecord::from(record.unwrap()));
            ((record, format!("{:?}", scan.summary())), scan.monitor().stats().requests())
        });
        assert_eq!(warm, cold);
        LookUp { record: warm.0, requests }
    }
}

fn connect(topic: &TestTopic) -> Topic {
    let client = Client::builder([topic.kafka.address()]).timeout(HANG_TIMEOUT).connect_blocking();
    client.unwrap().topic(&topic.name).unwrap()
}
