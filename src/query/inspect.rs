//! What the engine and the sources ask of a query.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::builder::{Query, QueryRole};
use super::direction::Direction;
use super::filter::Filter;
use super::position::Position;
use crate::checkpoint::{Checkpoint, ResumePoint};
use crate::limits::LATENESS_MS;
use crate::summary::Strictness;

impl Query {
    /// The partitions that the query names for this topic, or `None` if it reads them all.
    pub(crate) fn partitions_of(&self, topic: &str) -> Option<&BTreeSet<i32>> {
        self.partitions_by_topic.get(topic).or(self.partitions.as_ref())
    }

    /// The partitions that have a start or an end of their own.
    pub(crate) fn partitions_with_own_range(&self, topic: &str) -> impl Iterator<Item = i32> {
        let overrides = self.start.overrides(topic).chain(self.end.overrides(topic));
        overrides.flat_map(|positions| positions.keys().copied())
    }

    pub(crate) fn start_of(&self, topic: &str, partition: i32) -> Option<Position> {
        self.start.position(topic, partition)
    }

    pub(crate) fn end_of(&self, topic: &str, partition: i32) -> Option<Position> {
        self.end.position(topic, partition)
    }

    pub(crate) fn resumes_at(&self, topic: &Arc<str>, partition: i32) -> Option<ResumePoint> {
        self.checkpoint.points.get(&(topic.clone(), partition)).copied()
    }

    /// The only key that can match, if there is one.
    pub(crate) fn only_key(&self) -> Option<&[u8]> {
        match &self.keys {
            Some(keys) => (keys.len() == 1 && self.naming.is_none()).then(|| keys.get(0)),
            None => self.filters.iter().find_map(Filter::only_key),
        }
    }

    /// Whether every match has one of some keys that the query names.
    pub(crate) fn looks_up_keys(&self) -> bool {
        self.keys.is_some() || self.only_key().is_some()
    }

    /// The names of the filters that every match passes. A look-up of one key counts as a filter.
    pub(crate) fn filter_names(&self) -> BTreeSet<String> {
        let key = self.keys.as_ref().and(self.only_key()).map(Filter::key);
        self.filters.iter().chain(&key).flat_map(Filter::names).collect()
    }

    /// Whether a limit or a ranking may leave matches out.
    pub(crate) fn has_limit(&self) -> bool {
        self.limit.or(self.limit_per_partition).is_some()
            || self.has_limit_per_key()
            || self.ranking.is_some()
    }

    /// Whether each key has a limit, in each topic or in each partition.
    pub(crate) fn has_limit_per_key(&self) -> bool {
        self.limit_per_key.or(self.limit_per_key_in_partition).is_some()
    }

    /// Whether polling the scan may run a caller's code or use files, and the query allows that to be
    /// done on another thread.
    pub(crate) fn may_block(&self) -> bool {
        let runs_closures =
            !self.filters.is_empty() || self.naming.is_some() || self.ranking.is_some();
        let uses_files = self.index.is_some() || self.is_table;
        (runs_closures || uses_files || self.has_blocking_sink) && self.threads != Some(0)
    }

    /// Whether the query is about certain keys, by a list or by a filter.
    pub(crate) fn has_keys(&self) -> bool {
        self.keys.is_some() || self.filters.iter().any(|filter| filter.is_on_key)
    }

    /// Whether the scan goes on into partitions that its topics gain.
    pub(crate) fn follows_growth(&self) -> bool {
        self.follow && self.partitions.is_none()
    }

    /// Whether the answer is made of some keys' latest records, so that an older version in place of
    /// one would be wrong.
    pub(crate) fn seeks_latest(&self) -> bool {
        match self.role {
            QueryRole::Question => {
                self.direction == Direction::Backward && self.has_keys() && self.has_limit()
            }
            QueryRole::Table => true,
            QueryRole::ByOffset | QueryRole::IfStillThere => false,
        }
    }

    /// Whether the query asks which records were the latest at some time or offset, by `until` or
    /// an end.
    pub(crate) fn is_as_of_bound(&self) -> bool {
        self.seeks_latest() && (self.until.is_some() || self.end.is_set())
    }

    /// With a lateness, a long run of records at or past this time ends a partition.
    pub(crate) fn cut_time(&self) -> Option<i64> {
        let lateness = self.lateness_ms.filter(|_| self.strictness != Strictness::Strict)?;
        self.until?.checked_add(lateness)
    }

    /// For a query with `until` and no lateness, the time from which a record counts as late. A
    /// long run of late records does not end its partition. Instead, the matches after the run are
    /// held back until every partition has been merged up to its own run.
    pub(crate) fn late_time(&self) -> Option<i64> {
        let is_one_merge = self.direction == Direction::Forward && self.keys.is_none();
        self.until.filter(|_| is_one_merge && self.cut_time().is_none())?.checked_add(LATENESS_MS)
    }

    /// The checkpoint that the query resumes at, which is empty if it was given none.
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.checkpoint.clone()
    }
}
