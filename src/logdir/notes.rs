//! What a broker notes in text files beside its logs.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::io_error;
use super::listing::partition_of;
use crate::error::{Error, ErrorKind, Result};

/// Where the broker last noted the partition to start. It notes only a start that is not that of the
/// first segment, and what it notes under the name of a directory set aside is about another log.
pub(super) fn checkpointed_start(partition: &Path) -> Result<Option<i64>> {
    let path = partition.with_file_name("log-start-offset-checkpoint");
    let text = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(io_error(&path))?,
    };
    let (wanted, mut start) = (partition_of(partition), None);
    for line in entries(&text) {
        let mut words = line.split_whitespace();
        let mut entry =
            || Some(((words.next()?, words.next()?.parse().ok()?), words.next()?.parse().ok()?));
        let Some((place, offset)) = entry() else {
            return Err(Error::new(ErrorKind::Corrupt, "a line is not `topic partition offset`")
                .at_path(path));
        };
        if Some(place) == wanted {
            start = Some(offset);
        }
    }
    Ok(start)
}

/// The topic's partitions that a log directory has, or had when the broker last wrote down their
/// high watermarks.
pub(super) fn partitions(log_dir: &Path, topic: &str) -> Vec<i32> {
    let text =
        fs::read_to_string(log_dir.join("replication-offset-checkpoint")).unwrap_or_default();
    let noted = entries(&text).filter_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|&name| name == topic).and(words.next()?.parse().ok())
    });
    let paths = fs::read_dir(log_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let present = paths.filter_map(|path| {
        partition_of(&path).filter(|&(name, _)| name == topic && path.is_dir()).map(|it| it.1)
    });
    noted.chain(present).collect()
}

/// Where the oldest leader's records start, which a broker moves up with the start of the log.
/// Records in the formats before v2 have no leader's epoch, and may lie below it.
pub(super) fn first_epoch_start(partition: &Path) -> Option<i64> {
    let text = fs::read_to_string(partition.join("leader-epoch-checkpoint")).ok()?;
    entries(&text).next()?.split_whitespace().nth(1)?.parse().ok()
}

/// The id that the cluster gives for the partition's topic, since Kafka 2.8.
pub(super) fn topic_id(partition: &Path) -> Option<[u8; 16]> {
    let text = setting(&partition.join("partition.metadata"), "topic_id:")?;
    BASE64_URL_SAFE_NO_PAD.decode(&*text).ok()?.try_into().ok()
}

pub(super) fn cluster_id(log_dir: &Path) -> Option<Arc<str>> {
    setting(&log_dir.join("meta.properties"), "cluster.id=")
}

fn setting(path: &Path, prefix: &str) -> Option<Arc<str>> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(prefix)?.trim().into()))
}

/// The lines of a checkpoint, after its version and their count.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.lines().skip(2).filter(|line| !line.trim().is_empty())
}
