//! Which groups there are, and who coordinates them.
//!
//! Every broker is asked for its own. FindCoordinator would be shorter, but on a cluster that has
//! never had a group it creates `__consumer_offsets`, and kseek creates nothing.

use std::collections::BTreeSet;

use super::GROUPS_PER_REQUEST;
use crate::cluster::address::Address;
use crate::cluster::caller::{Caller, together};
use crate::cluster::metadata::OFFSETS_TOPIC;
use crate::cluster::retry::Setback;
use crate::cluster::wire::{Code, DescribeClassicGroups, ListGroups, ListedGroup};
use crate::error::{Error, ErrorKind};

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
) -> Result<Vec<(Address, Vec<ListedGroup>)>, Setback> {
    let (brokers, topics) = caller.survey(&[OFFSETS_TOPIC.into()]).await?;
    let rolls = match names {
        Some(names) => of_named(caller, &brokers, names).await?,
        None => {
            let leaders = topics.first().map_or(&[][..], |(_, topic)| &topic.leaders);
            if leaders.contains(&None) {
                return Err(unlistable("leader"));
            }
            of_all(caller, &brokers, leaders.len()).await?
        }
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
) -> Result<Vec<Result<Roll, Setback>>, Setback> {
    let rolls = together(brokers.iter().map(|broker| ask(caller, broker, &[]))).await;
    let sought = unlisted(names, &rolls);
    if sought.is_empty() {
        return Ok(rolls);
    }
    let rolls = together(brokers.iter().map(|broker| ask(caller, broker, &sought))).await;
    let still = unlisted(names, &rolls);
    match sought.iter().position(|name| still.contains(name)) {
        Some(at) => Err(explain(at, rolls).map(|error| error.at_group(sought[at]))),
        None => Ok(rolls),
    }
}

/// Between two coordinators, no broker lists a partition's groups and none says so. Hence some
/// broker must answer for a name in each partition.
async fn of_all(
    caller: Caller<'_>,
    brokers: &[Address],
    partitions: usize,
) -> Result<Vec<Result<Roll, Setback>>, Setback> {
    let probes = Vec::from_iter((0..partitions).map(probe));
    let probes = Vec::from_iter(probes.iter().map(String::as_str));
    let rolls = together(brokers.iter().map(|broker| ask(caller, broker, &probes))).await;
    let rolls = rolls.into_iter().collect::<Result<Vec<_>, _>>()?;
    if (0..partitions).any(|at| rolls.iter().all(|roll| roll.codes[at].disowns_group())) {
        return Err(unlistable("coordinator"));
    }
    Ok(rolls.into_iter().map(Ok).collect())
}

/// Java hashes a name in base 31, so consecutive numbers fall in consecutive partitions.
fn probe(number: usize) -> String {
    let digit = |place| char::from(b'A' + (number / 31_usize.pow(place) % 31) as u8);
    "kseek-probe-".chars().chain((0..4).rev().map(digit)).collect()
}

fn unlistable(lack: &str) -> Setback {
    let message = format!("a partition has no {lack}, so its groups cannot be listed");
    Setback::Passing(Error::new(ErrorKind::Broker, message).at_topic(OFFSETS_TOPIC))
}

/// A broker that answers for a group before and after its list had that group's partition loaded.
async fn ask(caller: Caller<'_>, broker: &Address, sought: &[&str]) -> Result<Roll, Setback> {
    let refusal = |code| Setback::from(code).map(|error| error.at_broker(broker));
    let codes = codes_for(caller, broker, sought).await?;
    let groups = caller.call(broker, &[ListGroups]).await?.remove(0).map_err(refusal)?;
    let own = sought.iter().zip(&codes).filter(|(_, code)| code.owns_group()).map(|it| *it.0);
    let later = codes_for(caller, broker, &Vec::from_iter(own)).await?;
    match later.into_iter().find(|code| code.disowns_group()) {
        Some(code) => Err(refusal(code)),
        None => Ok(Roll { codes, groups }),
    }
}

async fn codes_for(
    caller: Caller<'_>,
    broker: &Address,
    names: &[&str],
) -> Result<Vec<Code>, Error> {
    let requests = Vec::from_iter(names.chunks(GROUPS_PER_REQUEST).map(DescribeClassicGroups));
    Ok(caller.call(broker, &requests).await?.into_iter().flatten().map(|it| it.code).collect())
}

fn unlisted<'a>(names: &'a BTreeSet<String>, rolls: &[Result<Roll, Setback>]) -> Vec<&'a str> {
    let listed: BTreeSet<_> =
        rolls.iter().flatten().flat_map(|it| &it.groups).map(|it| &it.name).collect();
    names.iter().filter(|name| !listed.contains(name)).map(String::as_str).collect()
}

/// Why no broker lists the group that was sought at this place.
fn explain(at: usize, rolls: Vec<Result<Roll, Setback>>) -> Setback {
    let unknown = || Setback::Final(Error::new(ErrorKind::UnknownGroup, "there is no such group"));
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
        None if has_groups => Code::COORDINATOR_NOT_AVAILABLE.into(),
        None => unknown(),
    }
}
