//! Asking leaders where leader epochs end, which shows whether a log has been truncated.

use super::connection::{CallOptions, Connection};
use super::leader_call::{LeaderCall, PartitionRequest};
use super::leader_router::LeaderRouter;
use super::retry::RetryError;
use super::wire::{EpochEndReply, ErrorCode, OffsetForLeaderEpoch};
use crate::engine::Slot;
use crate::error::{ErrorKind, Result};

pub(super) struct EpochParams {
    /// The partition's index within the scan, which is returned with the answer.
    pub(super) slot: Slot,
    /// The leader epoch to ask about.
    pub(super) epoch: i32,
}

/// The greatest leader epoch that is at most the one asked about, and the offset at which it ends.
type EpochEnd = (i32, i64);

/// Finds the end of each requested epoch.
///
/// The answer is `None` if the leader is too old to say, or replies with an error code. Neither
/// case is retried, since the engine has another way to detect truncation.
pub(super) async fn ends(
    router: &LeaderRouter,
    requests: Vec<PartitionRequest<EpochParams>>,
) -> Result<Vec<(Slot, Option<EpochEnd>)>> {
    let calls = router.run_per_leader(requests, || EpochEndsCall { answers: Vec::new() }).await?;
    Ok(calls.into_iter().flat_map(|call| call.answers).collect())
}

struct EpochEndsCall {
    answers: Vec<(Slot, Option<EpochEnd>)>,
}

impl LeaderCall for EpochEndsCall {
    type Params = EpochParams;

    async fn send(
        &mut self,
        requests: &mut Vec<PartitionRequest<EpochParams>>,
        connection: &mut Connection,
        options: CallOptions<'_>,
    ) -> Result<Option<RetryError>> {
        // The request needs the partitions of a topic to be adjacent.
        requests.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        let parts = requests.iter().map(|it| (&it.target, it.params.epoch)).collect();
        let replies = match connection.call(OffsetForLeaderEpoch(parts), options).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => vec![None; requests.len()],
            result => result?,
        };
        for (request, reply) in requests.drain(..).zip(replies) {
            let end = match reply {
                Some(EpochEndReply { code: ErrorCode::NONE, epoch, end_offset })
                    if epoch >= 0 && end_offset >= 0 =>
                {
                    Some((epoch, end_offset))
                }
                _ => None,
            };
            self.answers.push((request.params.slot, end));
        }
        Ok(None)
    }
}
