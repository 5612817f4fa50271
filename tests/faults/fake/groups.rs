//! How a sound coordinator answers. There is one group, which has no members and no commits.

use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{
    DescribeGroupsRequest, DescribeGroupsResponse, GroupId, ListGroupsResponse,
};

use super::World;

pub(crate) const GROUP: &str = "billing";

const NOT_COORDINATOR: i16 = 16;

impl World {
    pub(super) fn list_groups(&self, node: i32) -> ListGroupsResponse {
        let group = ListedGroup::default().with_group_id(GroupId(GROUP.into()));
        let own = self.coordinates(node, GROUP).then_some(group);
        ListGroupsResponse::default().with_groups(Vec::from_iter(own))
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

    /// Of `__consumer_offsets`, by Java's hash of the name.
    pub(crate) fn partition_of(&self, group: &str) -> usize {
        let mix = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        group.encode_utf16().fold(0, mix).unsigned_abs() as usize % self.coordinators.len()
    }

    fn coordinates(&self, node: i32, group: &str) -> bool {
        self.coordinators[self.partition_of(group)] == Some(node)
    }
}
