//! Finding out whether a log is the one that a checkpoint or an index was made from.
//!
//! Two logs of one topic whose batch at an offset has the same leader epoch are the same up to
//! there. The leader can say where an epoch ends; failing that, the batch is read. So it is where a
//! log can lose records and keep its epoch.

use std::ops::Range;

use crate::engine::guide::{Stamp, Testimony, Witness};
use crate::engine::sift::{Purpose, Survey};
use crate::summary::Bounds;

use super::placement::Step;

#[derive(Default)]
pub(super) struct Inquiry {
    witnesses: Vec<Witness>,
    /// For those that have been heard.
    pub(super) testimonies: Vec<Testimony>,
    leader: Leader,
}

/// Whether the leader has been asked about the next witness.
#[derive(Clone, Copy, Default, PartialEq)]
enum Leader {
    #[default]
    Unasked,
    Asking,
    CannotSay,
}

impl Inquiry {
    pub(super) fn new(witnesses: Vec<Witness>) -> Self {
        Self { witnesses, ..Self::default() }
    }

    /// Only the offsets below `readable_end` can be read.
    pub(super) fn step(&mut self, bounds: Bounds, readable_end: i64) -> Step {
        while let Some(witness) = self.next() {
            let known = self.witnesses.iter().position(|it| *it == witness);
            let needs_batch = witness.batch.is_some() && bounds.leader_epoch.is_none();
            let epoch = witness.leader_epoch.filter(|_| witness.is_same_topic && !needs_batch);
            let testimony = match (epoch, self.leader) {
                _ if let Some(&heard) = known.and_then(|at| self.testimonies.get(at)) => heard,
                _ if witness.offset >= bounds.end => Testimony::Fails,
                _ if witness.offset < bounds.start => Testimony::Unknown,
                (Some(_), _) if epoch == bounds.leader_epoch => Testimony::Holds,
                (Some(epoch), Leader::Unasked) if bounds.leader.is_some() => {
                    self.leader = Leader::Asking;
                    return Step::EpochEnd(epoch);
                }
                (_, Leader::Asking) => return Step::Wait,
                _ if witness.offset >= readable_end => Testimony::Unknown,
                _ => return Step::Read(witness.offset..witness.offset + 1, Purpose::Probe),
            };
            self.conclude(testimony);
        }
        Step::Done
    }

    /// The offsets of the read that is under way, if it is one of these.
    pub(super) fn read_range(&self) -> Option<Range<i64>> {
        self.next().map(|witness| witness.offset..witness.offset + 1)
    }

    /// Takes in the greatest epoch that is at most the one asked about, and where it ends.
    pub(super) fn handle_epoch_end(&mut self, answer: Option<(i32, i64)>) {
        self.leader = Leader::CannotSay;
        if let Some(((epoch, end), witness)) = answer.zip(self.next()) {
            let holds = Some(epoch) == witness.leader_epoch && witness.offset < end;
            self.conclude(if holds { Testimony::Holds } else { Testimony::Fails });
        }
    }

    pub(super) fn handle_survey(&mut self, survey: &Survey) {
        match (self.next(), survey.first) {
            (Some(witness), Some(found)) => self.conclude(compare(witness, found)),
            // The read fell short of the batch's end.
            (Some(witness), None)
                if survey.covered.end <= witness.offset && survey.fault.is_none() => {}
            _ => self.conclude(Testimony::Unknown),
        }
    }

    pub(super) fn conclude(&mut self, testimony: Testimony) {
        self.testimonies.push(testimony);
        self.leader = Leader::Unasked;
    }

    fn next(&self) -> Option<Witness> {
        self.witnesses.get(self.testimonies.len()).copied()
    }
}

fn compare(witness: Witness, found: Stamp) -> Testimony {
    let is_same_epoch = witness.leader_epoch.zip(found.leader_epoch).map(|(then, now)| then == now);
    match (is_same_epoch, witness.batch) {
        (Some(false), _) => Testimony::Fails,
        (Some(true), None) => Testimony::Holds,
        (None, None) => Testimony::Unknown,
        (_, Some(batch)) if batch == found => Testimony::Holds,
        // The cleaner has taken records out of it, which leaves its offsets as they were.
        (Some(true), Some(batch))
            if witness.is_same_topic
                && (found.offset, found.last_offset) == (batch.offset, batch.last_offset)
                && found.records < batch.records =>
        {
            Testimony::Holds
        }
        (_, Some(_)) => Testimony::Fails,
    }
}
