//! Where a log may be written, and how its files are made: private to the user.

use std::fs::{DirBuilder, OpenOptions};
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use super::listing;
use crate::error::{Error, ErrorKind, Result};

/// Files of which every broker's log directory has at least one.
const BROKER_FILES: [&str; 4] = [
    "meta.properties",
    "recovery-point-offset-checkpoint",
    "replication-offset-checkpoint",
    "log-start-offset-checkpoint",
];

/// The longest name that Kafka allows for a topic.
const MAX_TOPIC_BYTES: usize = 249;

/// Makes a directory for partitions, unless it exists, and returns its real path. Fails if it is a
/// broker's log directory or lies within one, or if it is a partition's own directory.
pub(crate) fn create_log_dir(directory: &Path) -> Result<PathBuf> {
    let refuse = |message| Err(Error::new(ErrorKind::Config, message).at_path(directory));
    let absolute = path::absolute(directory).map_err(write_error(directory))?;
    // A path that goes through `..` or a link can lie elsewhere than its text says.
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        match component {
            path::Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    for ancestor in resolved.ancestors() {
        if let Some(file) = BROKER_FILES.iter().map(|it| ancestor.join(it)).find(|it| it.exists()) {
            let file = file.display();
            return refuse(format!(
                "kseek never writes in a broker's directory, and {file} shows one"
            ));
        }
    }
    if holds_segments(&resolved) {
        return refuse("this directory holds a partition's segments; name another".into());
    }
    create_private_dir(&resolved)?;
    Ok(resolved)
}

/// The directory of one partition. Fails for a name that Kafka does not allow, since such a name
/// could lead out of `log_dir`.
pub(crate) fn partition_dir(log_dir: &Path, topic: &str, partition: i32) -> Result<PathBuf> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let is_legal = (1..=MAX_TOPIC_BYTES).contains(&topic.len()) && topic.bytes().all(is_allowed);
    if !is_legal || partition < 0 {
        let message = "Kafka allows no such name for a topic, or number for a partition";
        return Err(Error::new(ErrorKind::Config, message).at_partition(topic, partition));
    }
    Ok(log_dir.join(format!("{topic}-{partition}")))
}

/// Whether the directory has a file that Kafka would name for a segment.
pub(crate) fn holds_segments(directory: &Path) -> bool {
    let is_segment = |path: PathBuf| {
        listing::segment_base_offset(&path).is_some()
            && path.file_prefix().is_some_and(|digits| digits.len() == 20)
    };
    fs::read_dir(directory).into_iter().flatten().flatten().any(|entry| is_segment(entry.path()))
}

pub(crate) fn create_private_dir(directory: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory).map_err(write_error(directory))
}

/// Options that open a file for writing, and create it if it does not exist.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}

pub(crate) fn write_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        Error::new(ErrorKind::Io, format!("cannot write: {cause}")).at_path(path).caused_by(cause)
    }
}
