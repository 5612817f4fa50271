//! Pauses that double from one attempt to the next.

use std::time::{Duration, Instant};

use crate::error::has_retriable_cause;
use crate::search::error::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// The longest pause in an outage, which should be found to be over soon after it is.
const LONGEST_OUTAGE_PAUSE: Duration = Duration::from_secs(5);

/// The longest pause after a failure that somebody has to mend. An attempt can be costly: a build
/// reads again all that it had buffered before it meets a corrupt batch.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// When the next attempt may be made. By default that is at once.
#[derive(Clone, Copy, Default)]
pub(super) struct Backoff {
    pause: Duration,
    until: Option<Instant>,
}

impl Backoff {
    pub(super) fn has_elapsed(&self) -> bool {
        self.until.is_none_or(|until| Instant::now() >= until)
    }

    /// Begins the pause after this error.
    pub(super) fn pause_after(&mut self, error: &Error) {
        let is_outage = has_retriable_cause(error);
        self.pause_up_to(if is_outage { LONGEST_OUTAGE_PAUSE } else { LONGEST_PAUSE });
    }

    pub(super) fn pause_up_to(&mut self, longest: Duration) {
        self.pause = (2 * self.pause).clamp(FIRST_PAUSE, longest);
        self.until = Some(Instant::now() + self.pause);
    }
}
