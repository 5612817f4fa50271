//! Turns `-p`, `--from` and `--to` into the partitions and offsets of a query.

use std::collections::BTreeSet;

use kseek::blocking::Topic;
use kseek::{Position, Query};

use crate::failure::{Failure, Result};
use crate::flags::values::{OffsetBound, PartitionList};
use crate::flags::{PartitionFlags, RangeFlags};
use crate::text::words;

pub(crate) struct OffsetRange<'a> {
    /// The partitions that `-p` or a `PARTITION=OFFSET` pair names. If it is empty, all are read.
    partitions: BTreeSet<i32>,
    from: Option<&'a OffsetBound>,
    to: Option<&'a OffsetBound>,
}

impl<'a> OffsetRange<'a> {
    /// Fails if some partition would start above its end.
    pub(crate) fn resolve(flags: &'a RangeFlags) -> Result<Self> {
        let from = flags.from.as_ref();
        let to = flags.to.as_ref();
        let mut partitions = selected(&flags.partitions);
        for bound in from.into_iter().chain(to) {
            if let OffsetBound::ByPartition(positions) = bound {
                partitions.extend(positions.keys());
            }
        }
        let is_backward = |partition| match (position(from, partition), position(to, partition)) {
            (Some(Position::Offset(from)), Some(Position::Offset(to))) => from > to,
            ends => ends == (Some(Position::Latest), Some(Position::Earliest)),
        };
        // `None` stands for the partitions that no flag names.
        if partitions.iter().copied().map(Some).chain([None]).any(is_backward)
            || are_lists_backward(from, to)
        {
            return Err(Failure::new("--from is above --to").hint(
                "--from is the lower offset even when reading newest first, as in --from \
                       100 --to 200 -r",
            ));
        }
        Ok(Self { partitions, from, to })
    }

    pub(crate) fn apply(&self, mut query: Query) -> Query {
        if !self.partitions.is_empty() {
            query = query.partitions(self.partitions.iter().copied());
        }
        // A partition that a list leaves out starts at its end.
        if let Some(OffsetBound::Listed(_)) = self.from {
            query = query.start(Position::Latest);
        }
        query = apply_bound(query, self.from, Query::start, Query::start_in, Query::start_in_topic);
        apply_bound(query, self.to, Query::end, Query::end_in, Query::end_in_topic)
    }

    /// Whether `--from` or `--to` may leave some offsets out.
    pub(crate) fn is_bounded(&self) -> bool {
        self.to.is_some()
            || self.from.is_some_and(|from| *from != OffsetBound::Everywhere(Position::Earliest))
    }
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

/// The position that a bound gives a partition. A `partition` of `None` stands for any that it does
/// not name.
fn position(bound: Option<&OffsetBound>, partition: Option<i32>) -> Option<Position> {
    match bound? {
        OffsetBound::Everywhere(position) => Some(*position),
        OffsetBound::ByPartition(positions) => positions.get(&partition?).copied(),
        OffsetBound::Group(_) | OffsetBound::Listed(_) => None,
    }
}

/// Whether both ends are lists, in which some partition starts above its end.
fn are_lists_backward(from: Option<&OffsetBound>, to: Option<&OffsetBound>) -> bool {
    let (Some(OffsetBound::Listed(from)), Some(OffsetBound::Listed(to))) = (from, to) else {
        return false;
    };
    from.iter().any(|(place, start)| {
        matches!((start, to.get(place)), (Position::Offset(start), Some(Position::Offset(end))) if start > end)
    })
}

/// Compares a list of offsets in `--from` or `--to` with the topics that are read. Returns a note on
/// the selected partitions that `--from` leaves out, if there are any.
///
/// It fails for a list that names none of the topics, which would select nothing or everything.
pub(crate) fn check_lists(flags: &RangeFlags, topics: &[Topic]) -> Result<Option<String>> {
    for (flag, bound) in [("--from", &flags.from), ("--to", &flags.to)] {
        if let Some(OffsetBound::Listed(offsets)) = bound {
            let listed = BTreeSet::from_iter(offsets.keys().map(|(topic, _)| &**topic));
            if !topics.iter().any(|topic| listed.contains(topic.name())) {
                let listed = words::list_as(listed, String::from);
                let read = words::list_as(topics, |topic| topic.name().into());
                return Err(Failure::new(format!(
                    "{flag} has offsets of {listed}, and none of {read}"
                )));
            }
        }
    }
    let Some(OffsetBound::Listed(offsets)) = &flags.from else { return Ok(None) };
    let places = topics.iter().flat_map(|topic| {
        chosen(&flags.partitions, topic).into_iter().map(|it| (topic.name().to_owned(), it))
    });
    let left_out = places.filter(|place| !offsets.contains_key(place));
    let left_out = words::list_as(left_out, |(topic, partition)| format!("{topic}-{partition}"));
    Ok((!left_out.is_empty())
        .then(|| format!("--from has no offset for {left_out}, so the log's end is used there")))
}

/// Applies one end of the range, by the methods of `Query` that set that end.
fn apply_bound(
    query: Query,
    bound: Option<&OffsetBound>,
    everywhere: fn(Query, Position) -> Query,
    in_partition: fn(Query, i32, Position) -> Query,
    in_topic: fn(Query, &str, i32, Position) -> Query,
) -> Query {
    match bound {
        // A group's offsets are applied later, once the cluster has been asked for them.
        None | Some(OffsetBound::Group(_)) => query,
        Some(OffsetBound::Everywhere(position)) => everywhere(query, *position),
        Some(OffsetBound::ByPartition(positions)) => positions
            .iter()
            .fold(query, |query, (&partition, &position)| in_partition(query, partition, position)),
        Some(OffsetBound::Listed(offsets)) => offsets
            .iter()
            .fold(query, |query, ((topic, partition), &it)| in_topic(query, topic, *partition, it)),
    }
}
