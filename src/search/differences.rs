//! The differences between the matching records of two searches.

use std::iter::FusedIterator;
use std::sync::Arc;
use std::time::Duration;

use super::error::{Error, Result};
use super::runner::QueryRunner;
use crate::aggregate::Difference;
use crate::blocking::Diff;
use crate::stats::Monitor;
use crate::summary::Summary;

/// The items of [`Search::diff`](super::Search::diff).
///
/// If the comparison is not certain, the last item is an error of kind
/// [`Incomplete`](super::ErrorKind::Incomplete).
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Differences {
    diff: Diff,
    runners: [Arc<QueryRunner>; 2],
    /// Set once both topics have been read.
    key_check: Option<KeyCheck>,
    has_ended: bool,
}

/// Whether a side that has no matching record may lack them only because its keys are binary, and
/// the key that the search filters on was typed as text.
#[derive(Debug)]
struct KeyCheck {
    /// By side.
    is_uncertain: [bool; 2],
    error: Option<Error>,
}

impl Differences {
    pub(super) fn new(diff: Diff, runners: [Arc<QueryRunner>; 2]) -> Self {
        Self { diff, runners, key_check: None, has_ended: false }
    }

    /// See [`Diff::max_lag`].
    pub fn max_lag(self, max_lag: Duration) -> Self {
        Self { diff: self.diff.max_lag(max_lag), ..self }
    }

    /// See [`Diff::ignore_header`].
    pub fn ignore_header(self, name: impl AsRef<[u8]>) -> Self {
        Self { diff: self.diff.ignore_header(name), ..self }
    }

    /// Whether the differences so far settle that the topics are the same, or that they are not.
    /// The iterator ends with this error, so this is for a caller that stops before the end.
    ///
    /// # Errors
    ///
    /// As for [`Diff::check`], and if a filter on the key may have missed a key that is binary.
    pub fn check(&self) -> Result<()> {
        self.diff.check()?;
        self.key_error().map_or(Ok(()), Err)
    }

    /// What was compared on each side. They are complete once the first item has come.
    pub fn summaries(&self) -> [Summary; 2] {
        let mut summaries = self.diff.summaries();
        if let Some(check) = &self.key_check {
            for (summary, is_uncertain) in summaries.iter_mut().zip(check.is_uncertain) {
                summary.is_incomplete |= is_uncertain;
            }
        }
        summaries
    }

    /// How many matching records each side has.
    pub fn records(&self) -> [u64; 2] {
        self.diff.records()
    }

    /// Handles on each side's cost and progress, for any thread.
    pub fn monitors(&self) -> [Monitor; 2] {
        self.diff.monitors()
    }

    fn key_error(&self) -> Option<Error> {
        self.key_check.as_ref()?.error.clone()
    }

    fn check_keys(&self) -> KeyCheck {
        let mut check = KeyCheck { is_uncertain: [false; 2], error: None };
        for (side, mut summary) in self.diff.summaries().into_iter().enumerate() {
            if self.diff.records()[side] == 0 {
                let error = self.runners[side].check_miss(&mut summary).err();
                check.error = check.error.or(error);
                check.is_uncertain[side] = summary.is_incomplete;
            }
        }
        check
    }
}

impl Iterator for Differences {
    type Item = Result<Difference>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let next = self.diff.next().transpose();
        self.has_ended = !matches!(next, Ok(Some(_)));
        if next.is_ok() && self.key_check.is_none() {
            self.key_check = Some(self.check_keys());
        }
        match next {
            Ok(Some(difference)) => Some(Ok(difference)),
            Ok(None) => self.key_error().map(Err),
            Err(error) => Some(Err(error.into())),
        }
    }
}

impl FusedIterator for Differences {}
