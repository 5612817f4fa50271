//! The Fetch request, which reads record batches. kseek opens no fetch session.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;
use std::time::Duration;

use foldhash::HashMap;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse};

use super::codes::ErrorCode;
use super::convert::{group_by_topic, isolation_level, topic_name};
use super::request::{PartitionTarget, Request};
use super::validator::ReplyValidator;
use crate::engine::{Chunk, TransactionStart};
use crate::query::Isolation;

/// The version that names topics by id, so that a broker notices a topic that was created again.
const TOPIC_ID_VERSION: i16 = 13;

pub(crate) struct Fetch<'a> {
    pub(crate) isolation: Isolation,
    pub(crate) max_bytes: usize,
    pub(crate) max_wait: Duration,
    /// Whether the broker should wait for new records. Otherwise it waits only for remote storage.
    pub(crate) is_live: bool,
    pub(crate) replicas: ReplicaChoice<'a>,
    /// A partition may be listed only once. The broker serves them in this order.
    pub(crate) parts: Vec<FetchPart<'a>>,
}

/// Which replicas a request is meant for.
#[derive(Clone, Copy)]
pub(crate) enum ReplicaChoice<'a> {
    /// The leader, although it may answer with a redirect to a follower.
    Leader,
    /// The leader, in a version in which a broker cannot redirect the client.
    LeaderOnly,
    /// The replica that the leader prefers for a client in this rack.
    Rack(&'a str),
}

/// One partition's part of the request.
pub(crate) struct FetchPart<'a> {
    pub(crate) target: &'a PartitionTarget,
    pub(crate) offset: i64,
    pub(crate) max_bytes: usize,
}

pub(crate) struct FetchReply {
    pub(crate) is_throttled: bool,
    /// Each partition's answer in the order of the request, or `None` if the reply leaves it out.
    pub(crate) parts: Vec<Option<FetchReplyPart>>,
}

/// One partition's part of the reply.
pub(crate) struct FetchReplyPart {
    pub(crate) code: ErrorCode,
    pub(crate) high_watermark: i64,
    /// The last stable offset. It is `None` unless the request reads committed.
    pub(crate) stable_end: Option<i64>,
    /// The id of the follower that the broker names to read from instead.
    pub(crate) preferred_replica: Option<i32>,
    /// The record batches, and the aborted transactions that overlap them.
    pub(crate) chunk: Chunk,
}

impl Request for Fetch<'_> {
    type Message = FetchRequest;
    type Response = FetchResponse;
    type Reply = Result<FetchReply, ErrorCode>;

    const KEY: ApiKey = ApiKey::Fetch;

    /// Version 11 only adds reading from followers, and 12 adds nothing for a client. Version 13 can
    /// redirect to a follower too, but is used for its topic ids unless that is ruled out.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        let has_ids = self.parts.iter().all(|part| part.target.topic_id.is_some());
        match self.replicas {
            ReplicaChoice::Leader if has_ids => &[4..=10, TOPIC_ID_VERSION..=TOPIC_ID_VERSION],
            ReplicaChoice::Leader | ReplicaChoice::LeaderOnly => &[4..=10],
            ReplicaChoice::Rack(_) if has_ids => &[11..=11, TOPIC_ID_VERSION..=TOPIC_ID_VERSION],
            ReplicaChoice::Rack(_) => &[11..=11],
        }
    }

    fn message(&self, version: i16) -> Self::Message {
        let int = |value: usize| i32::try_from(value).unwrap_or(i32::MAX);
        let partition = |part: &FetchPart<'_>| {
            FetchPartition::default()
                .with_partition(part.target.partition)
                .with_current_leader_epoch(if version >= 9 { part.target.leader_epoch } else { -1 })
                .with_fetch_offset(part.offset)
                .with_partition_max_bytes(int(part.max_bytes))
        };
        let topics = group_by_topic(
            &self.parts,
            |part| part.target,
            |target, parts| {
                let topic =
                    FetchTopic::default().with_partitions(parts.iter().map(partition).collect());
                match target.topic_id {
                    Some(id) if version >= TOPIC_ID_VERSION => {
                        topic.with_topic_id(uuid::Uuid::from_bytes(id))
                    }
                    _ => topic.with_topic(topic_name(&target.topic)),
                }
            },
        );
        let rack = if let ReplicaChoice::Rack(rack) = self.replicas { rack } else { "" };
        FetchRequest::default()
            .with_rack_id(rack.to_owned().into())
            .with_max_wait_ms(int(self.max_wait.as_millis() as usize))
            // A minimum of 1 byte makes the broker wait for records, and 0 does not.
            .with_min_bytes(self.is_live.into())
            .with_max_bytes(int(self.max_bytes))
            .with_isolation_level(isolation_level(self.isolation))
            .with_topics(topics)
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.fixed_if(version >= 7, 6)?;
        validator.structs(|topic| {
            if version >= TOPIC_ID_VERSION { topic.fixed(16) } else { topic.string() }?;
            topic.array(|partition| {
                partition.fixed(22)?;
                partition.fixed_if(version >= 5, 8)?;
                partition.structs(|aborted| aborted.fixed(16))?;
                partition.fixed_if(version >= 11, 4)?;
                partition.bytes()?;
                // The sizes of the diverging epoch, the current leader and the snapshot id.
                partition.tagged_fields_with(&[12, 8, 12])
            })
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, mut response: Self::Response, version: i16) -> Self::Reply {
        if ErrorCode(response.error_code) != ErrorCode::NONE {
            return Err(ErrorCode(response.error_code));
        }
        let mut answers = HashMap::default();
        for topic in &mut response.responses {
            let key = if version >= TOPIC_ID_VERSION {
                topic.topic_id.as_bytes()
            } else {
                topic.topic.as_bytes()
            };
            answers
                .extend(topic.partitions.drain(..).map(|data| ((key, data.partition_index), data)));
        }
        let parts = self.parts.iter().map(|FetchPart { target, .. }| {
            let key: &[u8] = match &target.topic_id {
                Some(id) if version >= TOPIC_ID_VERSION => id,
                _ => target.topic.as_bytes(),
            };
            answers.remove(&(key, target.partition)).map(|data| self.reply_part(data))
        });
        Ok(FetchReply { parts: parts.collect(), is_throttled: response.throttle_time_ms > 0 })
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

impl Fetch<'_> {
    fn reply_part(&self, data: PartitionData) -> FetchReplyPart {
        let is_committed = self.isolation == Isolation::ReadCommitted;
        let aborted =
            if is_committed { data.aborted_transactions.unwrap_or_default() } else { Vec::new() };
        let aborted = aborted.iter().map(|transaction| TransactionStart {
            first_offset: transaction.first_offset,
            producer_id: transaction.producer_id.0,
        });
        FetchReplyPart {
            code: ErrorCode(data.error_code),
            high_watermark: data.high_watermark,
            stable_end: Some(data.last_stable_offset).filter(|&it| is_committed && it >= 0),
            preferred_replica: Some(data.preferred_read_replica.0).filter(|&id| id >= 0),
            chunk: Chunk {
                aborted: aborted.collect(),
                bytes: data.records.unwrap_or_default(),
                ..Chunk::default()
            },
        }
    }
}
