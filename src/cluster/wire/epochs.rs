//! Where a leader epoch ends in a partition's log.

use std::ops::RangeInclusive;

use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::{ApiKey, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::{Code, Request, Shape, Target, by_topic, in_order, topic_name};

/// Each partition is in it once, with its epoch, and each topic's partitions are together.
pub(crate) struct EpochEnds<'a>(pub(crate) Vec<(&'a Target, i32)>);

impl Request for EpochEnds<'_> {
    type Message = OffsetForLeaderEpochRequest;
    type Response = OffsetForLeaderEpochResponse;
    /// For each part in order, if the reply has it: its code, the greatest epoch that is at most
    /// the one asked about, and the offset at which that ends.
    type Reply = Vec<Option<(Code, i32, i64)>>;

    const KEY: ApiKey = ApiKey::OffsetForLeaderEpoch;

    /// Before version 3, only brokers had the right to ask.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[3..=4]
    }

    fn message(&self, _: i16) -> Self::Message {
        let partition = |&(target, epoch): &(&Target, i32)| {
            OffsetForLeaderPartition::default()
                .with_partition(target.partition)
                .with_current_leader_epoch(target.leader_epoch)
                .with_leader_epoch(epoch)
        };
        let topic = |target: &Target, parts: &[_]| {
            OffsetForLeaderTopic::default()
                .with_topic(topic_name(&target.topic))
                .with_partitions(parts.iter().map(partition).collect())
        };
        OffsetForLeaderEpochRequest::default().with_replica_id((-1).into()).with_topics(by_topic(
            &self.0,
            |part| part.0,
            topic,
        ))
    }

    fn shape(shape: &mut Shape<'_>, _: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.array(|topic| {
            topic.string()?;
            topic.array(|partition| partition.fixed(18).and_then(|()| partition.tags()))?;
            topic.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let answers = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| {
                let answer = (Code(it.error_code), it.leader_epoch, it.end_offset);
                ((topic.topic.as_str(), it.partition), Some(answer))
            })
        });
        in_order(self.0.iter().map(|(it, _)| (&*it.topic, it.partition)), answers, || None)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
