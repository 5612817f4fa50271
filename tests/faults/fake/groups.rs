//! The correct replies of a fake group coordinator. The cluster has one group unless a test adds
//! others, and no group has members.

use kafka_protocol::messages::consumer_group_describe_response::DescribedGroup as ConsumerGroup;
use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponsePartition, OffsetFetchResponseTopic,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeResponse, DescribeGroupsRequest, DescribeGroupsResponse, GroupId,
    ListGroupsResponse, OffsetFetchRequest, OffsetFetchResponse, TopicName,
};

use super::ClusterState;

pub(crate) const GROUP: &str = "billing";

const NOT_COORDINATOR: i16 = 16;

impl ClusterState {
    pub(super) fn list_groups(&self, node: i32) -> ListGroupsResponse {
        let group = |name: &str| {
            ListedGroup::default()
                .with_group_id(GroupId(name.to_owned().into()))
                .with_group_type(self.group_type.into())
        };
        let names = [GROUP].into_iter().chain(self.other_groups.keys().map(String::as_str));
        let own = names.filter(|name| self.coordinates(node, name));
        ListGroupsResponse::default().with_groups(own.map(group).collect())
    }

    pub(super) fn describe_groups(
        &self,
        node: i32,
        request: &DescribeGroupsRequest,
    ) -> DescribeGroupsResponse {
        let group = |name: &GroupId| {
            DescribedGroup::default()
                .with_group_id(name.clone())
                .with_error_code(if self.coordinates(node, name) { 0 } else { NOT_COORDINATOR })
        };
        DescribeGroupsResponse::default().with_groups(request.groups.iter().map(group).collect())
    }

    pub(super) fn describe_consumer_group() -> ConsumerGroupDescribeResponse {
        let group = ConsumerGroup::default().with_group_id(GroupId(GROUP.into()));
        ConsumerGroupDescribeResponse::default().with_groups(vec![group])
    }

    pub(super) fn fetch_commits(
        &self,
        node: i32,
        request: &OffsetFetchRequest,
    ) -> OffsetFetchResponse {
        let reply = OffsetFetchResponse::default();
        if !self.coordinates(node, &request.group_id) {
            return reply.with_error_code(NOT_COORDINATOR);
        }
        let commits = match self.other_groups.get(request.group_id.as_str()) {
            Some(commits) => commits,
            None if request.group_id.as_str() == GROUP => &self.commits,
            None => return reply,
        };
        let partition = |(&offset, index)| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(index)
                .with_committed_offset(offset)
        };
        let topics = self.topics().map(|(name, _)| {
            OffsetFetchResponseTopic::default()
                .with_name(TopicName(name.to_owned().into()))
                .with_partitions(commits.iter().zip(0..).map(partition).collect())
        });
        reply.with_topics(topics.collect())
    }

    /// The partition of `__consumer_offsets` that holds the group, chosen by Java's hash of its
    /// name.
    pub(crate) fn partition_of(&self, group: &str) -> usize {
        let mix = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        group.encode_utf16().fold(0, mix).unsigned_abs() as usize % self.coordinators.len()
    }

    /// Whether broker `node` is the group's coordinator.
    fn coordinates(&self, node: i32, group: &str) -> bool {
        !self.coordinators.is_empty() && self.coordinators[self.partition_of(group)] == Some(node)
    }
}
