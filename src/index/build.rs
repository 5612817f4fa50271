//! Builds indexes, or brings them up to date, with a scan of the offsets that they do not cover.
//!
//! An index maps *terms*, byte strings such as keys, to offsets. An *indexer* gives each record's
//! terms for one index.
//!
//! The build plays two parts in the scan. As the *skip index*, which tells the scan what it need
//! not read, it has the existing files checked against the log, and rules out the offsets that they
//! cover. As the *sink*, which receives what the worker threads found, it gets the terms of the
//! remaining records in offset order. There is one writer for each index and partition. The sink
//! only decides what the writers do: worker threads do it, each partition's tasks in order.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::errors::distinct;
use super::file_chain::ChainSource;
use super::folder::Index;
use super::gaps::ReplicaId;
use super::header::IndexIdentity;
use super::hits::join_ranges;
use super::indexer::Indexer;
use super::open_files::OpenFiles;
use super::paths::{self, FilesByPartition};
use super::term_collector::{ChunkTerms, TermCollector};
use super::writer::IndexWriter;
use crate::engine::sink::{
    Collector, Delivery, ErasedOutput, ItemSink, JobOutput, Matcher, Pass, RemainingMatches, Sink,
    SinkDemand, SinkReport, SinkState, SinkTask,
};
use crate::engine::skip_index::{
    CandidateRange, Candidates, CheckResult, LogCheck, PartitionRange, SkipIndex,
};
use crate::engine::{MakeSink, Selection, Slot, TopicLayout};
use crate::error::{Error, Result};
use crate::limits::{FETCH_BYTES, MIB};
use crate::mutex::lock;
use crate::query::{IndexRoot, Isolation, Query};
use crate::summary::Summary;
use crate::system::in_parallel;

/// The most bytes of entries that all writers together buffer, if the query's memory allows.
const MAX_BUFFERED_BYTES: usize = 32 * MIB;

/// One partition whose indexes are up to date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indexed {
    topic: Arc<str>,
    partition: i32,
    offsets: Range<i64>,
    read: Range<i64>,
    mended: u64,
    bytes: u64,
}

impl Indexed {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The partition's range of offsets when the build began.
    pub fn offsets(&self) -> Range<i64> {
        self.offsets.clone()
    }

    /// The offsets that had to be read, because some index did not cover them.
    pub fn read(&self) -> Range<i64> {
        self.read.clone()
    }

    /// How many offsets below [`read`](Self::read) were read again after a change of leader, because
    /// the earlier leader's cleaner had removed records there.
    pub fn mended(&self) -> u64 {
        self.mended
    }

    /// The size in bytes of this partition's files, in all the indexes that were asked for.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds the offsets from `start` on to those that had to be read, since an earlier scan of the
    /// same build has indexed some of them.
    pub(crate) fn extend_read(&mut self, start: i64) {
        self.read.start = start.clamp(self.offsets.start, self.read.start.max(self.offsets.start));
    }
}

/// Returns the query that builds indexes, and the sink to run it with. `indexers_of` gives the
/// indexers of each topic, by its name. The sink's items are [`Indexed`].
///
/// Records of open and aborted transactions are indexed too, so the index is valid at both
/// isolation levels, however those transactions end.
pub(crate) fn build(
    index: &Index,
    indexers_of: impl Fn(&str) -> Vec<Indexer> + Send + Sync + 'static,
    query: Query,
) -> (Query, MakeSink<ErasedOutput>) {
    let folder = index.0.clone();
    let sink: MakeSink<ErasedOutput> = Box::new(move |query, selection| {
        query.check_for_index()?;
        let topics = selection.topics.iter();
        let indexers =
            Vec::from_iter(topics.map(|(topic, _)| one_for_each_name(&indexers_of(&topic.name))));
        Ok(Box::new(BuildSink::new(query, selection, &folder, &indexers)?))
    });
    // An index claims only the offsets that it has seen, so it is right even if the scan may have
    // missed others. `lenient` keeps that possibility from being an error.
    (query.isolation(Isolation::ReadUncommitted).lenient(), sink)
}

/// Of two indexers with the same name, the later replaces the earlier, as it would on disk.
fn one_for_each_name(indexers: &[Indexer]) -> Arc<[Indexer]> {
    let by_name: BTreeMap<_, _> = indexers.iter().map(|it| (it.name(), it.clone())).collect();
    by_name.into_values().collect()
}

struct BuildSink {
    matcher: Arc<Matcher>,
    /// For each slot, the indexers of its topic.
    indexers: Vec<Arc<[Indexer]>>,
    folder: IndexRoot,
    state: Arc<Mutex<BuildState>>,
    /// The sum of the partitions' `buffered_bytes`.
    buffered_bytes: usize,
    max_buffered_bytes: usize,
    /// The writers' work that the scanner has not taken.
    tasks: Vec<SinkTask>,
    /// The finished partitions that the caller has not taken. Tasks add to this.
    finished: Arc<Mutex<VecDeque<Indexed>>>,
    /// How many partitions the caller has not taken, finished or not.
    remaining_partitions: usize,
}

/// What the sink shares with its skip index.
struct BuildState {
    /// One for each slot (a partition's index within the scan).
    partitions: Vec<PartitionBuild>,
    /// Why existing files could not be kept.
    faults: Vec<Error>,
}

struct PartitionBuild {
    /// One for each indexer. A task takes them out while it runs, and puts them back only if it
    /// succeeds. A writer that has failed may have lost entries, so it must write no more files.
    writers: Arc<Mutex<Option<Vec<IndexWriter>>>>,
    /// The most bytes of entries that the writers hold once the tasks so far have run.
    buffered_bytes: usize,
    topic_id: Option<[u8; 16]>,
    /// What the caller will be told of this partition.
    result: Indexed,
    /// Whether the broker served nothing for some offsets, so that the scan assumed them to be
    /// empty. The index ends below those offsets, since it would otherwise make that guess
    /// permanent.
    has_unserved_offsets: bool,
    /// The replica from which all offsets so far have been read. It is `None` once that is not
    /// certain.
    replica: Option<ReplicaId>,
    /// No index has to mend an offset at or above this one.
    mend_end: i64,
}

/// The directory of one index of one topic, with the files that were there when the build began.
struct IndexDirectory {
    path: PathBuf,
    files: FilesByPartition,
}

impl BuildSink {
    /// `indexers` has one list for each of the selection's topics.
    fn new(
        query: &Query,
        selection: &Selection,
        folder: &IndexRoot,
        indexers: &[Arc<[Indexer]>],
    ) -> Result<Self> {
        // By topic, and then by indexer.
        let mut directories: Vec<Vec<IndexDirectory>> = Vec::new();
        for ((topic, _), indexers) in selection.topics.iter().zip(indexers) {
            let of_topic = indexers.iter().map(|it| IndexDirectory::open(folder, topic, it));
            directories.push(of_topic.collect::<Result<_>>()?);
        }
        let open_files = Arc::default();
        // Opening a writer may read its files whole, so the partitions are shared among threads.
        let opened =
            in_parallel(query.threads, selection.partitions.clone(), |(topic, partition)| {
                let (layout, _) = &selection.topics[topic];
                let mut faults = Vec::new();
                let build = PartitionBuild::open(
                    layout,
                    partition,
                    &indexers[topic],
                    &directories[topic],
                    folder.block_bytes,
                    &open_files,
                    &mut faults,
                );
                (build, faults)
            });
        let (partitions, faults): (_, Vec<_>) = opened.into_iter().unzip();
        Ok(Self {
            matcher: Arc::new(Matcher::new(query)),
            indexers: selection
                .partitions
                .iter()
                .map(|&(topic, _)| indexers[topic].clone())
                .collect(),
            folder: folder.clone(),
            state: Arc::new(Mutex::new(BuildState { partitions, faults: faults.concat() })),
            buffered_bytes: 0,
            max_buffered_bytes: MAX_BUFFERED_BYTES.min(query.memory / 4),
            tasks: Vec::new(),
            finished: Arc::default(),
            remaining_partitions: selection.len(),
        })
    }
}

impl IndexDirectory {
    fn open(folder: &IndexRoot, topic: &TopicLayout, indexer: &Indexer) -> Result<Self> {
        let path = paths::index_directory(&folder.path, topic, &indexer.name);
        paths::remove_abandoned_drafts(&path)?;
        Ok(Self { files: paths::list_files(&path)?, path })
    }
}

impl PartitionBuild {
    /// `directories` has one directory for each of the `indexers`.
    fn open(
        topic: &TopicLayout,
        partition: i32,
        indexers: &[Indexer],
        directories: &[IndexDirectory],
        block_bytes: u32,
        open_files: &Arc<OpenFiles>,
        faults: &mut Vec<Error>,
    ) -> Self {
        let mut writers = Vec::new();
        for (indexer, directory) in indexers.iter().zip(directories) {
            let source = ChainSource {
                identity: &IndexIdentity::new(topic, partition, &indexer.name),
                takes_any_settings: false,
                directory: &directory.path,
                paths: directory.files.get(&partition).map_or(&[], Vec::as_slice),
            };
            let open_files = open_files.clone();
            writers.push(IndexWriter::open(
                &source,
                indexer.is_by_block,
                block_bytes,
                open_files,
                faults,
            ));
        }
        let result = Indexed {
            topic: topic.name.clone(),
            partition,
            offsets: 0..0,
            read: 0..0,
            mended: 0,
            bytes: 0,
        };
        let writers = Arc::new(Mutex::new(Some(writers)));
        Self {
            writers,
            buffered_bytes: 0,
            topic_id: topic.id,
            result,
            has_unserved_offsets: false,
            replica: None,
            mend_end: 0,
        }
    }

    /// A task that passes the writers to `work`, and frees `memory_size` bytes. `slot` must be this
    /// partition's.
    fn task(
        &self,
        slot: Slot,
        memory_size: usize,
        work: impl FnOnce(&mut [IndexWriter]) -> Result<()> + Send + Sync + 'static,
    ) -> SinkTask {
        let shared = self.writers.clone();
        let work = Box::new(move || {
            // If the writers are gone, an earlier task has failed the scan.
            let Some(mut writers) = lock(&shared).take() else { return Ok(()) };
            work(&mut writers)?;
            *lock(&shared) = Some(writers);
            Ok(())
        });
        SinkTask { slot: Some(slot), memory_size, work }
    }
}

impl Sink for BuildSink {
    fn skip_index(&self) -> Option<Box<dyn SkipIndex>> {
        Some(Box::new(self.state.clone()))
    }

    fn matcher_and_collector(&self, slot: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        let mend_end = lock(&self.state).partitions[slot].mend_end;
        let collector =
            TermCollector::new(self.indexers[slot].clone(), self.folder.clone(), mend_end);
        (self.matcher.clone(), Box::new(collector))
    }

    fn accept(&mut self, slot: Slot, offsets: Range<i64>, mut output: JobOutput) -> Result<()> {
        let partitions = &mut lock(&self.state).partitions;
        let partition = &mut partitions[slot];
        partition.has_unserved_offsets |= output.is_unserved;
        let is_other = |replica: &mut _| output.leader.is_some_and(|id| ReplicaId(id) != *replica);
        partition.replica.take_if(|replica| is_other(replica) || output.is_unserved);
        let Some(chunk) = output.take::<ChunkTerms>() else { return Ok(()) };
        // If an indexer failed inside a batch, `offsets` ends at that record but `chunk.offsets` at
        // the batch's end, and the terms are incomplete.
        if chunk.offsets.end > offsets.end || partition.has_unserved_offsets {
            partition.replica = None;
            return Ok(());
        }
        partition.buffered_bytes += chunk.buffered_bytes();
        self.buffered_bytes += chunk.buffered_bytes();
        let replica = partition.replica;
        self.tasks.push(partition.task(slot, output.memory_size, move |writers| {
            let mut terms_by_writer = writers.iter_mut().zip(&chunk.terms);
            terms_by_writer.try_for_each(|(writer, terms)| writer.push(&chunk, terms, replica))
        }));

        // While too much is buffered, the partition that buffers most writes its entries to files.
        while self.buffered_bytes > self.max_buffered_bytes
            && let Some((slot, largest)) =
                partitions.iter_mut().enumerate().max_by_key(|(_, it)| it.buffered_bytes)
        {
            let bytes = std::mem::take(&mut largest.buffered_bytes);
            self.buffered_bytes -= bytes;
            self.tasks.push(
                largest.task(slot, bytes, |writers| {
                    writers.iter_mut().try_for_each(IndexWriter::flush)
                }),
            );
        }
        Ok(())
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        if remaining == RemainingMatches::Finished {
            let partition = &mut lock(&self.state).partitions[slot];
            let buffered_bytes = std::mem::take(&mut partition.buffered_bytes);
            self.buffered_bytes -= buffered_bytes;
            let (result, replica) = (partition.result.clone(), partition.replica);
            let finished = self.finished.clone();
            self.tasks.push(partition.task(slot, buffered_bytes, move |writers| {
                writers.iter_mut().try_for_each(|writer| writer.finish(replica))?;
                let bytes = writers.iter().map(IndexWriter::file_bytes).sum();
                lock(&finished).push_back(Indexed { bytes, ..result });
                Ok(())
            }));
        }
        Ok(())
    }

    fn take_tasks(&mut self) -> Vec<SinkTask> {
        std::mem::take(&mut self.tasks)
    }

    fn peek(&mut self) -> SinkState {
        if self.has_item() {
            SinkState::Item
        } else if self.remaining_partitions == 0 {
            SinkState::End
        } else {
            SinkState::Waiting
        }
    }

    fn has_item(&self) -> bool {
        !lock(&self.finished).is_empty()
    }

    fn begin_pass(&mut self, _: Pass) -> Result<()> {
        unreachable!("a build has one pass");
    }

    /// Only a scan that follows the end of the log gains partitions.
    fn add_partition(&mut self) {
        unreachable!("a build does not follow");
    }

    fn report(&self, _: Slot) -> SinkReport {
        // This says that the scan cannot be resumed from a checkpoint.
        SinkReport::of(Delivery::Scattered)
    }

    fn items_per_top_up(&self) -> usize {
        usize::MAX
    }
}

impl ItemSink<ErasedOutput> for BuildSink {
    fn take(&mut self) -> Option<ErasedOutput> {
        let indexed = lock(&self.finished).pop_front()?;
        self.remaining_partitions -= 1;
        Some(Box::new(indexed))
    }
}

impl SinkDemand for BuildSink {}

/// The scanner sets a partition up before it feeds the sink, so no task has taken the writers yet.
impl SkipIndex for Arc<Mutex<BuildState>> {
    /// There is one check for each index that has files.
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck> {
        let PartitionBuild { writers, topic_id, .. } = &lock(self).partitions[slot];
        lock(writers).iter().flatten().filter_map(|it| it.chain().log_check(*topic_id)).collect()
    }

    /// The scan must read the offsets that some index does not cover, or must mend.
    fn candidates(&mut self, slot: Slot, partition: &PartitionRange<'_>) -> Option<Candidates> {
        let BuildState { partitions, faults } = &mut *lock(self);
        let PartitionBuild { writers, result, replica, mend_end, .. } = &mut partitions[slot];
        *replica = Some(ReplicaId::of(partition.bounds));
        let mut check_results = partition.check_results.iter().copied();
        let mut ranges = Vec::new();
        for writer in lock(writers).iter_mut().flatten() {
            // `log_checks` gave a check only for the writers that have files, in this order.
            let was_checked = !writer.chain().files.is_empty();
            let check_result = if was_checked { check_results.next() } else { None };
            let check_result = check_result.unwrap_or(CheckResult::Unknown);
            ranges.extend(writer.resume(partition.bounds, check_result, faults));
        }
        *mend_end = ranges.iter().map(|it| it.end).filter(|&end| end < i64::MAX).max().unwrap_or(0);
        join_ranges(&mut ranges);
        result.offsets = partition.range.clone();
        result.read = ranges.last().map_or(partition.range.end, |it| it.start)..partition.range.end;
        result.mended = ranges.iter().rev().skip(1).map(|it| it.end.abs_diff(it.start)).sum();
        let ranges =
            ranges.into_iter().map(|offsets| CandidateRange { offsets, fallback_for_key: None });
        // These two sizes normally let the engine make its reads small. Values this large do not
        // restrict it, so it sizes reads from what it measures, as it does with no index.
        Some(Candidates {
            ranges: ranges.collect(),
            bytes_per_offset: FETCH_BYTES as f64,
            largest_batch: FETCH_BYTES,
        })
    }

    fn report(&self, summary: &mut Summary) {
        let BuildState { partitions, faults } = &*lock(self);
        let skipped = |it: &PartitionBuild| it.result.read.start.abs_diff(it.result.offsets.start);
        summary.indexed_offsets = partitions.iter().map(skipped).sum();
        summary.index_faults = distinct(faults);
        summary.index_build_reads = partitions.iter().map(|it| it.result.read()).collect();
    }
}
