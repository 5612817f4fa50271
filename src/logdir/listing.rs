//! What the names of a broker's directories and files say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::io_error;
use crate::error::{Error, ErrorKind, Result};

/// How often a directory is listed before it is given up as never standing still.
const LISTINGS: usize = 16;

/// The topic of segments whose directory does not name one. Kafka allows no such name.
pub(super) const NAMELESS: &str = "(unnamed)";

/// Each topic's partitions, ascending, with any repeats. A path is that of the partition's
/// directory, or of the one segment of it that is to be read.
pub(super) type Partitions = BTreeMap<String, Vec<(i32, PathBuf)>>;

/// The files of one partition.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Files {
    /// By base offset, ascending.
    pub(super) segments: Vec<(i64, PathBuf)>,
    /// Finished work of the cleaner, each of which replaces the segments that it overlaps.
    pub(super) swaps: Vec<(i64, PathBuf)>,
    /// By the offset that they describe the log up to, ascending.
    pub(super) snapshots: Vec<(i64, PathBuf)>,
    /// Of a lone segment, an offset that the segments beside it reach.
    pub(super) end_beside: i64,
    /// The base offsets of indexes that have no segment, under any name.
    pub(super) orphans: BTreeSet<i64>,
}

pub(super) fn partitions(roots: &[PathBuf]) -> Result<Partitions> {
    let mut topics = Partitions::new();
    let mut add = |(topic, partition): (&str, i32), path: &Path| {
        topics.entry(topic.to_owned()).or_default().push((partition, path.to_owned()));
    };
    for root in roots {
        let unreadable =
            |cause: io::Error| Error::new(ErrorKind::Io, cause.to_string()).at_path(root);
        let unusable = |message| Error::new(ErrorKind::Config, message).at_path(root);
        let path = if root.is_file() {
            let message =
                "this is neither a directory nor a segment, such as 00000000000000000000.log";
            let path = root.canonicalize().map_err(unreadable)?;
            lone_segment(&path).ok_or_else(|| unusable(message))?;
            path
        } else {
            let entries = entries(root).map_err(unreadable)?;
            let mut suffixes = entries.iter().filter_map(|path| Some(numbered(path)?.1));
            if !suffixes.any(|suffix| suffix == "log" || is_index(suffix)) {
                for path in &entries {
                    if let Some(place) = partition_of(path).filter(|_| path.is_dir()) {
                        add(place, path);
                    }
                }
                continue;
            }
            root.canonicalize().map_err(unreadable)?
        };
        let directory = directory_of(&path);
        match partition_of(directory).or_else(|| set_aside(directory)) {
            Some(place) => add(place, &path),
            None if roots.len() == 1 => add((NAMELESS, 0), &path),
            None => {
                let message = "beside other paths, segments need a directory named like orders-0";
                return Err(unusable(message));
            }
        }
    }
    topics.values_mut().for_each(|partitions| partitions.sort());
    Ok(topics)
}

/// The base offset, if the path is a segment's. One that is being deleted or cleaned counts too.
pub(super) fn lone_segment(path: &Path) -> Option<i64> {
    numbered(path).filter(|(_, suffix)| is_log(suffix)).map(|(base, _)| base)
}

/// The partition's directory, for a path in [`Partitions`].
pub(super) fn directory_of(path: &Path) -> &Path {
    lone_segment(path).and(path.parent()).unwrap_or(path)
}

/// A listing can miss a file that is being renamed, so two in a row must agree.
pub(super) fn files(partition: &Path) -> Result<Files> {
    if let Some(base) = lone_segment(partition) {
        let beside = classify(entries(directory_of(partition)).unwrap_or_default()).segments;
        let has_records = |path: &Path| path.metadata().is_ok_and(|file| file.len() > 0);
        let last = beside.into_iter().rfind(|(later, path)| *later > base && has_records(path));
        let end_beside = last.map_or(0, |(base, _)| base.saturating_add(1));
        let segments = vec![(base, partition.to_owned())];
        return Ok(Files { segments, end_beside, ..Files::default() });
    }
    let mut last = None;
    for _ in 0..LISTINGS {
        let files = classify(entries(partition).map_err(io_error(partition))?);
        if last.as_ref() == Some(&files) {
            return Ok(files);
        }
        last = Some(files);
    }
    Err(Error::new(ErrorKind::LogChanged, "its files change faster than they can be listed")
        .at_path(partition))
}

fn classify(paths: Vec<PathBuf>) -> Files {
    let mut files = Files::default();
    let mut first_unfinished = i64::MAX;
    // A broker renames a segment's files one by one, so an index can outlast the plain name.
    let logs: BTreeSet<_> = paths.iter().filter_map(|path| lone_segment(path)).collect();
    for path in paths {
        match numbered(&path) {
            Some((base, "log")) => files.segments.push((base, path)),
            Some((base, "log.swap")) => files.swaps.push((base, path)),
            Some((base, "log.cleaned")) => first_unfinished = first_unfinished.min(base),
            Some((offset, "snapshot")) => files.snapshots.push((offset, path)),
            Some((base, suffix)) if is_index(suffix) && !logs.contains(&base) => {
                files.orphans.insert(base);
            }
            _ => {}
        }
    }
    files.swaps.retain(|&(base, _)| base < first_unfinished);
    for list in [&mut files.segments, &mut files.swaps, &mut files.snapshots] {
        list.sort();
    }
    files
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}

/// Directories that end in `-delete`, `-future` or `-stray` have no number there, so they drop out.
pub(super) fn partition_of(path: &Path) -> Option<(&str, i32)> {
    split_name(path.file_name()?.to_str()?)
}

/// What such a directory, as in `orders-0.5e1f-delete`, once was or is to become.
fn set_aside(path: &Path) -> Option<(&str, i32)> {
    let (name, tag) = path.file_name()?.to_str()?.rsplit_once('.')?;
    split_name(name)
        .filter(|_| matches!(tag.rsplit_once('-'), Some((_, "delete" | "future" | "stray"))))
}

fn split_name(name: &str) -> Option<(&str, i32)> {
    let (topic, partition) = name.rsplit_once('-')?;
    Some((topic, partition.parse().ok()?)).filter(|_| !topic.is_empty())
}

fn is_log(suffix: &str) -> bool {
    matches!(suffix, "log" | "log.deleted" | "log.cleaned" | "log.swap")
}

fn is_index(suffix: &str) -> bool {
    matches!(suffix, "index" | "timeindex" | "txnindex")
}

fn numbered(path: &Path) -> Option<(i64, &str)> {
    let (digits, suffix) = path.file_name()?.to_str()?.split_once('.')?;
    Some((digits.parse::<u64>().ok()?.try_into().ok()?, suffix))
}
