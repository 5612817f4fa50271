//! The OffsetForLeaderEpoch request, which asks where a leader epoch ends in a partition's log.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;

use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::{ApiKey, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::codes::ErrorCode;
use super::convert::{group_by_topic, in_request_order, topic_name};
use super::request::{PartitionTarget, Request};
use super::validator::ReplyValidator;

/// The partitions to ask about, each with an epoch. A partition may be listed only once, and the
/// partitions of a topic must be adjacent.
pub(crate) struct OffsetForLeaderEpoch<'a>(pub(crate) Vec<(&'a PartitionTarget, i32)>);

/// One partition's part of the reply.
#[derive(Clone, Copy)]
pub(crate) struct EpochEndReply {
    pub(crate) code: ErrorCode,
    /// The greatest epoch that is at most the one asked about.
    pub(crate) epoch: i32,
    /// The offset at which `epoch` ends.
    pub(crate) end_offset: i64,
}

impl Request for OffsetForLeaderEpoch<'_> {
    type Message = OffsetForLeaderEpochRequest;
    type Response = OffsetForLeaderEpochResponse;
    /// Each partition's answer in the order of the request, or `None` if the reply leaves it out.
    type Reply = Vec<Option<EpochEndReply>>;

    const KEY: ApiKey = ApiKey::OffsetForLeaderEpoch;

    /// Before version 3, only other brokers were authorised to send this request.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[3..=4]
    }

    fn message(&self, _: i16) -> Self::Message {
        let partition = |&(target, epoch): &(&PartitionTarget, i32)| {
            OffsetForLeaderPartition::default()
                .with_partition(target.partition)
                .with_current_leader_epoch(target.leader_epoch)
                .with_leader_epoch(epoch)
        };
        let topic = |target: &PartitionTarget, parts: &[_]| {
            OffsetForLeaderTopic::default()
                .with_topic(topic_name(&target.topic))
                .with_partitions(parts.iter().map(partition).collect())
        };
        OffsetForLeaderEpochRequest::default()
            // -1 marks the sender as a consumer and not a broker.
            .with_replica_id((-1).into())
            .with_topics(group_by_topic(&self.0, |part| part.0, topic))
    }

    fn validate(validator: &mut ReplyValidator<'_>, _: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|topic| {
            topic.string()?;
            topic.structs(|partition| partition.fixed(18))
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let answers = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|part| {
                let answer = EpochEndReply {
                    code: ErrorCode(part.error_code),
                    epoch: part.leader_epoch,
                    end_offset: part.end_offset,
                };
                ((topic.topic.as_str(), part.partition), Some(answer))
            })
        });
        in_request_order(self.0.iter().map(|(it, _)| (&*it.topic, it.partition)), answers, || None)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
