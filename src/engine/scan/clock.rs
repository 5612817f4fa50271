//! Asking a partition for the offset at a time, without trusting "there is none".
//!
//! A broker searches only the first segment whose greatest timestamp is late enough, and answers
//! -1 if that record has been deleted, although later segments match. An offset is always a sound
//! lower bound, so the way round is to ask for a time that some record is known to have.

use crate::record::NO_TIMESTAMP;

/// One partition's time look-ups, of which one is under way at most.
#[derive(Debug)]
pub(super) struct Clock {
    is_trusted: bool,
    greatest_seen: i64,
    /// The time, and whether that is the one that was wanted.
    asking: Option<(i64, bool)>,
    last_answer: Option<(i64, Option<Floor>)>,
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
    /// Whether it is one below the broker's answer. The cleaner may just have removed the first records
    /// of that time, and the offset is then a gap, which the scan has to meet.
    pub(super) has_margin: bool,
}

impl Clock {
    pub(super) fn new(is_trusted: bool) -> Self {
        Self { is_trusted, greatest_seen: NO_TIMESTAMP, asking: None, last_answer: None }
    }

    pub(super) fn locate(&mut self, wanted: i64) -> Located {
        let time = if self.greatest_seen < 0 { wanted } else { wanted.min(self.greatest_seen) };
        match self.last_answer {
            _ if self.is_asking() => Located::Waiting,
            // Negative times mean other things to a broker.
            _ if time < 0 || !self.is_trusted => Located::Unknown,
            Some((asked, None)) if asked == time => Located::Unknown,
            Some((asked, Some(floor))) if asked == time => Located::At(floor),
            _ => {
                self.asking = Some((time, time == wanted));
                // AutoMQ can land late inside one millisecond, so the one before is asked for.
                Located::Ask((time - 1).max(0))
            }
        }
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asking.is_some()
    }

    /// Takes in the answer, and gives the floor that it proves.
    pub(super) fn answer(&mut self, offset: Option<i64>) -> Option<Floor> {
        let (time, has_margin) = self.asking.take()?;
        let floor = offset.map(|it| Floor { time, offset: it - i64::from(has_margin), has_margin });
        self.last_answer = Some((time, floor));
        floor
    }

    pub(super) fn see(&mut self, time: i64) {
        self.greatest_seen = self.greatest_seen.max(time);
    }
}
