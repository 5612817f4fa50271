//! Where index files are kept: `FOLDER/TOPIC/CLUSTER/NAME/PARTITION-START-END.run`.
//!
//! `FOLDER` is the `root` that functions here take, `CLUSTER` is the cluster's id, and `NAME` is
//! the index's name. A file covers the offsets from `START` up to but not including `END`. A file
//! is written under a temporary name, as a *draft*, and is renamed once it is complete.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tempfile::{NamedTempFile, TempDir};

use super::errors::{unreadable, unwritable};
use super::header::FileHeader;
use crate::engine::TopicLayout;
use crate::error::Result;
use crate::query::IndexName;

pub(super) const FILE_SUFFIX: &str = ".run";
pub(super) const DRAFT_SUFFIX: &str = ".draft";

/// A draft that nobody has written to for this long is taken to have been left by a build that was
/// killed.
const MAX_DRAFT_AGE: Duration = Duration::from_secs(60);

/// The same for a draft directory, which is written to only when a buffer is full.
const MAX_DRAFT_DIRECTORY_AGE: Duration = Duration::from_hours(6);

/// The bytes that are percent-encoded in a directory's name. The dot is among them, so that no name
/// can lead out of the folder.
const ESCAPED_BYTES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The directory's name for an empty string. No other string is escaped to this.
const EMPTY_NAME: &str = "%";

/// The files of one index of one topic.
pub(super) type FilesByPartition = BTreeMap<i32, Vec<IndexFilePath>>;

/// An index file that has not been opened.
pub(super) struct IndexFilePath {
    /// The offsets that the file covers, going by its name.
    pub(super) offsets: Range<i64>,
    pub(super) path: PathBuf,
}

/// One file or subdirectory of a directory.
pub(super) struct DirectoryEntry {
    pub(super) name: String,
    pub(super) path: PathBuf,
}

/// The directory that holds all the indexes of the topics with this name.
pub(super) fn topic_directory(root: &Path, topic: &str) -> PathBuf {
    root.join(&*escape(topic))
}

/// The directory that holds all the indexes of one cluster's topic.
pub(super) fn cluster_directory(root: &Path, topic: &str, cluster_id: &str) -> PathBuf {
    topic_directory(root, topic).join(&*escape(cluster_id))
}

/// The directory that holds the files of one index of one topic.
pub(super) fn index_directory(root: &Path, topic: &TopicLayout, name: &IndexName) -> PathBuf {
    join_escaped(root, [&topic.name, topic.cluster_id.as_deref().unwrap_or_default(), &name.name])
}

/// The names of all the indexes of one topic.
pub(super) fn index_names(root: &Path, topic: &TopicLayout) -> Result<Vec<String>> {
    let cluster = escape(topic.cluster_id.as_deref().unwrap_or_default());
    let entries = list_directory(&topic_directory(root, &topic.name).join(&*cluster))?;
    Ok(entries.iter().map(|entry| unescape(&entry.name)).collect())
}

/// The path of the index file that has this header.
pub(super) fn file_path(directory: &Path, header: &FileHeader) -> PathBuf {
    let Range { start, end } = header.offsets;
    directory.join(format!("{}-{start}-{end}{FILE_SUFFIX}", header.identity.partition))
}

/// Lists the index files in a directory, and ignores every file whose name is not of their form.
pub(super) fn list_files(directory: &Path) -> Result<FilesByPartition> {
    let mut files = FilesByPartition::new();
    for DirectoryEntry { name, path } in list_directory(directory)? {
        if let Some((partition, offsets)) = parse_file_name(&name) {
            files.entry(partition).or_default().push(IndexFilePath { offsets, path });
        }
    }
    Ok(files)
}

/// Returns the partition and the offsets in the name of an index file.
fn parse_file_name(name: &str) -> Option<(i32, Range<i64>)> {
    let mut numbers = name.strip_suffix(FILE_SUFFIX)?.split('-');
    let partition = numbers.next()?.parse().ok()?;
    let start = numbers.next()?.parse().ok()?;
    let end = numbers.next()?.parse().ok()?;
    Some((partition, start..end))
}

/// Creates a draft that only its owner can read, and creates its directory if need be. The draft is
/// deleted when it is dropped, unless it has been renamed.
pub(super) fn create_draft(directory: &Path) -> io::Result<NamedTempFile> {
    create_directory(directory)?;
    tempfile::Builder::new().suffix(DRAFT_SUFFIX).tempfile_in(directory)
}

/// Creates a directory that only its owner can read, with its parents, unless it exists.
pub(super) fn create_directory(directory: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

/// Creates a directory for temporary files. It counts as a draft, and is deleted when it is dropped.
pub(super) fn create_draft_directory(directory: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().suffix(DRAFT_SUFFIX).tempdir_in(directory)
}

pub(super) fn remove_abandoned_drafts(directory: &Path) -> Result<()> {
    let age = |path: &Path| path.metadata().and_then(|file| file.modified()).ok()?.elapsed().ok();
    for DirectoryEntry { name, path } in list_directory(directory)? {
        let max_age = || if path.is_dir() { MAX_DRAFT_DIRECTORY_AGE } else { MAX_DRAFT_AGE };
        if name.ends_with(DRAFT_SUFFIX) && age(&path).is_some_and(|age| age > max_age()) {
            remove_file(&path)?;
        }
    }
    Ok(())
}

/// Removes a file, or a draft directory with its files. It is no error if it is gone, since another
/// build may have removed it.
pub(super) fn remove_file(path: &Path) -> Result<()> {
    let is_draft_directory = path.to_string_lossy().ends_with(DRAFT_SUFFIX) && path.is_dir();
    match if is_draft_directory { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(unwritable(path)(cause)),
        _ => Ok(()),
    }
}

/// Lists a directory. A path that does not exist, is not a directory or is not a valid name has no
/// entries.
pub(super) fn list_directory(directory: &Path) -> Result<Vec<DirectoryEntry>> {
    let convert = |entry: fs::DirEntry| DirectoryEntry {
        name: entry.file_name().to_string_lossy().into(),
        path: entry.path(),
    };
    match fs::read_dir(directory).and_then(|entries| entries.map(|it| it.map(convert)).collect()) {
        Ok(entries) => Ok(entries),
        Err(cause) => match cause.kind() {
            io::ErrorKind::NotFound
            | io::ErrorKind::NotADirectory
            | io::ErrorKind::InvalidFilename => Ok(Vec::new()),
            _ => Err(unreadable(directory)(cause)),
        },
    }
}

/// Appends a topic, a cluster id and an index's name to `root`, each escaped as one directory.
pub(super) fn join_escaped(root: &Path, names: [&str; 3]) -> PathBuf {
    let mut path = root.to_owned();
    for name in names {
        path.push(&*escape(name));
    }
    path
}

fn escape(name: &str) -> Cow<'_, str> {
    if name.is_empty() {
        EMPTY_NAME.into()
    } else {
        utf8_percent_encode(name, ESCAPED_BYTES).into()
    }
}

/// Returns the string for which a directory's name stands.
pub(super) fn unescape(name: &str) -> String {
    if name == EMPTY_NAME {
        String::new()
    } else {
        percent_decode_str(name).decode_utf8_lossy().into()
    }
}
