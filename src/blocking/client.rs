//! A client with a runtime of its own.

use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::source::Source;
use crate::cluster::{self, ClientBuilder};
use crate::error::{Error, ErrorKind, Result};
use crate::group::{Group, GroupQuery};
use crate::source::{Executor, block_on};

/// A [`Client`](crate::Client) for a program with no async runtime. It dereferences to a
/// [`Source`], which has the methods that open topics and run queries.
///
/// Any number of threads can use it at once. It has no background thread for the network, so
/// requests make progress only while some thread is waiting in a call.
///
/// ```no_run
/// # fn main() -> kseek::Result<()> {
/// let client = kseek::Client::builder(["localhost:9092"]).connect_blocking()?;
/// println!("{:?}", client.topic("orders")?.latest("order_10086")?.record());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    inner: cluster::Client,
    source: Source,
}

impl ClientBuilder {
    /// As [`connect`](Self::connect), for a program with no runtime.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or if no bootstrap broker can be used.
    pub fn connect_blocking(self) -> Result<Client> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot set up networking: {cause}"))
        })?;
        let executor = Arc::new(TokioExecutor(Some(runtime)));
        let inner = block_on(&*executor, self.connect_with(None))?;
        Ok(Client { source: Source::new(inner.source.clone(), executor), inner })
    }
}

impl Client {
    /// See [`Client::group`](crate::Client::group).
    ///
    /// # Errors
    ///
    /// If the group does not exist, if the user is not authorized to see it, or if the cluster does
    /// not answer.
    pub fn group(&self, name: &str) -> Result<Group> {
        block_on(&*self.executor, self.inner.group(name))
    }

    /// See [`Client::groups`](crate::Client::groups).
    ///
    /// # Errors
    ///
    /// As for [`group`](Self::group).
    pub fn groups(&self, query: GroupQuery) -> Result<Vec<Group>> {
        block_on(&*self.executor, self.inner.groups(query))
    }

    /// See [`Client::group_names`](crate::Client::group_names).
    ///
    /// # Errors
    ///
    /// If the cluster does not answer.
    pub fn group_names(&self) -> Result<Vec<String>> {
        block_on(&*self.executor, self.inner.group_names())
    }
}

impl Deref for Client {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.source
    }
}

impl From<Client> for Source {
    fn from(client: Client) -> Self {
        client.source
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// The runtime is `None` only while it is being dropped.
struct TokioExecutor(Option<Runtime>);

/// A runtime stays usable after a panic in what it was running.
impl RefUnwindSafe for TokioExecutor {}

impl Executor for TokioExecutor {
    fn run(&self, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>, limit: Option<Duration>) {
        self.0.as_ref().expect("it has not been dropped").block_on(async {
            match limit {
                Some(limit) => _ = tokio::time::timeout(limit, poll_fn(poll)).await,
                None => poll_fn(poll).await,
            }
        });
    }
}

/// Dropping a runtime waits for its DNS look-ups, which may hang long after the answer has come.
impl Drop for TokioExecutor {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
