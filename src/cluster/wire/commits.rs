//! The offsets that groups have committed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{ApiKey, OffsetFetchRequest, OffsetFetchResponse};

use super::{Code, Request, Shape, group_id, in_order};

/// The first version that takes several groups.
const BATCHED: i16 = 8;

/// Asks for all the commits of these groups, of which there is at least one.
pub(crate) struct FetchCommits<'a>(pub(crate) &'a [&'a str]);

pub(crate) struct Commits {
    /// The group's, or else the first that a partition has.
    pub(crate) code: Code,
    /// Each topic, partition and offset.
    pub(crate) offsets: Vec<(Arc<str>, i32, i64)>,
}

impl Request for FetchCommits<'_> {
    type Message = OffsetFetchRequest;
    type Response = OffsetFetchResponse;
    /// For each group in order.
    type Reply = Vec<Commits>;

    const KEY: ApiKey = ApiKey::OffsetFetch;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        if self.0.len() > 1 { &[BATCHED..=9] } else { &[3..=9] }
    }

    fn message(&self, version: i16) -> Self::Message {
        let group = |name: &&str| {
            OffsetFetchRequestGroup::default().with_group_id(group_id(name)).with_topics(None)
        };
        match version {
            ..BATCHED => {
                OffsetFetchRequest::default().with_group_id(group_id(self.0[0])).with_topics(None)
            }
            _ => OffsetFetchRequest::default().with_groups(self.0.iter().map(group).collect()),
        }
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        let commits = |group: &mut Shape<'_>| {
            group.array(|topic| {
                topic.string()?;
                topic.array(|partition| {
                    partition.fixed(12)?;
                    partition.fixed_if(version >= 5, 4)?;
                    partition.string()?;
                    partition.fixed(2)?;
                    partition.tags()
                })?;
                topic.tags()
            })?;
            group.fixed(2)?;
            group.tags()
        };
        shape.fixed(4)?;
        if version < BATCHED {
            return commits(shape);
        }
        shape.array(|group| group.string().and_then(|()| commits(group)))?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, version: i16) -> Self::Reply {
        // The two forms differ only in the names of their types.
        macro_rules! commits {
            ($group:expr) => {{
                let mut commits = Commits { code: Code($group.error_code), offsets: Vec::new() };
                for topic in &$group.topics {
                    let name = Arc::from(topic.name.as_str());
                    for it in &topic.partitions {
                        commits.add(
                            &name,
                            it.partition_index,
                            it.committed_offset,
                            Code(it.error_code),
                        );
                    }
                }
                commits
            }};
        }
        if version < BATCHED {
            return vec![commits!(response)];
        }
        let groups = response.groups.iter().map(|group| (group.group_id.as_str(), commits!(group)));
        in_order(self.0.iter().copied(), groups, || Commits {
            code: Code::LEFT_OUT,
            offsets: Vec::new(),
        })
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

impl Commits {
    fn add(&mut self, topic: &Arc<str>, partition: i32, offset: i64, code: Code) {
        if self.code == Code::NONE {
            self.code = code;
        }
        if offset >= 0 {
            self.offsets.push((topic.clone(), partition, offset));
        }
    }
}
