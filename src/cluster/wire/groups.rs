//! Which groups a broker coordinates, and who their members are.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
    ConsumerProtocolAssignment, DescribeGroupsRequest, DescribeGroupsResponse, ListGroupsRequest,
    ListGroupsResponse,
};
use kafka_protocol::protocol::{Decodable, StrBytes};

use super::{Code, Request, Shape, group_id, in_order};
use crate::group::Member;

pub(crate) struct ListGroups;

#[derive(Clone)]
pub(crate) struct ListedGroup {
    pub(crate) name: String,
    /// Brokers before 2.6 do not say.
    pub(crate) state: Option<String>,
    /// In lower case.
    pub(crate) protocol: String,
}

impl Request for ListGroups {
    type Message = ListGroupsRequest;
    type Response = ListGroupsResponse;
    type Reply = Result<Vec<ListedGroup>, Code>;

    const KEY: ApiKey = ApiKey::ListGroups;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=5]
    }

    fn message(&self, _: i16) -> Self::Message {
        ListGroupsRequest::default()
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        shape.fixed(6)?;
        shape.array(|group| {
            group.strings(2 + usize::from(version >= 4) + usize::from(version >= 5))?;
            group.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        Code(response.error_code).ok()?;
        let groups = response.groups.iter().map(|group| ListedGroup {
            name: group.group_id.to_string(),
            state: said(&group.group_state),
            protocol: said(&group.group_type).map_or("classic".into(), |it| it.to_lowercase()),
        });
        Ok(groups.collect())
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// Each topic, with its partitions.
type Assignment = Vec<(Arc<str>, Vec<i32>)>;

#[derive(Default)]
pub(crate) struct Membership {
    pub(crate) code: Code,
    pub(crate) state: String,
    pub(crate) members: Vec<(Member, Assignment)>,
}

impl Membership {
    fn left_out() -> Self {
        Self { code: Code::LEFT_OUT, ..Self::default() }
    }
}

pub(crate) struct DescribeClassicGroups<'a>(pub(crate) &'a [&'a str]);

impl Request for DescribeClassicGroups<'_> {
    type Message = DescribeGroupsRequest;
    type Response = DescribeGroupsResponse;
    /// For each group in order.
    type Reply = Vec<Membership>;

    const KEY: ApiKey = ApiKey::DescribeGroups;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=6]
    }

    fn message(&self, _: i16) -> Self::Message {
        DescribeGroupsRequest::default().with_groups(self.0.iter().copied().map(group_id).collect())
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.array(|group| {
            group.fixed(2)?;
            group.strings(4 + usize::from(version >= 6))?;
            group.array(|member| {
                member.strings(3 + usize::from(version >= 4))?;
                member.bytes()?;
                member.bytes()?;
                member.tags()
            })?;
            group.fixed_if(version >= 3, 4)?;
            group.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let groups = response.groups.iter().map(|group| {
            let members = group.members.iter().map(|it| {
                let member =
                    member(&it.member_id, &it.group_instance_id, &it.client_id, &it.client_host);
                let bytes =
                    Some(&it.member_assignment).filter(|_| &*group.protocol_type == "consumer");
                (member, bytes.and_then(assignment).unwrap_or_default())
            });
            let (code, state) = (Code(group.error_code), group.group_state.to_string());
            (group.group_id.as_str(), Membership { code, state, members: members.collect() })
        });
        in_order(self.0.iter().copied(), groups, Membership::left_out)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// For the groups of KIP-848.
pub(crate) struct DescribeConsumerGroups<'a>(pub(crate) &'a [&'a str]);

impl Request for DescribeConsumerGroups<'_> {
    type Message = ConsumerGroupDescribeRequest;
    type Response = ConsumerGroupDescribeResponse;
    /// For each group in order.
    type Reply = Vec<Membership>;

    const KEY: ApiKey = ApiKey::ConsumerGroupDescribe;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=1]
    }

    fn message(&self, _: i16) -> Self::Message {
        let groups = self.0.iter().copied().map(group_id).collect();
        ConsumerGroupDescribeRequest::default().with_group_ids(groups)
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        let assignment = |shape: &mut Shape<'_>| {
            shape.array(|topic| {
                topic.fixed(16)?;
                topic.string()?;
                topic.ints()?;
                topic.tags()
            })?;
            shape.tags()
        };
        shape.fixed(4)?;
        shape.array(|group| {
            group.fixed(2)?;
            group.strings(3)?;
            group.fixed(8)?;
            group.string()?;
            group.array(|member| {
                member.strings(3)?;
                member.fixed(4)?;
                member.strings(2)?;
                member.array(Shape::string)?;
                member.string()?;
                assignment(member)?;
                assignment(member)?;
                member.fixed_if(version >= 1, 1)?;
                member.tags()
            })?;
            group.fixed(4)?;
            group.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let groups = response.groups.iter().map(|group| {
            let members = group.members.iter().map(|it| {
                let topics = it.assignment.topic_partitions.iter();
                let assignment =
                    topics.map(|it| (it.topic_name.as_str().into(), it.partitions.clone()));
                (
                    member(&it.member_id, &it.instance_id, &it.client_id, &it.client_host),
                    assignment.collect(),
                )
            });
            let (code, state) = (Code(group.error_code), group.group_state.to_string());
            (group.group_id.as_str(), Membership { code, state, members: members.collect() })
        });
        in_order(self.0.iter().copied(), groups, Membership::left_out)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

fn said(text: &StrBytes) -> Option<String> {
    (!text.is_empty()).then(|| text.to_string())
}

fn member(id: &str, instance_id: &Option<StrBytes>, client_id: &str, host: &str) -> Member {
    // Java writes an address with a slash in front.
    let host = host.trim_start_matches('/').into();
    Member {
        id: id.into(),
        instance_id: instance_id.as_ref().and_then(said),
        client_id: client_id.into(),
        host,
    }
}

/// Clients write these bytes, and no broker checks them. Every version starts as the first does.
fn assignment(bytes: &Bytes) -> Option<Assignment> {
    let mut shape = Shape::new(bytes, false);
    shape.fixed(2)?;
    shape.array(|topic| topic.string().and_then(|()| topic.ints()))?;
    shape.bytes()?;
    let decoded = ConsumerProtocolAssignment::decode(&mut bytes.slice(2..), 0).ok()?;
    Some(
        decoded
            .assigned_partitions
            .into_iter()
            .map(|it| (it.topic.as_str().into(), it.partitions))
            .collect(),
    )
}
