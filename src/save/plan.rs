//! Checks that a run fits the copy that is there, and decides where each partition goes on.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use crate::bounds::Bounds;
use crate::checkpoint::ResumePoint;
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::logdir::manifest::{Manifest, SavedPartition};
use crate::logdir::saved_copy::source_cluster_id;
use crate::query::{Isolation, Position, Query};

pub(super) struct Plan {
    /// The manifest before the run has read anything.
    pub(super) manifest: Manifest,
    pub(super) query: Query,
    /// By partition, the offsets that retention has removed since the last run.
    pub(super) lost: BTreeMap<i32, Range<i64>>,
}

impl Plan {
    /// `earlier` is the manifest of the copy that is there. `logs` has the bounds of its partitions
    /// and of the `selected` ones, which are those that the query reads.
    pub(super) fn new(
        earlier: Option<Manifest>,
        layout: &TopicLayout,
        logs: &[Bounds],
        selected: &[i32],
        query: Query,
    ) -> Result<Self> {
        let mut manifest = match earlier {
            Some(earlier) => {
                check_same_log(&earlier, layout)?;
                check_same_records(&earlier, &query)?;
                earlier
            }
            None => new_manifest(layout, &query),
        };
        let last = layout.partitions.last().map_or(0, |&last| i64::from(last) + 1);
        manifest.partition_count =
            manifest.partition_count.max(layout.min_partition_count).max(last);

        let mut plan = Self { manifest, query, lost: BTreeMap::new() };
        for log in logs {
            let saved =
                plan.manifest.partitions.entry(log.partition).or_insert_with(|| SavedPartition {
                    offsets: log.start..log.start,
                    log: log.true_start..log.true_start,
                    ..SavedPartition::default()
                });
            // A partition that this run leaves out is known from here on to lack the newer records.
            saved.update_log_end(log);
            if selected.binary_search(&log.partition).is_ok() {
                let resumed = plan.resume(layout, log);
                resumed.map_err(|error| error.at_partition(&layout.name, log.partition))?;
            }
        }

        let Self { manifest, query, .. } = &mut plan;
        // A later `since`, as `--since 1h` gives on each run, would leave records out between runs.
        query.since = manifest.since;
        // A time look-up would skip old records after those that are saved, with no trace of them.
        query.looks_up_times &= manifest.partitions.values().all(|it| it.segments.is_empty());
        // An index would skip the markers of the saved records' transactions.
        query.index = None;
        *query = query.clone().resume(&manifest.checkpoint).isolation(Isolation::ReadCommitted);
        Ok(plan)
    }

    /// Moves a partition that was saved before past the offsets that the query does not want, and
    /// those that the log has lost.
    fn resume(&mut self, layout: &TopicLayout, log: &Bounds) -> Result<()> {
        let Manifest { partitions, checkpoint, .. } = &mut self.manifest;
        let saved = partitions.get_mut(&log.partition).expect("it has been added");
        let Some(point) = checkpoint.points.get_mut(&(layout.name.clone(), log.partition)) else {
            saved.offsets = log.start..log.start;
            saved.log.start = log.true_start;
            return Ok(());
        };
        let Range { start, end } = saved.offsets;
        let wanted = match self.query.start_of(&layout.name, log.partition) {
            Some(Position::Earliest) => 0,
            Some(Position::Offset(offset)) => offset.min(log.stable_end),
            Some(Position::Latest) | None => start,
        };
        if wanted.max(log.start) < start {
            return Err(misfit(&format!(
                "starts at offset {start}, and cannot gain older records"
            )));
        }
        if wanted.max(end) < log.start {
            self.lost.insert(log.partition, wanted.max(end)..log.start);
        }
        let next_offset = wanted.max(log.start);
        if end < next_offset {
            saved.omit(end..next_offset);
            saved.offsets.end = next_offset;
            *point = ResumePoint { next_offset, leader_epoch: None, batch: None, ..*point };
        }
        Ok(())
    }
}

fn new_manifest(layout: &TopicLayout, query: &Query) -> Manifest {
    Manifest {
        id: RandomState::new().hash_one(&layout.name),
        cluster_id: cluster_id(layout),
        topic_id: layout.id,
        since: query.since,
        until: query.until,
        filters: query.filter_names(),
        ..Manifest::default()
    }
}

fn cluster_id(layout: &TopicLayout) -> Option<String> {
    let id = source_cluster_id(layout.cluster_id.as_deref()?)?;
    Some(id.as_bytes().escape_ascii().to_string())
}

/// Compares the ids that both logs have. The scan then compares each partition's last batch.
fn check_same_log(manifest: &Manifest, layout: &TopicLayout) -> Result<()> {
    if let Some((then, now)) = manifest.cluster_id.as_ref().zip(cluster_id(layout))
        && *then != now
    {
        return Err(misfit(&format!("is from the cluster {then}, and this is {now}")));
    }
    if manifest.topic_id.zip(layout.id).is_some_and(|(then, now)| then != now) {
        return Err(misfit("is of another topic of this name, which may have been made again"));
    }
    Ok(())
}

/// A copy has one set of filters and times, so that its manifest can say what it lacks.
fn check_same_records(manifest: &Manifest, query: &Query) -> Result<()> {
    if manifest.filters != query.filter_names() {
        let names = Vec::from_iter(manifest.filters.iter().map(String::as_str)).join("; ");
        let names = if names.is_empty() { "none" } else { &names };
        return Err(misfit(&format!("was saved with other filters ({names})")));
    }
    if manifest.until != query.until {
        return Err(misfit("was saved up to another time"));
    }
    if query.since.is_some() && query.since < manifest.since {
        return Err(misfit("starts at a later time, and cannot gain older records"));
    }
    Ok(())
}

fn misfit(problem: &str) -> Error {
    Error::new(ErrorKind::Config, format!("the copy {problem}; save to another directory"))
}
