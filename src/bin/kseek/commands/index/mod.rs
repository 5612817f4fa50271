//! `kseek index`: build, follow, list and delete indexes.

mod build;
mod folder;
mod follow;
mod notes;

use kseek::search::IndexLocation;

use super::outcome::Outcome;
use crate::failure::Result;
use crate::flags::Index;
use crate::report::Report;

pub(super) fn run(flags: &Index, report: &mut Report) -> Result<Outcome> {
    let location = IndexLocation::new(flags.folder.index_dir.clone());
    match &flags.topic {
        Some(topics) if flags.follow => return follow::run(topics, &location, flags, report),
        Some(topics) if flags.drop => folder::delete(topics, &location.open()?, flags, report),
        Some(topics) if !flags.list => build::run(topics, &location, flags, report),
        topics => folder::list(topics.as_deref().unwrap_or("*"), &location.open()?, flags, report),
    }?;
    Ok(Outcome::Done)
}
