//! Questions for particular brokers, such as coordinators, that are asked again whole if any part
//! fails.

use std::sync::Arc;
use std::time::Duration;

use super::address::Address;
use super::connection::Terms;
use super::metadata::{describe_once, survey};
use super::pool::Pool;
use super::retry::{Backoff, RetryError, is_transient, retry};
use super::session::all;
use super::wire::{Code, Request, TopicInfo};
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::stats::Monitor;
use crate::system::BoxFuture;

/// One attempt's way to the brokers.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pool: &'a Arc<Pool>,
    monitor: &'a Monitor,
    stall: Duration,
}

/// Makes attempts until one succeeds, or patience runs out.
pub(super) async fn with_retries<'a, T, F: Future<Output = Result<T, RetryError>> + Send + 'a>(
    pool: &'a Arc<Pool>,
    monitor: &'a Monitor,
    attempt: impl Fn(Caller<'a>) -> F + Send,
) -> Result<T> {
    let state = (Caller::once(pool, monitor), attempt);
    retry(pool.config.timeout, monitor, state, |(caller, attempt), backoff| {
        Box::pin(attempt(Caller { stall: backoff.stall(), ..*caller }))
    })
    .await
}

/// The named topics in that order, or all. Boxed, so that a program holds one copy.
pub(super) fn describe<'a>(
    pool: &'a Arc<Pool>,
    names: Option<&'a [Arc<str>]>,
    monitor: &'a Monitor,
) -> BoxFuture<'a, Result<Vec<Arc<TopicInfo>>>> {
    Box::pin(with_retries(pool, monitor, move |caller| describe_once(pool, names, caller.terms())))
}

/// Runs them side by side, and gives their outputs in order.
pub(super) async fn together<T: Send>(
    futures: impl IntoIterator<Item = impl Future<Output = T> + Send>,
) -> Vec<T> {
    let futures = Vec::from_iter(futures);
    let mut outputs: Vec<_> = futures.iter().map(|_| None).collect();
    let runs = futures.into_iter().zip(&mut outputs).map(|(future, output)| {
        Box::pin(async move {
            *output = Some(future.await);
            Ok(())
        }) as _
    });
    let _ = all(runs.collect()).await;
    outputs.into_iter().flatten().collect()
}

impl<'a> Caller<'a> {
    /// For a question that is not asked again.
    pub(super) fn once(pool: &'a Arc<Pool>, monitor: &'a Monitor) -> Self {
        Self { pool, monitor, stall: Backoff::new(pool.config.timeout).stall() }
    }

    pub(super) fn terms(self) -> Terms<'a> {
        self.pool.terms(self.stall, self.monitor)
    }

    /// The brokers that are up, and what the cluster says of these topics, by name.
    pub(super) async fn survey(
        self,
        topics: &[Arc<str>],
    ) -> Result<(Vec<Address>, Vec<(Code, Arc<TopicInfo>)>), RetryError> {
        let topics = survey(self.pool, Some(topics), self.terms()).await?;
        Ok((lock(&self.pool.brokers).clone(), topics))
    }

    /// The requests share a round trip.
    pub(super) async fn call<R: Request>(
        self,
        broker: &Address,
        requests: &[R],
    ) -> Result<Vec<R::Reply>, Error> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let terms = self.terms();
        let mut lease = self.pool.lease(broker, terms).await?;
        let replies = match lease.connection.versions.best(&requests[0]) {
            Ok(_) => lease.connection.pipeline(requests, terms).await.map_err(|error| {
                if is_transient(&error) {
                    self.pool.forget(broker);
                }
                error.at_broker(broker)
            })?,
            Err(too_old) => {
                self.pool.give_back(lease);
                return Err(too_old.at_broker(broker));
            }
        };
        self.pool.give_back(lease);
        Ok(replies)
    }
}
