//! The folder of indexes.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use kseek::index::Index;

use crate::failure::{Failure, Result};
use crate::flags::{IndexFlags, IndexFolderFlags};
use crate::source::profile::path_variable;

pub(crate) fn to_manage(flags: &IndexFolderFlags) -> Result<Index> {
    named_folder(flags).or_else(usual_folder).map(Index::new).ok_or_else(|| {
        Failure::new("this user has no cache folder to keep an index in")
            .hint("name a folder with --index-dir DIR or KSEEK_INDEX_DIR")
    })
}

/// Whoever has never built an index pays one look at a folder, and hears nothing of its faults.
pub(crate) fn to_search(flags: &IndexFlags) -> Option<Index> {
    if flags.no_index {
        return None;
    }
    named_folder(&flags.folder).or_else(|| usual_folder().filter(|it| it.is_dir())).map(Index::new)
}

fn named_folder(flags: &IndexFolderFlags) -> Option<PathBuf> {
    flags.index_dir.clone().or_else(|| path_variable("KSEEK_INDEX_DIR"))
}

fn usual_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kseek").join("index"))
}
