//! What the names of a broker's directories and files say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::io_error;
use crate::error::{Error, ErrorKind, Result};

/// How often a directory is listed before it is given up as never standing still.
const LISTINGS: usize = 16;

/// Each topic's partitions and their directories, ascending, with any repeats.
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
}

pub(super) fn partitions(roots: &[PathBuf]) -> Result<Partitions> {
    let mut topics = Partitions::new();
    for root in roots {
        let unreadable =
            |cause: io::Error| Error::new(ErrorKind::Io, cause.to_string()).at_path(root);
        let mut candidates = entries(root).map_err(unreadable)?;
        if candidates.iter().any(|path| numbered(path).is_some_and(|(_, suffix)| suffix == "log")) {
            candidates = vec![root.canonicalize().map_err(unreadable)?];
        }
        for path in candidates {
            if let Some((topic, partition)) = partition_of(&path).filter(|_| path.is_dir()) {
                topics.entry(topic.to_owned()).or_default().push((partition, path.clone()));
            }
        }
    }
    topics.values_mut().for_each(|partitions| partitions.sort());
    Ok(topics)
}

/// A listing can miss a file that is being renamed, so two in a row must agree.
pub(super) fn files(partition: &Path) -> Result<Files> {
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

/// Where the broker last noted the partition to start, or 0.
pub(super) fn checkpointed_start(partition: &Path) -> Result<i64> {
    let path = partition.with_file_name("log-start-offset-checkpoint");
    let text = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(0),
        text => text.map_err(io_error(&path))?,
    };
    let mut start = 0;
    // A version and a count come first.
    for line in text.lines().skip(2).filter(|line| !line.trim().is_empty()) {
        let mut words = line.split_whitespace();
        let mut entry =
            || Some(((words.next()?, words.next()?.parse().ok()?), words.next()?.parse().ok()?));
        let Some((place, offset)) = entry() else {
            return Err(Error::new(ErrorKind::Corrupt, "a line is not `topic partition offset`")
                .at_path(path));
        };
        if Some(place) == partition_of(partition) {
            start = offset;
        }
    }
    Ok(start)
}

fn classify(paths: Vec<PathBuf>) -> Files {
    let mut files = Files::default();
    let mut first_unfinished = i64::MAX;
    for path in paths {
        match numbered(&path) {
            Some((base, "log")) => files.segments.push((base, path)),
            Some((base, "log.swap")) => files.swaps.push((base, path)),
            Some((base, "log.cleaned")) => first_unfinished = first_unfinished.min(base),
            Some((offset, "snapshot")) => files.snapshots.push((offset, path)),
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
fn partition_of(path: &Path) -> Option<(&str, i32)> {
    let (topic, partition) = path.file_name()?.to_str()?.rsplit_once('-')?;
    Some((topic, partition.parse().ok()?)).filter(|_| !topic.is_empty())
}

fn numbered(path: &Path) -> Option<(i64, &str)> {
    let (digits, suffix) = path.file_name()?.to_str()?.split_once('.')?;
    Some((digits.parse::<u64>().ok()?.try_into().ok()?, suffix))
}
