//! Finding out whether a log is the one that a checkpoint or an index was made from.
//!
//! The batch at the last known offset is read, and compared with its stamp. Where there is none to
//! compare, a checkpoint goes by the leader epoch: two logs of one topic whose batch at an offset has
//! the same epoch are the same up to there, unless a broker was restored from a copy.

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

    /// `is_compared` says whether an earlier scan has found a batch to be as it is stamped.
    pub(super) fn step(&mut self, bounds: Bounds, is_compared: impl Fn(Stamp) -> bool) -> Step {
        while let Some(witness) = self.next() {
            let known = self.witnesses.iter().position(|it| *it == witness);
            let goes_by_epoch = witness.is_same_topic && witness.batch.is_none();
            let epoch = witness.leader_epoch.filter(|_| goes_by_epoch);
            let testimony = match (epoch, self.leader) {
                _ if let Some(&heard) = known.and_then(|at| self.testimonies.get(at)) => heard,
                _ if witness.offset >= bounds.end => Testimony::Fails,
                _ if witness.offset < bounds.start => Testimony::Unknown,
                _ if witness.batch.is_some_and(&is_compared) => Testimony::Holds,
                (Some(_), _) if epoch == bounds.leader_epoch => Testimony::Holds,
                (Some(epoch), Leader::Unasked) if bounds.leader.is_some() => {
                    self.leader = Leader::Asking;
                    return Step::EpochEnd(epoch);
                }
                (_, Leader::Asking) => return Step::Wait,
                _ => return Step::Read(witness.offset..witness.offset + 1, Purpose::Compare),
            };
            self.conclude(testimony);
        }
        Step::Done
    }

    /// The size of the batch that is to be read, if that is known.
    pub(super) fn batch_bytes(&self) -> usize {
        self.next().map_or(0, |witness| witness.batch_bytes)
    }

    /// The batches that were found to be as they are stamped.
    pub(super) fn compared(&self) -> impl Iterator<Item = Stamp> {
        let heard = self.witnesses.iter().zip(&self.testimonies);
        heard.filter_map(|(witness, &said)| witness.batch.filter(|_| said == Testimony::Holds))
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
        let Some(witness) = self.witnesses.get_mut(self.testimonies.len()) else { return };
        let testimony = match survey.first {
            Some(found) => compare(*witness, found, survey.is_first_rewritten),
            // The read fell short of the batch's end.
            None if survey.covered.end <= witness.offset && survey.fault.is_none() => return,
            None => Testimony::Unknown,
        };
        let tries_epoch =
            testimony == Testimony::Unknown && witness.accepts_epoch && witness.batch.is_some();
        match tries_epoch {
            true => witness.batch = None,
            false => self.conclude(testimony),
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

fn compare(witness: Witness, found: Stamp, is_rewritten: bool) -> Testimony {
    let is_same_epoch = witness.leader_epoch.zip(found.leader_epoch).map(|(then, now)| then == now);
    let batch = match (is_same_epoch, witness.batch) {
        (Some(false), _) => return Testimony::Fails,
        (Some(true), None) => return Testimony::Holds,
        (None, None) => return Testimony::Unknown,
        (_, Some(batch)) => batch,
    };
    // The cleaner leaves a batch's offsets as they were, whatever else it does to it.
    let is_cleaned = (found.offset, found.last_offset) == (batch.offset, batch.last_offset)
        && (found.records != batch.records || is_rewritten);
    let is_known_log = is_same_epoch.is_some() && witness.is_same_topic;
    match is_cleaned {
        _ if batch == found => Testimony::Holds,
        true if is_known_log && found.records <= batch.records => Testimony::Holds,
        true => Testimony::Unknown,
        false => Testimony::Fails,
    }
}
