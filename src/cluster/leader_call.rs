//! The trait for requests that go to partition leaders, such as Fetch and ListOffsets.
//!
//! A [`LeaderCall`] sends one kind of request on a connection that it is given. Choosing the
//! broker, and retrying when a leader moves, is the work of `leader_router`.

use std::sync::Arc;

use super::connection::{CallOptions, Connection};
use super::retry::RetryError;
use super::wire::PartitionTarget;
use crate::error::{Error, Result};

/// What is to be asked about one partition. The partitions that have the same leader share one
/// Kafka request.
pub(super) struct PartitionRequest<P> {
    pub(super) target: PartitionTarget,
    /// What the kind of request needs for this partition, such as a timestamp to look up.
    pub(super) params: P,
}

/// Sends one kind of request to one leader, and keeps or delivers the answers.
pub(super) trait LeaderCall: Send {
    type Params: Send + Sync;

    /// Sends `requests`, and removes from the list those that the leader answers.
    ///
    /// `Ok(None)` means that all were answered. `Ok(Some(error))` says why the leader did not
    /// answer those that remain; the connection is still usable. `Err` means that the call as a
    /// whole failed, and the connection must be closed.
    fn send(
        &mut self,
        requests: &mut Vec<PartitionRequest<Self::Params>>,
        connection: &mut Connection,
        options: CallOptions<'_>,
    ) -> impl Future<Output = Result<Option<RetryError>>> + Send;
}

impl<P> PartitionRequest<P> {
    /// The topic id, the leader and its epoch are filled in when the request is routed to a leader.
    pub(super) fn new(topic: Arc<str>, partition: i32, params: P) -> Self {
        let target =
            PartitionTarget { topic, topic_id: None, partition, leader: None, leader_epoch: -1 };
        Self { target, params }
    }

    /// Adds this request's topic and partition to an error.
    pub(super) fn annotate(&self, error: Error) -> Error {
        error.at_partition(&self.target.topic, self.target.partition)
    }
}

/// Moves each request whose result is `Ok` to `on_answer`, and leaves the others in `requests`.
///
/// `results` is in the order of `requests`. This returns the first fatal error, or else the last
/// retriable one, or `None` if all were answered.
pub(super) fn take_answered<P, A>(
    requests: &mut Vec<PartitionRequest<P>>,
    results: impl IntoIterator<Item = Result<A, RetryError>>,
    mut on_answer: impl FnMut(PartitionRequest<P>, A),
) -> Option<RetryError> {
    let mut most_severe = None;
    for (request, result) in std::mem::take(requests).into_iter().zip(results) {
        match result {
            Ok(answer) => on_answer(request, answer),
            Err(failure) => {
                failure.map(|error| request.annotate(error)).merge_into(&mut most_severe);
                requests.push(request);
            }
        }
    }
    most_severe
}
