//! The ways in which a query can contradict itself.

use super::{Direction, Query};
use crate::error::{Error, ErrorKind, Result};

impl Query {
    pub(crate) fn check(&self) -> Result<()> {
        let per_key = self.limit_per_key.or(self.limit_per_key_in_partition).is_some();
        let needs_keys = per_key || self.partitioner.is_some() || self.ranking.is_some();
        let has_end = self.end.is_set();
        let named = || self.start.by_partition.keys().chain(self.end.by_partition.keys());
        let edges = || named().copied().map(Some).chain([None]);
        let offsets = |partition| [&self.start, &self.end].map(|edge| edge.offset(partition));

        let problem = if needs_keys && self.keys.is_none() {
            "a limit per key, a partitioner or an order of your own needs keys to look up".into()
        } else if self.partitioner.is_some() && self.naming.is_some() {
            "a partitioner hashes a key's bytes, and a decoded key does not say what those are"
                .into()
        } else if self.is_table && (self.follow || self.direction == Direction::Backward) {
            "each key's latest record is read forward, and cannot be followed".into()
        } else if self.is_table && self.keys.is_some() {
            "for the latest records of some keys, look them up backward with a limit per key".into()
        } else if self.follow && self.direction == Direction::Backward {
            "only a forward scan can follow".into()
        } else if self.follow && (has_end || self.until.is_some()) {
            "a scan that follows can have no end and no until".into()
        } else if self.follow && (per_key || self.ranking.is_some()) {
            "a scan that follows can have no limit per key or order of your own".into()
        } else if self.follow && self.shows_transactions {
            "a scan that follows cannot show transactions, which end after their records".into()
        } else if let Some(offset) = edges().flat_map(offsets).flatten().find(|&offset| offset < 0)
        {
            format!("the offset {offset} is negative")
        } else if let Some([Some(start), Some(end)]) =
            edges().map(offsets).find(|[start, end]| end.is_some() && start > end)
        {
            format!("the range starts at offset {start}, above its end at {end}")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidQuery, problem))
    }

    pub(crate) fn check_for_batches(&self) -> Result<()> {
        let problem = "batches are chosen by partition and offset, not by key, filter or time";
        refuse_if(self.judges_records(), problem)
    }

    #[cfg(feature = "index")]
    pub(crate) fn check_for_index(&self) -> Result<()> {
        let has_range =
            self.start.is_set() || self.end.is_set() || !self.checkpoint.marks.is_empty();
        let has_order = self.direction == Direction::Backward || self.has_limit() || self.follow;
        let problem = "an index is of whole partitions, read forward with no filter or limit";
        refuse_if(has_range || has_order || self.judges_records(), problem)
    }

    fn judges_records(&self) -> bool {
        let has_times = self.since.or(self.until).is_some();
        self.keys.is_some() || !self.filters.is_empty() || has_times || self.is_table
    }

    pub(crate) fn check_for_fold(&self) -> Result<()> {
        let has_order = self.direction == Direction::Backward || self.has_limit();
        refuse_if(has_order, "a fold goes forward, and has no limit and no order of your own")?;
        let is_split = self.partitioner.is_some() && self.only_key().is_none();
        refuse_if(is_split, "a fold can have a partitioner only with a single key")
    }
}

fn refuse_if(is_wrong: bool, problem: &str) -> Result<()> {
    if is_wrong { Err(Error::new(ErrorKind::InvalidQuery, problem)) } else { Ok(()) }
}
