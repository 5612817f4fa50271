//! The fake cluster's logs and settings, and a record of the requests that it has received.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;

use crate::encode::{Rec, V2};

pub(crate) const TOPIC: &str = "orders";

/// The timestamp of offset 0 in [`Log::with_batches`]. Each offset is a millisecond later.
pub(crate) const T0: i64 = 1_700_000_000_000;

/// The id of the producer of every open transaction.
pub(crate) const PRODUCER: i64 = 7;

/// The id of the first of [`ClusterState::other_topics`]. The rest follow in order.
const FIRST_OTHER_TOPIC_ID: u128 = 1000;

pub(crate) struct ClusterState {
    pub(crate) release: KafkaRelease,
    /// The address of each broker, by id.
    pub(crate) advertised: Vec<SocketAddr>,
    pub(crate) cluster_id: &'static str,
    /// How long each round trip takes, at least.
    pub(crate) latency: Duration,
    /// The topic's id, or `None` once the topic has been deleted.
    pub(crate) topic_id: Option<u128>,
    /// The topic's partitions, in order.
    pub(crate) logs: Vec<Log>,
    /// A follower's copy of a partition, by the partition's number. Its `leader` is the follower's
    /// id. The partition's leader recommends it to any client that has a rack.
    pub(crate) followers: BTreeMap<i32, Log>,
    /// Every topic's `cleanup.policy`, or `None` if the user may not describe configs.
    pub(crate) cleanup_policy: Option<&'static str>,
    /// The names of further topics, each of which also has `logs` as its partitions.
    pub(crate) other_topics: Vec<String>,
    /// The topics that the user may describe, but not read.
    pub(crate) unreadable_topics: Vec<String>,
    /// Whether the brokers offer DescribeProducers, as they do from Kafka 2.8 on.
    pub(crate) describes_producers: bool,
    /// The broker that has loaded each partition of `__consumer_offsets`, or `None` while it
    /// moves. Metadata replies do not reflect this. If the list is empty, that topic does not
    /// exist.
    pub(crate) coordinators: Vec<Option<i32>>,
    /// The type of the cluster's groups, as ListGroups names it.
    pub(crate) group_type: &'static str,
    /// The committed offset of the group `billing` in each partition of every topic.
    pub(crate) commits: Vec<i64>,
    /// The names of further groups, each with its own list in place of `commits`.
    pub(crate) other_groups: BTreeMap<String, Vec<i64>>,
    /// Every request that any broker has received, in order.
    pub(crate) requests: Vec<ReceivedRequest>,
    /// How many connections have been accepted in all.
    pub(crate) connections: usize,
    pub(crate) open_connections: usize,
    pub(crate) record_bytes_served: usize,
    /// Describes each request that a read-only client must not send. Any entry fails the test.
    pub(super) violations: Vec<String>,
}

/// The lowest and the highest version that a Kafka release supports of each of three requests.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KafkaRelease {
    pub(crate) fetch: (i16, i16),
    pub(crate) list_offsets: (i16, i16),
    pub(crate) metadata: (i16, i16),
}

#[derive(Clone, Debug)]
pub(crate) struct ReceivedRequest {
    pub(crate) key: ApiKey,
    pub(crate) version: i16,
    /// How many requests of this kind came before it.
    pub(crate) nth: usize,
    /// The id of the broker that received the request.
    pub(crate) node: i32,
    pub(crate) client_id: Option<String>,
    /// Whether the request arrived before the previous reply on its connection was sent, and so
    /// cost no round trip of its own.
    pub(crate) is_pipelined: bool,
}

/// One partition's log.
#[derive(Clone, Default)]
pub(crate) struct Log {
    pub(crate) batches: Vec<StoredBatch>,
    pub(crate) start: i64,
    /// The offsets below this one are in remote storage.
    pub(crate) local_start: i64,
    pub(crate) end: i64,
    /// The first offset of the open transaction of [`PRODUCER`], if it has one.
    pub(crate) open_transaction: Option<i64>,
    /// The leader's broker id.
    pub(crate) leader: i32,
    /// The leader epoch.
    pub(crate) epoch: i32,
}

#[derive(Clone)]
pub(crate) struct StoredBatch {
    pub(crate) last_offset: i64,
    /// The (timestamp, offset) of each record.
    pub(crate) records: Vec<(i64, i64)>,
    pub(crate) bytes: Bytes,
}

impl KafkaRelease {
    pub(crate) const V1_0: Self = Self { fetch: (0, 6), list_offsets: (0, 2), metadata: (0, 5) };
    pub(crate) const V2_4: Self = Self { fetch: (0, 11), list_offsets: (0, 5), metadata: (0, 9) };
    pub(crate) const V4_3: Self = Self { fetch: (4, 18), list_offsets: (1, 11), metadata: (0, 13) };
}

impl ClusterState {
    pub(super) fn new(
        release: KafkaRelease,
        advertised: Vec<SocketAddr>,
        mut logs: Vec<Log>,
    ) -> Self {
        for (log, leader) in logs.iter_mut().zip((0..advertised.len() as i32).cycle()) {
            log.leader = leader;
        }
        Self {
            release,
            advertised,
            cluster_id: "fake",
            latency: Duration::ZERO,
            topic_id: Some(1),
            logs,
            followers: BTreeMap::new(),
            cleanup_policy: Some("delete"),
            other_topics: Vec::new(),
            unreadable_topics: Vec::new(),
            describes_producers: false,
            coordinators: Vec::new(),
            group_type: "classic",
            commits: Vec::new(),
            other_groups: BTreeMap::new(),
            requests: Vec::new(),
            connections: 0,
            open_connections: 0,
            record_bytes_served: 0,
            violations: Vec::new(),
        }
    }

    pub(crate) fn request_count(&self, key: ApiKey) -> usize {
        self.requests.iter().filter(|request| request.key == key).count()
    }

    /// The name and the id of every topic that exists.
    pub(super) fn topics(&self) -> impl Iterator<Item = (&str, u128)> {
        let others = self.other_topics.iter().map(String::as_str).zip(FIRST_OTHER_TOPIC_ID..);
        self.topic_id.map(|id| (TOPIC, id)).into_iter().chain(others)
    }

    /// The (partition, offset) of every record, oldest first.
    pub(crate) fn positions(&self) -> Vec<(i32, i64)> {
        let mut all = Vec::new();
        for (log, partition) in self.logs.iter().zip(0..) {
            all.extend(log.records().map(|(time, offset)| (time, partition, offset)));
        }
        all.sort_unstable();
        all.into_iter().map(|(_, partition, offset)| (partition, offset)).collect()
    }
}

impl Log {
    /// A log with this many batches of five records, whose keys are `k0`, `k1` and so on by offset.
    pub(crate) fn with_batches(batches: usize) -> Self {
        let mut log = Self::default();
        for _ in 0..batches {
            log.produce();
        }
        log
    }

    pub(crate) fn from_batches(batches: impl IntoIterator<Item = V2>) -> Self {
        let mut log = Self::default();
        for batch in batches {
            log.append(&batch);
        }
        log
    }

    /// Appends one batch of five records.
    pub(crate) fn produce(&mut self) {
        let record = |offset| Rec::new(offset, T0 + offset, format!("k{offset}"), "value");
        self.append(&V2::new((self.end..self.end + 5).map(record).collect()));
    }

    pub(crate) fn append(&mut self, batch: &V2) {
        let records = batch.records.iter().map(|it| (it.timestamp, it.offset)).collect();
        let last_offset = batch.last_offset;
        let bytes = batch.encode().into();
        self.batches.push(StoredBatch { last_offset, records, bytes });
        self.end = last_offset + 1;
    }

    /// The last stable offset.
    pub(super) fn stable_end(&self) -> i64 {
        self.open_transaction.unwrap_or(self.end)
    }

    pub(crate) fn truncate(&mut self, end: i64) {
        self.batches.retain(|batch| batch.last_offset < end);
        self.end = end;
    }

    pub(crate) fn move_leader(&mut self, leader: i32) {
        self.leader = leader;
        self.epoch += 1;
    }

    /// The batches as a segment file holds them.
    pub(crate) fn bytes(&self) -> Vec<u8> {
        self.batches.iter().flat_map(|batch| batch.bytes.to_vec()).collect()
    }

    /// The (timestamp, offset) of each record from the log's start on.
    pub(crate) fn records(&self) -> impl Iterator<Item = (i64, i64)> {
        let all = self.batches.iter().flat_map(|batch| batch.records.iter().copied());
        all.filter(|&(_, offset)| offset >= self.start)
    }
}
