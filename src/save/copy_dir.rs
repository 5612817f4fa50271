//! The directory of one topic's copy, while a run has it locked.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::logdir::destination::{self, private_file, write_error};
use crate::logdir::manifest::{COPY_MARK, Manifest};
use crate::system::in_parallel;

/// How many files are synced at a time. Each sync mostly waits for the disk.
const SYNC_THREADS: usize = 8;

pub(super) struct CopyDir {
    pub(super) path: PathBuf,
    topic: Arc<str>,
    /// The system releases the lock when the file is closed, even if the process is killed.
    _lock: File,
}

/// All that one commit writes.
pub(super) struct Commit {
    /// The segments and directories that have changed since the last commit.
    pub(super) changed: Vec<PathBuf>,
    /// The contents of the file of schemas, if they have changed.
    pub(super) schemas: Option<String>,
    pub(super) manifest: String,
}

impl CopyDir {
    /// Makes the directory if need be. Fails if it has a log that is no saved copy, or if another
    /// run is saving this topic there.
    pub(super) fn lock(directory: &Path, topic: Arc<str>) -> Result<Self> {
        // This checks the topic's name before any file is named after it.
        destination::partition_dir(directory, &topic, 0)?;
        let path = destination::create_log_dir(directory)?;
        for entry in fs::read_dir(&path).map_err(write_error(&path))? {
            let child = entry.map_err(write_error(&path))?.path();
            if destination::holds_segments(&child) && !child.join(COPY_MARK).exists() {
                let message = "kseek did not save this log, and never writes beside a broker's \
                               files; name another directory";
                return Err(Error::new(ErrorKind::Config, message).at_path(child));
            }
        }
        let lock_path = path.join(format!("{topic}.lock"));
        let file = private_file().open(&lock_path).map_err(write_error(&lock_path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { path, topic, _lock: file }),
            Err(TryLockError::WouldBlock) => {
                let error = Error::new(ErrorKind::Io, "another run is saving this topic here");
                Err(error.at_path(path).at_topic(&topic).retriable())
            }
            Err(TryLockError::Error(cause)) => Err(write_error(&lock_path)(cause)),
        }
    }

    /// The manifest of the last commit, or `None` if there is no copy.
    pub(super) fn manifest(&self) -> Result<Option<Manifest>> {
        Manifest::load(&Manifest::path(&self.path, &self.topic))
    }

    pub(super) fn schemas_path(&self) -> PathBuf {
        Manifest::schemas_path(&self.path, &self.topic)
    }

    pub(super) fn partition_path(&self, partition: i32) -> Result<PathBuf> {
        destination::partition_dir(&self.path, &self.topic, partition)
    }

    /// Makes a partition's directory, unless it exists.
    pub(super) fn create_partition(&self, partition: i32) -> Result<PathBuf> {
        let directory = self.partition_path(partition)?;
        destination::create_private_dir(&directory)?;
        let mark = directory.join(COPY_MARK);
        private_file().open(&mark).map_err(write_error(&mark))?;
        Ok(directory)
    }

    /// Makes a commit's bytes durable, and only then lists them in the manifest.
    pub(super) fn commit(&self, Commit { changed, schemas, manifest }: Commit) -> Result<()> {
        in_parallel(Some(SYNC_THREADS), changed, |path| sync(&path))
            .into_iter()
            .collect::<Result<()>>()?;
        if let Some(schemas) = schemas {
            self.replace(&self.schemas_path(), &schemas)?;
        }
        self.replace(&Manifest::path(&self.path, &self.topic), &manifest)
    }

    /// Replaces a file atomically.
    fn replace(&self, path: &Path, contents: &str) -> Result<()> {
        let temporary = self.path.join(format!("{}.tmp", self.topic));
        let write = || {
            let mut file = private_file().truncate(true).open(&temporary)?;
            file.write_all(contents.as_bytes())?;
            file.sync_all()?;
            fs::rename(&temporary, path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&temporary))).map_err(write_error(path))?;
        sync(&self.path)
    }
}

fn sync(path: &Path) -> Result<()> {
    // Only Unix can open a directory, and only Windows needs a file to be writable for this.
    let is_unix = cfg!(unix);
    if !is_unix && path.is_dir() {
        return Ok(());
    }
    let file = File::options().read(true).write(!is_unix).open(path);
    file.and_then(|file| file.sync_all()).map_err(write_error(path))
}
