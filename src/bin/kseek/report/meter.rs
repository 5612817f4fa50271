//! Measures the work behind an answer, for `--stats` and for the note on throttling.
//!
//! A source is a cluster or a set of log directories. `diff` has two.

use std::time::{Duration, Instant};

use kseek::blocking::Source;
use kseek::{DoubtKind, PartitionSummary, Stats, Summary};
use serde_json::json;

use crate::text::words;

pub(super) struct WorkMeter {
    started: Instant,
    /// The sources whose reads still count.
    sources: Vec<Source>,
    /// The final figures of the sources whose reads have stopped counting.
    stats: Vec<Stats>,
    coverage: Coverage,
    has_seen_throttling: bool,
}

/// Figures about the ranges that the answer covers.
#[derive(Default)]
struct Coverage {
    /// The offsets that open transactions hide.
    hidden_offsets: u64,
    /// The partitions that `--lateness` ended early.
    until_cuts: u64,
    /// The offsets in all the ranges that were searched.
    range_offsets: u64,
    /// How many of `range_offsets` an index covered.
    indexed_offsets: u64,
}

impl WorkMeter {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            sources: Vec::new(),
            stats: Vec::new(),
            coverage: Coverage::default(),
            has_seen_throttling: false,
        }
    }

    /// Counts all of this source's work, from its first request on.
    pub(super) fn add_source(&mut self, source: &Source) {
        self.sources.push(source.clone());
    }

    /// Leaves all later reads out of the figures.
    pub(super) fn stop(&mut self) {
        self.stats.extend(self.sources.drain(..).map(|source| source.stats()));
    }

    pub(super) fn set_coverage(&mut self, summaries: &[Summary]) {
        let sum =
            |count: fn(&Summary) -> u64| summaries.iter().map(count).fold(0, u64::saturating_add);
        let doubts = |kind| {
            summaries.iter().flat_map(Summary::doubts).filter(move |doubt| doubt.kind() == kind)
        };
        self.coverage = Coverage {
            hidden_offsets: doubts(DoubtKind::OpenTransaction)
                .map(|doubt| doubt.offsets().end.abs_diff(doubt.offsets().start))
                .fold(0, u64::saturating_add),
            until_cuts: doubts(DoubtKind::UntilCut).count() as u64,
            range_offsets: sum(range_offsets),
            indexed_offsets: sum(Summary::indexed_offsets),
        };
    }

    /// Returns true the first time that it finds that a broker's quota has delayed a read.
    pub(super) fn is_newly_throttled(&mut self) -> bool {
        let is_throttled = |source: &Source| source.stats().throttled() > Duration::ZERO;
        let is_new = !self.has_seen_throttling && self.sources.iter().any(is_throttled);
        self.has_seen_throttling |= is_new;
        is_new
    }

    /// Sums one figure over the sources. It is complete only after [`stop`](Self::stop).
    pub(super) fn total(&self, count: fn(&Stats) -> u64) -> u64 {
        self.stats.iter().map(count).sum()
    }

    pub(super) fn to_json(&self) -> String {
        let object = json!({
            "requests": self.total(Stats::requests),
            "bytes_read": self.total(Stats::bytes_read),
            "batches_skipped": self.total(Stats::batches_skipped),
            "records_examined": self.total(Stats::records_examined),
            "elapsed_ms": self.started.elapsed().as_millis(),
            "hidden_offsets": self.coverage.hidden_offsets,
            "until_cuts": self.coverage.until_cuts,
            "retries": self.total(Stats::retries),
            "throttled_ms": self.stats.iter().map(Stats::throttled).sum::<Duration>().as_millis(),
            "range_offsets": self.coverage.range_offsets,
            "indexed_offsets": self.coverage.indexed_offsets,
        });
        object.to_string()
    }

    pub(super) fn to_text(&self) -> String {
        let mut text = format!(
            "stats: {}, {} read, {} examined, {} skipped, {} ms",
            words::count(self.total(Stats::requests), "request", "requests"),
            words::size(self.total(Stats::bytes_read)),
            words::count(self.total(Stats::records_examined), "record", "records"),
            words::count(self.total(Stats::batches_skipped), "batch", "batches"),
            self.started.elapsed().as_millis(),
        );
        if self.total(Stats::retries) > 0 {
            text += &format!(", {}", words::count(self.total(Stats::retries), "retry", "retries"));
        }
        if self.total(Stats::bytes_from_followers) > 0 {
            let size = words::size(self.total(Stats::bytes_from_followers));
            text += &format!("; {size} came from followers");
        }
        if self.coverage.indexed_offsets > 0 {
            let range = words::count(self.coverage.range_offsets, "offset", "offsets");
            text += &format!("; the index covered {} of {range}", self.coverage.indexed_offsets);
        }
        text
    }
}

/// How many offsets an answer covers.
pub(crate) fn range_offsets(summary: &Summary) -> u64 {
    let ranges = summary.partitions().iter().map(PartitionSummary::range);
    ranges.fold(0, |sum, range| sum.saturating_add(range.end.abs_diff(range.start)))
}
