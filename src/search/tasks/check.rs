//! Restricts a query to a task's offsets, and checks afterwards that they have lost no record.

use super::task::Task;
use crate::blocking::{Source, Topic};
use crate::engine::sink::Reducer;
use crate::error::{Error, ErrorKind, Result};
use crate::query::{FixedEnds, Query};
use crate::summary::Summary;

/// A query for every record that `search` can see, with no range.
pub(in crate::search) fn unfiltered(search: &Query) -> Query {
    let mut query = Query::tuned_as(search).isolation(search.isolation);
    query.strictness = search.strictness;
    query
}

impl Task {
    /// Returns the query for this task's part of a search, and for a table its fixed ends. As the
    /// query's own ends, those would ask for each key's version as of an offset.
    pub(in crate::search) fn restrict(&self, search: Query) -> (Query, Option<FixedEnds>) {
        // Every offset has to be read, or a gap could go unseen.
        let mut search = search.no_time_lookup().any_lateness();
        search.index = None;
        if search.is_table {
            let ends =
                FixedEnds::new(self.ranges().map(|(topic, it, range)| (topic, it, range.end)));
            let query = self.ranges().fold(search, |query, (topic, partition, range)| {
                query.start_in_topic(topic, partition, range.start)
            });
            return (query, Some(ends.without_catch_up()));
        }
        let Query { direction, limit, limit_per_partition, role, .. } = search;
        let mut query = search.within_topics(self.ranges());
        (query.direction, query.role) = (direction, role);
        (query.limit, query.limit_per_partition) = (limit, limit_per_partition);
        (query, None)
    }

    /// Fails if a read that ended with this summary may have had other records than an earlier one.
    pub(in crate::search) fn check(
        &self,
        source: &Source,
        topics: &[Topic],
        search: &Query,
        summary: &Summary,
    ) -> Result<()> {
        self.topic_ids.check(topics)?;
        for (topic, partition, wanted) in self.ranges() {
            let parts = summary.partitions();
            let place =
                parts.binary_search_by(|it| (it.topic(), it.partition()).cmp(&(topic, partition)));
            let is_whole = place.is_ok_and(|index| {
                let part = &parts[index];
                part.range.start <= wanted.start
                    && wanted.end <= part.range.end
                    && part.overtaken.is_none()
            });
            if !is_whole {
                let message = "retention or a truncation has removed records since the task was \
                               made; split a new read, which starts later if retention is near";
                return Err(
                    Error::new(ErrorKind::LogChanged, message).at_partition(topic, partition)
                );
            }
        }
        if !summary.has_gaps {
            return Ok(());
        }
        // The gap may be outside the ranges, in a batch that is partly inside. Ranges that were not
        // counted are still whole if every offset has its record.
        let offsets = || self.ranges().map(|(.., it)| it.end.abs_diff(it.start));
        let expected = self.records.unwrap_or_else(|| offsets().fold(0, u64::saturating_add));
        let count = Reducer::new(|| 0, |count: &mut u64, _| *count += 1);
        let fold = source.fold(topics, unfiltered(search).within_topics(self.ranges()), count);
        if fold.sum::<Result<u64>>()? != expected {
            let message = if self.records.is_some() {
                "compaction has removed records since the task was made; split the read again, or \
                 read it without splitting it"
            } else {
                "the log is compacted, so a task may lack records unless they are counted \
                 beforehand; split the read again with the option `compacted`"
            };
            return Err(Error::new(ErrorKind::LogChanged, message));
        }
        Ok(())
    }
}
