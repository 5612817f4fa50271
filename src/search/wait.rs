//! Waits for records that a search has not found.
//!
//! A scan that follows the log only tells when to search again. The answer, and any doubt about it,
//! always comes from an ordinary scan, and the last of those starts after the time is up. So a miss
//! is certain even if a broker was down while the search waited.

use std::ops::Range;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::error::{Error, Result};
use super::runner::QueryRunner;
use crate::query::{Direction, Position, Query};
use crate::record::Record;
use crate::summary::Summary;

/// The longest single wait for a record, so that no timer overflows.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The time that a search may wait, counted from its first scan.
#[derive(Clone, Copy)]
pub(super) struct Deadline {
    start: Instant,
    limit: Duration,
}

impl Deadline {
    pub(super) fn after(limit: Duration) -> Self {
        Self { start: Instant::now(), limit }
    }

    /// Returns `None` once the time is up.
    pub(super) fn remaining(self) -> Option<Duration> {
        self.limit.checked_sub(self.start.elapsed()).filter(|left| !left.is_zero())
    }

    /// Follows the log from the query's start, until `is_enough` accepts a match or the time is up.
    pub(super) fn follow(
        self,
        runner: &QueryRunner,
        mut query: Query,
        mut is_enough: impl FnMut(&Record) -> Result<bool>,
    ) -> Result<()> {
        query.direction = Direction::Forward;
        query.limit = None;
        query.limit_per_partition = None;
        let mut scan = runner.scan(query.lenient().follow());
        while let Some(remaining) = self.remaining() {
            scan.emit_if_waiting();
            if let Poll::Ready(next) = scan.scan.next_within(remaining.min(LONGEST_PAUSE)) {
                let Some(record) = next.transpose()? else { break };
                if is_enough(&record)? {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Fails if the query cannot wait, whether or not it would have to.
pub(super) fn check(query: &Query) -> Result<()> {
    let mut following = query.clone().follow();
    following.direction = Direction::Forward;
    following.check().map_err(|error| Error::from(error).within("to wait, a search must follow"))
}

/// The query for the records that come after the ranges of an earlier scan.
///
/// Fails if the query starts past the end of a log. A scan starts at the end in that case, so it
/// would take the records below the query's start.
pub(super) fn after(query: Query, earlier: &Summary) -> Result<Query> {
    for part in earlier.partitions().iter().filter(|part| part.is_clamped()) {
        let (topic, partition) = (part.topic(), part.partition());
        if let Some(Position::Offset(start)) = query.start_of(topic, partition)
            && start > part.range().end
        {
            let message =
                format!("cannot wait from offset {start}, past the end of {topic}-{partition}");
            return Err(Error::new(message));
        }
    }
    Ok(starting_at(query, earlier, |range| range.end))
}

/// The query for the ranges of an earlier scan, and the records that come after them.
pub(super) fn again(query: Query, earlier: &Summary) -> Query {
    starting_at(query, earlier, |range| range.start)
}

fn starting_at(query: Query, earlier: &Summary, offset: fn(Range<i64>) -> i64) -> Query {
    // A partition that the earlier scan did not have is new, so all of its records are.
    earlier.partitions().iter().fold(query.start(Position::Earliest), |query, part| {
        query.start_in_topic(part.topic(), part.partition(), offset(part.range()))
    })
}

/// Adds an earlier scan's ranges and doubts to the summary of the scan that went on [`after`] it.
pub(super) fn join(earlier: &Summary, mut later: Summary) -> Summary {
    for part in earlier.partitions() {
        let place = (part.topic(), part.partition());
        match later.partitions.binary_search_by(|it| (it.topic(), it.partition()).cmp(&place)) {
            Ok(index) => {
                // A transaction that was open at first may have ended.
                let hidden_offsets = later.partitions[index].hidden_offsets;
                later.partitions[index].merge(part);
                later.partitions[index].hidden_offsets = hidden_offsets;
            }
            Err(index) => later.partitions.insert(index, part.clone()),
        }
    }
    later.is_incomplete |= earlier.is_incomplete;
    later.indexed_offsets += earlier.indexed_offsets;
    later
}

/// Waits until the query has a match or the time is up, and returns the query to read it with.
pub(super) fn for_match(runner: &QueryRunner, query: Query, limit: Duration) -> Result<Query> {
    let deadline = Deadline::after(limit);
    let mut probe = query.clone().limit(1).lenient();
    probe.limit_per_partition = None;
    let mut has_match = false;
    let answer = runner.scan_all(probe, |_| {
        has_match = true;
        Ok(())
    })?;
    if has_match {
        return Ok(query);
    }
    deadline.follow(runner, after(query.clone(), &answer.summary)?, |_| Ok(true))?;
    Ok(again(query, &answer.summary))
}
