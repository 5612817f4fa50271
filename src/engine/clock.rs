//! Asking a partition for the offset at a time, without trusting "there is none".
//!
//! A broker searches only the first segment whose greatest timestamp is late enough, and answers
//! -1 if that record has been deleted, although later segments match. An offset is always a sound
//! lower bound, so the way round is to ask for a time that some record is known to have.

use crate::record::NO_TIMESTAMP;

/// One partition's time look-ups, of which one is under way at most.
#[derive(Debug)]
pub(super) struct Clock {
    greatest_seen: i64,
    asking: bool,
    last_answer: Option<(i64, Option<i64>)>,
}

/// What is known of where a time begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Located {
    /// Look this time up; the clock now waits for the answer.
    Ask(i64),
    Waiting,
    /// Every record below the offset is stamped before the time, which is no later than was asked.
    At(Floor),
    /// No offset can be ruled out.
    Unknown,
}

/// Every record below `offset` is stamped before `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Floor {
    pub(super) time: i64,
    pub(super) offset: i64,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self { greatest_seen: NO_TIMESTAMP, asking: false, last_answer: None }
    }

    pub(super) fn locate(&mut self, time: i64) -> Located {
        let time = if self.greatest_seen < 0 { time } else { time.min(self.greatest_seen) };
        match self.last_answer {
            _ if self.asking => Located::Waiting,
            // Negative times mean other things to a broker.
            _ if time < 0 => Located::Unknown,
            Some((asked, None)) if asked == time => Located::Unknown,
            Some((asked, Some(offset))) if asked == time => Located::At(Floor { time, offset }),
            _ => {
                self.asking = true;
                Located::Ask(time)
            }
        }
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asking
    }

    pub(super) fn answer(&mut self, time: i64, offset: Option<i64>) {
        (self.asking, self.last_answer) = (false, Some((time, offset)));
    }

    pub(super) fn see(&mut self, time: i64) {
        self.greatest_seen = self.greatest_seen.max(time);
    }
}
