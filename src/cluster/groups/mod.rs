//! Describing consumer groups: their members, committed offsets and lag.
//!
//! | Module | Purpose |
//! |---|---|
//! | `listing` | Finds the groups and their coordinators |
//! | `coordinator` | Fetches their members and committed offsets |
//! | `unread` | Finds or counts the records past those offsets |

mod coordinator;
mod listing;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use coordinator::{GroupDescription, describe_groups};
use listing::list_groups;

use futures_util::future::join_all;

use super::attempt::{Attempt, with_retries};
use super::backend::Cluster;
use super::leader_call::PartitionRequest;
use super::leader_router::LeaderRouter;
use super::metadata::find_topic;
use super::offsets;
use super::retry::RetryError;
use super::wire::TopicInfo;
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::group::{Group, GroupPosition, GroupQuery};
use crate::source::Source;

/// Each topic's bounds, indexed by partition. A partition with no leader has `None`.
type BoundsByTopic = BTreeMap<Arc<str>, Vec<Option<Bounds>>>;

/// Describes the groups that `query` selects, sorted by name.
///
/// The commits are read before the partitions' ends. Otherwise a group that keeps up could seem to
/// have committed past the end.
pub(super) async fn describe(
    cluster: &Cluster,
    source: &Source,
    query: GroupQuery,
) -> Result<Vec<Group>> {
    let names = query.names.as_ref();
    let mut descriptions =
        with_retries(&cluster.pool, &cluster.monitor, |it| ask_coordinators(it, names)).await?;
    descriptions.sort_by(|a, b| a.group.name.cmp(&b.group.name));

    let topics_of = |group: &GroupDescription| match (&query.topics, names) {
        (Some(wanted), Some(_)) => wanted.clone(),
        (Some(wanted), None) => group.topics().filter(|it| wanted.contains(it)).collect(),
        (None, _) => group.topics().collect(),
    };
    // A group that uses none of the wanted topics is dropped, unless it has a fault: an error, such
    // as a missing ACL, that left part of its description out and may hide such a topic.
    descriptions.retain(|description| {
        query.topics.is_none()
            || !topics_of(description).is_empty()
            || !description.group.faults.is_empty()
    });
    let bounds = fetch_bounds(cluster, descriptions.iter().flat_map(topics_of).collect()).await?;

    let mut groups = Vec::new();
    for description in descriptions {
        let mut positions = Vec::new();
        for topic in topics_of(&description) {
            positions.extend(positions_in_topic(&description, topic, &bounds));
        }
        let mut group = Group { positions, ..description.group };
        group.has_hidden_commits |= description.has_hidden_topic && query.topics.is_none();
        group.faults.extend(missing_members_error(&group));
        group.faults.extend(group.positions.iter().filter_map(missing_bounds_error));
        groups.push(group);
    }
    unread::scan(&mut groups, cluster, source, &query).await?;
    Ok(groups)
}

/// The names of all groups, sorted.
pub(super) async fn names(cluster: &Cluster) -> Result<Vec<String>> {
    let coordinators =
        with_retries(&cluster.pool, &cluster.monitor, |it| list_groups(it, None)).await?;
    let groups = coordinators.into_iter().flat_map(|it| it.groups);
    let mut names = Vec::from_iter(groups.map(|group| group.name));
    names.sort();
    Ok(names)
}

/// Describes the named groups, or all. A named group whose commits cannot be read is an error.
async fn ask_coordinators(
    attempt: Attempt<'_>,
    names: Option<&BTreeSet<String>>,
) -> Result<Vec<GroupDescription>, RetryError> {
    let coordinators = list_groups(attempt, names).await?;
    let futures = coordinators.iter().map(|it| describe_groups(attempt, &it.broker, &it.groups));
    let mut descriptions = Vec::new();
    for result in join_all(futures).await {
        descriptions.extend(result?);
    }
    match descriptions.iter().find_map(|it| it.commits_error.clone()) {
        Some(error) if names.is_some() => Err(RetryError::Fatal(error)),
        _ => Ok(descriptions),
    }
}

/// Fetches the bounds of every partition of the topics. A topic that is gone, or a partition with
/// no leader, is skipped, so that the others can still be reported.
async fn fetch_bounds(cluster: &Cluster, topics: BTreeSet<Arc<str>>) -> Result<BoundsByTopic> {
    let mut by_topic = BoundsByTopic::new();
    if topics.is_empty() {
        return Ok(by_topic);
    }
    let names = Vec::from_iter(topics);
    let topics =
        with_retries(&cluster.pool, &cluster.monitor, |it| visible_topics(it, &names)).await?;
    cluster.cache_metadata(&topics, true);

    let mut requests = Vec::new();
    for topic in &topics {
        by_topic.insert(topic.name.clone(), vec![None; topic.leaders.len()]);
        for (partition, leader) in (0..).zip(&topic.leaders) {
            if leader.is_some() {
                // `offsets::bounds` returns this label with the partition's bounds.
                let label = topic.name.clone();
                requests.push(PartitionRequest::new(topic.name.clone(), partition, label));
            }
        }
    }
    let router = LeaderRouter::new(cluster.pool.clone(), &topics, cluster.monitor.clone());
    for (topic, bounds) in offsets::bounds(&router, requests).await? {
        by_topic.entry(topic).or_default()[bounds.partition as usize] = Some(bounds);
    }
    Ok(by_topic)
}

/// The metadata of those of the named topics that exist and that the user may describe.
async fn visible_topics(
    attempt: Attempt<'_>,
    names: &[Arc<str>],
) -> Result<Vec<Arc<TopicInfo>>, RetryError> {
    let topics = attempt.metadata(names).await?.topics;
    let mut visible = Vec::new();
    for name in names {
        match find_topic(&topics, name) {
            Err(RetryError::Fatal(error))
                if matches!(error.kind(), ErrorKind::UnknownTopic | ErrorKind::Authorization) => {}
            result => visible.push(result?),
        }
    }
    Ok(visible)
}

/// The fault to report for a Streams group. Its commits are like any other group's, but only the
/// StreamsGroupDescribe request lists its members.
fn missing_members_error(group: &Group) -> Option<Error> {
    let message = "listing the members of a Streams group is not supported";
    let error = || Error::new(ErrorKind::Unsupported, message).at_group(&group.name);
    (group.protocol == "streams").then(error)
}

/// The fault to report for a partition with no bounds, since the group's total lag leaves that
/// partition out.
fn missing_bounds_error(position: &GroupPosition) -> Option<Error> {
    let message = "it has no leader, is gone, or this user needs the Describe ACL on the topic";
    let error = Error::new(ErrorKind::Broker, message);
    position.bounds.is_none().then(|| error.at_partition(&position.topic, position.partition))
}

/// The group's position in each partition that the topic has or that the group has a commit for.
fn positions_in_topic(
    group: &GroupDescription,
    topic: Arc<str>,
    bounds: &BoundsByTopic,
) -> Vec<GroupPosition> {
    let topic_bounds = bounds.get(&topic).map_or(&[][..], Vec::as_slice);
    let commits = group.commits.get(&topic);
    let assignees = group.assignees.get(&topic);
    let mut partitions = BTreeSet::from_iter(0..topic_bounds.len() as i32);
    if let Some(commits) = commits {
        partitions.extend(commits.keys());
    }
    let position = |partition| {
        let bounds = usize::try_from(partition).ok().and_then(|index| topic_bounds.get(index));
        GroupPosition {
            topic: topic.clone(),
            partition,
            committed: commits.and_then(|commits| commits.get(&partition).copied()),
            exists: bounds.is_some(),
            bounds: bounds.copied().flatten(),
            member: assignees.and_then(|assignees| assignees.get(&partition).cloned()),
            oldest_unread_offset: None,
            oldest_unread_timestamp: None,
            unread_records: None,
        }
    };
    partitions.into_iter().map(position).collect()
}
