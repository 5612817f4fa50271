//! Turns `-p`, `--from` and `--to` into the partitions and offsets of a query.

use std::collections::BTreeSet;

use kseek::blocking::Topic;
use kseek::search::ErrorKind;
use kseek::search::input::{OffsetRange, PartitionList};

use crate::failure::{Failure, Result};
use crate::flags::{PartitionFlags, RangeFlags};
use crate::text::words;

/// Fails if some partition would start above its end.
pub(crate) fn resolve(flags: &RangeFlags) -> Result<OffsetRange> {
    Ok(OffsetRange::new(selected(&flags.partitions), flags.from.clone(), flags.to.clone())?)
}

/// The partitions that `-p` names, or without it all of the topic's.
pub(crate) fn chosen(flags: &PartitionFlags, topic: &Topic) -> Vec<i32> {
    let selected = selected(flags);
    if selected.is_empty() { topic.partitions().collect() } else { Vec::from_iter(selected) }
}

/// Each topic with its [`chosen`] partitions.
pub(crate) fn chosen_in_each<'a>(
    flags: &PartitionFlags,
    topics: &'a [Topic],
) -> Vec<(&'a Topic, Vec<i32>)> {
    topics.iter().map(|topic| (topic, chosen(flags, topic))).collect()
}

/// Returns a test for whether `-p` includes a partition. Without `-p`, it includes all.
pub(crate) fn is_selected(flags: &PartitionFlags) -> impl Fn(i32) -> bool + use<> {
    let selected = selected(flags);
    move |partition| selected.is_empty() || selected.contains(&partition)
}

/// The partitions that `-p` names. Without `-p` the set is empty.
pub(crate) fn selected(flags: &PartitionFlags) -> BTreeSet<i32> {
    flags.partitions.iter().flat_map(PartitionList::iter).collect()
}

/// Compares a list of offsets in `--from` or `--to` with the topics that are read. Returns a note on
/// the selected partitions that `--from` leaves out, if there are any.
///
/// It fails for a list that names none of the topics, which would select nothing or everything.
pub(crate) fn check_lists(flags: &RangeFlags, topics: &[Topic]) -> Result<Option<String>> {
    let left_out = resolve(flags)?.check_lists(topics).map_err(|error| {
        let is_start = *error.kind() == ErrorKind::OffsetsOfOtherTopics("start");
        let flag = if is_start { "--from" } else { "--to" };
        let listed = words::list_as(error.candidates(), String::from);
        let read = words::list_as(topics, |topic| topic.name().into());
        Failure::new(format!("{flag} has offsets of {listed}, and none of {read}"))
    })?;
    let left_out = words::list_as(left_out, |(topic, partition)| format!("{topic}-{partition}"));
    Ok((!left_out.is_empty())
        .then(|| format!("--from has no offset for {left_out}, so the log's end is used there")))
}
