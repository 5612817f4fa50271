//! Asking leaders where partitions start and end, with the ListOffsets request.

use std::sync::Mutex;

use super::connection::{CallOptions, Connection};
use super::leader_call::{LeaderCall, PartitionRequest, take_answered};
use super::leader_router::LeaderRouter;
use super::retry::RetryError;
use super::wire::{EARLIEST, ErrorCode, LATEST, ListOffsets, OffsetReply, PartitionTarget};
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;
use crate::query::Isolation::{self, ReadCommitted, ReadUncommitted};

/// Fetches the bounds of each requested partition, in no particular order.
///
/// A request's `params` is only a label, which is returned with that partition's bounds.
pub(super) async fn bounds<L: Send + Sync>(
    router: &LeaderRouter,
    requests: Vec<PartitionRequest<L>>,
) -> Result<Vec<(L, Bounds)>> {
    let all = Mutex::new(Vec::new());
    each_bounds(router, requests, &|request, bounds| lock(&all).push((request.params, bounds)))
        .await?;
    Ok(std::mem::take(&mut lock(&all)))
}

/// Gives `take` the bounds of each requested partition, as soon as its leader has answered for it.
pub(super) async fn each_bounds<L: Send + Sync>(
    router: &LeaderRouter,
    requests: Vec<PartitionRequest<L>>,
    take: &TakeBounds<'_, L>,
) -> Result<()> {
    router.run_per_leader(requests, || BoundsCall { router, take }).await.map(drop)
}

/// Looks up `N` timestamps in each partition of `targets`, with `N` requests in one round trip.
///
/// The broker serves the requests in order, and request `n` uses `isolations[n]`. The result has
/// the `N` offsets of each target, where -1 means that the broker found none for that timestamp.
pub(super) async fn list_offsets<const N: usize>(
    connection: &mut Connection,
    isolations: [Isolation; N],
    targets: &[(&PartitionTarget, [i64; N])],
    options: CallOptions<'_>,
) -> Result<Vec<Result<[i64; N], RetryError>>> {
    let requests: [_; N] = std::array::from_fn(|n| ListOffsets {
        isolation: isolations[n],
        parts: targets.iter().map(|&(target, times)| (target, times[n])).collect(),
    });
    let replies = connection.pipeline(&requests, options).await?;
    let offsets_of_target = |index: usize| {
        let (_, times) = targets[index];
        let mut offsets = [0; N];
        for n in 0..N {
            offsets[n] = check_offset(times[n], replies[n][index])?;
        }
        Ok(offsets)
    };
    Ok((0..targets.len()).map(offsets_of_target).collect())
}

/// Interprets one partition's reply to a look-up of `time`. A look-up of a log's start or end must
/// give an offset. Any other may give -1, for none.
fn check_offset(time: i64, reply: Option<OffsetReply>) -> Result<i64, RetryError> {
    let missing = || {
        let message = "the broker's reply has no offset for it";
        RetryError::Retriable(Error::new(ErrorKind::Protocol, message))
    };
    let OffsetReply { code, offset } = reply.ok_or_else(missing)?;
    match code {
        ErrorCode::NONE if offset < 0 && [LATEST, EARLIEST].contains(&time) => Err(missing()),
        ErrorCode::NONE => Ok(offset),
        ErrorCode::UNSUPPORTED_FOR_FORMAT if time >= 0 => Ok(-1),
        code => Err(code.into()),
    }
}

type TakeBounds<'a, L> = dyn Fn(PartitionRequest<L>, Bounds) + Sync + 'a;

struct BoundsCall<'a, L> {
    router: &'a LeaderRouter,
    take: &'a TakeBounds<'a, L>,
}

impl<L: Send + Sync> LeaderCall for BoundsCall<'_, L> {
    type Params = L;

    async fn send(
        &mut self,
        requests: &mut Vec<PartitionRequest<L>>,
        connection: &mut Connection,
        options: CallOptions<'_>,
    ) -> Result<Option<RetryError>> {
        // ListOffsets needs the partitions of a topic to be adjacent.
        requests.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        // The start is sampled before the end. In the other order, a key could be written again
        // past the sampled end and lose its old record to retention, and so have no record in the
        // range. The end is sampled before the stable end, since otherwise a busy topic would seem
        // to have offsets that an open transaction hides.
        let times = [EARLIEST, LATEST, LATEST];
        let isolations = [ReadUncommitted, ReadUncommitted, ReadCommitted];
        let targets = Vec::from_iter(requests.iter().map(|request| (&request.target, times)));
        let results = list_offsets(connection, isolations, &targets, options).await?;
        // Under ZooKeeper, a leader can crash, lose records and come back with the same epoch. The
        // epoch then proves nothing about the log, so it is reported as unknown.
        if connection.versions.uses_zookeeper() {
            for request in requests.iter_mut() {
                request.target.leader_epoch = -1;
            }
        }
        Ok(take_answered(requests, results, |request, [start, end, stable_end]| {
            let target = &request.target;
            self.router.partition_cache.update(target, |facts| facts.starts_at_zero = start == 0);
            // This epoch is current, since the broker checked the request's epoch against its own.
            let leader_epoch = Some(target.leader_epoch).filter(|&epoch| epoch >= 0);
            let bounds = Bounds::new(target.partition, start, stable_end, end);
            let bounds = Bounds { leader: target.leader, leader_epoch, ..bounds };
            (self.take)(request, bounds);
        }))
    }
}
