//! Turns `-p`, `--from` and `--to` into the partitions and offsets of a query.

use std::collections::BTreeSet;

use kseek::blocking::Topic;
use kseek::{Position, Query};

use crate::failure::{Failure, Result};
use crate::flags::values::{OffsetBound, PartitionList};
use crate::flags::{PartitionFlags, RangeFlags};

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
        if partitions.iter().copied().map(Some).chain([None]).any(is_backward) {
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
        query = apply_bound(query, self.from, Query::start, Query::start_in);
        apply_bound(query, self.to, Query::end, Query::end_in)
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
        OffsetBound::Group(_) => None,
    }
}

/// Applies one end of the range, by the two methods of `Query` that set that end.
fn apply_bound(
    query: Query,
    bound: Option<&OffsetBound>,
    everywhere: fn(Query, Position) -> Query,
    in_partition: fn(Query, i32, Position) -> Query,
) -> Query {
    match bound {
        // A group's offsets are applied later, once the cluster has been asked for them.
        None | Some(OffsetBound::Group(_)) => query,
        Some(OffsetBound::Everywhere(position)) => everywhere(query, *position),
        Some(OffsetBound::ByPartition(positions)) => positions
            .iter()
            .fold(query, |query, (&partition, &position)| in_partition(query, partition, position)),
    }
}
