//! A handle on a cluster.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::builder::ClientBuilder;
use super::config::Config;
use super::connection::Terms;
use super::metadata::describe;
use super::pool::Pool;
use super::retry::{Patience, Setback};
use super::run::Run;
use super::scan::{Fold, Scan};
use super::security::BoxFuture;
use super::session::Session;
use super::topic::Topic;
use crate::driver::Buffers;
use crate::engine::sink::{self, Reducer};
use crate::error::{ErrorKind, Result};
use crate::query::Query;
use crate::stats::{Monitor, Stats};

/// How often a bootstrap broker may take a connection and then drop it.
const CONNECT_ATTEMPTS: u32 = 4;

/// A read-only client of one cluster. It joins no group, commits nothing and creates no topic.
///
/// Clones share their connections, and any number of scans can run at once. It has no task of its
/// own: it does nothing between calls, and closes its sockets when its last clone is dropped.
///
/// Dropping the future of any of its methods, or of a [`Topic`]'s, stops that work and harms
/// nothing.
///
/// ```no_run
/// # async fn example() -> kseek::Result<()> {
/// let client = kseek::Client::builder(["localhost:9092"]).connect().await?;
/// let orders = client.topic("orders").await?;
/// match orders.latest("order_10086").await?.record() {
///     Some(record) if record.is_tombstone() => println!("deleted"),
///     Some(record) => println!("{:?}", record.value()),
///     None => println!("absent"),
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    pool: Arc<Pool>,
    pub(super) monitor: Monitor,
}

impl Client {
    /// Starts to set up a client with these bootstrap addresses: each is `host:port`, a host whose
    /// port is 9092, or several of those with commas between.
    pub fn builder(brokers: impl IntoIterator<Item = impl AsRef<str>>) -> ClientBuilder {
        ClientBuilder::new(brokers.into_iter().map(|broker| broker.as_ref().to_owned()).collect())
    }

    /// The topic of this name.
    ///
    /// # Errors
    ///
    /// If there is none, if the user may not see it, or if the cluster does not answer.
    pub async fn topic(&self, name: &str) -> Result<Topic> {
        Ok(self.topics([name]).await?.remove(0))
    }

    /// The topics of these names, in that order, with one request.
    ///
    /// # Errors
    ///
    /// As for [`topic`](Self::topic).
    pub async fn topics(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Topic>> {
        let names: Vec<_> = names.into_iter().map(|name| name.as_ref().into()).collect();
        self.describe(Some(&names)).await
    }

    /// Every topic that the user may see, by name.
    ///
    /// # Errors
    ///
    /// If the cluster does not answer.
    pub async fn list_topics(&self) -> Result<Vec<Topic>> {
        self.describe(None).await
    }

    /// Runs a query over several topics, whose partitions join one merge.
    pub fn scan(&self, topics: &[Topic], query: Query) -> Scan {
        Scan(Run::new(self, topics, query, sink::records()))
    }

    /// Folds a query's matches over several topics. See [`Topic::fold`].
    pub fn fold<A: 'static>(&self, topics: &[Topic], query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(Run::new(self, topics, query, sink::fold(reducer)))
    }

    /// All that this client and its clones have done, handshakes included.
    pub fn stats(&self) -> Stats {
        self.monitor.stats()
    }

    /// Boxed, or each caller's crate would compile its own copy of all that this awaits.
    pub(super) fn connect(config: Config) -> BoxFuture<'static, Result<Self>> {
        Box::pin(Self::open(config))
    }

    /// An address that refuses the connection is most likely wrong, so that is not waited out.
    async fn open(config: Config) -> Result<Self> {
        let mut patience = Patience::new(config.timeout);
        let client = Self { pool: Arc::new(Pool::new(config)), monitor: Monitor::new() };
        for attempt in 1.. {
            let terms = Terms {
                stall: patience.stall(),
                monitor: &client.monitor,
                buffers: &Buffers::default(),
            };
            let began = tokio::time::Instant::now();
            let setback = match client.pool.lease_any(terms).await {
                Ok(lease) => {
                    client.pool.give_back(lease);
                    break;
                }
                Err(error) if attempt == CONNECT_ATTEMPTS => Setback::Final(error),
                Err(error)
                    if error.kind() == ErrorKind::Unreachable && began.elapsed() < terms.stall =>
                {
                    Setback::Final(error)
                }
                Err(error) => error.into(),
            };
            patience.bear(setback, &client.monitor).await?;
        }
        Ok(client)
    }

    /// A session on what is now known of the topics, which may have gained partitions.
    pub(super) async fn session(
        &self,
        topics: &[Topic],
        partitions: Option<&BTreeSet<i32>>,
        monitor: Monitor,
    ) -> Result<Arc<Session>> {
        let known = topics
            .iter()
            .map(|topic| topic.take_fresh_info(self, partitions))
            .collect::<Option<Vec<_>>>();
        let infos = match known {
            Some(infos) => infos,
            None => {
                let names: BTreeSet<_> = topics.iter().map(|topic| topic.name().into()).collect();
                describe(&self.pool, Some(&Vec::from_iter(names)), &monitor).await?
            }
        };
        Ok(Session::new(self.pool.clone(), &infos, monitor))
    }

    /// How far away the cluster is: the least time that any reply has taken.
    pub(super) fn round_trip(&self) -> Duration {
        self.pool.round_trip()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pool, &other.pool)
    }

    async fn describe(&self, names: Option<&[Arc<str>]>) -> Result<Vec<Topic>> {
        let infos = describe(&self.pool, names, &self.monitor).await?;
        Ok(infos.into_iter().map(|info| Topic::new(self.clone(), info)).collect())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bootstrap: Vec<_> =
            self.pool.config.bootstrap.iter().map(ToString::to_string).collect();
        f.debug_struct("Client").field("bootstrap", &bootstrap).finish_non_exhaustive()
    }
}
