//! Finds partitions and their segments from the names of a broker's directories and files.
//!
//! A partition's directory is named like `orders-0`, and its files like `00000000000000000000.log`.
//! A *lone segment* is one segment file that the caller named in place of a directory. It is read
//! as if it were the whole partition.
//!
//! The log cleaner writes a compacted segment as `.log.cleaned`, renames it to `.log.swap` when it
//! is complete, and then to `.log`. A segment that is about to be removed is `.log.deleted`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::io_error::io_error;
use crate::error::{Error, ErrorKind, Result};

/// How many times a directory whose files keep changing is listed before that becomes an error.
const MAX_LISTINGS: usize = 16;

/// The topic of segments whose directory does not name one. Kafka allows no such name.
pub(super) const UNNAMED_TOPIC: &str = "(unnamed)";

/// Each topic's partitions in ascending order. A partition that was found at two paths is listed
/// twice. `TopicFiles` reports that as an error when the topic is used.
pub(super) type PartitionsByTopic = BTreeMap<String, Vec<PartitionPath>>;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PartitionPath {
    pub(super) partition: i32,
    /// The partition's directory, or a lone segment.
    pub(super) path: PathBuf,
}

/// What the name of a partition's directory says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct DirectoryName<'a> {
    pub(super) topic: &'a str,
    pub(super) partition: i32,
}

/// A file whose name starts with an offset.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OffsetFile {
    pub(super) offset: i64,
    pub(super) path: PathBuf,
}

/// The files of one partition. Each list ascends by offset.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct PartitionFiles {
    /// The `.log` files, each with its base offset.
    pub(super) segments: Vec<OffsetFile>,
    /// The `.log.swap` files that the cleaner has finished. Each replaces the segments that it
    /// overlaps.
    pub(super) swaps: Vec<OffsetFile>,
    /// The producer snapshots, each with the offset up to which it describes the log.
    pub(super) snapshots: Vec<OffsetFile>,
    /// For a lone segment whose directory has non-empty segments at higher offsets: one more than
    /// the highest of their base offsets. The whole log ends there or higher, so this shows that
    /// the lone segment is not its end. In every other case it is 0.
    pub(super) later_segments_end: i64,
    /// The base offsets that have an `.index`, `.timeindex` or `.txnindex` file, but no `.log`,
    /// `.log.deleted`, `.log.cleaned` or `.log.swap`. Each suggests that a segment has been lost.
    pub(super) orphan_indexes: BTreeSet<i64>,
}

/// Finds the partitions at these paths. Each is a log directory, a partition's directory or a lone
/// segment.
pub(super) fn partitions(roots: &[PathBuf]) -> Result<PartitionsByTopic> {
    let mut topics = PartitionsByTopic::new();
    let mut add = |DirectoryName { topic, partition }: DirectoryName<'_>, path: &Path| {
        let path = path.to_owned();
        topics.entry(topic.to_owned()).or_default().push(PartitionPath { partition, path });
    };
    for root in roots {
        let unreadable = |cause: io::Error| {
            Error::new(ErrorKind::Io, cause.to_string()).at_path(root).caused_by(cause)
        };
        let unusable = |message| Error::new(ErrorKind::Config, message).at_path(root);
        let is_file = root.is_file();
        if !is_file {
            let children = list_directory(root).map_err(unreadable)?;
            let subdirectories = children.iter().filter(|child| child.is_dir());
            let partitions: Vec<_> =
                subdirectories.filter_map(|child| Some((partition_of(child)?, child))).collect();
            // A root with segment files is a partition. But an unrelated file such as `2024.log`
            // looks like a segment, so a root that also holds partitions' directories is a
            // partition only if it is named like one.
            let is_partition = has_log_or_index_file(&children)
                && (partitions.is_empty() || partition_name(root).is_some());
            if !is_partition {
                for (name, child) in partitions {
                    add(name, child);
                }
                continue;
            }
        }

        // This root is one partition. If it is a symbolic link, its own name may be the only one
        // that says which partition.
        let mut path = root.canonicalize().map_err(unreadable)?;
        if partition_name(&path).is_none() && partition_name(root).is_some() {
            path = std::path::absolute(root).map_err(unreadable)?;
        }
        if is_file && segment_base_offset(&path).is_none() {
            let message =
                "this is neither a directory nor a segment, such as 00000000000000000000.log";
            return Err(unusable(message));
        }
        match partition_name(&path) {
            Some(name) => add(name, &path),
            None if roots.len() == 1 => {
                add(DirectoryName { topic: UNNAMED_TOPIC, partition: 0 }, &path);
            }
            None => {
                let message = "when several paths are given, segments must be in a directory named like orders-0";
                return Err(unusable(message));
            }
        }
    }
    for partitions in topics.values_mut() {
        partitions.sort();
    }
    Ok(topics)
}

/// The base offset, if the path is a segment's. A segment that is being deleted or cleaned counts.
pub(super) fn segment_base_offset(path: &Path) -> Option<i64> {
    let (offset, suffix) = offset_and_suffix(path)?;
    is_segment_suffix(suffix).then_some(offset)
}

/// The partition's directory, given either that directory or a lone segment.
pub(super) fn directory_of(path: &Path) -> &Path {
    segment_base_offset(path).and(path.parent()).unwrap_or(path)
}

/// Lists the files of a partition, given its directory or a lone segment.
pub(super) fn files(partition: &Path) -> Result<PartitionFiles> {
    if let Some(base_offset) = segment_base_offset(partition) {
        return Ok(lone_segment_files(partition, base_offset));
    }
    // A listing can miss a file that is being renamed, so two listings in a row must agree.
    let mut previous = None;
    for _ in 0..MAX_LISTINGS {
        let files = classify(list_directory(partition).map_err(io_error(partition))?);
        if previous.as_ref() == Some(&files) {
            return Ok(files);
        }
        previous = Some(files);
    }
    Err(Error::new(ErrorKind::LogChanged, "its files change faster than they can be listed")
        .at_path(partition))
}

fn lone_segment_files(segment: &Path, base_offset: i64) -> PartitionFiles {
    let siblings = classify(list_directory(directory_of(segment)).unwrap_or_default()).segments;
    let has_records = |path: &Path| path.metadata().is_ok_and(|file| file.len() > 0);
    let last = siblings.iter().rfind(|it| it.offset > base_offset && has_records(&it.path));
    PartitionFiles {
        segments: vec![OffsetFile { offset: base_offset, path: segment.to_owned() }],
        later_segments_end: last.map_or(0, |last| last.offset.saturating_add(1)),
        ..PartitionFiles::default()
    }
}

/// Sorts the paths in a partition's directory by kind, and ignores those of no interest.
fn classify(paths: Vec<PathBuf>) -> PartitionFiles {
    let mut files = PartitionFiles::default();
    // The lowest base offset of a `.log.cleaned` file. Such a file shows that the cleaner has not
    // finished, so the swap files at or above its offset may be only part of a replacement. Those
    // are ignored, and the original segments are read.
    let mut first_unfinished = i64::MAX;
    // A broker renames a segment's files one by one, so an `.index` can lie beside a
    // `.log.deleted`.
    let segment_offsets: BTreeSet<_> =
        paths.iter().filter_map(|path| segment_base_offset(path)).collect();
    for path in paths {
        let Some((offset, suffix)) = offset_and_suffix(&path) else { continue };
        match suffix {
            "log" => files.segments.push(OffsetFile { offset, path }),
            "log.swap" => files.swaps.push(OffsetFile { offset, path }),
            "log.cleaned" => first_unfinished = first_unfinished.min(offset),
            "snapshot" => files.snapshots.push(OffsetFile { offset, path }),
            _ if is_index_suffix(suffix) && !segment_offsets.contains(&offset) => {
                files.orphan_indexes.insert(offset);
            }
            _ => {}
        }
    }
    files.swaps.retain(|swap| swap.offset < first_unfinished);
    for list in [&mut files.segments, &mut files.swaps, &mut files.snapshots] {
        list.sort();
    }
    files
}

fn list_directory(directory: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}

/// Whether the paths look like a partition's files. An index file is enough, so that a partition
/// which has lost its segments is still recognized.
fn has_log_or_index_file(paths: &[PathBuf]) -> bool {
    let mut names = paths.iter().filter_map(|path| offset_and_suffix(path));
    names.any(|(_, suffix)| suffix == "log" || is_index_suffix(suffix))
}

/// The partition that a directory or a lone segment belongs to, going by the directory's name.
fn partition_name(path: &Path) -> Option<DirectoryName<'_>> {
    let directory = directory_of(path);
    partition_of(directory).or_else(|| partition_of_tagged(directory))
}

/// Parses a directory's name such as `orders-0`. A name that ends in `-delete`, `-future` or
/// `-stray` gives `None`, so listing a log directory leaves such directories out.
pub(super) fn partition_of(directory: &Path) -> Option<DirectoryName<'_>> {
    parse_directory_name(directory.file_name()?.to_str()?)
}

/// Parses a name such as `orders-0.5e1f-delete`, which a broker gives to a directory that is not
/// the live replica: one that awaits deletion (`-delete`), a copy that is being moved to this log
/// directory (`-future`), or a replica that the broker should not have (`-stray`).
fn partition_of_tagged(directory: &Path) -> Option<DirectoryName<'_>> {
    let (name, tag) = directory.file_name()?.to_str()?.rsplit_once('.')?;
    match tag.rsplit_once('-')? {
        (_, "delete" | "future" | "stray") => parse_directory_name(name),
        _ => None,
    }
}

fn parse_directory_name(name: &str) -> Option<DirectoryName<'_>> {
    let (topic, partition) = name.rsplit_once('-')?;
    if topic.is_empty() {
        return None;
    }
    Some(DirectoryName { topic, partition: partition.parse().ok()? })
}

fn is_segment_suffix(suffix: &str) -> bool {
    matches!(suffix, "log" | "log.deleted" | "log.cleaned" | "log.swap")
}

fn is_index_suffix(suffix: &str) -> bool {
    matches!(suffix, "index" | "timeindex" | "txnindex")
}

/// Splits a file's name such as `00000000000000000042.log.swap` into 42 and `log.swap`.
fn offset_and_suffix(path: &Path) -> Option<(i64, &str)> {
    let (digits, suffix) = path.file_name()?.to_str()?.split_once('.')?;
    Some((digits.parse::<u64>().ok()?.try_into().ok()?, suffix))
}
