//! Operations that send requests to particular brokers, such as coordinators.
//!
//! If any request of such an operation fails, the whole operation is retried, since the broker to
//! ask may have changed. Requests for partition leaders go through `leader_router` instead.

use std::sync::Arc;
use std::time::Duration;

use super::address::Address;
use super::connection::CallOptions;
use super::metadata::{describe_topics, fetch_metadata};
use super::pool::ConnectionPool;
use super::retry::{Backoff, RetryError, is_transient, retry};
use super::wire::{MetadataReply, Request, TopicInfo};
use crate::error::Result;
use crate::stats::Monitor;
use crate::system::BoxFuture;

/// Sends the requests of one attempt at an operation, with that attempt's read time-out.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pool: &'a Arc<ConnectionPool>,
    monitor: &'a Monitor,
    read_timeout: Duration,
}

/// Runs `operation` until it succeeds, fails with a fatal error, or has used up the time-out.
pub(super) async fn with_retries<'a, T, F: Future<Output = Result<T, RetryError>> + Send + 'a>(
    pool: &'a Arc<ConnectionPool>,
    monitor: &'a Monitor,
    operation: impl Fn(Attempt<'a>) -> F + Send,
) -> Result<T> {
    struct RetryState<'a, O> {
        first: Attempt<'a>,
        operation: O,
    }

    let state = RetryState { first: Attempt::first(pool, monitor), operation };
    retry(pool.config.timeout, monitor, state, |state, backoff| {
        let attempt = Attempt { read_timeout: backoff.read_timeout(), ..state.first };
        Box::pin((state.operation)(attempt))
    })
    .await
}

/// Describes the named topics in that order, or all topics if `names` is `None`.
///
/// The future is boxed, so that a program holds only one copy of its code.
pub(super) fn describe_topics_with_retries<'a>(
    pool: &'a Arc<ConnectionPool>,
    names: Option<&'a [Arc<str>]>,
    monitor: &'a Monitor,
) -> BoxFuture<'a, Result<Vec<Arc<TopicInfo>>>> {
    Box::pin(with_retries(pool, monitor, move |attempt| {
        describe_topics(pool, names, attempt.options())
    }))
}

impl<'a> Attempt<'a> {
    /// The first attempt at an operation. An operation that is never retried calls this in place of
    /// [`with_retries`].
    pub(super) fn first(pool: &'a Arc<ConnectionPool>, monitor: &'a Monitor) -> Self {
        Self { pool, monitor, read_timeout: Backoff::new(pool.config.timeout).read_timeout() }
    }

    pub(super) fn options(self) -> CallOptions<'a> {
        self.pool.call_options(self.read_timeout, self.monitor)
    }

    /// Asks any broker for the brokers that are up, and for the metadata of `topics`, which the
    /// reply sorts by name. With no topics, the reply has only the brokers.
    pub(super) async fn metadata(self, topics: &[Arc<str>]) -> Result<MetadataReply, RetryError> {
        fetch_metadata(self.pool, Some(topics), self.options()).await
    }

    /// Sends the requests to `broker` in one round trip, and returns the replies in their order.
    pub(super) async fn call<R: Request>(
        self,
        broker: &Address,
        requests: &[R],
    ) -> Result<Vec<R::Reply>> {
        let Some(first) = requests.first() else { return Ok(Vec::new()) };
        let options = self.options();
        let mut pooled = self.pool.acquire(broker, options).await?;
        // `best` fails if the broker supports no usable version of the request.
        if let Err(too_old) = pooled.connection.versions.best(first) {
            // Nothing has been sent, so the connection is still usable.
            self.pool.release(pooled);
            return Err(too_old.at_broker(broker));
        }
        match pooled.connection.pipeline(requests, options).await {
            Ok(replies) => {
                self.pool.release(pooled);
                Ok(replies)
            }
            Err(error) => {
                if is_transient(&error) {
                    self.pool.close_idle(broker);
                }
                Err(error.at_broker(broker))
            }
        }
    }
}
