//! What the fake cluster holds, and what it has seen.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;

use crate::encode::{Rec, V2};

pub(crate) const TOPIC: &str = "orders";

/// The time of offset 0 in [`Log::of`]. Each offset is a millisecond later.
pub(crate) const T0: i64 = 1_700_000_000_000;

pub(crate) struct World {
    pub(crate) release: Release,
    /// The address of each broker, by id.
    pub(crate) advertised: Vec<SocketAddr>,
    pub(crate) cluster_id: &'static str,
    /// How long each round trip takes, at least.
    pub(crate) latency: Duration,
    /// `None` once the topic has been deleted.
    pub(crate) topic_id: Option<u128>,
    pub(crate) logs: Vec<Log>,
    /// The broker that has loaded each partition of `__consumer_offsets`, whatever Metadata says.
    pub(crate) coordinators: Vec<Option<i32>>,
    /// As ListGroups names it.
    pub(crate) group_type: &'static str,
    /// The group's offset in each partition.
    pub(crate) commits: Vec<i64>,
    pub(crate) seen: Vec<Seen>,
    pub(crate) connections: usize,
    pub(crate) open_connections: usize,
    pub(crate) record_bytes_served: usize,
    /// What a read-only client must never do. Any fails the test.
    pub(super) offences: Vec<String>,
}

/// The versions that a release speaks of Fetch, ListOffsets and Metadata.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Release(pub(crate) [(i16, i16); 3]);

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) key: ApiKey,
    pub(crate) version: i16,
    /// How many requests of this kind came before it.
    pub(crate) nth: usize,
    pub(crate) node: i32,
    pub(crate) client_id: Option<String>,
    /// Whether it had arrived before the last reply on its connection left.
    pub(crate) is_pipelined: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Log {
    pub(crate) batches: Vec<Stored>,
    pub(crate) start: i64,
    /// What lies below this is in remote storage.
    pub(crate) local_start: i64,
    pub(crate) end: i64,
    pub(crate) leader: i32,
    pub(crate) epoch: i32,
}

#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) last_offset: i64,
    /// The (timestamp, offset) of each record.
    pub(crate) records: Vec<(i64, i64)>,
    pub(crate) bytes: Bytes,
}

impl Release {
    pub(crate) const V1_0: Self = Self([(0, 6), (0, 2), (0, 5)]);
    pub(crate) const V2_4: Self = Self([(0, 11), (0, 5), (0, 9)]);
    pub(crate) const V4_3: Self = Self([(4, 18), (1, 11), (0, 13)]);
}

impl World {
    pub(super) fn new(release: Release, advertised: Vec<SocketAddr>, mut logs: Vec<Log>) -> Self {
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
            coordinators: Vec::new(),
            group_type: "classic",
            commits: Vec::new(),
            seen: Vec::new(),
            connections: 0,
            open_connections: 0,
            record_bytes_served: 0,
            offences: Vec::new(),
        }
    }

    pub(crate) fn count(&self, key: ApiKey) -> usize {
        self.seen.iter().filter(|seen| seen.key == key).count()
    }

    /// The (partition, offset) of every record, oldest first.
    pub(crate) fn places(&self) -> Vec<(i32, i64)> {
        let mut all = Vec::new();
        for (log, partition) in self.logs.iter().zip(0..) {
            all.extend(log.records().map(|(time, offset)| (time, partition, offset)));
        }
        all.sort_unstable();
        all.into_iter().map(|(_, partition, offset)| (partition, offset)).collect()
    }
}

impl Log {
    /// This many batches of five records, whose keys are `k0`, `k1` and so on by offset.
    pub(crate) fn of(batches: usize) -> Self {
        let mut log = Self::default();
        (0..batches).for_each(|_| log.produce());
        log
    }

    pub(crate) fn holding(batches: impl IntoIterator<Item = V2>) -> Self {
        let mut log = Self::default();
        batches.into_iter().for_each(|batch| log.append(&batch));
        log
    }

    pub(crate) fn produce(&mut self) {
        let record = |offset| Rec::new(offset, T0 + offset, format!("k{offset}"), "value");
        self.append(&V2::new((self.end..self.end + 5).map(record).collect()));
    }

    pub(crate) fn append(&mut self, batch: &V2) {
        let records = batch.records.iter().map(|it| (it.timestamp, it.offset)).collect();
        let (last_offset, bytes) = (batch.last_offset, batch.encode().into());
        self.batches.push(Stored { last_offset, records, bytes });
        self.end = last_offset + 1;
    }

    pub(crate) fn truncate(&mut self, end: i64) {
        self.batches.retain(|batch| batch.last_offset < end);
        self.end = end;
    }

    pub(crate) fn move_to(&mut self, leader: i32) {
        (self.leader, self.epoch) = (leader, self.epoch + 1);
    }

    /// As a segment file holds them.
    pub(crate) fn bytes(&self) -> Vec<u8> {
        self.batches.iter().flat_map(|batch| batch.bytes.to_vec()).collect()
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = (i64, i64)> {
        let all = self.batches.iter().flat_map(|batch| batch.records.iter().copied());
        all.filter(|&(_, offset)| offset >= self.start)
    }
}
