//! A Parquet file that appears whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};

use parquet::errors::ParquetError;
use tempfile::NamedTempFile;

use super::writer::ParquetWriter;
use crate::search::arrow::RecordBatches;
use crate::search::cancellation;
use crate::search::error::{Error, ErrorKind, Result};

/// A Parquet file that is about to be written. Nothing appears at its path until all of it is on the
/// disk. Until then it is a hidden file in the same folder, which is removed if this is dropped.
///
/// ```
/// use kseek::search::{ArrowOptions, ParquetFile, Search, Settings};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("orders.parquet");
/// let settings = Settings::builder().log_dir("testdata/demo").load()?;
/// let search = Search::builder(&settings, "orders").open()?;
/// let file = ParquetFile::create(&path)?;
/// assert_eq!(file.write(&mut search.arrow(ArrowOptions::new())?)?, 368);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "it is removed unless it is written"]
pub struct ParquetFile {
    /// The path as it was given, and with links followed.
    name: PathBuf,
    path: PathBuf,
    temporary: NamedTempFile,
    may_replace: bool,
}

impl ParquetFile {
    /// Prepares a file that will replace any file at `path`.
    ///
    /// # Errors
    ///
    /// If the folder cannot be written to, or the path is that of a folder, a device or a pipe.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref();
        if fs::metadata(name).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(failure(name, "it is not a regular file"));
        }
        let path = fs::canonicalize(name).or_else(|_| path::absolute(name));
        let path = path.map_err(|cause| failure(name, cause))?;
        let mut builder = tempfile::Builder::new();
        // With this name, neither `*.parquet` nor a reader of the whole folder finds it.
        builder.prefix(".kseek-").suffix(".tmp");
        // A file that is replaced must not become readable by more users. A new one is as readable
        // as any other.
        let permissions = fs::metadata(&path).ok().map(|metadata| metadata.permissions());
        let temporary = builder.make_in(folder(&path), |path| {
            let file = File::create_new(path)?;
            permissions.clone().map_or(Ok(()), |it| file.set_permissions(it)).map(|()| file)
        });
        let temporary = temporary.map_err(|cause| failure(name, cause))?;
        Ok(Self { name: name.into(), path, temporary, may_replace: true })
    }

    /// Like [`create`](Self::create), but never replaces a file. Use this for a run of an
    /// [`Export`](crate::search::Export), since no later run gives the records of an earlier one.
    ///
    /// No file appears if the types come from a first pass that found no record. They would differ
    /// from those of the other runs' files.
    ///
    /// # Errors
    ///
    /// As for `create`, and of kind [`FileExists`](ErrorKind::FileExists) if there is such a file.
    pub fn create_new(path: impl AsRef<Path>) -> Result<Self> {
        let file = Self::create(path)?;
        if file.path.exists() {
            return Err(failure(&file.name, "it exists").with_kind(ErrorKind::FileExists));
        }
        Ok(Self { may_replace: false, ..file })
    }

    /// Writes all the batches, syncs the file and gives it its name. Returns the number of rows.
    /// This can be [cancelled](crate::search::Search::cancel_on).
    ///
    /// # Errors
    ///
    /// If the batches end with an error, even one of kind [`Incomplete`](ErrorKind::Incomplete), or
    /// the file cannot be written. There is no new file then.
    pub fn write(self, batches: &mut RecordBatches) -> Result<u64> {
        let Self { name, path, temporary, may_replace } = self;
        let failed = |error| match error {
            ParquetError::External(cause) => failure(&name, cause),
            other => failure(&name, other),
        };
        let runner = batches.runner.clone();
        let mut writer = ParquetWriter::new(temporary.as_file(), batches.schema(), &runner.query)
            .map_err(failed)?;
        let mut rows = 0;
        while let Some(batch) =
            cancellation::wait(&runner.query, |limit| batches.next_within(limit))?.transpose()?
        {
            rows += batch.num_rows() as u64;
            writer.write(batch).map_err(failed)?;
        }
        writer.finish().map_err(failed)?;
        if rows == 0 && !may_replace && batches.has_own_description {
            return Ok(0);
        }

        temporary.as_file().sync_all().map_err(|cause| failure(&name, cause))?;
        let named =
            if may_replace { temporary.persist(&path) } else { temporary.persist_noclobber(&path) };
        named.map_err(|cause| failure(&name, cause.error))?;
        // The new name is durable once the folder is, but not every system can sync a folder.
        _ = File::open(folder(&path)).and_then(|folder| folder.sync_all());
        Ok(rows)
    }
}

/// `path` must be absolute.
fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn failure(path: &Path, cause: impl Display) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display()))
}
