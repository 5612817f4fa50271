//! Reading a saved copy: finding its manifest, and working out what it lacks for one query.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::listing;
use super::manifest::{Manifest, SavedPartition};
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;
use crate::query::{Direction, Isolation, Query};

/// What separates the source's cluster id from the copy's own id, in a copy's cluster id.
const COPY_ID_SEPARATOR: &str = "+copy-";

/// A manifest that all the partitions of one scan share. It is parsed again only if its file
/// changes, as it does while a copy is being added to.
pub(super) struct SharedManifest {
    path: PathBuf,
    current: Mutex<(Option<FileVersion>, Arc<Manifest>)>,
}

/// A file's time of modification and its size.
type FileVersion = (SystemTime, u64);

/// One partition of a copy, as one version of the manifest describes it.
#[derive(Clone)]
pub(super) struct CopyPartition {
    shared: Arc<SharedManifest>,
    manifest: Arc<Manifest>,
    number: i32,
}

/// The parts of a query that decide whether a copy holds all that it wants.
pub(super) struct WantedRecords {
    since: Option<i64>,
    until: Option<i64>,
    filters: BTreeSet<String>,
    isolation: Isolation,
    /// Whether the query asks which records were the latest at some time or offset.
    is_as_of_bound: bool,
    /// Whether the query asks for the newest few records of several partitions, whatever their keys.
    ranks_partitions: bool,
}

impl SharedManifest {
    /// Returns `None` if the directory holds no copy of the topic.
    pub(super) fn open(directory: &Path, topic: &str) -> Result<Option<Arc<Self>>> {
        let path = Manifest::path(directory, topic);
        let version = file_version(&path);
        let Some(manifest) = Manifest::load(&path)? else { return Ok(None) };
        Ok(Some(Arc::new(Self { path, current: Mutex::new((version, Arc::new(manifest))) })))
    }

    /// Returns `None` if the partition is not in the manifest.
    pub(super) fn partition(self: &Arc<Self>, number: i32) -> Option<CopyPartition> {
        let manifest = lock(&self.current).1.clone();
        let is_listed = manifest.partitions.contains_key(&number);
        is_listed.then(|| CopyPartition { shared: self.clone(), manifest, number })
    }

    fn reload(&self) -> Result<Arc<Manifest>> {
        let mut current = lock(&self.current);
        let version = file_version(&self.path);
        if version != current.0 {
            let manifest = Manifest::load(&self.path)?.unwrap_or_default();
            *current = (version, Arc::new(manifest));
        }
        Ok(current.1.clone())
    }
}

impl CopyPartition {
    pub(super) fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub(super) fn saved(&self) -> &SavedPartition {
        &self.manifest.partitions[&self.number]
    }

    /// An id that no cluster and no other copy has. Indexes are kept by cluster id, and one that was
    /// built from a filtered copy would rule out records that other logs have.
    pub(super) fn cluster_id(&self) -> Arc<str> {
        let Manifest { cluster_id, id, .. } = self.manifest();
        format!("{}{COPY_ID_SEPARATOR}{id:016x}", cluster_id.as_deref().unwrap_or_default()).into()
    }

    /// Takes up what has been added to the copy. Fails if the copy has been replaced, or has come to
    /// lack records, since a scan's doubts are fixed when it starts.
    pub(super) fn refresh(&mut self) -> Result<()> {
        let manifest = self.shared.reload()?;
        let omitted = manifest.partitions.get(&self.number).map(|saved| &saved.omitted);
        if manifest.id != self.manifest.id || omitted != Some(&self.saved().omitted) {
            let message = "the copy was replaced, or has come to lack records, while it was read";
            return Err(Error::new(ErrorKind::LogChanged, message).at_path(&self.shared.path));
        }
        self.manifest = manifest;
        Ok(())
    }

    /// Adds what the copy lacks to the `bounds` of its files.
    pub(super) fn qualify(&self, mut bounds: Bounds, wanted: &WantedRecords) -> Bounds {
        let Manifest { since, until, filters, is_compacted, .. } = self.manifest();
        let SavedPartition { offsets, log, unstable_end, filtered_end, segments, .. } =
            self.saved();
        let first_saved = segments.first().map_or(offsets.end, |first| first.base_offset);
        // A key may have moved to the offset after the copy's end.
        let log_end = log.end.max(offsets.end.saturating_add(self.saved().is_unfinished.into()));
        let ends_early = bounds.end < log_end;
        let is_within_times = wanted.since >= *since
            && until.is_none_or(|until| wanted.until.is_some_and(|it| it <= until));
        // Only a key's later version shows that compaction may have removed an earlier one.
        let mut omitted = self.saved().omitted.clone();
        let may_lack_later_version = ends_early
            || until.is_some()
            || !filters.is_empty()
            || *filtered_end > first_saved
            || !omitted.is_empty();
        let may_be_superseded = wanted.is_as_of_bound && *is_compacted && may_lack_later_version;

        if wanted.ranks_partitions {
            // A record below this partition's start can be newer than those saved of another.
            omitted.push(log.start..offsets.start);
        }
        if !filters.is_subset(&wanted.filters) || may_be_superseded {
            omitted.push(offsets.clone());
        } else if !is_within_times && until.is_none() && *filtered_end <= first_saved {
            // All that was left out is older than all that was saved, so the copy just starts late.
            bounds.start = first_saved.clamp(bounds.start, bounds.end);
        } else if !is_within_times {
            omitted.push(offsets.start..first_saved.max(*filtered_end));
        }
        let omitted = omitted.into_iter().filter(|offsets| !offsets.is_empty());
        let span = omitted.map(|Range { start, end }| (start, end));
        bounds.omitted = span.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        bounds.stale_end = self.saved().stale_end;

        bounds.true_end = bounds.true_end.max(log_end);
        if wanted.isolation == Isolation::ReadCommitted && !ends_early {
            bounds.end = bounds.end.max(*unstable_end);
        } else {
            bounds.true_end = bounds.true_end.max(*unstable_end);
        }
        bounds
    }
}

impl WantedRecords {
    /// `partition_count` is the number of partitions that the query reads.
    pub(super) fn new(query: &Query, partition_count: usize) -> Self {
        // A table needs each key's latest record, even if that fails the filters.
        if query.is_table {
            return Self::new(&query.collecting_table(), partition_count);
        }
        Self {
            since: query.since,
            until: query.until,
            filters: query.filter_names(),
            isolation: query.isolation,
            is_as_of_bound: query.is_as_of_bound(),
            ranks_partitions: query.direction == Direction::Backward
                && query.limit.is_some()
                && !query.looks_up_keys()
                && partition_count > 1,
        }
    }
}

/// The id of the cluster that records came from, given the cluster id of a topic or of its copy.
pub(crate) fn source_cluster_id(id: &str) -> Option<&str> {
    id.split(COPY_ID_SEPARATOR).next().filter(|source| !source.is_empty())
}

/// The files of saved schemas that belong to the topics at these paths. Paths that cannot be listed
/// give none.
pub(crate) fn schema_files(roots: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = BTreeSet::new();
    for (topic, partitions) in listing::partitions(roots).unwrap_or_default() {
        let log_dirs = partitions.iter().filter_map(|it| listing::directory_of(&it.path).parent());
        files.extend(log_dirs.map(|log_dir| Manifest::schemas_path(log_dir, &topic)));
    }
    files.into_iter().filter(|path| path.is_file()).collect()
}

fn file_version(path: &Path) -> Option<FileVersion> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
