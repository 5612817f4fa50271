//! Building an index, or bringing it up to date: a scan of the offsets that it does not cover.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::collect::{Collected, Collecting};
use super::header::Identity;
use super::strand::Strand;
use super::{Index, Indexer, folder};
use crate::engine::sink::{
    Collector, Delivery, Demand, ErasedOutput, ItemSink, JobOutput, Matcher, Next, Pass,
    RemainingMatches, Sink, SinkReport,
};
use crate::engine::skip_index::{
    CandidateRange, Candidates, CheckResult, LogCheck, PartitionRange, SkipIndex,
};
use crate::engine::{MakeSink, Selection, Slot};
use crate::error::{Error, Result};
use crate::limits::{FETCH_BYTES, MIB};
use crate::mutex::lock;
use crate::query::{IndexFolder, Isolation, Query};
use crate::summary::Summary;
use crate::system::in_parallel;

/// The entries that are held before they are written, if the query's memory allows.
const HELD_BYTES: usize = 48 * MIB;

/// One partition whose indexes are up to date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indexed {
    topic: Arc<str>,
    partition: i32,
    offsets: Range<i64>,
    read: Range<i64>,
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

    /// The offsets that the log had.
    pub fn offsets(&self) -> Range<i64> {
        self.offsets.clone()
    }

    /// Those of them that had to be read.
    pub fn read(&self) -> Range<i64> {
        self.read.clone()
    }

    /// The size of the files of all the indexes that were asked for.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

/// The query to run, and its sink. Records of open and aborted transactions are indexed too, so
/// the index holds at both isolation levels, however those transactions end.
pub(crate) fn build(
    index: &Index,
    indexers: &[Indexer],
    query: Query,
) -> (Query, MakeSink<ErasedOutput>) {
    // Of two with one name, the later replaces the earlier here as it would on disk.
    let by_name: BTreeMap<_, _> = indexers.iter().map(|it| (it.name(), it.clone())).collect();
    let (folder, indexers) = (index.0.clone(), by_name.into_values().collect());
    let sink: MakeSink<ErasedOutput> = Box::new(move |query, selection| {
        query.check_for_index()?;
        Ok(Box::new(Building::new(query, selection, &folder, indexers)?))
    });
    // An index claims only the offsets that it has seen, so one with doubts is still right.
    (query.isolation(Isolation::ReadUncommitted).lenient(), sink)
}

struct Building {
    matcher: Arc<Matcher>,
    indexers: Arc<[Indexer]>,
    hash_mask: u32,
    state: Arc<Mutex<State>>,
    held: usize,
    room: usize,
    unfinished: usize,
    done: VecDeque<Indexed>,
}

/// What the sink shares with its guide.
struct State {
    /// By slot.
    partitions: Vec<Partition>,
    faults: Vec<Error>,
}

struct Partition {
    /// One for each indexer.
    strands: Vec<Strand>,
    topic_id: Option<[u8; 16]>,
    indexed: Indexed,
    /// Whether some offsets went unserved. The index ends below them, or it would keep that guess.
    has_hole: bool,
}

impl Building {
    fn new(
        query: &Query,
        selection: &Selection,
        root: &IndexFolder,
        indexers: Arc<[Indexer]>,
    ) -> Result<Self> {
        let listing = |topic, indexer: &Indexer| {
            let directory: Arc<Path> = folder::directory(&root.path, topic, &indexer.name).into();
            folder::remove_abandoned_drafts(&directory)?;
            Ok((folder::files(&directory)?, directory))
        };
        let listings = (selection.topics.iter())
            .map(|(topic, _)| indexers.iter().map(|it| listing(topic, it)).collect())
            .collect::<Result<Vec<Vec<_>>>>()?;

        let opened = in_parallel(query.threads, selection.places.clone(), |(topic, partition)| {
            let (layout, mut faults) = (&selection.topics[topic].0, Vec::new());
            let strands = indexers.iter().zip(&listings[topic]).map(|(it, (files, directory))| {
                let files = files.get(&partition).map_or(&[][..], Vec::as_slice);
                let identity = Identity::new(layout, partition, &it.name);
                Strand::open(directory.clone(), identity, files, &mut faults)
            });
            let topic = layout.name.clone();
            let indexed = Indexed { topic, partition, offsets: 0..0, read: 0..0, bytes: 0 };
            let strands = strands.collect();
            (Partition { strands, topic_id: layout.id, indexed, has_hole: false }, faults)
        });
        let (partitions, faults): (_, Vec<_>) = opened.into_iter().unzip();
        Ok(Self {
            matcher: Arc::new(Matcher::new(query)),
            indexers,
            hash_mask: root.hash_mask,
            state: Arc::new(Mutex::new(State { partitions, faults: faults.concat() })),
            held: 0,
            room: HELD_BYTES.min(query.memory / 4),
            unfinished: selection.len(),
            done: VecDeque::new(),
        })
    }
}

impl Partition {
    fn memory_size(&self) -> usize {
        self.strands.iter().map(Strand::memory_size).sum()
    }
}

impl Sink for Building {
    fn skip_index(&self) -> Option<Box<dyn SkipIndex>> {
        Some(Box::new(self.state.clone()))
    }

    fn matcher_and_collector(&self, _: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        let (indexers, hash_mask) = (self.indexers.clone(), self.hash_mask);
        (self.matcher.clone(), Box::new(Collecting { indexers, hash_mask, collected: None }))
    }

    fn accept(&mut self, slot: Slot, offsets: Range<i64>, mut output: JobOutput) -> Result<()> {
        // A failure in a batch leaves part of that unindexed.
        let collected = output.take::<Collected>().filter(|it| it.offsets.end <= offsets.end);
        let partitions = &mut lock(&self.state).partitions;
        partitions[slot].has_hole |= output.is_unserved;
        let Some(collected) = collected.filter(|_| !partitions[slot].has_hole) else {
            return Ok(());
        };
        self.held -= partitions[slot].memory_size();
        let mut strands = partitions[slot].strands.iter_mut().zip(&collected.terms);
        strands.try_for_each(|(strand, terms)| strand.push(&collected, terms))?;
        self.held += partitions[slot].memory_size();
        while self.held > self.room
            && let Some(heaviest) = partitions.iter_mut().max_by_key(|it| it.memory_size())
        {
            self.held -= heaviest.memory_size();
            heaviest.strands.iter_mut().try_for_each(Strand::flush)?;
        }
        Ok(())
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        if remaining == RemainingMatches::Finished {
            let partition = &mut lock(&self.state).partitions[slot];
            (self.held, self.unfinished) =
                (self.held - partition.memory_size(), self.unfinished - 1);
            partition.strands.iter_mut().try_for_each(Strand::finish)?;
            let bytes = partition.strands.iter().map(Strand::bytes).sum();
            self.done.push_back(Indexed { bytes, ..partition.indexed.clone() });
        }
        Ok(())
    }

    fn peek(&mut self) -> Next {
        match (self.has_item(), self.unfinished) {
            (true, _) => Next::Item,
            (false, 0) => Next::End,
            (false, _) => Next::Waiting,
        }
    }

    fn has_item(&self) -> bool {
        !self.done.is_empty()
    }

    fn begin(&mut self, _: Pass) -> Result<()> {
        unreachable!("a build has one pass");
    }

    fn add_partition(&mut self) {
        unreachable!("a build does not follow");
    }

    fn report(&self, _: Slot) -> SinkReport {
        SinkReport::of(Delivery::Scattered)
    }

    fn items_per_top_up(&self) -> usize {
        usize::MAX
    }
}

impl ItemSink<ErasedOutput> for Building {
    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.done.pop_front()?))
    }
}

impl Demand for Building {}

impl SkipIndex for Arc<Mutex<State>> {
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck> {
        let Partition { strands, topic_id, .. } = &lock(self).partitions[slot];
        strands.iter().filter_map(|strand| strand.chain.log_check(*topic_id)).collect()
    }

    /// What every index covers already need not be read.
    fn candidates(&mut self, slot: Slot, placed: &PartitionRange<'_>) -> Option<Candidates> {
        let State { partitions, faults } = &mut *lock(self);
        let Partition { strands, indexed, .. } = &mut partitions[slot];
        let mut check_results = placed.check_results.iter().copied();
        let starts = strands.iter_mut().map(|strand| {
            let check_result = strand.chain.offsets().and_then(|_| check_results.next());
            strand.place(placed, check_result.unwrap_or(CheckResult::Unknown), faults)
        });
        let start = starts.min().unwrap_or(placed.range.end);
        (indexed.offsets, indexed.read) = (placed.range.clone(), start..placed.range.end);
        let stretches = vec![CandidateRange { offsets: start..i64::MAX, fallback_for_key: None }];
        // With offsets this large, the sizes of reads are left to the gauge.
        Some(Candidates {
            stretches,
            bytes_per_offset: FETCH_BYTES as f64,
            largest_batch: FETCH_BYTES,
        })
    }

    fn report(&self, summary: &mut Summary) {
        let State { partitions, faults } = &*lock(self);
        let kept =
            partitions.iter().map(|it| it.indexed.read.start.abs_diff(it.indexed.offsets.start));
        (summary.indexed_offsets, summary.index_faults) = (kept.sum(), faults.clone());
    }
}
