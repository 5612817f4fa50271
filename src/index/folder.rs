//! Where the files are: `TOPIC/CLUSTER/NAME/PARTITION-START-END.run`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tempfile::NamedTempFile;

use super::header::Header;
use super::run::Run;
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::query::IndexName;

const RUN: &str = ".run";
const DRAFT: &str = ".draft";

/// A draft that nobody has written to for this long was left by a build that was killed.
const ABANDONED: Duration = Duration::from_secs(60);

/// With the dot escaped too, no name can lead out of the folder.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// In place of an empty name, which no escaped one can be taken for.
const UNNAMED: &str = "%";

/// Each partition's runs, by what their names say that they cover.
pub(super) type Files = BTreeMap<i32, Vec<(Range<i64>, PathBuf)>>;

/// One index of one topic, as its folder holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    topic: String,
    cluster_id: String,
    name: String,
    settings: Option<String>,
    partitions: usize,
    offsets: u64,
    bytes: u64,
}

impl Listed {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The id of the topic's cluster, if its source gave one.
    pub fn cluster_id(&self) -> Option<&str> {
        Some(&*self.cluster_id).filter(|id| !id.is_empty())
    }

    /// The name of its [`Indexer`](super::Indexer).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The settings that it was built with, unless all its files are damaged.
    pub fn settings(&self) -> Option<&str> {
        self.settings.as_deref()
    }

    /// How many partitions it has files for.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// How many offsets those cover.
    pub fn offsets(&self) -> u64 {
        self.offsets
    }

    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

pub(super) fn directory(root: &Path, topic: &TopicLayout, name: &IndexName) -> PathBuf {
    join(root, [&topic.name, topic.cluster_id.as_deref().unwrap_or_default(), &name.name])
}

pub(super) fn path_of(directory: &Path, header: &Header) -> PathBuf {
    let Range { start, end } = header.offsets;
    directory.join(format!("{}-{start}-{end}{RUN}", header.identity.partition))
}

pub(super) fn files(directory: &Path) -> Result<Files> {
    let mut files = Files::new();
    for (name, path) in entries(directory)? {
        let mut numbers = name.strip_suffix(RUN).unwrap_or_default().split('-');
        let mut parse = || {
            let partition = numbers.next()?.parse().ok()?;
            Some((partition, numbers.next()?.parse().ok()?..numbers.next()?.parse().ok()?))
        };
        if let Some((partition, offsets)) = parse() {
            files.entry(partition).or_default().push((offsets, path));
        }
    }
    Ok(files)
}

/// A file that only the user can read, and that goes unless it is published.
pub(super) fn draft(directory: &Path) -> io::Result<NamedTempFile> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;
    tempfile::Builder::new().suffix(DRAFT).tempfile_in(directory)
}

pub(super) fn remove_abandoned_drafts(directory: &Path) -> Result<()> {
    let age = |path: &Path| path.metadata().and_then(|file| file.modified()).ok()?.elapsed().ok();
    let mut drafts = entries(directory)?.into_iter().filter(|(name, _)| name.ends_with(DRAFT));
    drafts.try_for_each(
        |(_, path)| if age(&path) > Some(ABANDONED) { remove_file(&path) } else { Ok(()) },
    )
}

/// Another build may have removed it first.
pub(super) fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(unwritable(path)(cause)),
        _ => Ok(()),
    }
}

pub(super) fn list(root: &Path) -> Result<Vec<Listed>> {
    let mut all = Vec::new();
    for (topic, path) in entries(root)? {
        for (cluster_id, path) in entries(&path)? {
            for (name, path) in entries(&path)? {
                let files = files(&path)?;
                let runs = || files.values().flatten();
                let header = runs().find_map(|(_, path)| Some(Run::open(path).ok()??.header));
                let [topic, cluster_id, name] = [&topic, &cluster_id, &name].map(|it| unescape(it));
                all.extend(
                    (!files.is_empty()).then(|| Listed {
                        topic,
                        cluster_id,
                        name,
                        settings: header.map(|header| header.identity.name.settings.to_string()),
                        partitions: files.len(),
                        offsets: runs()
                            .fold(0, |sum, (it, _)| sum.saturating_add(it.end.abs_diff(it.start))),
                        bytes: runs()
                            .filter_map(|(_, path)| path.metadata().ok())
                            .map(|it| it.len())
                            .sum(),
                    }),
                );
            }
        }
    }
    all.sort_by(|a, b| (&a.topic, &a.cluster_id, &a.name).cmp(&(&b.topic, &b.cluster_id, &b.name)));
    Ok(all)
}

/// Only what a build writes is removed, and then the directories that this leaves empty.
pub(super) fn remove(root: &Path, listed: &Listed) -> Result<()> {
    let directory = join(root, [&listed.topic, &listed.cluster_id, &listed.name]);
    let is_ours = |(name, _): &(String, _)| name.ends_with(RUN) || name.ends_with(DRAFT);
    entries(&directory)?
        .into_iter()
        .filter(is_ours)
        .try_for_each(|(_, path)| remove_file(&path))?;
    directory.ancestors().take(3).for_each(|directory| drop(fs::remove_dir(directory)));
    Ok(())
}

pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::new(ErrorKind::Io, format!("cannot write the index: {cause}")).at_path(path)
}

/// What is not there, or is no directory, has none.
fn entries(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    match fs::read_dir(directory).and_then(|entries| entries.map(|it| it.map(named)).collect()) {
        Err(cause) => match cause.kind() {
            io::ErrorKind::NotFound
            | io::ErrorKind::NotADirectory
            | io::ErrorKind::InvalidFilename => Ok(Vec::new()),
            _ => Err(Error::new(ErrorKind::Io, cause.to_string()).at_path(directory)),
        },
        Ok(entries) => Ok(entries),
    }
}

fn join(root: &Path, names: [&str; 3]) -> PathBuf {
    let escape = |name| match name {
        "" => UNNAMED.into(),
        _ => Cow::from(utf8_percent_encode(name, ESCAPED)),
    };
    names.into_iter().fold(root.into(), |path, name| path.join(&*escape(name)))
}

fn unescape(name: &str) -> String {
    if name == UNNAMED {
        String::new()
    } else {
        percent_decode_str(name).decode_utf8_lossy().into()
    }
}
