//! Running requests as Tokio tasks, which may finish reading their replies after their owner is
//! dropped.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::{JoinError, JoinSet};
use tokio::time::timeout;

use crate::error::{Error, ErrorKind, Result};
use crate::system::BoxFuture;

/// How long a request may go on after its [`TaskSet`] is dropped. This is longer than a broker
/// holds a Fetch that waits for new records.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

/// A set of tasks that get a [grace period](GRACE_PERIOD) when the set is dropped.
///
/// A request that is aborted halfway must close its connection, since the rest of its reply is
/// still to come. A program that drops many scans would then open a connection for each scan.
pub(super) struct TaskSet<T: Send + 'static> {
    tasks: JoinSet<Result<T>>,
    runtime: Handle,
}

impl<T: Send + 'static> TaskSet<T> {
    /// This must be called in a runtime, on which the tasks will run.
    pub(super) fn new() -> Self {
        Self { tasks: JoinSet::new(), runtime: Handle::current() }
    }

    pub(super) fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Starts a task. Tokio's code for a task is compiled for each type of future, so the future is
    /// boxed.
    pub(super) fn spawn(&mut self, task: impl Future<Output = Result<T>> + Send + 'static) {
        self.tasks.spawn_on(Box::pin(task) as BoxFuture<'_, _>, &self.runtime);
    }

    /// Makes a future find this set's runtime, for its sockets and timers, on any thread.
    pub(super) fn in_runtime(
        &self,
        future: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let runtime = self.runtime.clone();
        let mut future = Box::pin(future);
        Box::pin(poll_fn(move |context| {
            let _entered = runtime.enter();
            future.as_mut().poll(context)
        }))
    }

    /// The output of the next task to end. With no task, this is pending and registers no waker.
    pub(super) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<T>> {
        match self.tasks.poll_join_next(context) {
            Poll::Ready(Some(output)) => Poll::Ready(task_result(output)),
            Poll::Ready(None) | Poll::Pending => Poll::Pending,
        }
    }
}

impl<T: Send + 'static> Drop for TaskSet<T> {
    fn drop(&mut self) {
        if self.tasks.is_empty() {
            return;
        }
        let mut tasks = std::mem::take(&mut self.tasks);
        self.runtime.spawn(async move {
            let all_have_ended = async { while tasks.join_next().await.is_some() {} };
            // Dropping the set then aborts the tasks that are left.
            let _ = timeout(GRACE_PERIOD, all_have_ended).await;
        });
    }
}

/// Implements [`SpawnBlocking`](crate::system::SpawnBlocking) with Tokio's blocking threads.
pub(super) fn spawn_blocking(work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, Result<()>> {
    let task = tokio::task::spawn_blocking(work);
    Box::pin(async { task_result(task.await.map(Ok)) })
}

/// The result of a task. A task that panicked or was aborted gives an error, so that nothing waits
/// for its result for ever.
pub(super) fn task_result<T>(joined: Result<Result<T>, JoinError>) -> Result<T> {
    joined.unwrap_or_else(|cause| {
        Err(Error::new(ErrorKind::Io, format!("a request was lost: {cause}")))
    })
}
