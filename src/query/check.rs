//! The ways in which a query can contradict itself.

use super::{Direction, Query};
use crate::error::{Error, ErrorKind, Result};

impl Query {
    pub(crate) fn check(&self) -> Result<()> {
        let per_key = self.has_limit_per_key();
        let needs_keys = per_key || self.partitioner.is_some() || self.ranking.is_some();
        let is_backward = self.direction == Direction::Backward;
        refuse_if(
            needs_keys && self.keys.is_none(),
            "a limit per key, a partitioner or an order of your own needs keys to look up",
        )?;
        refuse_if(
            self.partitioner.is_some() && self.naming.is_some(),
            "a partitioner hashes a key's bytes, and a decoded key does not say what those are",
        )?;
        if self.is_table {
            refuse_if(self.follow, "a table of each key's latest record cannot be followed")?;
            refuse_if(
                is_backward,
                "a table of each key's latest record is read forward, and so cannot serve a look-up",
            )?;
            refuse_if(
                self.keys.is_some(),
                "for the latest records of some keys, look them up backward with a limit per key",
            )?;
        }
        if self.follow {
            refuse_if(is_backward, "only a forward scan can follow")?;
            refuse_if(
                self.end.is_set() || self.until.is_some(),
                "a scan that follows can have no end and no until",
            )?;
            refuse_if(
                per_key || self.ranking.is_some(),
                "a scan that follows can have no limit per key or order of your own",
            )?;
            refuse_if(
                self.shows_transactions,
                "a scan that follows cannot show transactions, which end after their records",
            )?;
        }
        self.check_offsets()
    }

    /// Refuses a negative offset, and a range that starts above its end. Each partition with an
    /// override is checked, and then (as `None`) the range that the other partitions share.
    fn check_offsets(&self) -> Result<()> {
        let overridden = self.start.by_partition.keys().chain(self.end.by_partition.keys());
        let partitions = overridden.copied().map(Some).chain([None]);
        let ranges =
            Vec::from_iter(partitions.map(|it| [self.start.offset(it), self.end.offset(it)]));
        if let Some(offset) = ranges.iter().flatten().flatten().find(|&&offset| offset < 0) {
            return Err(invalid(format!("the offset {offset} is negative")));
        }
        for range in ranges {
            if let [Some(start), Some(end)] = range
                && start > end
            {
                return Err(invalid(format!(
                    "the range starts at offset {start}, above its end at {end}"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn check_for_batches(&self) -> Result<()> {
        let problem = "batches are chosen by partition and offset, not by key, filter or time";
        refuse_if(self.selects_by_contents(), problem)
    }

    pub(crate) fn check_for_index(&self) -> Result<()> {
        let has_range =
            self.start.is_set() || self.end.is_set() || !self.checkpoint.points.is_empty();
        let has_order = self.direction == Direction::Backward || self.has_limit() || self.follow;
        let problem = "an index is of whole partitions, read forward with no filter or limit";
        refuse_if(has_range || has_order || self.selects_by_contents(), problem)
    }

    pub(crate) fn check_for_copy(&self) -> Result<()> {
        self.check()?;
        let has_order = self.direction == Direction::Backward || self.has_limit() || self.follow;
        refuse_if(has_order, "a copy is saved forward, with no limit, and does not follow")?;
        refuse_if(
            self.keys.is_some() || self.is_table || !self.checkpoint.points.is_empty(),
            "a copy is chosen by partitions, offsets, times and filters, and not by a list of keys, \
             a partitioner, a table or a checkpoint",
        )?;
        refuse_if(
            self.filters.iter().any(|filter| filter.names().is_empty()),
            "a copy records its filters, so each needs a name from Filter::named",
        )
    }

    fn selects_by_contents(&self) -> bool {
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
    if is_wrong { Err(invalid(problem)) } else { Ok(()) }
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidQuery, problem)
}
