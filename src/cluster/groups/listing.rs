//! Finding which consumer groups exist, and which broker coordinates each.
//!
//! Every broker is asked for its own groups with ListGroups. FindCoordinator would be more direct,
//! but on a cluster that has never had a group it creates `__consumer_offsets`, and kseek creates
//! nothing.
//!
//! While a partition of `__consumer_offsets` moves between brokers, no broker lists its groups, and
//! none reports an error. Probes detect that. A probe is a group name that is sent to every broker
//! with DescribeGroups: the error code shows whether the broker is that name's coordinator, even if
//! there is no such group. A list of all groups is complete if a probe has been sent for each
//! partition of that topic, and each probe has a coordinator.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::coordinator::{GROUPS_PER_REQUEST, fetch_commits};
use crate::cluster::address::Address;
use crate::cluster::attempt::Attempt;
use crate::cluster::metadata::OFFSETS_TOPIC;
use crate::cluster::retry::RetryError;
use crate::cluster::wire::{DescribeClassicGroups, ErrorCode, ListGroups, ListedGroup};
use crate::error::{Error, ErrorKind};

/// How many partitions `__consumer_offsets` is assumed to have at most, if the user may not
/// describe that topic. Kafka's default is 50.
const ASSUMED_MAX_PARTITIONS: usize = 200;

/// A broker, and the groups that it coordinates.
pub(super) struct CoordinatorGroups {
    pub(super) broker: Address,
    pub(super) groups: Vec<ListedGroup>,
}

/// One broker's answers to ListGroups and to the probes.
struct BrokerListing {
    /// The error code for each probe, in the order of the probes.
    probe_codes: Vec<ErrorCode>,
    groups: Vec<ListedGroup>,
}

/// A broker's listing, or the reason why that broker gave none.
type ListingResult = Result<BrokerListing, RetryError>;

/// Finds the coordinators of the named groups, or of all groups if `names` is `None`.
pub(super) async fn list_groups(
    attempt: Attempt<'_>,
    names: Option<&BTreeSet<String>>,
) -> Result<Vec<CoordinatorGroups>, RetryError> {
    let metadata = attempt.metadata(&[OFFSETS_TOPIC.into()]).await?;
    let brokers = metadata.brokers;
    let offsets_topic = metadata.topics.first();
    let leaders = offsets_topic.map_or(&[][..], |topic| &topic.info.leaders);
    let is_hidden =
        offsets_topic.is_some_and(|it| it.code == ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    let listings = match names {
        Some(names) => list_named(attempt, &brokers, names, !leaders.is_empty()).await?,
        None if leaders.contains(&None) => return Err(incomplete_list_error("leader")),
        None if is_hidden => list_all_with_hidden_topic(attempt, &brokers).await?,
        None => list_all(attempt, &brokers, leaders.len()).await?,
    };
    // While a coordinator moves, two brokers can list the same group.
    let mut seen = BTreeSet::new();
    let mut coordinators = Vec::new();
    for (broker, listing) in brokers.into_iter().zip(listings) {
        let Ok(BrokerListing { mut groups, .. }) = listing else { continue };
        groups.retain(|group| {
            names.is_none_or(|names| names.contains(&group.name)) && seen.insert(group.name.clone())
        });
        coordinators.push(CoordinatorGroups { broker, groups });
    }
    Ok(coordinators)
}

/// Returns a result for each broker, and fails unless every named group is listed. Only the
/// coordinators of those groups need to be up.
async fn list_named(
    attempt: Attempt<'_>,
    brokers: &[Address],
    names: &BTreeSet<String>,
    has_offsets_topic: bool,
) -> Result<Vec<ListingResult>, RetryError> {
    let listings =
        join_all(brokers.iter().map(|broker| list_on_broker(attempt, broker, &[]))).await;
    let missing = unlisted_names(names, &listings);
    if missing.is_empty() {
        return Ok(listings);
    }
    let futures =
        brokers.iter().map(|broker| list_on_broker_with_commits(attempt, broker, &missing));
    let listings = join_all(futures).await;
    let still_missing = unlisted_names(names, &listings);
    match missing.iter().position(|name| still_missing.contains(name)) {
        Some(index) => {
            let failure = explain_unlisted(index, listings, has_offsets_topic);
            Err(failure.map(|error| error.at_group(missing[index])))
        }
        None => Ok(listings),
    }
}

/// Returns every broker's listing, and fails if a partition of `__consumer_offsets` has no
/// coordinator. `partitions` is the number of partitions in that topic.
async fn list_all(
    attempt: Attempt<'_>,
    brokers: &[Address],
    partitions: usize,
) -> Result<Vec<ListingResult>, RetryError> {
    let listings = list_with_probes(attempt, brokers, partitions).await?;
    if (0..partitions).any(|probe| has_no_coordinator(probe, &listings)) {
        return Err(incomplete_list_error("coordinator"));
    }
    Ok(listings.into_iter().map(Ok).collect())
}

/// Like [`list_all`], for a user who may not describe `__consumer_offsets`. Metadata then says
/// neither how many partitions that topic has, nor whether it exists.
async fn list_all_with_hidden_topic(
    attempt: Attempt<'_>,
    brokers: &[Address],
) -> Result<Vec<ListingResult>, RetryError> {
    // A broker's authorizer logs each refusal, so one probe is tried before the rest. If the user
    // may not describe it, the list is returned unchecked.
    let mut listings = list_with_probes(attempt, brokers, 1).await?;
    if listings.iter().all(|it| it.probe_codes[0] != ErrorCode::GROUP_AUTHORIZATION_FAILED) {
        listings = list_with_probes(attempt, brokers, ASSUMED_MAX_PARTITIONS).await?;
        let without_coordinator = (0..ASSUMED_MAX_PARTITIONS)
            .filter(|&probe| has_no_coordinator(probe, &listings))
            .count();
        // If no probe at all has a coordinator, the cluster has never had a group.
        if 0 < without_coordinator && without_coordinator < ASSUMED_MAX_PARTITIONS {
            return Err(incomplete_list_error("coordinator"));
        }
    }
    Ok(listings.into_iter().map(Ok).collect())
}

/// Lists the groups of every broker, with `count` probes that fall in consecutive partitions of
/// `__consumer_offsets`.
async fn list_with_probes(
    attempt: Attempt<'_>,
    brokers: &[Address],
    count: usize,
) -> Result<Vec<BrokerListing>, RetryError> {
    let probes = Vec::from_iter((0..count).map(probe_name));
    let probes = Vec::from_iter(probes.iter().map(String::as_str));
    let futures = brokers.iter().map(|broker| list_on_broker(attempt, broker, &probes));
    join_all(futures).await.into_iter().collect()
}

/// Whether every broker denies being the coordinator of the probe with this index.
fn has_no_coordinator(probe: usize, listings: &[BrokerListing]) -> bool {
    listings.iter().all(|listing| listing.probe_codes[probe].denies_being_coordinator())
}

/// A group name that ends in `number`, written in base 31. Java hashes a string in base 31, so
/// consecutive numbers fall in consecutive partitions of `__consumer_offsets`.
fn probe_name(number: usize) -> String {
    let digit = |power| char::from(b'A' + (number / 31_usize.pow(power) % 31) as u8);
    "kseek-probe-".chars().chain((0..4).rev().map(digit)).collect()
}

fn incomplete_list_error(missing_role: &str) -> RetryError {
    let message = format!("a partition has no {missing_role}, so its groups cannot be listed");
    RetryError::Retriable(Error::new(ErrorKind::Broker, message).at_topic(OFFSETS_TOPIC))
}

/// Lists one broker's groups, and sends the probes both before and after.
///
/// A broker that is a probe's coordinator both times had that probe's partition loaded when it made
/// the list. It is an error if the broker stops being the coordinator in between.
async fn list_on_broker(attempt: Attempt<'_>, broker: &Address, probes: &[&str]) -> ListingResult {
    let to_error = |code| RetryError::from(code).map(|error| error.at_broker(broker));
    let probe_codes = send_probes(attempt, broker, probes).await?;
    let groups = attempt.call(broker, &[ListGroups]).await?.remove(0).map_err(to_error)?;
    let mut coordinated = Vec::new();
    for (&probe, code) in probes.iter().zip(&probe_codes) {
        if code.is_from_coordinator() {
            coordinated.push(probe);
        }
    }
    let codes_after = send_probes(attempt, broker, &coordinated).await?;
    match codes_after.into_iter().find(|code| code.denies_being_coordinator()) {
        Some(code) => Err(to_error(code)),
        None => Ok(BrokerListing { probe_codes, groups }),
    }
}

/// Lists one broker's groups with `names` as the probes, and adds each of the named groups for
/// which the broker holds commits.
///
/// Azure Event Hubs is reported to list only the groups that are running. OffsetFetch finds the
/// others, and creates nothing.
async fn list_on_broker_with_commits(
    attempt: Attempt<'_>,
    broker: &Address,
    names: &[&str],
) -> ListingResult {
    let mut listing = list_on_broker(attempt, broker, names).await?;
    let mut unlisted = Vec::new();
    for (&name, code) in names.iter().zip(&listing.probe_codes) {
        if code.is_from_coordinator() && listing.groups.iter().all(|group| group.name != name) {
            unlisted.push(name);
        }
    }
    let all_commits = fetch_commits(attempt, broker, &unlisted).await?;
    for (name, commits) in unlisted.iter().zip(all_commits) {
        if !commits.code.is_from_coordinator() {
            return Err(RetryError::from(commits.code).map(|error| error.at_broker(broker)));
        }
        if !commits.offsets.is_empty() {
            let name = name.to_string();
            listing.groups.push(ListedGroup { name, state: None, protocol: "classic".into() });
        }
    }
    Ok(listing)
}

/// Returns the error code that DescribeGroups gives for each of the probes.
async fn send_probes(
    attempt: Attempt<'_>,
    broker: &Address,
    probes: &[&str],
) -> Result<Vec<ErrorCode>, Error> {
    let requests = Vec::from_iter(probes.chunks(GROUPS_PER_REQUEST).map(DescribeClassicGroups));
    Ok(attempt.call(broker, &requests).await?.into_iter().flatten().map(|it| it.code).collect())
}

/// Those of `names` that no broker has listed.
fn unlisted_names<'a>(names: &'a BTreeSet<String>, listings: &[ListingResult]) -> Vec<&'a str> {
    let listed: BTreeSet<_> =
        listings.iter().flatten().flat_map(|it| &it.groups).map(|it| &it.name).collect();
    names.iter().filter(|name| !listed.contains(name)).map(String::as_str).collect()
}

/// The error for a named group that no broker lists. The group's name was sent as a probe, and
/// `probe` is its index among the probes.
fn explain_unlisted(
    probe: usize,
    listings: Vec<ListingResult>,
    has_offsets_topic: bool,
) -> RetryError {
    let unknown =
        || RetryError::Fatal(Error::new(ErrorKind::UnknownGroup, "there is no such group"));
    let codes = || listings.iter().flatten().map(|listing| listing.probe_codes[probe]);
    if codes().any(|code| code == ErrorCode::GROUP_AUTHORIZATION_FAILED) {
        return ErrorCode::GROUP_AUTHORIZATION_FAILED.into();
    }
    if codes().any(ErrorCode::is_from_coordinator) {
        return unknown();
    }
    // No broker says that it is the coordinator. Either the coordinator is down or moving, or the
    // cluster has never had a group.
    let has_groups = listings.iter().flatten().any(|listing| !listing.groups.is_empty());
    match listings.into_iter().find_map(Result::err) {
        Some(failure) => failure,
        None if has_groups || has_offsets_topic => ErrorCode::COORDINATOR_NOT_AVAILABLE.into(),
        None => unknown(),
    }
}
