//! Which groups there are, and who coordinates them.
//!
//! Every broker is asked for its own. FindCoordinator would be shorter, but on a cluster that has
//! never had a group it creates `__consumer_offsets`, and kseek creates nothing.

use std::collections::BTreeSet;

use super::{GROUPS_PER_REQUEST, coordinator};
use crate::cluster::address::Address;
use crate::cluster::caller::{Caller, together};
use crate::cluster::metadata::OFFSETS_TOPIC;
use crate::cluster::retry::RetryError;
use crate::cluster::wire::{Code, DescribeClassicGroups, ListGroups, ListedGroup};
use crate::error::{Error, ErrorKind};

/// How many partitions `__consumer_offsets` is taken to have at most, if the user may not describe
/// it. Kafka's default is 50.
const HIDDEN_PARTITIONS: usize = 200;

/// One broker's answer.
struct Roll {
    /// What it said of each group that was sought.
    codes: Vec<Code>,
    groups: Vec<ListedGroup>,
}

/// The named groups or all, by coordinator.
pub(super) async fn call(
    caller: Caller<'_>,
    names: Option<&BTreeSet<String>>,
) -> Result<Vec<(Address, Vec<ListedGroup>)>, RetryError> {
    let (brokers, topics) = caller.survey(&[OFFSETS_TOPIC.into()]).await?;
    let leaders = topics.first().map_or(&[][..], |(_, topic)| &topic.leaders);
    let is_hidden = topics.first().is_some_and(|it| it.0 == Code::TOPIC_AUTHORIZATION_FAILED);
    let rolls = match names {
        Some(names) => of_named(caller, &brokers, names, !leaders.is_empty()).await?,
        None if leaders.contains(&None) => return Err(unlistable("leader")),
        None if is_hidden => of_all_with_hidden_topic(caller, &brokers).await?,
        None => of_all(caller, &brokers, leaders.len()).await?,
    };
    // During a move, two brokers can list one group.
    let mut seen = BTreeSet::new();
    let own = brokers.into_iter().zip(rolls).filter_map(|(broker, roll)| {
        let mut groups = roll.ok()?.groups;
        groups.retain(|it| {
            names.is_none_or(|names| names.contains(&it.name)) && seen.insert(it.name.clone())
        });
        Some((broker, groups))
    });
    Ok(own.collect())
}

/// Those that are named need only their own coordinators to be up.
async fn of_named(
    caller: Caller<'_>,
    brokers: &[Address],
    names: &BTreeSet<String>,
    has_offsets_topic: bool,
) -> Result<Vec<Result<Roll, RetryError>>, RetryError> {
    let rolls = together(brokers.iter().map(|broker| ask(caller, broker, &[]))).await;
    let sought = unlisted(names, &rolls);
    if sought.is_empty() {
        return Ok(rolls);
    }
    let asks = brokers.iter().map(|broker| ask_with_commits(caller, broker, &sought));
    let rolls = together(asks).await;
    let still = unlisted(names, &rolls);
    match sought.iter().position(|name| still.contains(name)) {
        Some(at) => {
            Err(explain(at, rolls, has_offsets_topic).map(|error| error.at_group(sought[at])))
        }
        None => Ok(rolls),
    }
}

/// Between two coordinators, no broker lists a partition's groups and none says so. Hence some
/// broker must answer for a name in each partition.
async fn of_all(
    caller: Caller<'_>,
    brokers: &[Address],
    partitions: usize,
) -> Result<Vec<Result<Roll, RetryError>>, RetryError> {
    let rolls = ask_with_probes(caller, brokers, partitions).await?;
    if (0..partitions).any(|at| is_disowned(at, &rolls)) {
        return Err(unlistable("coordinator"));
    }
    Ok(rolls.into_iter().map(Ok).collect())
}

/// Metadata then tells neither how many partitions there are, nor whether there are any.
async fn of_all_with_hidden_topic(
    caller: Caller<'_>,
    brokers: &[Address],
) -> Result<Vec<Result<Roll, RetryError>>, RetryError> {
    // The authorizer logs each refusal, so one probe is tried before the rest.
    let mut rolls = ask_with_probes(caller, brokers, 1).await?;
    if rolls.iter().all(|roll| roll.codes[0] != Code::GROUP_AUTHORIZATION_FAILED) {
        rolls = ask_with_probes(caller, brokers, HIDDEN_PARTITIONS).await?;
        let disowned = (0..HIDDEN_PARTITIONS).filter(|&at| is_disowned(at, &rolls)).count();
        // Before the cluster's first group, no broker answers for any name.
        if 0 < disowned && disowned < HIDDEN_PARTITIONS {
            return Err(unlistable("coordinator"));
        }
    }
    Ok(rolls.into_iter().map(Ok).collect())
}

async fn ask_with_probes(
    caller: Caller<'_>,
    brokers: &[Address],
    count: usize,
) -> Result<Vec<Roll>, RetryError> {
    let probes = Vec::from_iter((0..count).map(probe));
    let probes = Vec::from_iter(probes.iter().map(String::as_str));
    together(brokers.iter().map(|broker| ask(caller, broker, &probes))).await.into_iter().collect()
}

/// Whether no broker answers for the name that was sought at this place.
fn is_disowned(at: usize, rolls: &[Roll]) -> bool {
    rolls.iter().all(|roll| roll.codes[at].disowns_group())
}

/// Java hashes a name in base 31, so consecutive numbers fall in consecutive partitions.
fn probe(number: usize) -> String {
    let digit = |place| char::from(b'A' + (number / 31_usize.pow(place) % 31) as u8);
    "kseek-probe-".chars().chain((0..4).rev().map(digit)).collect()
}

fn unlistable(lack: &str) -> RetryError {
    let message = format!("a partition has no {lack}, so its groups cannot be listed");
    RetryError::Retriable(Error::new(ErrorKind::Broker, message).at_topic(OFFSETS_TOPIC))
}

/// A broker that answers for a group before and after its list had that group's partition loaded.
async fn ask(caller: Caller<'_>, broker: &Address, sought: &[&str]) -> Result<Roll, RetryError> {
    let refusal = |code| RetryError::from(code).map(|error| error.at_broker(broker));
    let codes = codes_for(caller, broker, sought).await?;
    let groups = caller.call(broker, &[ListGroups]).await?.remove(0).map_err(refusal)?;
    let own = sought.iter().zip(&codes).filter(|(_, code)| code.owns_group()).map(|it| *it.0);
    let later = codes_for(caller, broker, &Vec::from_iter(own)).await?;
    match later.into_iter().find(|code| code.disowns_group()) {
        Some(code) => Err(refusal(code)),
        None => Ok(Roll { codes, groups }),
    }
}

/// Azure Event Hubs is reported to list only the groups that are running. So a sought group counts
/// as listed if its coordinator holds commits for it. OffsetFetch creates nothing.
async fn ask_with_commits(
    caller: Caller<'_>,
    broker: &Address,
    sought: &[&str],
) -> Result<Roll, RetryError> {
    let mut roll = ask(caller, broker, sought).await?;
    let mut unlisted = Vec::new();
    for (&name, code) in sought.iter().zip(&roll.codes) {
        if code.owns_group() && roll.groups.iter().all(|group| group.name != name) {
            unlisted.push(name);
        }
    }
    for (name, commits) in
        unlisted.iter().zip(coordinator::commits(caller, broker, &unlisted).await?)
    {
        if !commits.code.owns_group() {
            return Err(RetryError::from(commits.code).map(|error| error.at_broker(broker)));
        }
        if !commits.offsets.is_empty() {
            let name = name.to_string();
            roll.groups.push(ListedGroup { name, state: None, protocol: "classic".into() });
        }
    }
    Ok(roll)
}

async fn codes_for(
    caller: Caller<'_>,
    broker: &Address,
    names: &[&str],
) -> Result<Vec<Code>, Error> {
    let requests = Vec::from_iter(names.chunks(GROUPS_PER_REQUEST).map(DescribeClassicGroups));
    Ok(caller.call(broker, &requests).await?.into_iter().flatten().map(|it| it.code).collect())
}

fn unlisted<'a>(names: &'a BTreeSet<String>, rolls: &[Result<Roll, RetryError>]) -> Vec<&'a str> {
    let listed: BTreeSet<_> =
        rolls.iter().flatten().flat_map(|it| &it.groups).map(|it| &it.name).collect();
    names.iter().filter(|name| !listed.contains(name)).map(String::as_str).collect()
}

/// Why no broker lists the group that was sought at this place.
fn explain(at: usize, rolls: Vec<Result<Roll, RetryError>>, has_offsets_topic: bool) -> RetryError {
    let unknown =
        || RetryError::Fatal(Error::new(ErrorKind::UnknownGroup, "there is no such group"));
    let codes = || rolls.iter().flatten().map(|roll| roll.codes[at]);
    if codes().any(|code| code == Code::GROUP_AUTHORIZATION_FAILED) {
        return Code::GROUP_AUTHORIZATION_FAILED.into();
    }
    if codes().any(Code::owns_group) {
        return unknown();
    }
    // No broker owns up to it. They never do before the cluster's first group.
    let has_groups = rolls.iter().flatten().any(|roll| !roll.groups.is_empty());
    match rolls.into_iter().find_map(Result::err) {
        Some(setback) => setback,
        None if has_groups || has_offsets_topic => Code::COORDINATOR_NOT_AVAILABLE.into(),
        None => unknown(),
    }
}
