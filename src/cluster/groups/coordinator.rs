//! Asking one coordinator for the members and the committed offsets of its groups.
//!
//! A group's faults are errors that leave part of its description out, such as a missing ACL. They
//! are stored in the group and do not fail the operation.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::address::Address;
use crate::cluster::attempt::Attempt;
use crate::cluster::retry::RetryError;
use crate::cluster::wire::{
    AssignedMember, CommittedOffset, DescribeClassicGroups, DescribeConsumerGroups, ErrorCode,
    GroupCommits, ListedGroup, Membership, OffsetFetch, TopicAssignment,
};
use crate::error::{Error, ErrorKind, Result};
use crate::group::{Group, Member};

/// The most groups in one request, which keeps each reply within its size limits. More groups are
/// split among several requests, which share a round trip.
pub(super) const GROUPS_PER_REQUEST: usize = 1000;

/// A value for each topic and partition.
type ByPartition<T> = BTreeMap<Arc<str>, BTreeMap<i32, T>>;

/// What a coordinator says of one group.
pub(super) struct GroupDescription {
    /// The group, with no positions yet.
    pub(super) group: Group,
    pub(super) commits: ByPartition<i64>,
    /// The member that each partition is assigned to.
    pub(super) assignees: ByPartition<Arc<Member>>,
    /// Why the group's commits could not be read, if they could not.
    pub(super) commits_error: Option<Error>,
    /// Whether the members read a topic that the user may not describe. Kafka leaves out the
    /// commits in such a topic.
    pub(super) has_hidden_topic: bool,
}

/// Describes the groups in `listed`, in that order. `broker` is their coordinator.
pub(super) async fn describe_groups(
    attempt: Attempt<'_>,
    broker: &Address,
    listed: &[ListedGroup],
) -> Result<Vec<GroupDescription>, RetryError> {
    let names_with_protocol = |protocol: &str| -> Vec<_> {
        let selected = listed.iter().filter(|group| group.protocol == protocol);
        selected.map(|group| group.name.as_str()).collect()
    };
    let classic = names_with_protocol("classic");
    let consumer = names_with_protocol("consumer");
    let all: Vec<_> = listed.iter().map(|group| group.name.as_str()).collect();

    let requests: Vec<_> = classic.chunks(GROUPS_PER_REQUEST).map(DescribeClassicGroups).collect();
    let mut replies = attempt.call(broker, &requests).await?;
    let requests: Vec<_> =
        consumer.chunks(GROUPS_PER_REQUEST).map(DescribeConsumerGroups).collect();
    replies.extend(attempt.call(broker, &requests).await?);
    let mut memberships: BTreeMap<_, _> =
        classic.iter().chain(&consumer).copied().zip(replies.into_iter().flatten()).collect();

    let commits = fetch_commits(attempt, broker, &all).await?;
    let assemble = |(listed, commits): (&ListedGroup, _)| {
        GroupDescription::new(listed, memberships.remove(&*listed.name), commits)
            .map_err(|failure| failure.map(|error| error.at_broker(broker).at_group(&listed.name)))
    };
    listed.iter().zip(commits).map(assemble).collect()
}

/// Fetches the committed offsets of each of `groups`, in that order.
pub(super) async fn fetch_commits(
    attempt: Attempt<'_>,
    broker: &Address,
    groups: &[&str],
) -> Result<Vec<GroupCommits>> {
    match fetch_commits_in_batches(attempt, broker, groups, GROUPS_PER_REQUEST).await {
        // Before Kafka 3.0, an OffsetFetch request can name only one group.
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            fetch_commits_in_batches(attempt, broker, groups, 1).await
        }
        commits => commits,
    }
}

async fn fetch_commits_in_batches(
    attempt: Attempt<'_>,
    broker: &Address,
    groups: &[&str],
    groups_per_request: usize,
) -> Result<Vec<GroupCommits>> {
    let requests: Vec<_> = groups.chunks(groups_per_request).map(OffsetFetch).collect();
    Ok(attempt.call(broker, &requests).await?.into_iter().flatten().collect())
}

impl GroupDescription {
    /// Combines the replies for one group. `membership` is `None` for a type of group whose members
    /// are not asked for.
    fn new(
        listed: &ListedGroup,
        membership: Option<Membership>,
        commits: GroupCommits,
    ) -> Result<Self, RetryError> {
        let ListedGroup { name, state, protocol } = listed.clone();
        let group = Group {
            name,
            state,
            protocol,
            members: None,
            positions: Vec::new(),
            has_hidden_commits: false,
            doubts: Vec::new(),
            faults: Vec::new(),
        };
        let mut description = Self {
            group,
            commits: ByPartition::new(),
            assignees: ByPartition::new(),
            commits_error: None,
            has_hidden_topic: false,
        };
        if !description.group.is_supported() {
            let message = format!("{} groups are not supported", listed.protocol);
            let error = Error::new(ErrorKind::Unsupported, message).at_group(&listed.name);
            description.group.faults.push(error.clone());
            description.commits_error = Some(error);
            return Ok(description);
        }

        if description.check_code(commits.code)? {
            for CommittedOffset { topic, partition, offset } in commits.offsets {
                description.commits.entry(topic).or_default().insert(partition, offset);
            }
        }
        // Any fault so far is the one that `check_code` has just added for the commits.
        description.commits_error = description.group.faults.first().cloned();
        description.group.has_hidden_commits = description.commits_error.is_some();
        description.has_hidden_topic =
            membership.as_ref().is_some_and(|it| it.code == ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        if let Some(Membership { code, state, members }) = membership
            && description.commits_error.is_none()
            && description.check_code(code)?
        {
            description.group.state = Some(state);
            description.group.members = Some(members.iter().map(|it| it.member.clone()).collect());
            for AssignedMember { member, assignment } in members {
                let member = Arc::new(member);
                for TopicAssignment { topic, partitions } in assignment {
                    let assigned =
                        partitions.into_iter().map(|partition| (partition, member.clone()));
                    description.assignees.entry(topic).or_default().extend(assigned);
                }
            }
        }
        Ok(description)
    }

    /// The topics that the group has a commit in or is assigned. A topic may come twice.
    pub(super) fn topics(&self) -> impl Iterator<Item = Arc<str>> {
        self.commits.keys().chain(self.assignees.keys()).cloned()
    }

    /// Returns whether a reply with this error code holds data. An authorization failure is added
    /// to the group's faults, and any other failure is an error.
    fn check_code(&mut self, code: ErrorCode) -> Result<bool, RetryError> {
        let fault = match code {
            ErrorCode::NONE => return Ok(true),
            // The group has been deleted or has changed its type since it was listed.
            ErrorCode::GROUP_NOT_FOUND => return Ok(false),
            ErrorCode::GROUP_AUTHORIZATION_FAILED => code.error(),
            ErrorCode::TOPIC_AUTHORIZATION_FAILED => Error::new(
                ErrorKind::Authorization,
                "not authorised to see its members, or its commits in some topic: this user needs \
                 the Describe ACL on every topic that they read",
            ),
            code => return Err(code.into()),
        };
        self.group.faults.push(fault.at_group(&self.group.name));
        Ok(false)
    }
}
