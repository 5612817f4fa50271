//! A scan's summary: the range of each partition, the doubts, and the checkpoint.

use super::Scanner;
use super::partition_scan::PartitionScan;
use crate::doubt::Doubt;
use crate::engine::sink::Sink;
use crate::query::Direction;
use crate::summary::Summary;

impl Scanner {
    pub(crate) fn summary(&self, sink: &dyn Sink, has_failed: bool) -> Summary {
        // A backward scan can be resumed at its ranges' ends, because all that it left out is older
        // than what it delivered. That is not so if the scan failed.
        let cannot_resume = has_failed && self.query.direction == Direction::Backward;
        let mut checkpoint = if cannot_resume { None } else { Some(self.query.checkpoint()) };
        let mut partitions = Vec::with_capacity(self.partitions.len());
        for (slot, part) in self.partitions.iter().enumerate() {
            let report = sink.report(slot);
            let mut summary = part.summary.clone();
            // One partition without a resume point makes the whole checkpoint impossible.
            checkpoint =
                checkpoint.zip(part.resume_point(report.delivered)).map(|(mut all, point)| {
                    all.points.insert((summary.topic.clone(), summary.partition), point);
                    all
                });
            summary.unjudged = report.unjudged;
            summary.null_keys = report.null_keys;
            summary.superseded = report.superseded;
            summary.lost_tombstones = report
                .oldest_latest
                .filter(|&offset| offset < part.stale_end && self.query.seeks_latest())
                .map(|offset| offset + 1..summary.range.end)
                .filter(|later| !later.is_empty());
            // Offsets past the point at which the partition met its limit raise no doubt.
            if report.is_satisfied {
                match self.query.direction {
                    Direction::Backward => summary.missing = None,
                    Direction::Forward => {
                        summary.unserved = None;
                        summary.continued = None;
                    }
                }
            }
            partitions.push(summary);
        }
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let has_met_limits = self.query.direction == Direction::Backward && sink.has_met_limits();
        let mut summary = Summary { partitions, checkpoint, has_met_limits, ..Summary::default() };
        summary.has_gaps = self.partitions.iter().any(|part| part.has_met_gap);
        if self.query.since.is_some() {
            let mut parts = Vec::from_iter(&self.partitions);
            parts.sort_by_key(|part| (&part.summary.topic, part.summary.partition));
            summary.since_offsets = parts.into_iter().map(PartitionScan::first_offset).collect();
        }
        // A search that found enough matches is certain even if partitions are missing. A query for
        // a topic's last records is not, since those could be in any partition. A saved copy stands
        // for its whole topic, so there the search must be by key.
        let is_search =
            self.query.looks_up_keys() || !(self.query.filters.is_empty() || self.reads_saved_copy);
        let is_uncertain = !(is_search && summary.has_met_limits);
        let missing = self.missing_partitions.iter().cloned();
        summary.missing_partitions = missing.map(|doubt| Doubt { is_uncertain, ..doubt }).collect();
        if let Some(skip_index) = &self.skip_index {
            skip_index.report(&mut summary);
        }
        summary
    }
}
