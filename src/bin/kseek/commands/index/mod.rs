//! `kseek index`: build, list and delete indexes.

mod build;
mod folder;

use kseek::search::IndexFolder;

use crate::failure::Result;
use crate::flags::Index;
use crate::report::Report;

pub(super) fn run(flags: &Index, report: &mut Report) -> Result<()> {
    let index = IndexFolder::new(flags.folder.index_dir.clone()).for_update()?;
    match &flags.topic {
        Some(topics) if flags.drop => folder::delete(topics, &index, flags, report),
        Some(topics) if !flags.list => build::run(topics, &index, flags, report),
        topics => folder::list(topics.as_deref().unwrap_or("*"), &index, flags, report),
    }
}
