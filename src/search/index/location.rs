//! Finds the folder in which indexes are kept.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::index::{Index, Listed};
use crate::search::decoding::StoredOptions;
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::settings::path_variable;

/// Where indexes are kept: in the folder that the caller names, or else in `KSEEK_INDEX_DIR`, or
/// else in `kseek/index` in the user's cache folder.
#[derive(Clone, Debug)]
pub struct IndexLocation {
    named: Option<PathBuf>,
}

impl IndexLocation {
    /// Uses the folder at `path`, or the default one if that is `None`.
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { named: path.or_else(|| path_variable("KSEEK_INDEX_DIR")) }
    }

    /// Returns the folder's indexes, to list or remove them.
    ///
    /// # Errors
    ///
    /// If no folder is named, and the user has no cache folder.
    pub fn open(&self) -> Result<Index> {
        self.named.clone().or_else(cache_folder).map(Index::new).ok_or_else(|| {
            Error::new("this user has no cache folder to keep an index in")
                .with_kind(ErrorKind::NoIndexFolder)
        })
    }

    /// Returns the indexes for a search to use, or `None` if no folder is named and the default
    /// folder does not exist.
    pub(crate) fn for_search(&self) -> Option<Index> {
        self.named.clone().or_else(|| cache_folder().filter(|it| it.is_dir())).map(Index::new)
    }

    /// The decoding options that an index was built with, as `NAME=VALUE` items. They hold no
    /// secret.
    pub fn stored_options(listed: &Listed) -> Vec<String> {
        listed.settings().and_then(StoredOptions::from_settings).unwrap_or_default().0
    }
}

fn cache_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kseek").join("index"))
}
