//! The retry loop, with its exponential backoff, and the errors that it retries.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::wire::ErrorCode;
use crate::error::{Error, ErrorKind, Result};
use crate::stats::{Counter, Monitor};
use crate::system::BoxFuture;
use crate::trace::event;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Durations from the user or a broker are capped at one year, since a longer one could overflow an
/// `Instant`.
pub(super) const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Why an attempt failed.
pub(super) enum RetryError {
    /// Another attempt, with fresh metadata, may succeed.
    Retriable(Error),
    /// No further attempt is to be made.
    Fatal(Error),
}

impl RetryError {
    pub(super) fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Self::Retriable(error) => Self::Retriable(change(error)),
            Self::Fatal(error) => Self::Fatal(change(error)),
        }
    }

    /// Stores this error in `most_severe`, unless `most_severe` holds a fatal error already.
    pub(super) fn merge_into(self, most_severe: &mut Option<Self>) {
        if !matches!(most_severe, Some(Self::Fatal(_))) {
            *most_severe = Some(self);
        }
    }
}

impl From<Error> for RetryError {
    fn from(error: Error) -> Self {
        if is_transient(&error) { Self::Retriable(error) } else { Self::Fatal(error) }
    }
}

impl From<ErrorCode> for RetryError {
    fn from(code: ErrorCode) -> Self {
        if code.is_retriable() { Self::Retriable(code.error()) } else { Self::Fatal(code.error()) }
    }
}

/// Whether the error is a failure of the network or of a connection, which may not recur on a new
/// connection.
pub(super) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Io)
}

/// Calls `attempt` until it succeeds, fails with a fatal error, or has used up `timeout`.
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

/// Tracks how much of one operation's time-out is left, and how long to pause before each retry.
///
/// This is a budget and not a deadline: each attempt or pause is charged no more than the time that
/// it was allowed. So a program that blocks the runtime for a while does not use the time-out up.
pub(super) struct Backoff {
    timeout: Duration,
    remaining: Duration,
    next_pause: Duration,
    /// The time before this instant has been charged to `remaining`.
    charged_until: Instant,
    /// Whether some attempt has taken the whole of its [read time-out](Self::read_timeout).
    has_timed_out: bool,
}

impl Backoff {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            remaining: timeout,
            next_pause: FIRST_PAUSE,
            charged_until: Instant::now(),
            has_timed_out: false,
        }
    }

    /// How long the next attempt may wait for a byte from the broker.
    ///
    /// Until an attempt has timed out, this is at most a third of the time-out. That leaves time to
    /// try a new connection or a new leader, which often answers at once. It is never less than a
    /// tenth of the time-out, so that the last attempt still has time to receive a reply.
    pub(super) fn read_timeout(&self) -> Duration {
        let remaining = self.remaining.max(self.timeout / 10);
        if self.has_timed_out { remaining } else { remaining.min(self.timeout / 3) }
    }

    /// Subtracts the time since the last charge or pause from what is left of the time-out, but no
    /// more than the read time-out. If that much has passed, the attempt counts as timed out.
    pub(super) fn charge_elapsed(&mut self) {
        let elapsed = self.charged_until.elapsed().min(self.read_timeout());
        self.has_timed_out |= elapsed == self.read_timeout();
        self.remaining = self.remaining.saturating_sub(elapsed);
        self.charged_until = Instant::now();
    }

    /// Pauses before the next attempt, or returns the error if it is fatal or no time is left.
    async fn wait(&mut self, error: RetryError, monitor: &Monitor) -> Result<()> {
        let error = match error {
            RetryError::Retriable(error) => error,
            RetryError::Fatal(error) => return Err(error),
        };
        self.charge_elapsed();
        if self.remaining.is_zero() {
            let kind = error.kind();
            let message = format!("{} (gave up after {:?})", error.message(), self.timeout);
            return Err(error.reworded(kind, message).retriable());
        }
        monitor.count(Counter::Retries, 1);
        let pause = self.next_pause.min(self.remaining);
        self.remaining -= pause;
        event!(WARN, %error, ?pause, "trying again");
        sleep(pause).await;
        self.next_pause = LONGEST_PAUSE.min(2 * self.next_pause);
        self.charged_until = Instant::now();
        Ok(())
    }
}
