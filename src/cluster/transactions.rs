//! Finding the open transactions of some topics.
//!
//! Each partition's leader says which producers have a transaction open there. The transaction
//! coordinators then supply those producers' transactional ids, start times and time-outs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures_util::future::join_all;

use super::address::Address;
use super::attempt::{Attempt, with_retries};
use super::connection::{CallOptions, Connection};
use super::leader_call::{LeaderCall, PartitionRequest, take_answered};
use super::leader_router::LeaderRouter;
use super::retry::RetryError;
use super::wire::{
    DescribeProducers, DescribeTransactions, ErrorCode, ListTransactions, TransactionDescription,
};
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;
use crate::source::ByTopic;
use crate::transaction::OpenTransaction;

/// The latest transaction of each of some producers, by producer id.
type LatestTransactions = BTreeMap<i64, TransactionDescription>;

/// The open transactions in these partitions, or `None` if a leader is too old to list them.
pub(super) async fn find_open(
    router: &LeaderRouter,
    partitions: &ByTopic<Vec<Bounds>>,
) -> Result<Option<Vec<OpenTransaction>>> {
    let mut requests = Vec::new();
    for (topic, of_topic) in partitions {
        for &bounds in of_topic {
            requests.push(PartitionRequest::new(topic.clone(), bounds.partition, bounds));
        }
    }
    let new_call = || DescribeProducersCall { open: Vec::new() };
    let mut open: Vec<_> = match router.run_per_leader(requests, new_call).await {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(None),
        calls => calls?.into_iter().flat_map(|call| call.open).collect(),
    };
    // The coordinators are asked only if there is a producer to ask about: ListTransactions takes
    // an empty list of producers to mean all of them.
    if !open.is_empty() {
        add_coordinator_details(router, &mut open).await;
    }
    Ok(Some(open))
}

/// Fills in what the coordinators say of the transactions. If a coordinator fails, that is a fault
/// only in the topics with a producer that the other coordinators do not know.
async fn add_coordinator_details(router: &LeaderRouter, open: &mut [OpenTransaction]) {
    let producers = Vec::from_iter(BTreeSet::from_iter(open.iter().map(|it| it.producer_id)));
    let latest = Mutex::default();
    let outcome = with_retries(&router.pool, &router.monitor, |it| {
        ask_all_coordinators(it, &producers, &latest)
    })
    .await;
    let latest = lock(&latest);
    open.sort_by(|a, b| a.topic.cmp(&b.topic));
    for of_topic in open.chunk_by_mut(|a, b| a.topic == b.topic) {
        let are_all_known = of_topic.iter().all(|it| latest.contains_key(&it.producer_id));
        for transaction in of_topic {
            match &outcome {
                Err(error) if !are_all_known => transaction.fault = Some(error.clone()),
                _ => add_details(transaction, &latest),
            }
        }
    }
}

/// Asks one leader for its partitions' open transactions, and collects them.
struct DescribeProducersCall {
    open: Vec<OpenTransaction>,
}

impl LeaderCall for DescribeProducersCall {
    type Params = Bounds;

    /// Removes the answered partitions from `requests`. `Ok(Some(_))` says why the leader did not
    /// answer the rest, and `Err` means that the call as a whole failed.
    async fn send(
        &mut self,
        requests: &mut Vec<PartitionRequest<Bounds>>,
        connection: &mut Connection,
        options: CallOptions<'_>,
    ) -> Result<Option<RetryError>> {
        // DescribeProducers needs the partitions of a topic to be adjacent.
        requests.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        let targets = requests.iter().map(|request| &request.target).collect();
        let replies = connection.call(DescribeProducers(targets), options).await?;
        let results = replies.into_iter().map(|reply| reply.map_err(RetryError::from));
        Ok(take_answered(requests, results, |request, starts| {
            let PartitionRequest { target, params: bounds } = &request;
            // A transaction that starts at or past `bounds.end` began after the bounds were read,
            // and hides no offset within them.
            for start in starts.iter().filter(|start| start.first_offset < bounds.end) {
                self.open.push(OpenTransaction::new(
                    &target.topic,
                    bounds,
                    start.producer_id,
                    start.first_offset,
                ));
            }
        }))
    }
}

/// Sets `latest` to the transactions of those of `producers` that are found, even if it then fails.
///
/// Any broker may be a producer's coordinator, so all are asked. A broker's failure matters only if
/// some producer is not found on the others.
async fn ask_all_coordinators(
    attempt: Attempt<'_>,
    producers: &[i64],
    latest: &Mutex<LatestTransactions>,
) -> Result<(), RetryError> {
    // A Metadata request for no topics returns only the brokers.
    let brokers = attempt.metadata(&[]).await?.brokers;
    let results =
        join_all(brokers.iter().map(|broker| ask_coordinator(attempt, broker, producers))).await;
    let mut by_producer = lock(latest);
    by_producer.clear();
    let mut most_severe = None;
    for result in results {
        match result {
            Ok(found) => by_producer.extend(found.into_iter().map(|it| (it.producer_id, it))),
            Err(failure) => failure.merge_into(&mut most_severe),
        }
    }
    match most_severe {
        Some(failure) if by_producer.len() < producers.len() => Err(failure),
        _ => Ok(()),
    }
}

/// The latest transactions of those of `producers` that `broker` coordinates.
async fn ask_coordinator(
    attempt: Attempt<'_>,
    broker: &Address,
    producers: &[i64],
) -> Result<Vec<TransactionDescription>, RetryError> {
    // `call` takes a list of requests, and returns one reply for each.
    let ids = attempt.call(broker, &[ListTransactions(producers)]).await?.remove(0)?;
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let results = attempt.call(broker, &[DescribeTransactions(&ids)]).await?.remove(0);
    // A transactional id can expire between the two requests.
    let existing =
        results.into_iter().filter(|it| !matches!(it, Err(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)));
    Ok(existing.collect::<Result<_, _>>()?)
}

/// Fills in what the coordinator says of a transaction, or else sets `fault` to the reason why
/// those details are missing.
fn add_details(open: &mut OpenTransaction, by_producer: &LatestTransactions) {
    match by_producer.get(&open.producer_id) {
        Some(latest) => {
            open.transactional_id = Some(latest.id.clone());
            // The start time and the time-out are those of the producer's latest transaction. That
            // is the one which is open here only if it includes this partition.
            if latest.partitions.contains(&(open.topic.clone(), open.partition)) {
                open.start_timestamp = latest.start_ms;
                open.timeout = latest.timeout;
            }
        }
        // Either the transactional id has expired, or the user may not describe it. A broker
        // silently leaves out such an id, so the two cases look the same.
        None => {
            let message = "no coordinator names the producer: this user needs the Describe ACL on \
                           its transactional id, or that has expired";
            open.fault = Some(Error::new(ErrorKind::Authorization, message));
        }
    }
}
