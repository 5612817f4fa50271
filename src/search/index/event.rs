//! What a build of several topics' indexes tells its front end.

use std::sync::Arc;

use super::plan::IndexPlan;
use crate::doubt::Doubt;
use crate::index::Indexed;
use crate::search::error::Error;
use crate::stats::Monitor;

/// A step of [`IndexPlanner::build`](super::IndexPlanner::build).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum IndexEvent<'a> {
    /// A warning from [planning](super::IndexPlanner::plan) the next topic to be reported.
    Warning(&'a Error),
    /// A scan of one or more topics starts. Any earlier scan has ended.
    ScanStarted(&'a Monitor),
    /// A partition's indexes are up to date. Partitions finish in any order.
    PartitionIndexed(&'a Indexed),
    /// A topic's indexes are up to date. Topics are reported in the order of their names.
    TopicIndexed(&'a IndexedTopic),
}

/// One topic whose indexes are up to date.
#[derive(Debug)]
pub struct IndexedTopic {
    pub(super) plan: Arc<IndexPlan>,
    pub(super) partitions: Vec<Indexed>,
    pub(super) doubts: Vec<Doubt>,
    pub(super) faults: Vec<crate::error::Error>,
}

impl IndexedTopic {
    /// The topic's name.
    pub fn name(&self) -> &str {
        self.plan.topic.name()
    }

    /// The indexes that were built.
    pub fn plan(&self) -> &IndexPlan {
        &self.plan
    }

    /// The partitions that were indexed, ascending.
    pub fn partitions(&self) -> &[Indexed] {
        &self.partitions
    }

    /// The reasons why the indexes may not cover all of the topic's records.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Why parts of the existing indexes had to be built again.
    pub fn faults(&self) -> &[crate::error::Error] {
        &self.faults
    }
}
