//! Which groups there are, and who coordinates them.
//!
//! Every broker is asked for its own. FindCoordinator would be shorter, but on a cluster that has
//! never had a group it creates `__consumer_offsets`, and kseek creates nothing.

use std::collections::BTreeSet;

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
    let mut rolls = together(brokers.iter().map(|broker| ask(caller, broker, &[]))).await;
    match names {
        // Those that are named need only their own coordinators to be up.
        Some(names) => {
            let sought = unlisted(names, &rolls);
            if !sought.is_empty() {
                rolls = together(brokers.iter().map(|broker| ask(caller, broker, &sought))).await;
                let still = unlisted(names, &rolls);
                if let Some(at) = sought.iter().position(|name| still.contains(name)) {
                    return Err(explain(at, rolls).map(|error| error.at_group(sought[at])));
                }
            }
        }
        None if topics.iter().any(|(_, topic)| topic.leaders.iter().any(Option::is_none)) => {
            let message = "a partition has no leader, so its groups cannot be listed";
            return Err(Setback::Passing(
                Error::new(ErrorKind::Broker, message).at_topic(OFFSETS_TOPIC),
            ));
        }
        None => {
            if let Some(setback) =
                rolls.iter().position(Result::is_err).and_then(|at| rolls.remove(at).err())
            {
                return Err(setback);
            }
        }
    }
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

/// The list comes last: a coordinator that has answered for a group has loaded it.
async fn ask(caller: Caller<'_>, broker: &Address, sought: &[&str]) -> Result<Roll, Setback> {
    let probe = Vec::from_iter((!sought.is_empty()).then_some(DescribeClassicGroups(sought)));
    let described = caller.call(broker, &probe).await?.into_iter().flatten();
    let codes = described.map(|group| group.code).collect();
    match caller.call(broker, &[ListGroups]).await?.remove(0) {
        Ok(groups) => Ok(Roll { codes, groups }),
        Err(code) => Err(Setback::from(code).map(|error| error.at_broker(broker))),
    }
}

fn unlisted<'a>(names: &'a BTreeSet<String>, rolls: &[Result<Roll, Setback>]) -> Vec<&'a str> {
    let listed: BTreeSet<_> =
        rolls.iter().flatten().flat_map(|it| &it.groups).map(|it| &it.name).collect();
    names.iter().filter(|name| !listed.contains(name)).map(String::as_str).collect()
}

/// Why no broker lists the group that was sought at this place.
fn explain(at: usize, rolls: Vec<Result<Roll, Setback>>) -> Setback {
    let unknown = || Setback::Final(Error::new(ErrorKind::UnknownGroup, "there is no such group"));
    let says = |code| rolls.iter().flatten().any(|roll| roll.codes.get(at) == Some(&code));
    if says(Code::GROUP_AUTHORIZATION_FAILED) {
        return Code::GROUP_AUTHORIZATION_FAILED.into();
    }
    if says(Code::NONE) || says(Code::GROUP_NOT_FOUND) {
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
