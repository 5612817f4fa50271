//! Waiting for a future on behalf of a caller that has no runtime.

use std::panic::RefUnwindSafe;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// Blocks the calling thread while it polls. A cluster's executor is a Tokio runtime of one thread,
/// and a log directory's parks the thread.
pub(crate) trait Executor: Send + Sync + RefUnwindSafe {
    /// Calls `poll` until it is ready, or until `limit` has passed.
    fn run(&self, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>, limit: Option<Duration>);
}

pub(crate) fn block_on<F: Future>(executor: &dyn Executor, future: F) -> F::Output {
    let mut future = pin!(future);
    let mut output = None;
    executor.run(&mut |context| future.as_mut().poll(context).map(|it| output = Some(it)), None);
    output.expect("with no limit, an executor returns only when the future is ready")
}
