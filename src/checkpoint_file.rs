//! A checkpoint's file, which one run at a time may use.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::checkpoint::{Checkpoint, io_error};
use crate::error::{Error, ErrorKind, Result};

/// A file that keeps a [`Checkpoint`] from one run of a program to the next, and is locked against
/// other runs while this value exists.
///
/// The lock is the operating system's, so it ends with the process, however that ends. It is held
/// on an empty file that has `.lock` added to the name, and that file is left in place.
///
/// ```
/// use kseek::{CheckpointFile, Query, logdir::LogDir};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("orders.checkpoint");
/// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
/// for expected in [368, 0] {
///     let mut file = CheckpointFile::open(&path)?;
///     let earlier = file.checkpoint().cloned().unwrap_or_default();
///     let mut scan = orders.scan(Query::forward().resume(&earlier));
///     assert_eq!(scan.by_ref().count(), expected);
///     file.save(scan.summary().checkpoint()?)?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct CheckpointFile {
    path: PathBuf,
    checkpoint: Option<Checkpoint>,
    /// Saving replaces the checkpoint's own file, so a lock on that one would be lost.
    _lock: File,
}

impl CheckpointFile {
    /// Locks the file, and reads it if it exists.
    ///
    /// # Errors
    ///
    /// If another run has the lock, if the folder cannot be written, or if the file exists and is
    /// not a whole checkpoint.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut path = path.as_ref().to_owned();
        // A link must lead to the same lock as its target, and must not be replaced by a save.
        if path.is_symlink() {
            path = fs::canonicalize(&path).map_err(io_error("load", &path))?;
        }
        let lock =
            File::options().create(true).append(true).open(path.with_added_extension("lock"));
        let lock = lock.map_err(io_error("lock", &path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                let message = "another run is using the checkpoint";
                Error::new(ErrorKind::Io, message).at_path(&path).retriable()
            }
            TryLockError::Error(cause) => io_error("lock", &path)(cause),
        })?;
        let exists = path.try_exists().map_err(io_error("load", &path))?;
        let checkpoint = exists.then(|| Checkpoint::load(&path)).transpose()?;
        Ok(Self { path, checkpoint, _lock: lock })
    }

    /// What the file holds, or `None` if nothing has ever been saved in it.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()
    }

    /// Replaces the file atomically, unless it holds this checkpoint already.
    ///
    /// # Errors
    ///
    /// If it cannot be written.
    pub fn save(&mut self, checkpoint: Checkpoint) -> Result<()> {
        if self.checkpoint.as_ref() != Some(&checkpoint) {
            checkpoint.save(&self.path)?;
            self.checkpoint = Some(checkpoint);
        }
        Ok(())
    }
}
