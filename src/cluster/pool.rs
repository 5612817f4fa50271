//! The pool of connections that all of a client's scans share.
//!
//! A connection is used by one task at a time. Sharing it would gain nothing, since a broker serves
//! the requests on a connection one after another.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::address::Address;
use super::config::ConnectionConfig;
use super::connection::{CallOptions, Connection};
use super::handshake::{self, HandshakeError};
use super::retry::is_transient;
use super::tasks::task_result;
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::stats::{Counter, Monitor};
use crate::system::Buffers;
use crate::trace::event;

/// The most connections to one broker that may be in use, by all of a client's scans together.
const CONNECTIONS_PER_BROKER: usize = 32;

/// Worker threads read from at most this many of those. If they could hold them all, a filter that
/// looks a key up would wait for a connection that only its own thread can release.
pub(super) const WORKER_CONNECTIONS_PER_BROKER: usize = CONNECTIONS_PER_BROKER - 4;

/// How long one address has to answer before the next is tried concurrently.
const HEAD_START: Duration = Duration::from_millis(200);

/// The pause between logins to a broker that has refused one for coming too soon. Amazon MSK counts
/// logins by the second.
const LOGIN_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct ConnectionPool {
    pub(super) config: ConnectionConfig,
    /// Reusable buffers for replies.
    buffers: Buffers,
    /// The connections that are not in use, with the most recently used one last.
    idle: Mutex<Vec<Connection>>,
    /// Notified whenever a connection becomes idle.
    released: Notify,
    /// For each broker, the semaphore that enforces [`CONNECTIONS_PER_BROKER`].
    permits: Mutex<HashMap<Address, Arc<Semaphore>>>,
    /// For each broker that has limited the rate of logins, when the next login may be tried.
    next_login_times: Mutex<HashMap<Address, Instant>>,
    min_round_trip: Mutex<Duration>,
    /// How many Fetch replies have held records, which shows whether a quota lets any through.
    pub(super) replies_with_records: AtomicU64,
    /// The brokers that the cluster last advertised.
    pub(super) brokers: Mutex<Vec<Address>>,
}

/// A connection that is in use. It is closed when dropped, unless it is
/// [released](ConnectionPool::release).
pub(super) struct PooledConnection {
    pub(super) connection: Connection,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionPool {
    pub(super) fn new(config: ConnectionConfig) -> Self {
        Self {
            config,
            buffers: Buffers::default(),
            idle: Mutex::default(),
            released: Notify::new(),
            permits: Mutex::default(),
            next_login_times: Mutex::default(),
            min_round_trip: Mutex::new(Duration::MAX),
            replies_with_records: AtomicU64::new(0),
            brokers: Mutex::default(),
        }
    }

    pub(super) fn call_options<'a>(
        &'a self,
        read_timeout: Duration,
        monitor: &'a Monitor,
    ) -> CallOptions<'a> {
        CallOptions { read_timeout, monitor, buffers: &self.buffers }
    }

    /// A connection to the broker at `address`. This waits while too many are in use.
    pub(super) async fn acquire(
        &self,
        address: &Address,
        options: CallOptions<'_>,
    ) -> Result<PooledConnection> {
        let new_semaphore = || Arc::new(Semaphore::new(CONNECTIONS_PER_BROKER));
        let permits =
            lock(&self.permits).entry(address.clone()).or_insert_with(new_semaphore).clone();
        let _permit = permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        let mut connection =
            self.take_or_open(address, options).await.map_err(|it| it.at_broker(address))?;
        let in_use = CONNECTIONS_PER_BROKER - permits.available_permits();
        connection.may_go_to_worker = in_use <= WORKER_CONNECTIONS_PER_BROKER;
        Ok(PooledConnection { connection, _permit })
    }

    /// A connection to any broker. If none is idle, the bootstrap and advertised addresses are
    /// tried concurrently, each [`HEAD_START`] after the one before, and the first to connect wins.
    pub(super) async fn acquire_any(
        self: &Arc<Self>,
        options: CallOptions<'_>,
    ) -> Result<PooledConnection> {
        let idle = lock(&self.idle).last().map(|connection| connection.endpoint.address.clone());
        if let Some(address) = idle {
            return self.acquire(&address, options).await;
        }
        let mut addresses = self.config.bootstrap.clone();
        addresses.extend(
            lock(&self.brokers).iter().filter(|it| !self.config.bootstrap.contains(it)).cloned(),
        );
        if let [only] = &addresses[..] {
            return self.acquire(only, options).await;
        }

        let mut untried = addresses.into_iter();
        let mut race = JoinSet::new();
        let mut failures = Vec::new();
        loop {
            if let Some(address) = untried.next() {
                race.spawn(self.clone().acquire_in_task(
                    address,
                    options.read_timeout,
                    options.monitor.clone(),
                ));
            }
            // While addresses remain, the wait ends after the head start, so that the next is
            // tried.
            let outcome = match untried.len() {
                0 => race.join_next().await,
                _ => match timeout(HEAD_START, race.join_next()).await {
                    Ok(outcome) => outcome,
                    Err(_) => continue,
                },
            };
            match outcome.map(task_result) {
                Some(Ok(pooled)) => return Ok(pooled),
                Some(Err(error)) => failures.push(error),
                None => return Err(combine_errors(failures)),
            }
        }
    }

    /// Returns a connection to the pool. It must have no reply outstanding.
    pub(super) fn release(&self, pooled: PooledConnection) {
        let mut min_round_trip = lock(&self.min_round_trip);
        *min_round_trip = pooled.connection.min_round_trip.min(*min_round_trip);
        lock(&self.idle).push(pooled.connection);
        self.released.notify_waiters();
    }

    /// The shortest round trip on any connection. The minimum best estimates the network's latency,
    /// since some replies also wait for TLS or for a login to be checked.
    pub(super) fn min_round_trip(&self) -> Duration {
        *lock(&self.min_round_trip)
    }

    /// Closes the idle connections to a broker that has failed, since they will fail too.
    pub(super) fn close_idle(&self, address: &Address) {
        lock(&self.idle).retain(|connection| !connection.endpoint.serves(&self.config, address));
    }

    /// Takes an idle connection or opens a new one. If the broker limits the rate of logins, this
    /// waits until a connection is released or the next login is allowed.
    async fn take_or_open(
        &self,
        address: &Address,
        options: CallOptions<'_>,
    ) -> Result<Connection> {
        let deadline = Instant::now() + options.read_timeout;
        loop {
            // This is created before `take_idle` looks, so that a release in between is not missed.
            let released = self.released.notified();
            if let Some(connection) = self.take_idle(address) {
                return Ok(connection);
            }
            match self.claim_login(address) {
                Ok(()) => match handshake::open(&self.config, address, options).await {
                    Ok(connection) => {
                        event!(DEBUG, broker = %address, "connected");
                        options.monitor.count(Counter::Connections, 1);
                        return Ok(connection);
                    }
                    Err(HandshakeError::StaleCredentials(error) | HandshakeError::Other(error)) => {
                        return Err(error);
                    }
                    Err(HandshakeError::RateLimited) => {
                        options.monitor.count(Counter::Retries, 1);
                        lock(&self.next_login_times)
                            .insert(address.clone(), Instant::now() + LOGIN_PAUSE);
                    }
                },
                Err(_) if Instant::now() >= deadline => return Err(handshake::rate_limit_error()),
                Err(next_login) => _ = timeout_at(next_login.min(deadline), released).await,
            }
        }
    }

    /// Claims the right to log in now. A broker that has limited the rate of logins gets one login
    /// in each [`LOGIN_PAUSE`], and `Err` holds the time at which the next is allowed.
    fn claim_login(&self, address: &Address) -> Result<(), Instant> {
        match lock(&self.next_login_times).get_mut(address) {
            Some(&mut next) if Instant::now() < next => return Err(next),
            Some(next) => *next = Instant::now() + LOGIN_PAUSE,
            None => {}
        }
        Ok(())
    }

    /// Like [`acquire`](Self::acquire), but owns its arguments so that it can be spawned.
    async fn acquire_in_task(
        self: Arc<Self>,
        address: Address,
        read_timeout: Duration,
        monitor: Monitor,
    ) -> Result<PooledConnection> {
        self.acquire(&address, self.call_options(read_timeout, &monitor)).await
    }

    /// Takes the most recently used idle connection to `address`, after closing every idle
    /// connection whose SASL session is about to expire.
    fn take_idle(&self, address: &Address) -> Option<Connection> {
        let mut idle = lock(&self.idle);
        idle.retain(|connection| connection.expiry.is_none_or(|expiry| Instant::now() < expiry));
        let index = idle
            .iter()
            .rposition(|connection| connection.endpoint.serves(&self.config, address))?;
        Some(idle.remove(index))
    }
}

/// Combines the failures of one or more addresses into one error. A refusal, such as a failed
/// login, comes first, since it says more than a dead address does. Up to four other messages
/// follow it.
fn combine_errors(mut failures: Vec<Error>) -> Error {
    let first =
        failures.remove(failures.iter().position(|error| !is_transient(error)).unwrap_or(0));
    let message = failures
        .iter()
        .take(4)
        .fold(first.message().to_owned(), |all, next| format!("{all}; {next}"));
    let kind = first.kind();
    first.reworded(kind, message)
}
