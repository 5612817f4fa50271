//! Reading chunks, with no fetch session.

use std::ops::RangeInclusive;
use std::time::Duration;

use foldhash::HashMap;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse};

use super::{Code, Request, Shape, Target, by_topic, isolation_level, topic_name};
use crate::engine::{Chunk, TransactionStart};
use crate::query::Isolation;

/// The version that names topics by id, and so notices one that was made again.
const BY_ID: i16 = 13;

/// Each partition is in it once. Earlier ones are served first.
pub(crate) struct Fetch<'a> {
    pub(crate) isolation: Isolation,
    pub(crate) max_bytes: usize,
    pub(crate) max_wait: Duration,
    /// Whether to wait for records, and not only for remote storage.
    pub(crate) is_live: bool,
    /// Keeps to versions in which a broker cannot send the reader to a follower.
    pub(crate) leader_only: bool,
    pub(crate) parts: Vec<FetchPart<'a>>,
}

pub(crate) struct FetchPart<'a> {
    pub(crate) target: &'a Target,
    pub(crate) offset: i64,
    pub(crate) max_bytes: usize,
}

pub(crate) struct Fetched {
    pub(crate) is_throttled: bool,
    /// For each part in order, if the reply has it.
    pub(crate) parts: Vec<Option<FetchedPart>>,
}

pub(crate) struct FetchedPart {
    pub(crate) code: Code,
    pub(crate) high_watermark: i64,
    /// Only if the request reads committed.
    pub(crate) stable_end: Option<i64>,
    /// -1 before version 5.
    pub(crate) is_redirected: bool,
    pub(crate) chunk: Chunk,
}

impl Request for Fetch<'_> {
    type Message = FetchRequest;
    type Response = FetchResponse;
    type Reply = Result<Fetched, Code>;

    const KEY: ApiKey = ApiKey::Fetch;

    /// Versions 11 and 12 only add followers, which may lag.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        let has_ids = self.parts.iter().all(|part| part.target.topic_id.is_some());
        if has_ids && !self.leader_only { &[4..=10, BY_ID..=BY_ID] } else { &[4..=10] }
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
        let topics = by_topic(
            &self.parts,
            |part| part.target,
            |target, parts| {
                let topic =
                    FetchTopic::default().with_partitions(parts.iter().map(partition).collect());
                match target.topic_id.filter(|_| version >= BY_ID) {
                    Some(id) => topic.with_topic_id(uuid::Uuid::from_bytes(id)),
                    None => topic.with_topic(topic_name(&target.topic)),
                }
            },
        );
        FetchRequest::default()
            .with_max_wait_ms(int(self.max_wait.as_millis() as usize))
            .with_min_bytes(self.is_live.into())
            .with_max_bytes(int(self.max_bytes))
            .with_isolation_level(isolation_level(self.isolation))
            .with_topics(topics)
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.fixed_if(version >= 7, 6)?;
        shape.array(|topic| {
            if version >= BY_ID { topic.fixed(16) } else { topic.string() }?;
            topic.array(|partition| {
                partition.fixed(22)?;
                partition.fixed_if(version >= 5, 8)?;
                partition.array(|aborted| aborted.fixed(16).and_then(|()| aborted.tags()))?;
                partition.fixed_if(version >= 11, 4)?;
                partition.bytes()?;
                // The diverging epoch, the current leader and the snapshot id.
                partition.tags_with(&[12, 8, 12])
            })?;
            topic.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, mut response: Self::Response, version: i16) -> Self::Reply {
        if Code(response.error_code) != Code::NONE {
            return Err(Code(response.error_code));
        }
        let mut answers = HashMap::default();
        for topic in &mut response.responses {
            let key =
                if version >= BY_ID { topic.topic_id.as_bytes() } else { topic.topic.as_bytes() };
            answers
                .extend(topic.partitions.drain(..).map(|data| ((key, data.partition_index), data)));
        }
        let parts = self.parts.iter().map(|FetchPart { target, .. }| {
            let id = target.topic_id.as_ref().filter(|_| version >= BY_ID);
            let key = id.map_or(target.topic.as_bytes(), |id| id);
            answers.remove(&(key, target.partition)).map(|data| self.part(data))
        });
        Ok(Fetched { parts: parts.collect(), is_throttled: response.throttle_time_ms > 0 })
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

impl Fetch<'_> {
    fn part(&self, data: PartitionData) -> FetchedPart {
        let is_committed = self.isolation == Isolation::ReadCommitted;
        let aborted = data.aborted_transactions.iter().flatten().filter(|_| is_committed);
        let aborted = aborted.map(|it| TransactionStart {
            first_offset: it.first_offset,
            producer_id: it.producer_id.0,
        });
        FetchedPart {
            code: Code(data.error_code),
            high_watermark: data.high_watermark,
            stable_end: Some(data.last_stable_offset).filter(|&it| is_committed && it >= 0),
            is_redirected: data.preferred_read_replica.0 >= 0,
            chunk: Chunk {
                aborted: aborted.collect(),
                bytes: data.records.unwrap_or_default(),
                open: Vec::new(),
            },
        }
    }
}
