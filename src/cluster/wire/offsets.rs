//! The offset at a time, or at one end of a log.

use std::ops::RangeInclusive;

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{ApiKey, ListOffsetsRequest, ListOffsetsResponse};

use super::{Code, Request, Shape, Target, by_topic, in_order, isolation_level, topic_name};
use crate::query::Isolation;

/// What can be asked in place of a time.
pub(crate) const LATEST: i64 = -1;
pub(crate) const EARLIEST: i64 = -2;
pub(crate) const MAX_TIMESTAMP: i64 = -3;
pub(crate) const EARLIEST_LOCAL: i64 = -4;

/// Each partition is in it once, with its time, and each topic's partitions are together.
pub(crate) struct ListOffsets<'a> {
    pub(crate) isolation: Isolation,
    pub(crate) parts: Vec<(&'a Target, i64)>,
}

impl Request for ListOffsets<'_> {
    type Message = ListOffsetsRequest;
    type Response = ListOffsetsResponse;
    /// For each part in order, its code and offset if the reply has it.
    type Reply = Vec<Option<(Code, i64)>>;

    const KEY: ApiKey = ApiKey::ListOffsets;

    /// An older broker would take a value that it does not know for a time.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        match self.parts.iter().map(|&(_, time)| time).min() {
            Some(EARLIEST_LOCAL) => &[8..=8],
            Some(MAX_TIMESTAMP) => &[7..=8],
            _ => &[2..=8],
        }
    }

    fn message(&self, version: i16) -> Self::Message {
        let partition = |&(target, time): &(&Target, i64)| {
            ListOffsetsPartition::default()
                .with_partition_index(target.partition)
                .with_current_leader_epoch(if version >= 4 { target.leader_epoch } else { -1 })
                .with_timestamp(time)
        };
        let topics = by_topic(
            &self.parts,
            |part| part.0,
            |target, parts| {
                ListOffsetsTopic::default()
                    .with_name(topic_name(&target.topic))
                    .with_partitions(parts.iter().map(partition).collect())
            },
        );
        ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_isolation_level(isolation_level(self.isolation))
            .with_topics(topics)
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.array(|topic| {
            topic.string()?;
            topic.array(|partition| {
                partition.fixed(22)?;
                partition.fixed_if(version >= 4, 4)?;
                partition.tags()
            })?;
            topic.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let answers = response.topics.iter().flat_map(|topic| {
            let partitions = topic.partitions.iter();
            partitions.map(|it| {
                ((topic.name.as_str(), it.partition_index), Some((Code(it.error_code), it.offset)))
            })
        });
        in_order(self.parts.iter().map(|(it, _)| (&*it.topic, it.partition)), answers, || None)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
