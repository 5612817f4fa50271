//! A client's connections. Each serves one caller at a time, as the broker would have it anyway.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::builder::Config;
use super::connection::{Connection, Terms};
use super::handshake;
use super::retry::{is_transient, joined};
use crate::driver::Buffers;
use crate::error::{Error, Result};
use crate::stats::{Monitor, lock};

/// The connections in use to one broker, by all of a client's scans together.
const CONNECTIONS_PER_BROKER: usize = 32;

/// How long one address has to answer before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(200);

pub(super) struct Pool {
    pub(super) config: Config,
    /// The one used last is last.
    idle: Mutex<Vec<Connection>>,
    permits: Mutex<HashMap<Address, Arc<Semaphore>>>,
    /// The brokers that the cluster last advertised.
    pub(super) brokers: Mutex<Vec<Address>>,
}

/// A connection that is closed when dropped, unless it is [given back](Pool::give_back).
pub(super) struct Lease {
    pub(super) connection: Connection,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub(super) fn new(config: Config) -> Self {
        let (idle, permits, brokers) = Default::default();
        Self { config, idle, permits, brokers }
    }

    pub(super) async fn lease(&self, address: &Address, terms: Terms<'_>) -> Result<Lease> {
        let new = || Arc::new(Semaphore::new(CONNECTIONS_PER_BROKER));
        let permits = lock(&self.permits).entry(address.clone()).or_insert_with(new).clone();
        let _permit = permits.acquire_owned().await.expect("it is never closed");
        let connection = match self.take_idle(address) {
            Some(connection) => connection,
            None => handshake::open(&self.config, address, terms)
                .await
                .map_err(|it| it.at_broker(address))?,
        };
        Ok(Lease { connection, _permit })
    }

    /// A connection to any broker: an idle one, or else the first that a race opens.
    pub(super) async fn lease_any(self: &Arc<Self>, terms: Terms<'_>) -> Result<Lease> {
        let idle = lock(&self.idle).last().map(|connection| connection.endpoint.address.clone());
        if let Some(address) = idle {
            return self.lease(&address, terms).await;
        }
        let mut addresses = self.config.bootstrap.clone();
        addresses.extend(
            lock(&self.brokers).iter().filter(|it| !self.config.bootstrap.contains(it)).cloned(),
        );
        if let [only] = &addresses[..] {
            return self.lease(only, terms).await;
        }

        let (mut waiting, mut race, mut failures) =
            (addresses.into_iter(), JoinSet::new(), Vec::new());
        loop {
            if let Some(address) = waiting.next() {
                race.spawn(self.clone().enter_race(address, terms.stall, terms.monitor.clone()));
            }
            let outcome = match waiting.len() {
                0 => race.join_next().await,
                _ => match timeout(HEAD_START, race.join_next()).await {
                    Ok(outcome) => outcome,
                    Err(_) => continue,
                },
            };
            match outcome.map(joined) {
                Some(Ok(lease)) => return Ok(lease),
                Some(Err(error)) => failures.push(error),
                None => return Err(most_telling(failures)),
            }
        }
    }

    pub(super) fn give_back(&self, lease: Lease) {
        lock(&self.idle).push(lease.connection);
    }

    /// Closes the idle connections to a broker that has failed, since they will fail too.
    pub(super) fn forget(&self, address: &Address) {
        lock(&self.idle).retain(|connection| !connection.endpoint.serves(&self.config, address));
    }

    async fn enter_race(
        self: Arc<Self>,
        address: Address,
        stall: Duration,
        monitor: Monitor,
    ) -> Result<Lease> {
        self.lease(&address, Terms { stall, monitor: &monitor, buffers: &Buffers::default() }).await
    }

    fn take_idle(&self, address: &Address) -> Option<Connection> {
        let mut idle = lock(&self.idle);
        idle.retain(|connection| connection.expiry.is_none_or(|expiry| Instant::now() < expiry));
        let at = idle
            .iter()
            .rposition(|connection| connection.endpoint.serves(&self.config, address))?;
        Some(idle.remove(at))
    }
}

/// A refusal says more than a dead address does. The other failures are named after it.
fn most_telling(mut failures: Vec<Error>) -> Error {
    let first =
        failures.remove(failures.iter().position(|error| !is_transient(error)).unwrap_or(0));
    let message = failures
        .iter()
        .take(4)
        .fold(first.message().to_owned(), |all, next| format!("{all}; {next}"));
    let kind = first.kind();
    first.reworded(kind, message)
}
