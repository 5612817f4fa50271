//! Finding the offset at which a timestamp begins in a partition, without trusting the answer
//! "there is none".
//!
//! For ListOffsets, a broker searches only the first segment whose greatest timestamp is late
//! enough. If the record with that timestamp has been deleted, the broker answers -1 even though
//! later segments match. An offset that it does return is always a valid lower bound. So once a
//! timestamp has been seen in the partition, a request never names a time later than the greatest
//! one seen, and -1 rules nothing out.

use crate::record::NO_TIMESTAMP;

/// One partition's look-ups of offsets by timestamp. At most one is outstanding.
#[derive(Debug)]
pub(super) struct TimeLookup {
    /// Whether the backend's answers may be used at all.
    is_trusted: bool,
    /// The greatest timestamp of any batch that has been read.
    greatest_seen: i64,
    pending: Option<PendingLookup>,
    last_answer: Option<LookupAnswer>,
}

/// The result of [`TimeLookup::locate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LookupStep {
    /// The caller must request the offset for this timestamp, and pass the reply to
    /// [`TimeLookup::answer`].
    Ask(i64),
    /// An earlier request has not been answered.
    Waiting,
    /// The answer is known. The boundary's timestamp may be less than the wanted one.
    Found(TimeBoundary),
    /// No offset can be ruled out.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
struct PendingLookup {
    time: i64,
    /// False if `time` was lowered to the greatest timestamp seen.
    is_wanted_time: bool,
}

#[derive(Clone, Copy, Debug)]
struct LookupAnswer {
    time: i64,
    /// `None` if the broker found no offset.
    boundary: Option<TimeBoundary>,
}

/// The fact that every record below `offset` has a timestamp before `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TimeBoundary {
    pub(super) time: i64,
    pub(super) offset: i64,
    /// Whether `offset` is one below the broker's answer. If the log cleaner has just removed the
    /// first records of that time, the extra offset has no record, and the scan notices the removal
    /// by reading it.
    pub(super) has_margin: bool,
}

impl TimeLookup {
    pub(super) fn new(is_trusted: bool) -> Self {
        Self { is_trusted, greatest_seen: NO_TIMESTAMP, pending: None, last_answer: None }
    }

    /// Returns what is known about where the timestamp `wanted` begins, or what to ask next.
    pub(super) fn locate(&mut self, wanted: i64) -> LookupStep {
        let time = if self.greatest_seen < 0 { wanted } else { wanted.min(self.greatest_seen) };
        if self.is_asking() {
            return LookupStep::Waiting;
        }
        // In ListOffsets, negative timestamps have special meanings.
        if time < 0 || !self.is_trusted {
            return LookupStep::Unknown;
        }
        if let Some(answer) = self.last_answer
            && answer.time == time
        {
            return answer.boundary.map_or(LookupStep::Unknown, LookupStep::Found);
        }
        self.pending = Some(PendingLookup { time, is_wanted_time: time == wanted });
        // AutoMQ can skip records of the very millisecond that is asked for, so ask for the
        // millisecond before.
        LookupStep::Ask((time - 1).max(0))
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    pub(super) fn is_asking(&self) -> bool {
        self.pending.is_some()
    }

    /// Takes the broker's reply, and returns the boundary that it proves, if any.
    pub(super) fn answer(&mut self, offset: Option<i64>) -> Option<TimeBoundary> {
        let PendingLookup { time, is_wanted_time: has_margin } = self.pending.take()?;
        let boundary =
            offset.map(|it| TimeBoundary { time, offset: it - i64::from(has_margin), has_margin });
        self.last_answer = Some(LookupAnswer { time, boundary });
        boundary
    }

    /// Records a timestamp that occurs in the partition.
    pub(super) fn observe(&mut self, time: i64) {
        self.greatest_seen = self.greatest_seen.max(time);
    }
}
