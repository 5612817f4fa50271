//! A client's connections. Each serves one caller at a time, as the broker would have it anyway.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::address::Address;
use super::config::Config;
use super::connection::{Connection, Terms};
use super::handshake::{self, Failure};
use super::retry::{is_transient, joined};
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::stats::{Counter, Monitor};
use crate::system::Buffers;
use crate::trace::event;

/// The connections in use to one broker, by all of a client's scans together.
const CONNECTIONS_PER_BROKER: usize = 32;

/// How long one address has to answer before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(200);

/// The pause between logins to a broker that has refused one for coming too soon. Amazon MSK counts
/// them by the second.
const LOGIN_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    pub(super) config: Config,
    buffers: Buffers,
    /// The one used last is last.
    idle: Mutex<Vec<Connection>>,
    given_back: Notify,
    permits: Mutex<HashMap<Address, Arc<Semaphore>>>,
    /// For each broker that has been crowded, when the next login may be tried.
    next_logins: Mutex<HashMap<Address, Instant>>,
    round_trip: Mutex<Duration>,
    /// How many replies have brought records.
    pub(super) deliveries: AtomicU64,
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
        let (buffers, idle, given_back, permits, next_logins, deliveries, brokers) =
            Default::default();
        let round_trip = Mutex::new(Duration::MAX);
        Self {
            config,
            buffers,
            idle,
            given_back,
            permits,
            next_logins,
            round_trip,
            deliveries,
            brokers,
        }
    }

    pub(super) fn terms<'a>(&'a self, stall: Duration, monitor: &'a Monitor) -> Terms<'a> {
        Terms { stall, monitor, buffers: &self.buffers }
    }

    pub(super) async fn lease(&self, address: &Address, terms: Terms<'_>) -> Result<Lease> {
        let new = || Arc::new(Semaphore::new(CONNECTIONS_PER_BROKER));
        let permits = lock(&self.permits).entry(address.clone()).or_insert_with(new).clone();
        let _permit = permits.acquire_owned().await.expect("it is never closed");
        let connection = self.obtain(address, terms).await.map_err(|it| it.at_broker(address))?;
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
        let mut round_trip = lock(&self.round_trip);
        *round_trip = lease.connection.round_trip.min(*round_trip);
        lock(&self.idle).push(lease.connection);
        self.given_back.notify_waiters();
    }

    /// The least on any connection, since a first reply also waits for TLS and a login for its check.
    pub(super) fn round_trip(&self) -> Duration {
        *lock(&self.round_trip)
    }

    /// Closes the idle connections to a broker that has failed, since they will fail too.
    pub(super) fn forget(&self, address: &Address) {
        lock(&self.idle).retain(|connection| !connection.endpoint.serves(&self.config, address));
    }

    /// An idle connection or a new one. At a crowded broker, whichever can be had first.
    async fn obtain(&self, address: &Address, terms: Terms<'_>) -> Result<Connection> {
        let deadline = Instant::now() + terms.stall;
        loop {
            let given_back = self.given_back.notified();
            if let Some(connection) = self.take_idle(address) {
                return Ok(connection);
            }
            match self.take_turn(address) {
                Ok(()) => match handshake::open(&self.config, address, terms).await {
                    Ok(connection) => {
                        event!(DEBUG, broker = %address, "connected");
                        terms.monitor.count(Counter::Connections, 1);
                        return Ok(connection);
                    }
                    Err(Failure::Stale(error) | Failure::Other(error)) => return Err(error),
                    Err(Failure::Crowded) => {
                        terms.monitor.count(Counter::Retries, 1);
                        lock(&self.next_logins)
                            .insert(address.clone(), Instant::now() + LOGIN_PAUSE);
                    }
                },
                Err(_) if Instant::now() >= deadline => return Err(handshake::crowded()),
                Err(turn) => _ = timeout_at(turn.min(deadline), given_back).await,
            }
        }
    }

    /// Claims the right to log in now, or says when to ask again.
    fn take_turn(&self, address: &Address) -> Result<(), Instant> {
        match lock(&self.next_logins).get_mut(address) {
            Some(&mut next) if Instant::now() < next => return Err(next),
            Some(next) => *next = Instant::now() + LOGIN_PAUSE,
            None => {}
        }
        Ok(())
    }

    async fn enter_race(
        self: Arc<Self>,
        address: Address,
        stall: Duration,
        monitor: Monitor,
    ) -> Result<Lease> {
        self.lease(&address, self.terms(stall, &monitor)).await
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
