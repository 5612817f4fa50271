//! From an index's hits to the stretches that a scan has to read.

use std::ops::Range;

use foldhash::HashMap;

use super::header::Volume;
use crate::engine::skip_index::{CandidateRange, Candidates, PartitionRange};
use crate::limits::{LARGE_FETCH_BYTES, SEEK_BYTES};
use crate::query::Direction;

/// Where the query's terms may be, in no order.
#[derive(Default)]
pub(super) struct Hits {
    pub(super) single: Vec<Hit>,
    /// Where they are too many to be worth telling apart.
    pub(super) spans: Vec<Range<i64>>,
}

pub(super) struct Hit {
    pub(super) offset: i64,
    /// The number of the only key that can match there, if there is one.
    pub(super) term: Option<u32>,
}

impl Hits {
    pub(super) fn anywhere_in(offsets: Range<i64>) -> Self {
        Self { single: Vec::new(), spans: Vec::from_iter(Some(offsets)) }
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.single.append(&mut other.single);
        self.spans.append(&mut other.spans);
    }

    /// The hits among the `covered` offsets and all the others, and the bytes that they would cost.
    pub(super) fn into_leads(
        self,
        covered: Range<i64>,
        volume: Volume,
        placed: &PartitionRange<'_>,
    ) -> (Candidates, u64) {
        let bytes_per_offset = volume.bytes as f64 / (covered.end - covered.start) as f64;
        let Self { mut single, spans } = self;
        single.retain(|hit| placed.range.contains(&hit.offset));
        single.sort_unstable_by_key(|hit| hit.offset);
        if placed.direction == Direction::Backward {
            single.reverse();
        }
        let mut ranks = HashMap::<u32, u64>::default();
        let mut stretches: Vec<_> = (single.into_iter())
            .map(|Hit { offset, term }| {
                let is_spare = |term: &u32| {
                    let rank = ranks.entry(*term).and_modify(|rank| *rank += 1).or_default();
                    placed.partition_limit.is_some_and(|limit| *rank >= limit)
                };
                let fallback_for_key = term.filter(is_spare).map(|term| term as usize);
                CandidateRange { offsets: offset..offset + 1, fallback_for_key }
            })
            .collect();
        // A later pass may go past the range, where the hits have been dropped.
        let uncovered = [i64::MIN..covered.start, covered.end.min(placed.range.end)..i64::MAX];
        let certain = spans.into_iter().chain(uncovered);
        stretches.extend(certain.map(|offsets| CandidateRange { offsets, fallback_for_key: None }));

        let near = (SEEK_BYTES as f64 / bytes_per_offset) as i64;
        let stretches = join(stretches, near, &placed.range);
        let cost = stretches.iter().filter(|it| it.fallback_for_key.is_none()).map(|it| {
            let width = it
                .offsets
                .end
                .min(placed.range.end)
                .saturating_sub(it.offsets.start.max(placed.range.start));
            if width > 0 { SEEK_BYTES as f64 + width as f64 * bytes_per_offset } else { 0.0 }
        });
        let cost = cost.sum::<f64>() as u64;
        let largest_batch = (volume.largest_batch as usize).clamp(1, LARGE_FETCH_BYTES);
        (Candidates { stretches, bytes_per_offset, largest_batch }, cost)
    }
}

/// Makes them ascending and disjoint. Neighbours in `range` that are `near` each other, and certain
/// to be read, become one.
fn join(mut stretches: Vec<CandidateRange>, near: i64, range: &Range<i64>) -> Vec<CandidateRange> {
    stretches.sort_unstable_by_key(|stretch| stretch.offsets.start);
    stretches.dedup_by(|next, last| {
        let gap = last.offsets.end..next.offsets.start;
        let is_near = range.start < gap.start
            && gap.end < range.end
            && gap.end.saturating_sub(gap.start) <= near;
        let joins = gap.start > gap.end
            || (is_near && last.fallback_for_key.or(next.fallback_for_key).is_none());
        if joins {
            (last.offsets.end, last.fallback_for_key) =
                (last.offsets.end.max(next.offsets.end), None);
        }
        joins
    });
    stretches
}
