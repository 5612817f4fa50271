//! Builds the indexes of many topics in shared scans, and reports the topics one after another.
//!
//! Planned topics wait in a queue, in the order of their names. A scan reads all the topics in the
//! queue, and the first is reported and removed as soon as its partitions are done.

use std::collections::{BTreeMap, VecDeque};

use super::event::{IndexEvent, IndexedTopic};
use super::plan::{IndexPlan, IndexPlanner};
use crate::blocking::{Source, Topic};
use crate::index::{Index, Indexed};
use crate::search::error::Error;
use crate::summary::Summary;

/// Topics share a scan up to this many partitions in all. A scan's partitions share one buffer for
/// their entries, so with more of them, large topics would be written in many small files.
pub(super) const MAX_PARTITIONS_PER_SCAN: usize = 1024;

/// The state of one call of [`IndexPlanner::build`].
struct IndexBuild<'a, E> {
    planner: &'a IndexPlanner<'a>,
    source: &'a Source,
    on_event: &'a mut dyn FnMut(IndexEvent<'_>) -> Result<(), E>,
    /// The topics that have been planned and not reported, sorted by name.
    queue: VecDeque<QueuedTopic>,
}

struct QueuedTopic {
    plan: IndexPlan,
    /// The warnings from planning that have not been reported.
    warnings: Vec<Error>,
    /// The partitions that are done, by number.
    partitions: BTreeMap<i32, Indexed>,
    /// For each partition, the offset at which a shared scan that failed began to index it.
    earlier_starts: BTreeMap<i32, i64>,
    /// The faults that a shared scan that failed found in the topic's indexes, and may have
    /// repaired.
    earlier_faults: Vec<crate::error::Error>,
}

impl IndexPlanner<'_> {
    /// [Plans](Self::plan) and builds the indexes of these topics, which `source` must have opened.
    ///
    /// The topics share scans, so many small topics take few round trips. But if the
    /// [query](Self::query) has a `max_bytes`, each topic gets its own scan with that limit.
    ///
    /// # Errors
    ///
    /// If `on_event` fails, or if a topic cannot be planned, read or indexed. The topics whose
    /// names come before that topic's are built first, unless the cluster has stopped answering.
    pub fn build<E: From<Error>>(
        &self,
        source: &Source,
        topics: &[Topic],
        mut on_event: impl FnMut(IndexEvent<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut build =
            IndexBuild { planner: self, source, on_event: &mut on_event, queue: VecDeque::new() };
        let by_name = BTreeMap::from_iter(topics.iter().map(|topic| (topic.name(), topic)));
        let mut queued_partitions = 0;
        for topic in by_name.into_values() {
            queued_partitions += topic.partitions().len();
            if queued_partitions > MAX_PARTITIONS_PER_SCAN || self.query.max_bytes.is_some() {
                build.build_queue()?;
                queued_partitions = topic.partitions().len();
            }
            let mut warnings = Vec::new();
            match self.plan(topic, |warning| warnings.push(warning)) {
                Ok(plan) => build.queue.push_back(QueuedTopic::new(plan, warnings)),
                Err(error) => {
                    build.build_queue()?;
                    build.warn(&warnings)?;
                    return Err(error.into());
                }
            }
        }
        build.build_queue()
    }
}

impl<E: From<Error>> IndexBuild<'_, E> {
    /// Builds and reports all the topics in the queue. If their shared scan fails, the rest are
    /// built one at a time, up to the first that fails.
    fn build_queue(&mut self) -> Result<(), E> {
        if self.queue.is_empty() {
            return Ok(());
        }
        self.warn_of_first()?;
        let Err(error) = self.scan(self.queue.len())? else { return Ok(()) };
        // A cluster that does not answer has used up the time-out already.
        if self.queue.len() <= 1 || (error.is_retriable() && error.topic().is_none()) {
            return Err(Error::from(error).into());
        }
        while let Some(first) = self.queue.front() {
            if error.topic() == Some(first.plan.topic.name()) {
                return Err(Error::from(error).into());
            }
            self.scan(1)?.map_err(Error::from)?;
        }
        Ok(())
    }

    /// Builds and reports the first `count` topics of the queue with one scan. The outer error is
    /// that of `on_event`, and the inner error is the scan's.
    fn scan(&mut self, count: usize) -> Result<crate::error::Result<()>, E> {
        let IndexPlanner { index, query, .. } = self.planner;
        let indexers = self.queue.range(..count).map(|it| (&it.plan.topic, it.plan.indexers()));
        let mut fold = self.source.index(index, indexers, query.clone()).map_err(Error::from)?;
        (self.on_event)(IndexEvent::ScanStarted(&fold.monitor()))?;

        let topics_after_scan = self.queue.len() - count;
        // A topic may have gained partitions since it was opened, so they are counted in the
        // summary, which lists them once the scan has started.
        let mut unfinished = None;
        while let Some(indexed) = fold.next() {
            let indexed = match indexed {
                Ok(indexed) => indexed,
                Err(error) => {
                    self.keep_progress(&fold.summary());
                    return Ok(Err(error));
                }
            };
            (self.on_event)(IndexEvent::PartitionIndexed(&indexed))?;
            let unfinished = unfinished.get_or_insert_with(|| partition_counts(&fold.summary()));
            *unfinished.get_mut(indexed.topic()).expect("the summary has every topic") -= 1;
            self.add_partition(indexed);

            let is_finished = |it: &&QueuedTopic| unfinished.get(it.plan.topic.name()) == Some(&0);
            let finished = self.queue.iter().take_while(is_finished).count();
            if finished > 0 {
                self.report(finished, &fold.summary())?;
            }
        }
        // The topics that are left have no partition that the query selects.
        self.report(self.queue.len() - topics_after_scan, &fold.summary())?;
        Ok(Ok(()))
    }

    fn add_partition(&mut self, mut indexed: Indexed) {
        let topic = self.queued(indexed.topic()).expect("an unfinished topic is in the queue");
        if let Some(&start) = topic.earlier_starts.get(&indexed.partition()) {
            indexed.extend_read(start);
        }
        topic.partitions.insert(indexed.partition(), indexed);
    }

    /// Notes what a scan that failed had set out to do. That scan may have written index files, so
    /// a later one can find less to read and to repair, and the report must cover both.
    fn keep_progress(&mut self, summary: &Summary) {
        for (part, read) in summary.partitions().iter().zip(&summary.index_build_reads) {
            if let Some(topic) = self.queued(part.topic())
                && !read.is_empty()
            {
                topic.earlier_starts.insert(part.partition(), read.start);
            }
        }
        for topic in &mut self.queue {
            topic.earlier_faults = topic.faults(&self.planner.index, summary);
        }
    }

    fn queued(&mut self, name: &str) -> Option<&mut QueuedTopic> {
        let position = self.queue.binary_search_by(|it| it.plan.topic.name().cmp(name));
        self.queue.get_mut(position.ok()?)
    }

    /// Removes the first `count` topics from the queue, and reports each with its part of `summary`.
    fn report(&mut self, count: usize, summary: &Summary) -> Result<(), E> {
        let doubts = Vec::from_iter(summary.doubts());
        for _ in 0..count {
            let queued = self.queue.pop_front().expect("it is in the queue");
            let name = queued.plan.topic.name();
            let topic = IndexedTopic {
                doubts: doubts.iter().filter(|it| it.topic() == name).cloned().collect(),
                faults: queued.faults(&self.planner.index, summary),
                partitions: queued.partitions.into_values().collect(),
                plan: queued.plan.into(),
            };
            (self.on_event)(IndexEvent::TopicIndexed(&topic))?;
            self.warn_of_first()?;
        }
        Ok(())
    }

    /// Reports the warnings of the first topic in the queue, if there is one.
    fn warn_of_first(&mut self) -> Result<(), E> {
        let Some(first) = self.queue.front_mut() else { return Ok(()) };
        let warnings = std::mem::take(&mut first.warnings);
        self.warn(&warnings)
    }

    fn warn(&mut self, warnings: &[Error]) -> Result<(), E> {
        warnings.iter().try_for_each(|warning| (self.on_event)(IndexEvent::Warning(warning)))
    }
}

impl QueuedTopic {
    fn new(plan: IndexPlan, warnings: Vec<Error>) -> Self {
        Self {
            plan,
            warnings,
            partitions: BTreeMap::new(),
            earlier_starts: BTreeMap::new(),
            earlier_faults: Vec::new(),
        }
    }

    /// The earlier faults, followed by this topic's other faults in `summary`.
    fn faults(&self, index: &Index, summary: &Summary) -> Vec<crate::error::Error> {
        let mut faults = self.earlier_faults.clone();
        for fault in summary.index_faults() {
            let is_earlier =
                self.earlier_faults.iter().any(|it| it.to_string() == fault.to_string());
            if index.is_fault_of(fault, self.plan.topic.name()) && !is_earlier {
                faults.push(fault.clone());
            }
        }
        faults
    }
}

/// How many partitions a scan reads of each topic.
fn partition_counts(summary: &Summary) -> BTreeMap<String, usize> {
    let topics = summary.partitions().chunk_by(|a, b| a.topic() == b.topic());
    topics.map(|partitions| (partitions[0].topic().to_owned(), partitions.len())).collect()
}
