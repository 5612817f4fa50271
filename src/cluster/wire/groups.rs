//! The requests that list the groups which a broker coordinates, and describe their members.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
    ConsumerProtocolAssignment, DescribeGroupsRequest, DescribeGroupsResponse, ListGroupsRequest,
    ListGroupsResponse,
};
use kafka_protocol::protocol::{Decodable, StrBytes};

use super::codes::ErrorCode;
use super::convert::{group_id, in_request_order};
use super::request::Request;
use super::validator::ReplyValidator;
use crate::group::Member;

pub(crate) struct ListGroups;

#[derive(Clone)]
pub(crate) struct ListedGroup {
    pub(crate) name: String,
    /// `None` from brokers before 2.6, which do not list the state.
    pub(crate) state: Option<String>,
    /// The group's type in lower case, such as `classic` or `consumer`.
    pub(crate) protocol: String,
}

impl Request for ListGroups {
    type Message = ListGroupsRequest;
    type Response = ListGroupsResponse;
    type Reply = Result<Vec<ListedGroup>, ErrorCode>;

    const KEY: ApiKey = ApiKey::ListGroups;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=5]
    }

    fn message(&self, _: i16) -> Self::Message {
        ListGroupsRequest::default()
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(6)?;
        validator.structs(|group| {
            // The id and the protocol type, then the state and the group's type in later versions.
            group.strings(2 + usize::from(version >= 4) + usize::from(version >= 5))
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        ErrorCode(response.error_code).ok()?;
        let groups = response.groups.iter().map(|group| ListedGroup {
            name: group.group_id.to_string(),
            state: non_empty(&group.group_state),
            // A broker that lists no type is taken to have only classic groups.
            protocol: non_empty(&group.group_type).map_or("classic".into(), |it| it.to_lowercase()),
        });
        Ok(groups.collect())
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// The partitions of one topic that are assigned to a member.
pub(crate) struct TopicAssignment {
    pub(crate) topic: Arc<str>,
    pub(crate) partitions: Vec<i32>,
}

/// A member, with the partitions that are assigned to it.
pub(crate) struct AssignedMember {
    pub(crate) member: Member,
    pub(crate) assignment: Vec<TopicAssignment>,
}

/// One group's state and members.
#[derive(Default)]
pub(crate) struct Membership {
    pub(crate) code: ErrorCode,
    pub(crate) state: String,
    pub(crate) members: Vec<AssignedMember>,
}

impl Membership {
    /// The value for a group that a reply leaves out.
    fn missing() -> Self {
        Self { code: ErrorCode::MISSING_FROM_REPLY, ..Self::default() }
    }
}

/// Describes the named groups, which use the classic rebalance protocol.
pub(crate) struct DescribeClassicGroups<'a>(pub(crate) &'a [&'a str]);

impl Request for DescribeClassicGroups<'_> {
    type Message = DescribeGroupsRequest;
    type Response = DescribeGroupsResponse;
    /// Each group's membership, in the order of the request.
    type Reply = Vec<Membership>;

    const KEY: ApiKey = ApiKey::DescribeGroups;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=6]
    }

    fn message(&self, _: i16) -> Self::Message {
        DescribeGroupsRequest::default().with_groups(self.0.iter().copied().map(group_id).collect())
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|group| {
            group.fixed(2)?;
            group.strings(4 + usize::from(version >= 6))?;
            group.structs(|member| {
                member.strings(3 + usize::from(version >= 4))?;
                member.bytes()?;
                member.bytes()
            })?;
            group.fixed_if(version >= 3, 4)
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let groups = response.groups.iter().map(|group| {
            // Other protocol types, such as Connect's, have assignments in other formats.
            let is_consumer = &*group.protocol_type == "consumer";
            let members = group.members.iter().map(|raw| {
                let member = new_member(
                    &raw.member_id,
                    &raw.group_instance_id,
                    &raw.client_id,
                    &raw.client_host,
                );
                let assignment =
                    if is_consumer { decode_assignment(&raw.member_assignment) } else { None };
                AssignedMember { member, assignment: assignment.unwrap_or_default() }
            });
            let code = ErrorCode(group.error_code);
            let state = group.group_state.to_string();
            (group.group_id.as_str(), Membership { code, state, members: members.collect() })
        });
        in_request_order(self.0.iter().copied(), groups, Membership::missing)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// Describes the named groups, which use the consumer rebalance protocol of KIP-848.
pub(crate) struct DescribeConsumerGroups<'a>(pub(crate) &'a [&'a str]);

impl Request for DescribeConsumerGroups<'_> {
    type Message = ConsumerGroupDescribeRequest;
    type Response = ConsumerGroupDescribeResponse;
    /// Each group's membership, in the order of the request.
    type Reply = Vec<Membership>;

    const KEY: ApiKey = ApiKey::ConsumerGroupDescribe;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=1]
    }

    fn message(&self, _: i16) -> Self::Message {
        let groups = self.0.iter().copied().map(group_id).collect();
        ConsumerGroupDescribeRequest::default().with_group_ids(groups)
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        let assignment = |validator: &mut ReplyValidator<'_>| {
            validator.structs(|topic| {
                topic.fixed(16)?;
                topic.string()?;
                topic.int32_array()
            })?;
            validator.tagged_fields()
        };
        validator.fixed(4)?;
        validator.structs(|group| {
            group.fixed(2)?;
            group.strings(3)?;
            group.fixed(8)?;
            group.string()?;
            group.structs(|member| {
                member.strings(3)?;
                member.fixed(4)?;
                member.strings(2)?;
                member.array(ReplyValidator::string)?;
                member.string()?;
                // The current assignment and the target assignment.
                assignment(member)?;
                assignment(member)?;
                member.fixed_if(version >= 1, 1)
            })?;
            group.fixed(4)
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let groups = response.groups.iter().map(|group| {
            let members = group.members.iter().map(|raw| {
                let member =
                    new_member(&raw.member_id, &raw.instance_id, &raw.client_id, &raw.client_host);
                let assignment =
                    raw.assignment.topic_partitions.iter().map(|topic| TopicAssignment {
                        topic: topic.topic_name.as_str().into(),
                        partitions: topic.partitions.clone(),
                    });
                AssignedMember { member, assignment: assignment.collect() }
            });
            let code = ErrorCode(group.error_code);
            let state = group.group_state.to_string();
            (group.group_id.as_str(), Membership { code, state, members: members.collect() })
        });
        in_request_order(self.0.iter().copied(), groups, Membership::missing)
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

fn non_empty(str_bytes: &StrBytes) -> Option<String> {
    (!str_bytes.is_empty()).then(|| str_bytes.to_string())
}

fn new_member(id: &str, instance_id: &Option<StrBytes>, client_id: &str, host: &str) -> Member {
    // Java writes an address with a slash in front.
    let host = host.trim_start_matches('/').into();
    Member {
        id: id.into(),
        instance_id: instance_id.as_ref().and_then(non_empty),
        client_id: client_id.into(),
        host,
    }
}

/// Decodes a classic consumer's assignment, or returns `None` if it is malformed: clients write
/// these bytes, and no broker checks them. Every version of the format starts with the fields of
/// version 0.
fn decode_assignment(bytes: &Bytes) -> Option<Vec<TopicAssignment>> {
    let mut validator = ReplyValidator::new(bytes, false);
    // The format's version, which the decoder below skips too.
    validator.fixed(2)?;
    validator.array(|topic| topic.string().and_then(|()| topic.int32_array()))?;
    validator.bytes()?;
    let decoded = ConsumerProtocolAssignment::decode(&mut bytes.slice(2..), 0).ok()?;
    Some(
        decoded
            .assigned_partitions
            .into_iter()
            .map(|it| TopicAssignment {
                topic: it.topic.as_str().into(),
                partitions: it.partitions,
            })
            .collect(),
    )
}
