//! Turns a list of partitions and two ends into the partitions and offsets of a query.

use std::collections::BTreeSet;

use super::offsets::OffsetBound;
use crate::blocking::Topic;
use crate::query::{Position, Query};
use crate::search::error::{Error, ErrorKind, Result};

/// The partitions to read, the offset at which each starts, and the offset before which it ends.
#[derive(Clone, Debug, Default)]
pub struct OffsetRange {
    /// If it is empty, all partitions are read.
    partitions: BTreeSet<i32>,
    start: Option<OffsetBound>,
    end: Option<OffsetBound>,
}

impl OffsetRange {
    /// An end that is given [by partition](OffsetBound::ByPartition) selects those partitions too.
    /// If none is selected, all are read.
    ///
    /// # Errors
    ///
    /// If some partition would start above its end.
    pub fn new(
        partitions: impl IntoIterator<Item = i32>,
        start: Option<OffsetBound>,
        end: Option<OffsetBound>,
    ) -> Result<Self> {
        let mut partitions = BTreeSet::from_iter(partitions);
        let (from, to) = (start.as_ref(), end.as_ref());
        for bound in from.into_iter().chain(to) {
            if let OffsetBound::ByPartition(positions) = bound {
                partitions.extend(positions.keys());
            }
        }
        let is_backward = |partition| match (position(from, partition), position(to, partition)) {
            (Some(Position::Offset(from)), Some(Position::Offset(to))) => from > to,
            ends => ends == (Some(Position::Latest), Some(Position::Earliest)),
        };
        // `None` stands for the partitions that nothing names.
        if partitions.iter().copied().map(Some).chain([None]).any(is_backward)
            || are_lists_backward(from, to)
        {
            return Err(
                Error::new("the range starts above its end").with_kind(ErrorKind::BackwardRange)
            );
        }
        Ok(Self { partitions, start, end })
    }

    /// Gives the query these partitions and offsets. An end that is a consumer
    /// [group](OffsetBound::Group) is left out, since only a cluster knows its offsets.
    /// [`SearchBuilder::range`](crate::search::SearchBuilder::range) applies that too.
    pub fn apply(&self, mut query: Query) -> Query {
        if !self.partitions.is_empty() {
            query = query.partitions(self.partitions.iter().copied());
        }
        // A partition that a list leaves out starts at its end.
        if let Some(OffsetBound::Listed(_)) = self.start {
            query = query.start(Position::Latest);
        }
        query = apply_bound(
            query,
            self.start.as_ref(),
            Query::start,
            Query::start_in,
            Query::start_in_topic,
        );
        apply_bound(query, self.end.as_ref(), Query::end, Query::end_in, Query::end_in_topic)
    }

    /// Whether an end may leave some offsets out.
    pub fn is_bounded(&self) -> bool {
        let earliest = OffsetBound::Everywhere(Position::Earliest);
        self.end.is_some() || self.start.as_ref().is_some_and(|start| *start != earliest)
    }

    /// Compares [lists](OffsetBound::Listed) of offsets with the topics that are read. Returns the
    /// selected partitions that the start's list leaves out, which start at the end of their logs.
    ///
    /// # Errors
    ///
    /// If a list names none of the topics, so that it would select nothing or everything.
    pub fn check_lists<'a>(&self, topics: &'a [Topic]) -> Result<Vec<(&'a str, i32)>> {
        for (name, bound) in [("start", &self.start), ("end", &self.end)] {
            let Some(OffsetBound::Listed(offsets)) = bound else { continue };
            let listed = BTreeSet::from_iter(offsets.keys().map(|(topic, _)| &**topic));
            if !topics.iter().any(|topic| listed.contains(topic.name())) {
                let message = format!("the range's {name} has offsets of none of the topics");
                return Err(Error::new(message)
                    .with_kind(ErrorKind::OffsetsOfOtherTopics(name))
                    .with_candidates(listed.into_iter().map(String::from)));
            }
        }
        let Some(OffsetBound::Listed(offsets)) = &self.start else { return Ok(Vec::new()) };
        let is_selected = |it: &i32| self.partitions.is_empty() || self.partitions.contains(it);
        let places = topics
            .iter()
            .flat_map(|topic| topic.partitions().filter(is_selected).map(|it| (topic.name(), it)));
        Ok(places.filter(|&(topic, it)| !offsets.contains_key(&(topic.into(), it))).collect())
    }

    /// The consumer groups at which the range starts and ends.
    pub(crate) fn groups(&self) -> [Option<&str>; 2] {
        [&self.start, &self.end].map(|bound| match bound {
            Some(OffsetBound::Group(name)) => Some(&**name),
            _ => None,
        })
    }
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
