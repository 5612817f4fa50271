//! The note on a consumer group whose committed offsets are given in place of numbers.

use kseek::{CommitState, Group};

use crate::flags::PartitionFlags;
use crate::report::Report;
use crate::request::range;
use crate::text::words;

/// Notes the selected partitions in which the group has no committed offset, if there are any.
pub(super) fn note_missing_commits(group: &Group, partitions: &PartitionFlags, report: &Report) {
    let is_selected = range::is_selected(partitions);
    let positions = group.positions().iter();
    let missing =
        positions.filter(|it| it.state() == CommitState::NoCommit && is_selected(it.partition()));
    let places = words::list_as(missing, |it| format!("{}-{}", it.topic(), it.partition()));
    if !places.is_empty() {
        let name = group.name();
        report.note(&format!(
            "group {name} has no commit in {places}, so the log's start is used there"
        ));
    }
}
