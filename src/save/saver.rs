//! One run: it reads a topic's batches, appends them to the copy, and commits.
//!
//! A commit waits for the disk, so it runs on a thread of its own while the next batches are read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::copy_dir::{Commit, CopyDir};
use super::partition_copy::PartitionCopy;
use super::plan::Plan;
use super::saved::Saved;
use super::schemas::{self, SchemaCollector};
use crate::blocking::{Fold, Topic};
use crate::doubt::{Doubt, DoubtKind, LOST_TOMBSTONES};
use crate::engine::Slot;
use crate::engine::sink::CopiedBatches;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MIB;
use crate::logdir::destination;
use crate::logdir::manifest::{Manifest, SavedPartition};
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::{PartitionSummary, Summary};

/// A commit starts after this long or this many bytes, once the one before it has ended.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const COMMIT_INTERVAL_BYTES: u64 = 16 * MIB as u64;

const LEFT_OUT: &str = "they were skipped, lost or could not be judged, and no later save adds them; \
    save into a new directory to try them again";

pub(crate) struct Saver {
    directory: CopyDir,
    copy: TopicCopy,
}

/// The state of a run that changes as batches are read.
struct TopicCopy {
    topic: Topic,
    fold: Fold<CopiedBatches>,
    /// The partitions that the query ends at an offset. The scan does not follow a key past that.
    bounded: Vec<i32>,
    /// The partitions from which the log cleaner has removed records at offsets that this run has
    /// read, by their index in `partitions`.
    slots_with_gaps: BTreeSet<Slot>,
    /// The manifest of the latest commit, or else the one that was planned.
    manifest: Manifest,
    /// The partitions that this run reads.
    partitions: BTreeMap<i32, PartitionCopy>,
    schemas: Option<Arc<dyn SchemaCollector>>,
    /// By partition, the offsets that retention has removed since the last run.
    lost: BTreeMap<i32, Range<i64>>,
    /// The size of the copy's segments before this run.
    bytes_before: u64,
}

/// The commit that is under way on another thread, if any.
type Committing<'scope> = Option<ScopedJoinHandle<'scope, Result<()>>>;

impl Saver {
    /// Locks the copy and prepares its files. No record is read from the topic yet.
    pub(crate) fn start(
        topic: &Topic,
        path: &Path,
        query: Query,
        schemas: Option<Arc<dyn SchemaCollector>>,
    ) -> Result<Self> {
        query.check_for_copy()?;
        let layout = topic.layout()?;
        let selected = layout.selected_partitions(&query)?;
        let directory = CopyDir::lock(path, layout.name.clone())?;
        let earlier = earlier_manifest(&directory, &layout.partitions)?;
        let is_new = earlier.is_none();
        let saved = earlier.iter().flat_map(|manifest| manifest.partitions.keys());
        let in_source = saved.filter(|number| layout.partitions.binary_search(number).is_ok());
        let logs = topic.bounds(BTreeSet::from_iter(in_source.chain(&selected).copied()))?;
        let plan = Plan::new(earlier, &layout, &logs, &selected, query);
        let Plan { mut manifest, query, lost } = plan.map_err(|error| error.at_path(path))?;

        if is_new {
            // Without a manifest, the partitions' directories would pass for a broker's.
            let manifest = manifest.to_string();
            directory.commit(Commit { changed: Vec::new(), schemas: None, manifest })?;
        }
        let has_end = |&number: &i32| query.end_of(&layout.name, number).is_some();
        let bounded = selected.iter().copied().filter(has_end).collect();
        let mut partitions = BTreeMap::new();
        for number in selected {
            let saved = manifest.partitions[&number].clone();
            let is_new = manifest.checkpoint.next_offset(&layout.name, number).is_none();
            let copy = PartitionCopy::open(directory.create_partition(number)?, saved, is_new)?;
            partitions.insert(number, copy);
        }
        let bytes_before = segment_bytes(&manifest);
        if let Some(schemas) = &schemas {
            let file = directory.schemas_path();
            if file.exists() {
                schemas
                    .load(&file)
                    .map_err(|cause| Error::from_closure(ErrorKind::Corrupt, cause))?;
            }
            if bytes_before > 0 && !manifest.has_schemas {
                schemas::add_from_copy(schemas.clone(), &directory.path, &layout.name, &query)?;
            }
        }
        manifest.has_schemas = schemas.is_some();

        let fold = topic.copy(query.reporting_doubts(), schemas.clone().map(schemas::inspector));
        let copy = TopicCopy {
            topic: topic.clone(),
            fold,
            bounded,
            slots_with_gaps: BTreeSet::new(),
            manifest,
            partitions,
            schemas,
            lost,
            bytes_before,
        };
        Ok(Self { directory, copy })
    }

    pub(crate) fn monitor(&self) -> Monitor {
        self.copy.fold.monitor()
    }

    /// Saves all that is new, and calls `on_progress` after each read. Doubts are left to the caller,
    /// in the result's summary.
    pub(crate) fn run(self, on_progress: impl FnMut()) -> Result<Saved> {
        let Self { directory, mut copy } = self;
        match thread::scope(|scope| copy.read_all(&directory, scope, on_progress)) {
            Ok(()) => Ok(copy.into_saved()),
            Err(error) => {
                // This frees the space if the disk is full. If it fails, the next run does the same.
                let _ = discard_uncommitted(&directory, copy.partitions.into_keys());
                Err(error)
            }
        }
    }
}

impl TopicCopy {
    fn read_all<'scope>(
        &mut self,
        directory: &'scope CopyDir,
        scope: &'scope Scope<'scope, '_>,
        mut on_progress: impl FnMut(),
    ) -> Result<()> {
        let mut committing: Committing<'scope> = None;
        let mut last_commit = Instant::now();
        let mut uncommitted_bytes = 0;
        let outcome = loop {
            let copied = match self.fold.next() {
                Some(Ok(copied)) => copied,
                Some(Err(error)) => break Err(error),
                None => break self.update_bounded_ends(),
            };
            self.append(&copied)?;
            on_progress();
            uncommitted_bytes += copied.size as u64;
            let is_due = uncommitted_bytes >= COMMIT_INTERVAL_BYTES
                || last_commit.elapsed() >= COMMIT_INTERVAL;
            if is_due && committing.as_ref().is_none_or(ScopedJoinHandle::is_finished) {
                finish(committing.take())?;
                if let Some(commit) = self.prepare_commit(false)? {
                    let thread =
                        thread::Builder::new().spawn_scoped(scope, || directory.commit(commit));
                    committing = Some(thread.map_err(destination::write_error(&directory.path))?);
                }
                last_commit = Instant::now();
                uncommitted_bytes = 0;
            }
        };
        finish(committing)?;
        // What was read before a failure is kept, unless it may be from another log.
        let is_same_log = !outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::LogChanged);
        if is_same_log && let Some(commit) = self.prepare_commit(outcome.is_ok())? {
            directory.commit(commit)?;
        }
        outcome
    }

    fn append(&mut self, copied: &CopiedBatches) -> Result<()> {
        self.slots_with_gaps.extend(copied.slot_with_gaps);
        let is_selective = self.manifest.is_selective();
        match copied.partition {
            Some(number) => self.partition(number)?.append(copied, is_selective),
            None => Ok(()),
        }
    }

    /// Whether the cleaner or retention has removed records ahead of the scan. Their keys may have
    /// been written again, past the ends that the logs had when the run started.
    fn may_have_moved_keys(&self, summary: &Summary) -> bool {
        !self.slots_with_gaps.is_empty()
            || summary.partitions.iter().any(|read| read.overtaken.is_some())
    }

    /// After the scan, notes how far the logs go in which it did not follow keys that moved.
    fn update_bounded_ends(&mut self) -> Result<()> {
        if !self.bounded.is_empty() && self.may_have_moved_keys(&self.fold.summary()) {
            for log in self.topic.bounds(self.bounded.iter().copied())? {
                self.partition(log.partition)?.saved.update_log_end(&log);
            }
        }
        Ok(())
    }

    /// Brings the manifest up to the batches that have been appended. Returns `None` until the scan
    /// knows every partition's range.
    fn prepare_commit(&mut self, is_finished: bool) -> Result<Option<Commit>> {
        let summary = self.fold.summary();
        let is_unfinished = !is_finished && self.may_have_moved_keys(&summary);
        let Some(checkpoint) = summary.checkpoint else { return Ok(None) };
        let mut changed = Vec::new();
        for (slot, read) in summary.partitions.iter().enumerate() {
            let has_gaps = self.slots_with_gaps.contains(&slot);
            let next_offset = checkpoint.next_offset(&read.topic, read.partition);
            let next_offset = next_offset.expect("a checkpoint has every partition of its scan");
            let partition = self.partition(read.partition)?;
            changed.extend(partition.writer.take_changed());
            let mut entry = SavedPartition { is_unfinished, ..partition.entry(read, next_offset)? };
            if let Some(end) = partition.earlier_end().filter(|_| has_gaps) {
                entry.stale_end = entry.stale_end.max(end);
            }
            self.manifest.partitions.insert(read.partition, entry);
        }
        self.manifest.checkpoint = checkpoint;
        self.manifest.is_compacted |= !self.slots_with_gaps.is_empty();
        let schemas = self.schemas.as_ref().and_then(|schemas| schemas.take_changed());
        Ok(Some(Commit { changed, schemas, manifest: self.manifest.to_string() }))
    }

    fn partition(&mut self, number: i32) -> Result<&mut PartitionCopy> {
        self.partitions.get_mut(&number).ok_or_else(|| {
            let error = Error::new(ErrorKind::LogChanged, "the topic has just gained partitions");
            error.at_topic(self.topic.name()).retriable()
        })
    }

    /// What a partition of the copy may lack, although this run has read all that it could.
    fn copy_doubt(&self, slot: Slot, read: &PartitionSummary) -> Option<Doubt> {
        let copy = self.partitions.get(&read.partition)?;
        let (offsets, reason) = match copy.earlier_end() {
            Some(end) if self.slots_with_gaps.contains(&slot) => {
                (end..self.manifest.partitions[&read.partition].offsets.end, LOST_TOMBSTONES)
            }
            _ if read.omitted.is_some() => return None,
            _ => {
                let omitted = copy.saved.omitted.iter().cloned();
                (omitted.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?, LEFT_OUT)
            }
        };
        Some(Doubt {
            kind: DoubtKind::Omitted,
            topic: read.topic.clone(),
            partition: read.partition,
            offsets,
            reason: Some(reason.into()),
            is_uncertain: false,
        })
    }

    fn into_saved(self) -> Saved {
        let mut summary = self.fold.summary();
        for read in &mut summary.partitions {
            if let Some(lost) = self.lost.get(&read.partition) {
                read.overtaken = Some(lost.clone());
                read.omitted = Some(lost.clone());
            } else if let Some(lost) = &read.overtaken
                && !self.manifest.partitions[&read.partition].omitted.is_empty()
            {
                read.omitted = Some(lost.clone());
            }
        }
        let parts = summary.partitions.iter().enumerate();
        summary.copy_doubts =
            parts.filter_map(|(slot, read)| self.copy_doubt(slot, read)).collect();
        let bytes = segment_bytes(&self.manifest);
        Saved {
            topic: self.topic.name().into(),
            added_records: self.partitions.values().map(|it| it.added_records).sum(),
            added_bytes: bytes - self.bytes_before,
            bytes,
            schemas: self.schemas.map_or(0, |schemas| schemas.count()),
            summary,
        }
    }
}

/// The manifest of the copy that is there, unless no run has read anything for it. Fails if the
/// manifest is lost, since a new copy would replace the segments.
fn earlier_manifest(directory: &CopyDir, partitions: &[i32]) -> Result<Option<Manifest>> {
    if let Some(manifest) = directory.manifest()? {
        return Ok(Some(manifest).filter(|it| !it.checkpoint.points.is_empty()));
    }
    for &partition in partitions {
        let path = directory.partition_path(partition)?;
        if destination::holds_segments(&path) {
            let message = "this copy has lost its manifest; save to another directory";
            return Err(Error::new(ErrorKind::Config, message).at_path(path));
        }
    }
    Ok(None)
}

/// Removes from these partitions all that the manifest on the disk does not list.
fn discard_uncommitted(directory: &CopyDir, partitions: impl Iterator<Item = i32>) -> Result<()> {
    let Some(mut manifest) = directory.manifest()? else { return Ok(()) };
    for number in partitions {
        let saved = manifest.partitions.remove(&number).unwrap_or_default();
        PartitionCopy::open(directory.partition_path(number)?, saved, false)?;
    }
    Ok(())
}

fn finish(committing: Committing<'_>) -> Result<()> {
    match committing.map(ScopedJoinHandle::join) {
        Some(Ok(result)) => result,
        Some(Err(panic)) => std::panic::resume_unwind(panic),
        None => Ok(()),
    }
}

fn segment_bytes(manifest: &Manifest) -> u64 {
    let segments = manifest.partitions.values().flat_map(|saved| &saved.segments);
    segments.map(|segment| segment.bytes).fold(0, u64::saturating_add)
}
