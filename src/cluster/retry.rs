//! When to try again, and when to stop.

use std::time::Duration;

use tokio::task::JoinError;
use tokio::time::{Instant, sleep};

use super::wire::Code;
use crate::error::{Error, ErrorKind, Result};
use crate::stats::{Counter, Monitor};
use crate::system::BoxFuture;
use crate::trace::event;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A longer span is no different from this, and could overflow a clock.
pub(super) const ENDLESS: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Why an attempt failed.
pub(super) enum RetryError {
    /// Another attempt, after fresh metadata, may succeed.
    Retriable(Error),
    Fatal(Error),
}

impl RetryError {
    pub(super) fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Self::Retriable(error) => Self::Retriable(change(error)),
            Self::Fatal(error) => Self::Fatal(change(error)),
        }
    }

    /// Keeps in `worst` whichever of the two decides what happens next.
    pub(super) fn note(self, worst: &mut Option<Self>) {
        if !matches!(worst, Some(Self::Fatal(_))) {
            *worst = Some(self);
        }
    }
}

impl From<Error> for RetryError {
    fn from(error: Error) -> Self {
        if is_transient(&error) { Self::Retriable(error) } else { Self::Fatal(error) }
    }
}

impl From<Code> for RetryError {
    fn from(code: Code) -> Self {
        if code.is_retriable() { Self::Retriable(code.error()) } else { Self::Fatal(code.error()) }
    }
}

pub(super) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Io)
}

/// The outcome of a task. One that was lost is an error, so that nobody waits for it for ever.
pub(super) fn joined<T>(outcome: Result<Result<T>, JoinError>) -> Result<T> {
    outcome.unwrap_or_else(|cause| {
        Err(Error::new(ErrorKind::Io, format!("a request was lost: {cause}")))
    })
}

/// Makes attempts until one succeeds or fails for good, or the time-out has been spent.
///
/// An attempt borrows what it needs from `state`. An async closure would capture that instead, but
/// the compiler cannot yet prove such a closure's future to be `Send`.
pub(super) async fn retry<S, T>(
    timeout: Duration,
    monitor: &Monitor,
    mut state: S,
    attempt: for<'a> fn(&'a mut S, &'a mut Backoff) -> BoxFuture<'a, Result<T, RetryError>>,
) -> Result<T> {
    let mut backoff = Backoff::new(timeout);
    loop {
        let error = match attempt(&mut state, &mut backoff).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        backoff.wait(error, monitor).await?;
    }
}

/// What is left of the time-out for one question.
///
/// It is spent by attempts and pauses, each at no more than it was allowed. So a caller who keeps
/// the runtime from running does not use it up.
pub(super) struct Backoff {
    timeout: Duration,
    left: Duration,
    pause: Duration,
    attempt_began: Instant,
    has_stalled: bool,
}

impl Backoff {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            left: timeout,
            pause: FIRST_PAUSE,
            attempt_began: Instant::now(),
            has_stalled: false,
        }
    }

    /// How long the next attempt may wait for a byte. The first stall is cut short, since a new
    /// connection or a new leader often ends it. The last still has time to hear a real answer.
    pub(super) fn stall(&self) -> Duration {
        let left = self.left.max(self.timeout / 10);
        if self.has_stalled { left } else { left.min(self.timeout / 3) }
    }

    /// Counts the time since the last step as spent.
    pub(super) fn spend(&mut self) {
        let spent = self.attempt_began.elapsed().min(self.stall());
        self.has_stalled |= spent == self.stall();
        (self.left, self.attempt_began) = (self.left.saturating_sub(spent), Instant::now());
    }

    /// Pauses before the next attempt, or gives the error if there is to be none.
    async fn wait(&mut self, setback: RetryError, monitor: &Monitor) -> Result<()> {
        let error = match setback {
            RetryError::Retriable(error) => error,
            RetryError::Fatal(error) => return Err(error),
        };
        self.spend();
        if self.left.is_zero() {
            let (kind, message) =
                (error.kind(), format!("{} (gave up after {:?})", error.message(), self.timeout));
            return Err(error.reworded(kind, message).retriable());
        }
        monitor.count(Counter::Retries, 1);
        let pause = self.pause.min(self.left);
        self.left -= pause;
        event!(WARN, %error, ?pause, "trying again");
        sleep(pause).await;
        (self.pause, self.attempt_began) = (LONGEST_PAUSE.min(2 * self.pause), Instant::now());
        Ok(())
    }
}
