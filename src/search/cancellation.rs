//! Lets a front end stop a call that reads a whole range before it returns.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::error::{Error, ErrorKind, Result};

/// How often the front end is asked whether to stop.
pub(super) const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// The front end's test of whether to stop, if it has one.
#[derive(Clone, Default)]
pub(super) struct Cancellation(pub(super) Option<Arc<dyn Fn() -> bool + Send + Sync>>);

/// Waits for the items of one scan.
pub(super) struct Waiter<'a> {
    cancellation: &'a Cancellation,
    last_check: Option<Instant>,
}

impl Cancellation {
    pub(super) fn waiter(&self) -> Waiter<'_> {
        Waiter { cancellation: self, last_check: None }
    }
}

impl Waiter<'_> {
    /// Calls `poll`, which should wait for up to [`CHECK_INTERVAL`], until it is ready.
    #[inline]
    pub(super) fn wait<T>(&mut self, mut poll: impl FnMut() -> Poll<T>) -> Result<T> {
        loop {
            if let Some(is_cancelled) = &self.cancellation.0
                && self.last_check.is_none_or(|time| time.elapsed() >= CHECK_INTERVAL)
            {
                if is_cancelled() {
                    let error = Error::new("the search was cancelled");
                    return Err(error.with_kind(ErrorKind::Cancelled));
                }
                self.last_check = Some(Instant::now());
            }
            if let Poll::Ready(item) = poll() {
                return Ok(item);
            }
        }
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cancellation").finish_non_exhaustive()
    }
}
