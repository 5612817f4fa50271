//! Finding the offsets of the records that only one of two topics has.
//!
//! 1. Each topic, or *side*, is scanned, and the digests (hashes) of its records are summed in
//!    buckets. If every bucket has the same sum on both sides, the topics are the same.
//! 2. Otherwise each side is scanned again, for the digests and offsets in the buckets that differ.
//! 3. A mirror may be lagging, so the records that are still unmatched are compared with those that
//!    have been written to either side since step 1.

use std::time::{Duration, Instant};

use super::side::DiffSide;
use crate::aggregate::diff::{BucketSums, Digester, Surplus, UnmatchedRecords};
use crate::error::{Error, ErrorKind, Result};
use crate::system::sleep;

/// The pause between two reads in step 3 starts at this, and doubles up to [`LONGEST_PAUSE`].
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct DiffOptions {
    /// How long step 3 goes on without progress.
    pub(super) max_lag: Duration,
    pub(super) ignored_headers: Vec<Box<[u8]>>,
}

pub(super) struct TopicComparison {
    pub(super) sides: [DiffSide; 2],
    options: DiffOptions,
    /// Whether a side has grown during the comparison.
    pub(super) is_live: bool,
}

impl TopicComparison {
    pub(super) fn new(sides: [DiffSide; 2], options: DiffOptions) -> Self {
        Self { sides, options, is_live: false }
    }

    pub(super) fn digesters(&self) -> [Digester; 2] {
        Digester::pair(self.sides.each_ref().map(|side| &side.query), &self.options.ignored_headers)
    }

    /// Returns, for each side, the offsets of the records that the other lacks.
    pub(super) async fn run(&mut self) -> Result<[Surplus; 2]> {
        if self.sides.iter().any(|side| side.query.follow) {
            return Err(Error::new(ErrorKind::InvalidQuery, "a comparison cannot follow"));
        }
        let is_by_key = self.sides.iter().all(|side| side.query.is_table);
        let mut bucket_sums = BucketSums::new(self.digesters(), is_by_key);
        for (index, side) in self.sides.iter_mut().enumerate() {
            side.sum_digests(index, &mut bucket_sums).await?;
        }
        // Every bucket is zero if the two sides' sums cancel out.
        if bucket_sums.is_all_zero() {
            return Ok(Default::default());
        }

        let memory = self.sides.each_ref().map(|side| side.query.memory / 16);
        let mut unmatched = UnmatchedRecords::new(memory, is_by_key);
        for (index, side) in self.sides.iter().enumerate() {
            let reducer = bucket_sums.differing_records_reducer(index);
            side.fold_again(reducer, |digests| unmatched.add(index, digests)).await?;
        }
        self.match_with_new_records(&bucket_sums, &mut unmatched).await?;
        unmatched.into_surplus()
    }

    /// Goes on until nothing is unmatched, or there has been no progress for `max_lag`.
    async fn match_with_new_records(
        &mut self,
        bucket_sums: &BucketSums,
        unmatched: &mut UnmatchedRecords,
    ) -> Result<()> {
        let may_grow = self.sides.iter().any(DiffSide::may_grow);
        let mut last_progress = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            for (index, side) in self.sides.iter_mut().enumerate() {
                self.is_live |= side.read_added(index, bucket_sums, unmatched).await?;
            }
            let round = unmatched.remove_matches()?;
            if round.has_progress {
                last_progress = Instant::now();
            }
            let time_left = self.options.max_lag.saturating_sub(last_progress.elapsed());
            if !round.has_unmatched || !(self.is_live || may_grow) || time_left.is_zero() {
                return Ok(());
            }
            self.sides[0].wait(sleep(pause.min(time_left))).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}
