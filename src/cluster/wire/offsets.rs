//! The ListOffsets request, which asks for the offset at a timestamp or at one end of a log.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{ApiKey, ListOffsetsRequest, ListOffsetsResponse};

use super::codes::ErrorCode;
use super::convert::{group_by_topic, in_request_order, isolation_level, topic_name};
use super::request::{PartitionTarget, Request};
use super::validator::ReplyValidator;
use crate::query::Isolation;

// The special values that a request can give in place of a timestamp.

/// The high watermark, or when reading committed, the last stable offset.
pub(crate) const LATEST: i64 = -1;
/// The log's start.
pub(crate) const EARLIEST: i64 = -2;
/// The offset of the record with the greatest timestamp.
pub(crate) const MAX_TIMESTAMP: i64 = -3;
/// The first offset on the broker's own disk. Lower offsets are only in remote storage.
pub(crate) const EARLIEST_LOCAL: i64 = -4;

pub(crate) struct ListOffsets<'a> {
    pub(crate) isolation: Isolation,
    /// The partitions, each with a timestamp. A partition may be listed only once, and the
    /// partitions of a topic must be adjacent.
    pub(crate) parts: Vec<(&'a PartitionTarget, i64)>,
}

/// One partition's part of the reply.
#[derive(Clone, Copy)]
pub(crate) struct OffsetReply {
    pub(crate) code: ErrorCode,
    pub(crate) offset: i64,
}

impl Request for ListOffsets<'_> {
    type Message = ListOffsetsRequest;
    type Response = ListOffsetsResponse;
    /// Each partition's answer in the order of the request, or `None` if the reply leaves it out.
    type Reply = Vec<Option<OffsetReply>>;

    const KEY: ApiKey = ApiKey::ListOffsets;

    /// A special value needs a version that has it, or the broker would treat it as a timestamp.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        match self.parts.iter().map(|&(_, time)| time).min() {
            Some(EARLIEST_LOCAL) => &[8..=8],
            Some(MAX_TIMESTAMP) => &[7..=8],
            _ => &[2..=8],
        }
    }

    fn message(&self, version: i16) -> Self::Message {
        let partition = |&(target, time): &(&PartitionTarget, i64)| {
            ListOffsetsPartition::default()
                .with_partition_index(target.partition)
                .with_current_leader_epoch(if version >= 4 { target.leader_epoch } else { -1 })
                .with_timestamp(time)
        };
        let topics = group_by_topic(
            &self.parts,
            |part| part.0,
            |target, parts| {
                ListOffsetsTopic::default()
                    .with_name(topic_name(&target.topic))
                    .with_partitions(parts.iter().map(partition).collect())
            },
        );
        ListOffsetsRequest::default()
            // -1 marks the sender as a consumer and not a broker.
            .with_replica_id((-1).into())
            .with_isolation_level(isolation_level(self.isolation))
            .with_topics(topics)
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|topic| {
            topic.string()?;
            topic.structs(|partition| {
                partition.fixed(22)?;
                partition.fixed_if(version >= 4, 4)
            })
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let answers = response.topics.iter().flat_map(|topic| {
            let partitions = topic.partitions.iter();
            partitions.map(|part| {
                let answer = OffsetReply { code: ErrorCode(part.error_code), offset: part.offset };
                ((topic.name.as_str(), part.partition_index), Some(answer))
            })
        });
        in_request_order(
            self.parts.iter().map(|(it, _)| (&*it.topic, it.partition)),
            answers,
            || None,
        )
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
