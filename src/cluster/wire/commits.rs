//! The OffsetFetch request, which reads the offsets that groups have committed.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{ApiKey, OffsetFetchRequest, OffsetFetchResponse};

use super::codes::ErrorCode;
use super::convert::{group_id, in_request_order};
use super::request::Request;
use super::validator::ReplyValidator;

/// The first version that takes several groups.
const FIRST_BATCHED_VERSION: i16 = 8;

/// Asks for all the commits of these groups, of which there must be at least one.
pub(crate) struct OffsetFetch<'a>(pub(crate) &'a [&'a str]);

/// One group's committed offsets.
pub(crate) struct GroupCommits {
    /// The group's error code, or if that is `NONE`, the first error code of a partition.
    pub(crate) code: ErrorCode,
    pub(crate) offsets: Vec<CommittedOffset>,
}

pub(crate) struct CommittedOffset {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
}

impl Request for OffsetFetch<'_> {
    type Message = OffsetFetchRequest;
    type Response = OffsetFetchResponse;
    /// Each group's commits, in the order of the request.
    type Reply = Vec<GroupCommits>;

    const KEY: ApiKey = ApiKey::OffsetFetch;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        if self.0.len() > 1 { &[FIRST_BATCHED_VERSION..=9] } else { &[3..=9] }
    }

    fn message(&self, version: i16) -> Self::Message {
        let group = |name: &&str| {
            OffsetFetchRequestGroup::default().with_group_id(group_id(name)).with_topics(None)
        };
        match version {
            ..FIRST_BATCHED_VERSION => {
                OffsetFetchRequest::default().with_group_id(group_id(self.0[0])).with_topics(None)
            }
            _ => OffsetFetchRequest::default().with_groups(self.0.iter().map(group).collect()),
        }
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        let commits = |group: &mut ReplyValidator<'_>| {
            group.structs(|topic| {
                topic.string()?;
                topic.structs(|partition| {
                    partition.fixed(12)?;
                    partition.fixed_if(version >= 5, 4)?;
                    partition.string()?;
                    partition.fixed(2)
                })
            })?;
            group.fixed(2)?;
            group.tagged_fields()
        };
        validator.fixed(4)?;
        if version < FIRST_BATCHED_VERSION {
            return commits(validator);
        }
        validator.array(|group| group.string().and_then(|()| commits(group)))?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, version: i16) -> Self::Reply {
        // The single-group and the batched response differ only in the names of their types.
        macro_rules! commits {
            ($group:expr) => {{
                let mut commits =
                    GroupCommits { code: ErrorCode($group.error_code), offsets: Vec::new() };
                for topic in &$group.topics {
                    let name = Arc::from(topic.name.as_str());
                    for partition in &topic.partitions {
                        commits.add(
                            &name,
                            partition.partition_index,
                            partition.committed_offset,
                            ErrorCode(partition.error_code),
                        );
                    }
                }
                commits
            }};
        }
        if version < FIRST_BATCHED_VERSION {
            return vec![commits!(response)];
        }
        let groups = response.groups.iter().map(|group| (group.group_id.as_str(), commits!(group)));
        in_request_order(self.0.iter().copied(), groups, || GroupCommits {
            code: ErrorCode::MISSING_FROM_REPLY,
            offsets: Vec::new(),
        })
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

impl GroupCommits {
    /// Adds one partition of the response. A negative offset means that there is no commit.
    fn add(&mut self, topic: &Arc<str>, partition: i32, offset: i64, code: ErrorCode) {
        if self.code == ErrorCode::NONE {
            self.code = code;
        }
        if offset >= 0 {
            self.offsets.push(CommittedOffset { topic: topic.clone(), partition, offset });
        }
    }
}
