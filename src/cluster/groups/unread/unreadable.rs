//! Finding all the topics that the user may not read, with one request to each broker.
//!
//! A scan ends at the first such topic, so learning of them from scans would take one scan for each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::range::UnreadRange;
use crate::cluster::address::Address;
use crate::cluster::attempt::Attempt;
use crate::cluster::backend::Cluster;
use crate::cluster::leader_call::PartitionRequest;
use crate::cluster::wire::{ErrorCode, Fetch, FetchPart, ReplicaChoice};
use crate::error::{Error, Result};
use crate::query::{Isolation, Query};

/// Gives a fault to each topic that the user may not read, and marks its ranges as done. `ranges`
/// are those of one group.
///
/// The requests are not retried, so this may miss such a topic. It also ignores a topic whose
/// unread offsets are all hidden at this isolation level, since a scan reads nothing there.
pub(super) async fn exclude(
    ranges: &mut [UnreadRange<'_>],
    cluster: &Cluster,
    isolation: Isolation,
) -> Result<()> {
    let mut topics = BTreeSet::new();
    let mut requests = Vec::new();
    for range in ranges.iter() {
        if let Some(offsets) = range.offsets_to_scan()
            && let Some(bounds) = range.position.bounds
            && (isolation == Isolation::ReadUncommitted || offsets.start < bounds.stable_end)
        {
            let topic = range.position.topic.clone();
            topics.insert(topic.clone());
            // A Fetch at the end of the log checks the ACL, and seldom returns a record.
            requests.push(PartitionRequest::new(topic, bounds.partition, bounds.end));
        }
    }
    let topics = Vec::from_iter(topics);
    let router = cluster.new_router(&topics, &Query::forward(), &cluster.monitor).await?;
    let mut futures = Vec::new();
    for (leader, requests) in router.group_by_leader(requests) {
        if let Some(leader) = leader {
            futures.push(refusals(
                Attempt::first(&cluster.pool, &cluster.monitor),
                leader,
                requests,
            ));
        }
    }
    let mut by_partition = BTreeMap::new();
    for refusals in join_all(futures).await {
        by_partition.extend(refusals);
    }

    for of_topic in ranges.chunk_by_mut(|a, b| a.has_same_group_and_topic(b)) {
        let fault = of_topic.iter().find_map(|it| {
            by_partition.remove(&(it.position.topic.clone(), it.position.partition))
        });
        for range in of_topic.iter_mut() {
            range.is_done = fault.is_some();
        }
        of_topic[0].fault = fault;
    }
    Ok(())
}

/// Fetches at the offset in each request's `params`, and returns the error of each topic and
/// partition that the leader refuses for lack of an ACL.
async fn refusals(
    attempt: Attempt<'_>,
    leader: Address,
    requests: Vec<PartitionRequest<i64>>,
) -> BTreeMap<(Arc<str>, i32), Error> {
    let parts =
        requests.iter().map(|it| FetchPart { target: &it.target, offset: it.params, max_bytes: 1 });
    let fetch = Fetch {
        isolation: Isolation::ReadUncommitted,
        max_bytes: 1,
        max_wait: Duration::ZERO,
        is_live: false,
        replicas: ReplicaChoice::LeaderOnly,
        parts: parts.collect(),
    };
    let mut refusals = BTreeMap::new();
    let Ok(mut replies) = attempt.call(&leader, &[fetch]).await else { return refusals };
    let Ok(reply) = replies.remove(0) else { return refusals };
    let code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    for (request, part) in requests.iter().zip(reply.parts) {
        if part.is_some_and(|part| part.code == code) {
            let error = request.annotate(code.error()).at_broker(&leader);
            refusals.insert((request.target.topic.clone(), request.target.partition), error);
        }
    }
    refusals
}
