//! Reading the same records more than once, while the topics are written and compacted.
//!
//! Fixed ends alone are not enough. The log cleaner may remove a key's record below an end because
//! the key has been written again above it, and a read that stopped at the end would miss the key.
//!
//! - Until some read has finished, a read that meets a gap reads on past the ends, as any scan does.
//! - The first read that finishes leaves its ends and its number of matches. A log only ever loses
//!   records, so a later read that finds as many matches below those ends has found the same ones.
//!   Only if it finds fewer does it read on.
//! - That holds for an uncertain read too, since a later one finds the same doubts below those ends.
//!   The exception is a read that the cleaner has outrun: the keys that it lacks lie above its ends.
//! - A table is collected once, and all its reads share that copy.

use std::sync::{Arc, OnceLock};

use super::error::Result;
use super::topic_ids::TopicIds;
use crate::doubt::DoubtKind;
use crate::query::{Direction, FixedEnds, KeptTable, Query};
use crate::summary::{PartitionSummary, Summary};

/// What the reads of one query share. Clones share it too.
#[derive(Clone, Debug, Default)]
pub(super) struct Repeat {
    /// The ends that were fixed before any read. Without them, the first read fixes the ends.
    pub(super) ends: Option<FixedEnds>,
    pub(super) topic_ids: TopicIds,
    pub(super) table: KeptTable,
    pub(super) first_read: Arc<OnceLock<FirstRead>>,
}

#[derive(Clone, Debug)]
pub(super) struct FirstRead {
    pub(super) ends: FixedEnds,
    pub(super) matches: u64,
    pub(super) has_gaps: bool,
}

/// One of the reads of a [`Repeat`].
#[derive(Debug)]
pub(super) struct RepeatedRead {
    repeat: Repeat,
    /// The query with no fixed ends.
    query: Query,
    /// The matches of the first read, if that had finished when this one began.
    expected: Option<u64>,
}

impl Repeat {
    pub(super) fn at(ends: FixedEnds) -> Self {
        Self { ends: Some(ends), ..Self::default() }
    }

    /// Gives a query the fixed ends, past which it reads on if it meets a gap.
    pub(super) fn apply_to(&self, query: &mut Query) {
        let ends = self.first_read.get().map(|first| &first.ends).or(self.ends.as_ref());
        query.fixed_ends = ends.cloned();
        query.kept_table = Some(self.table.clone());
    }

    /// Begins a read, and returns the query to run for it.
    pub(super) fn begin(&self, mut query: Query) -> (RepeatedRead, Query) {
        query.fixed_ends = None;
        let mut read = RepeatedRead { repeat: self.clone(), query: query.clone(), expected: None };
        self.apply_to(&mut query);
        // Under a limit, other matches would take the place of those that have been removed.
        if let Some(first) = self.first_read.get().filter(|_| !query.has_limit() && !query.is_table)
        {
            query.fixed_ends = Some(first.ends.without_catch_up());
            read.expected = Some(first.matches);
        }
        (read, query)
    }
}

impl RepeatedRead {
    /// Takes the result of a read that has ended with no error. If records have been removed since
    /// the first read, returns the query for those that have been written since.
    pub(super) fn finish(self, summary: &Summary, matches: u64) -> Result<Option<Query>> {
        let Self { repeat, mut query, expected } = self;
        if expected.is_some_and(|expected| expected != matches) {
            query.direction = Direction::Forward;
            return Ok(Some(query.resume(&summary.checkpoint()?)));
        }
        if !summary.doubts().any(|doubt| doubt.kind() == DoubtKind::Outrun) {
            repeat.first_read.get_or_init(|| FirstRead {
                ends: ends_of(summary),
                matches,
                has_gaps: summary.has_gaps,
            });
        }
        Ok(None)
    }
}

pub(super) fn ends_of(summary: &Summary) -> FixedEnds {
    FixedEnds::new(summary.partitions().iter().map(|part| {
        let PartitionSummary { topic, partition, range, until_cut, .. } = part;
        // A later scan must make the same cut itself, so that it reports the same doubt.
        (&**topic, *partition, until_cut.as_ref().unwrap_or(range).end)
    }))
}
