//! Where consumer groups stand.
//!
//! | Module | Its part |
//! |---|---|
//! | `roll` | which groups there are, and who coordinates them |
//! | `coordinator` | their members and commits |
//! | `unread` | the records past those commits |

mod coordinator;
mod roll;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use coordinator::Coordinated;

use super::backend::Cluster;
use super::caller::{Caller, together, with_retries};
use super::metadata::find;
use super::offsets;
use super::retry::RetryError;
use super::session::{Ask, Session};
use super::wire::TopicInfo;
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::group::{Group, GroupPosition, GroupQuery};
use crate::source::Source;

/// More go in further requests of the same round trip, which keeps each reply within its limits.
const GROUPS_PER_REQUEST: usize = 1000;

/// By topic and then partition. One with no leader has none.
type Logs = BTreeMap<Arc<str>, Vec<Option<Bounds>>>;

/// The commits are read before the ends, or a group that keeps up could seem to be past them.
pub(super) async fn describe(
    cluster: &Cluster,
    source: &Source,
    query: GroupQuery,
) -> Result<Vec<Group>> {
    let names = query.names.as_ref();
    let mut found =
        with_retries(&cluster.pool, &cluster.monitor, |it| ask_coordinators(it, names)).await?;
    found.sort_by(|a, b| a.group.name.cmp(&b.group.name));

    let topics_of = |group: &Coordinated| match (&query.topics, names) {
        (Some(wanted), Some(_)) => wanted.clone(),
        (Some(wanted), None) => group.topics().filter(|it| wanted.contains(it)).collect(),
        (None, _) => group.topics().collect(),
    };
    // A group whose topics are not all known could use one of them.
    found.retain(|it| {
        query.topics.is_none() || !topics_of(it).is_empty() || !it.group.faults.is_empty()
    });
    let logs = logs(cluster, found.iter().flat_map(topics_of).collect()).await?;

    let mut groups = Vec::new();
    for coordinated in found {
        let positions =
            topics_of(&coordinated).into_iter().flat_map(|it| positions(&coordinated, it, &logs));
        let mut group = Group { positions: positions.collect(), ..coordinated.group };
        group.has_hidden_commits |= coordinated.has_hidden_topic && query.topics.is_none();
        group.faults.extend(lack_of_members(&group));
        group.faults.extend(group.positions.iter().filter_map(lack_of_log));
        unread::read(&mut group, source, &query).await?;
        groups.push(group);
    }
    Ok(groups)
}

async fn ask_coordinators(
    caller: Caller<'_>,
    names: Option<&BTreeSet<String>>,
) -> Result<Vec<Coordinated>, RetryError> {
    let rolls = roll::call(caller, names).await?;
    let asks = rolls.iter().map(|(broker, groups)| coordinator::ask(caller, broker, groups));
    let mut all = Vec::new();
    for some in together(asks).await {
        all.extend(some?);
    }
    match all.iter().find_map(|it| it.refusal.clone()) {
        Some(refusal) if names.is_some() => Err(RetryError::Fatal(refusal)),
        _ => Ok(all),
    }
}

/// A topic that is gone, or a partition with no leader, must not keep the rest from being told.
async fn logs(cluster: &Cluster, topics: BTreeSet<Arc<str>>) -> Result<Logs> {
    if topics.is_empty() {
        return Ok(Logs::new());
    }
    let names = Vec::from_iter(topics);
    let topics = with_retries(&cluster.pool, &cluster.monitor, |it| existing(it, &names)).await?;
    cluster.remember(&topics, true);

    let places: Vec<_> = topics
        .iter()
        .flat_map(|topic| {
            let led = topic.leaders.iter().zip(0..).filter(|(leader, _)| leader.is_some());
            led.map(|(_, partition)| (&topic.name, partition))
        })
        .collect();
    let asks = places.iter().enumerate().map(|(at, &(topic, it))| Ask::new(topic.clone(), it, at));
    let session = Session::new(cluster.pool.clone(), &topics, cluster.monitor.clone());
    let mut logs: Logs =
        topics.iter().map(|it| (it.name.clone(), vec![None; it.leaders.len()])).collect();
    for (at, bounds) in offsets::bounds(session, asks.collect()).await? {
        logs.entry(places[at].0.clone()).or_default()[bounds.partition as usize] = Some(bounds);
    }
    Ok(logs)
}

/// Those of the topics that are there, and that the user may describe.
async fn existing(
    caller: Caller<'_>,
    names: &[Arc<str>],
) -> Result<Vec<Arc<TopicInfo>>, RetryError> {
    let (_, topics) = caller.survey(names).await?;
    let is_there = |name| match find(&topics, name) {
        Err(RetryError::Fatal(error))
            if matches!(error.kind(), ErrorKind::UnknownTopic | ErrorKind::Authorization) =>
        {
            None
        }
        found => Some(found),
    };
    names.iter().filter_map(is_there).collect()
}

/// Only StreamsGroupDescribe tells those of a Streams group. Its commits are like any other's.
fn lack_of_members(group: &Group) -> Option<Error> {
    let message = "listing the members of a Streams group is not supported";
    let error = || Error::new(ErrorKind::Unsupported, message).at_group(&group.name);
    (group.protocol == "streams").then(error)
}

/// Its lag is then short of that partition's.
fn lack_of_log(position: &GroupPosition) -> Option<Error> {
    let message = "it has no leader, is gone, or this user needs the Describe ACL on the topic";
    let error = Error::new(ErrorKind::Broker, message);
    position.bounds.is_none().then(|| error.at_partition(&position.topic, position.partition))
}

fn positions(group: &Coordinated, topic: Arc<str>, logs: &Logs) -> Vec<GroupPosition> {
    let log = logs.get(&topic).map_or(&[][..], Vec::as_slice);
    let (commits, owners) = (group.commits.get(&topic), group.owners.get(&topic));
    let committed = commits.into_iter().flat_map(|commits| commits.keys().copied());
    let position = |partition| {
        let bounds = usize::try_from(partition).ok().and_then(|at| log.get(at));
        GroupPosition {
            topic: topic.clone(),
            partition,
            committed: commits.and_then(|commits| commits.get(&partition).copied()),
            exists: bounds.is_some(),
            bounds: bounds.copied().flatten(),
            member: owners.and_then(|owners| owners.get(&partition).cloned()),
            oldest_unread: None,
            unread_records: None,
        }
    };
    BTreeSet::from_iter(committed.chain(0..log.len() as i32)).into_iter().map(position).collect()
}
