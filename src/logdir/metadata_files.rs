//! Reads the small text files that a broker keeps beside its logs: checkpoints and ids.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::io_error::io_error;
use super::listing::{DirectoryName, partition_of};
use crate::error::{Error, ErrorKind, Result};

/// The partition's start offset in `log-start-offset-checkpoint`, if it has one there.
///
/// The broker lists a partition only if its start is not the base offset of its first segment. A
/// directory that is not the live replica, such as `orders-0.5e1f-delete`, gets `None`, since the
/// line for `orders 0` is about the live one.
pub(super) fn checkpointed_start(partition_dir: &Path) -> Result<Option<i64>> {
    let path = partition_dir.with_file_name("log-start-offset-checkpoint");
    let text = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(io_error(&path))?,
    };
    let wanted = partition_of(partition_dir);
    let mut start = None;
    for line in checkpoint_lines(&text) {
        let Some((name, offset)) = parse_offset_line(line) else {
            return Err(Error::new(ErrorKind::Corrupt, "a line is not `topic partition offset`")
                .at_path(path));
        };
        if Some(name) == wanted {
            start = Some(offset);
        }
    }
    Ok(start)
}

/// The topic's partitions that a log directory has, or had when the broker last wrote their high
/// watermarks to `replication-offset-checkpoint`. The result may hold a partition twice, and leaves
/// out what cannot be read.
pub(super) fn known_partitions(log_dir: &Path, topic: &str) -> Vec<i32> {
    let mut partitions = Vec::new();
    let text =
        fs::read_to_string(log_dir.join("replication-offset-checkpoint")).unwrap_or_default();
    for line in checkpoint_lines(&text) {
        let mut words = line.split_whitespace();
        if words.next() == Some(topic)
            && let Some(Ok(partition)) = words.next().map(str::parse)
        {
            partitions.push(partition);
        }
    }
    let Ok(entries) = fs::read_dir(log_dir) else { return partitions };
    for entry in entries.flatten() {
        let path = entry.path();
        if let Some(name) = partition_of(&path)
            && name.topic == topic
            && path.is_dir()
        {
            partitions.push(name.partition);
        }
    }
    partitions
}

/// The offset at which the oldest epoch in `leader-epoch-checkpoint` starts. A broker raises that
/// offset whenever it raises the start of the log. Records in the formats before v2 have no leader
/// epoch, and may lie below this offset.
pub(super) fn first_epoch_start(partition_dir: &Path) -> Option<i64> {
    let text = fs::read_to_string(partition_dir.join("leader-epoch-checkpoint")).ok()?;
    checkpoint_lines(&text).next()?.split_whitespace().nth(1)?.parse().ok()
}

/// The id of the partition's topic, which brokers write since Kafka 2.8.
pub(super) fn topic_id(partition_dir: &Path) -> Option<[u8; 16]> {
    let text = value_after(&partition_dir.join("partition.metadata"), "topic_id:")?;
    BASE64_URL_SAFE_NO_PAD.decode(&*text).ok()?.try_into().ok()
}

pub(super) fn cluster_id(log_dir: &Path) -> Option<Arc<str>> {
    value_after(&log_dir.join("meta.properties"), "cluster.id=")
}

/// The rest of the file's first line that starts with `prefix`.
fn value_after(path: &Path, prefix: &str) -> Option<Arc<str>> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(prefix)?.trim().into()))
}

/// The entries of a broker's checkpoint file. Its first two lines are a version and a count.
fn checkpoint_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().skip(2).filter(|line| !line.trim().is_empty())
}

/// Parses a line of the form `topic partition offset`.
fn parse_offset_line(line: &str) -> Option<(DirectoryName<'_>, i64)> {
    let mut words = line.split_whitespace();
    let name = DirectoryName { topic: words.next()?, partition: words.next()?.parse().ok()? };
    Some((name, words.next()?.parse().ok()?))
}
