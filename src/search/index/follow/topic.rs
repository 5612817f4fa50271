//! One topic that is followed: its plan, how far it has been indexed, and what is due.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::event::FollowSubject;
use crate::blocking::Topic;
use crate::bounds::Bounds;
use crate::index::{Indexed, Indexer, Listed};
use crate::query::Query;
use crate::search::error::{Error, Result};
use crate::search::index::plan::{IndexPlan, IndexPlanner};

/// The longest pause before a growing topic is searched for a schema id again.
const LONGEST_PROVISIONAL_PAUSE: Duration = Duration::from_secs(60);

/// The same for a topic that has had an id. Each change of id costs a build of the whole topic.
const LONGEST_REPLAN_PAUSE: Duration = Duration::from_secs(300);

pub(super) struct FollowedTopic {
    /// As the last round found it.
    pub(super) topic: Topic,
    /// The bounds from the last round that asked for them. No round does during the topic's build.
    bounds: Vec<Bounds>,
    plan: Option<Plan>,
    /// Each partition as it was at its last build with the current plan.
    indexed: BTreeMap<i32, PartitionState>,
    /// The partitions that are due for a check, whether or not they have changed.
    unchecked: BTreeSet<i32>,
    /// When its last check was started, or else when it was found.
    pub(super) checked_at: Instant,
    /// The work that waits for a build.
    pub(super) due: Option<Due>,
    /// Set from a failure until a build succeeds.
    pub(super) failure: Option<Failure>,
}

struct Plan {
    indexes: Arc<IndexPlan>,
    /// The topic's bounds just before it was planned.
    bounds: Vec<Bounds>,
    /// Spaces out the searches for another schema id.
    backoff: Backoff,
    /// Whether its decoders are to be replaced by those of the current generation.
    is_outdated: bool,
}

/// All that decides whether a partition needs another build. Its start is part of that so that
/// deleted records leave the index, and its leader because replicas are compacted separately.
#[derive(PartialEq)]
struct PartitionState {
    offsets: Range<i64>,
    leader: Option<i32>,
    leader_epoch: Option<i32>,
}

pub(super) struct Due {
    pub(super) plan: Arc<IndexPlan>,
    pub(super) partitions: BTreeSet<i32>,
    /// About how many offsets there are to read.
    pub(super) backlog: u64,
    /// Whether none of the partitions has changed.
    pub(super) is_only_check: bool,
    pub(super) since: Instant,
}

pub(super) struct Failure {
    /// `None` if a build of several topics failed, and did not say because of which.
    pub(super) subject: Option<FollowSubject>,
    /// Whether somebody has to mend it.
    pub(super) is_lasting: bool,
    pub(super) backoff: Backoff,
}

impl FollowedTopic {
    pub(super) fn new(topic: Topic) -> Self {
        Self {
            topic,
            bounds: Vec::new(),
            plan: None,
            indexed: BTreeMap::new(),
            unchecked: BTreeSet::new(),
            checked_at: Instant::now(),
            due: None,
            failure: None,
        }
    }

    /// Whether `other` is this topic, and not one that has been created in its place.
    pub(super) fn is_same_as(&self, other: &Topic) -> bool {
        let [this, other] = [&self.topic, other].map(Topic::description);
        this.id == other.id && this.cluster_id == other.cluster_id
    }

    pub(super) fn selected_partitions(&self, query: &Query) -> BTreeSet<i32> {
        let named = query.partitions_of(self.topic.name()).cloned();
        named.unwrap_or_else(|| self.topic.partitions().collect())
    }

    /// Whether it has failed, and is not to be tried again yet.
    pub(super) fn is_paused(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| !failure.backoff.has_elapsed())
    }

    /// Makes every partition due, so that a build finds the files that are missing or damaged. The
    /// topic also gives up decoders of an earlier generation, which would otherwise pile up.
    pub(super) fn start_check(&mut self, planner: &IndexPlanner<'_>) {
        self.checked_at = Instant::now();
        self.unchecked = self.indexed.keys().copied().collect();
        self.outdate_old_decoders(planner);
    }

    /// Plans the topic if need be, and finds what is due by these bounds. After a failure, all its
    /// partitions are. Returns the warnings from its first plan.
    pub(super) fn find_due(
        &mut self,
        bounds: Vec<Bounds>,
        planner: &IndexPlanner<'_>,
    ) -> Result<Vec<Error>> {
        // Nothing else shows that a topic without an id may have been created again.
        if self.bounds.iter().zip(&bounds).any(|(before, now)| now.end < before.end) {
            planner.decoders.renew();
            self.outdate_old_decoders(planner);
        }
        self.bounds = bounds;
        let since = self.due.take().map_or_else(Instant::now, |due| due.since);
        let mut warnings = Vec::new();
        let plan = self.current_plan(planner, &mut warnings)?;
        let has_changed = |it: &Bounds| {
            self.failure.is_some()
                || self.indexed.get(&it.partition) != Some(&PartitionState::of(it))
        };
        let is_due = |it: &&Bounds| has_changed(it) || self.unchecked.contains(&it.partition);
        let partitions =
            BTreeSet::from_iter(self.bounds.iter().filter(is_due).map(Bounds::partition));
        if !partitions.is_empty() {
            let backlog = self.backlog(&plan, &planner.existing);
            let is_only_check = !self.bounds.iter().any(has_changed);
            self.due = Some(Due { plan, partitions, backlog, is_only_check, since });
        }
        Ok(warnings)
    }

    /// Records a build that has succeeded. Returns whether it was the first with its plan.
    pub(super) fn record_build(&mut self, partitions: &[Indexed]) -> bool {
        let is_first = self.indexed.is_empty();
        for indexed in partitions {
            let found = self.bounds.binary_search_by_key(&indexed.partition(), Bounds::partition);
            // The leader is the one from before the build, so an election during it is not missed.
            let bounds = found.ok().map(|position| self.bounds[position]);
            let state = PartitionState {
                offsets: indexed.offsets(),
                leader: bounds.and_then(|it| it.leader),
                leader_epoch: bounds.and_then(|it| it.leader_epoch),
            };
            self.indexed.insert(indexed.partition(), state);
            self.unchecked.remove(&indexed.partition());
        }
        self.failure = None;
        is_first
    }

    pub(super) fn record_failure(&mut self, subject: Option<FollowSubject>, error: &Error) {
        let mut backoff = self.failure.as_ref().map(|it| it.backoff).unwrap_or_default();
        backoff.pause_after(error);
        let is_lasting = subject.is_some() && is_lasting(error);
        self.failure = Some(Failure { subject, is_lasting, backoff });
        self.due = None;
    }

    fn outdate_old_decoders(&mut self, planner: &IndexPlanner<'_>) {
        let Some(plan) = &mut self.plan else { return };
        let generation = plan.indexes.registry_generation;
        plan.is_outdated = generation.is_some_and(|it| it != planner.decoders.generation());
    }

    /// Makes the first plan. Replaces one that is outdated, or whose schema id may not be the one
    /// that a search would find.
    fn current_plan(
        &mut self,
        planner: &IndexPlanner<'_>,
        warnings: &mut Vec<Error>,
    ) -> Result<Arc<IndexPlan>> {
        let Some(plan) = &mut self.plan else {
            let indexes = planner.plan(&self.topic, |warning| warnings.push(warning))?.into();
            let plan = Plan {
                indexes,
                bounds: self.bounds.clone(),
                backoff: Backoff::default(),
                is_outdated: false,
            };
            return Ok(self.plan.insert(plan).indexes.clone());
        };
        let old = &plan.indexes;
        let may_need_other_id = (old.is_provisional && plan.bounds != self.bounds)
            || (old.has_sampled_schema_id && old.names_with_undecodable().next().is_some());
        let is_for_id = may_need_other_id && plan.backoff.has_elapsed();
        if is_for_id || plan.is_outdated {
            let new = planner.plan(&self.topic, drop)?;
            // Keys and values can gain their ids at different times.
            let settings = |plan: &IndexPlan| {
                Vec::from_iter(plan.indexers().iter().map(|it| it.settings().to_owned()))
            };
            if (old.is_provisional && !new.is_provisional) || settings(&new) != settings(old) {
                self.indexed.clear();
            }
            if is_for_id {
                let longest = if new.is_provisional {
                    LONGEST_PROVISIONAL_PAUSE
                } else {
                    LONGEST_REPLAN_PAUSE
                };
                plan.backoff.pause_up_to(longest);
            }
            plan.indexes = new.into();
            plan.bounds.clone_from(&self.bounds);
            plan.is_outdated = false;
        }
        Ok(plan.indexes.clone())
    }

    /// `existing` is what the folder held at the start, sorted by topic.
    fn backlog(&self, plan: &IndexPlan, existing: &[Listed]) -> u64 {
        let unindexed = |bounds: &Bounds| {
            let end = self.indexed.get(&bounds.partition).map_or(0, |it| it.offsets.end);
            let start = if end > bounds.end { bounds.start } else { end.max(bounds.start) };
            bounds.end.abs_diff(start)
        };
        let all = self.bounds.iter().map(unindexed).fold(0, u64::saturating_add);
        if !self.indexed.is_empty() {
            return all;
        }
        let topic = self.topic.description();
        let from_topic = &existing[existing.partition_point(|it| it.topic() < &*topic.name)..];
        let behind = |indexer: &Indexer| {
            let mut of_topic = from_topic.iter().take_while(|it| it.topic() == &*topic.name);
            let listed = of_topic.find(|it| {
                it.cluster_id() == topic.cluster_id.as_deref()
                    && (it.name(), it.settings()) == (indexer.name(), Some(indexer.settings()))
            });
            listed.map_or(all, |it| it.offsets_behind(topic.id, &self.bounds))
        };
        plan.indexers().iter().map(behind).max().unwrap_or(0)
    }
}

impl PartitionState {
    fn of(bounds: &Bounds) -> Self {
        let &Bounds { start, end, leader, leader_epoch, .. } = bounds;
        Self { offsets: start..end, leader, leader_epoch }
    }
}

/// Whether an error will recur until somebody mends its cause. A log that has changed under a build
/// is simply indexed as it is afterwards.
pub(super) fn is_lasting(error: &Error) -> bool {
    use crate::error::ErrorKind::{LogChanged, UnknownTopic};
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref());
    let kind = cause.map(crate::error::Error::kind);
    !crate::error::has_retriable_cause(error) && !matches!(kind, Some(LogChanged | UnknownTopic))
}
