//! Which builds run at once, and which topics share one.
//!
//! A build that is dropped loses the entries that it has buffered, so builds cannot take turns.
//! Instead, topics are classed by their backlog, and each class has builds of its own. A topic that
//! is a second behind then does not wait for one that is known to be hours behind. It can wait for
//! the builds of its own class, if all of them have lost a broker or a registry and have yet to time
//! out, or have found that they must replace a large index.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::topic::{Due, FollowedTopic};
use crate::blocking::{Fold, Source};
use crate::error::Result;
use crate::index::{Indexed, TopicLock};
use crate::search::index::build::MAX_PARTITIONS_PER_SCAN;
use crate::search::index::event::IndexedTopic;
use crate::search::index::plan::{IndexPlan, IndexPlanner};
use crate::source::ByTopic;

/// Each topic of a build keeps a file open for its lock.
const MAX_TOPICS_PER_BUILD: usize = 40;

/// The classes of topics, by ascending backlog. Their builds together have all of the memory. The
/// first has two builds, so that one that waits for a broker or a registry does not hold up all.
const CLASSES: [BacklogClass; 3] = [
    BacklogClass { max_backlog: 100_000, max_builds: 2, memory_divisor: 8 },
    BacklogClass { max_backlog: 10_000_000, max_builds: 1, memory_divisor: 4 },
    BacklogClass { max_backlog: u64::MAX, max_builds: 1, memory_divisor: 2 },
];

#[derive(Clone, Copy, PartialEq)]
struct BacklogClass {
    max_backlog: u64,
    max_builds: usize,
    /// Each build has this fraction of the query's memory.
    memory_divisor: usize,
}

/// One scan that indexes the due partitions of some topics.
pub(super) struct Build {
    pub(super) fold: Fold<Indexed>,
    class: BacklogClass,
    /// Whether its one topic has failed before. Such a topic shares no build, since a failure ends
    /// the build for all.
    is_retry: bool,
    /// The topics that are not finished.
    pub(super) topics: ByTopic<TopicInBuild>,
}

pub(super) struct TopicInBuild {
    plan: Arc<IndexPlan>,
    unfinished: BTreeSet<i32>,
    finished: BTreeMap<i32, Indexed>,
    _lock: TopicLock,
}

/// Starts builds for the due topics that have waited longest, as far as their classes have room.
pub(super) fn start_builds(
    running: &mut Vec<Build>,
    topics: &mut ByTopic<FollowedTopic>,
    planner: &IndexPlanner<'_>,
    source: &Source,
) -> Result<()> {
    for class in CLASSES {
        loop {
            let of_class = || running.iter().filter(|build| build.class == class);
            if of_class().count() == class.max_builds {
                break;
            }
            let may_retry = !of_class().any(|build| build.is_retry);
            let can_start = |topic: &&mut FollowedTopic| {
                topic.due.as_ref().is_some_and(|due| BacklogClass::of(due) == class)
                    && (may_retry || topic.failure.is_none())
            };
            let mut waiting = Vec::from_iter(topics.values_mut().filter(can_start));
            waiting.sort_by_key(|topic| topic.due.as_ref().map(|due| due.since));
            let Some(first) = waiting.first() else { break };
            let is_retry = first.failure.is_some();
            waiting.retain(|topic| topic.failure.is_some() == is_retry);
            waiting.truncate(if is_retry { 1 } else { MAX_TOPICS_PER_BUILD });
            let chosen = take_due(waiting, planner);
            if !chosen.is_empty() {
                running.push(Build::start(chosen, class, is_retry, planner, source)?);
            }
        }
    }
    Ok(())
}

/// Takes the due work of as many of these topics as fit in one build. A topic that another follower
/// has locked is left out, and a later round finds it due again.
fn take_due(waiting: Vec<&mut FollowedTopic>, planner: &IndexPlanner<'_>) -> ByTopic<TopicInBuild> {
    let mut chosen = ByTopic::new();
    let mut room = MAX_PARTITIONS_PER_SCAN;
    for followed in waiting {
        let fits = |due: &mut Due| chosen.is_empty() || due.partitions.len() <= room;
        let Some(Due { plan, partitions, .. }) = followed.due.take_if(fits) else { break };
        let topic = followed.topic.description();
        if let Some(_lock) = planner.index.try_lock(&topic.name, topic.cluster_id.as_deref()) {
            room = room.saturating_sub(partitions.len());
            let finished = BTreeMap::new();
            let in_build = TopicInBuild { plan, unfinished: partitions, finished, _lock };
            chosen.insert(topic.name.clone(), in_build);
        }
    }
    chosen
}

impl BacklogClass {
    fn of(due: &Due) -> Self {
        // A check can wait, and may find that the whole topic has to be read.
        let mut classes = CLASSES.into_iter().skip(usize::from(due.is_only_check));
        let class = classes.find(|class| due.backlog <= class.max_backlog);
        class.expect("the last class has no limit")
    }
}

impl Build {
    fn start(
        topics: ByTopic<TopicInBuild>,
        class: BacklogClass,
        is_retry: bool,
        planner: &IndexPlanner<'_>,
        source: &Source,
    ) -> Result<Self> {
        let mut query = planner.query.clone();
        query.memory = query.memory.div_ceil(class.memory_divisor);
        // A few new records can set off a merge of large files, or a call to a registry.
        query.starts_with_worker = true;
        let partitions = topics.iter().map(|(name, it)| (name.clone(), it.unfinished.clone()));
        query.partitions_by_topic = partitions.collect();
        let indexers = topics.values().map(|it| (&it.plan.topic, it.plan.indexers()));
        let fold = source.index(&planner.index, indexers, query)?;
        Ok(Self { fold, class, is_retry, topics })
    }

    /// Takes one of the fold's items. If that finishes a topic, the topic leaves the build and is
    /// returned.
    pub(super) fn add(
        &mut self,
        indexed: Indexed,
        planner: &IndexPlanner<'_>,
    ) -> Option<IndexedTopic> {
        let name = indexed.topic().to_owned();
        let topic = self.topics.get_mut(&*name)?;
        topic.unfinished.remove(&indexed.partition());
        topic.finished.insert(indexed.partition(), indexed);
        if !topic.unfinished.is_empty() {
            return None;
        }
        let TopicInBuild { plan, finished, .. } = self.topics.remove(&*name)?;
        let summary = self.fold.summary();
        let faults = summary.index_faults().iter();
        Some(IndexedTopic {
            plan,
            partitions: finished.into_values().collect(),
            doubts: summary.doubts().filter(|doubt| doubt.topic() == name).collect(),
            faults: faults.filter(|it| planner.index.is_fault_of(it, &name)).cloned().collect(),
        })
    }
}
