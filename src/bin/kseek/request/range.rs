//! Which partitions, and which of their offsets.

use std::collections::BTreeSet;

use kseek::blocking::Topic;
use kseek::{Position, Query};

use crate::failure::{Failure, Result};
use crate::flags::values::{OffsetBound, PartitionList};
use crate::flags::{PartitionFlags, RangeFlags};

pub(crate) struct OffsetRange<'a> {
    /// Empty means all.
    partitions: BTreeSet<i32>,
    from: Option<&'a OffsetBound>,
    to: Option<&'a OffsetBound>,
}

impl<'a> OffsetRange<'a> {
    pub(crate) fn resolve(flags: &'a RangeFlags) -> Result<Self> {
        let (from, to) = (flags.from.as_ref(), flags.to.as_ref());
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
        query = set(query, self.from, Query::start, Query::start_in);
        set(query, self.to, Query::end, Query::end_in)
    }

    pub(crate) fn is_bounded(&self) -> bool {
        self.to.is_some()
            || self.from.is_some_and(|from| *from != OffsetBound::Everywhere(Position::Earliest))
    }
}

/// Those of a topic that `-p` names, or all.
pub(crate) fn chosen(flags: &PartitionFlags, topic: &Topic) -> Vec<i32> {
    let selected = selected(flags);
    if selected.is_empty() { topic.partitions().collect() } else { Vec::from_iter(selected) }
}

pub(crate) fn is_selected(flags: &PartitionFlags) -> impl Fn(i32) -> bool + use<> {
    let selected = selected(flags);
    move |partition| selected.is_empty() || selected.contains(&partition)
}

pub(crate) fn selected(flags: &PartitionFlags) -> BTreeSet<i32> {
    flags.partitions.iter().flat_map(PartitionList::iter).collect()
}

fn position(bound: Option<&OffsetBound>, partition: Option<i32>) -> Option<Position> {
    match bound? {
        OffsetBound::Everywhere(position) => Some(*position),
        OffsetBound::ByPartition(positions) => positions.get(&partition?).copied(),
        OffsetBound::Group(_) => None,
    }
}

fn set(
    query: Query,
    bound: Option<&OffsetBound>,
    everywhere: fn(Query, Position) -> Query,
    in_partition: fn(Query, i32, Position) -> Query,
) -> Query {
    match bound {
        // Only the cluster can say where a group stands.
        None | Some(OffsetBound::Group(_)) => query,
        Some(OffsetBound::Everywhere(position)) => everywhere(query, *position),
        Some(OffsetBound::ByPartition(positions)) => positions
            .iter()
            .fold(query, |query, (&partition, &position)| in_partition(query, partition, position)),
    }
}
