//! The query that selects consumer groups, and the methods that bound a scan by a group's commits.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::consumer_group::Group;
use super::position::GroupPosition;
use crate::query::{Position, Query};

/// Selects consumer groups and their details, for [`Client::groups`](crate::Client::groups).
///
/// ```
/// use kseek::{GroupQuery, Query};
///
/// let readers_of_orders = GroupQuery::all().topics(["orders"]);
/// let exact_lag = GroupQuery::named(["billing"]).count_unread(Query::forward());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupQuery {
    /// `None` selects all groups.
    pub(crate) names: Option<BTreeSet<String>>,
    /// `None` selects all the topics that a group uses.
    pub(crate) topics: Option<BTreeSet<Arc<str>>>,
    /// The argument of [`find_unread`](Self::find_unread).
    pub(crate) find_query: Option<Query>,
    /// The argument of [`count_unread`](Self::count_unread).
    pub(crate) count_query: Option<Query>,
}

impl GroupQuery {
    /// Every group that the user may see.
    pub fn all() -> Self {
        Self { names: None, topics: None, find_query: None, count_query: None }
    }

    /// The groups with these names. [`Client::groups`](crate::Client::groups) fails if one of them
    /// does not exist, or is not [supported](Group::is_supported).
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        Self { names: Some(names.collect()), ..Self::all() }
    }

    /// Keeps only the positions in these topics. Repeated calls add to the list.
    ///
    /// With [`all`](Self::all), only the groups that use one of the topics are returned. A
    /// [named](Self::named) group has positions in each topic, whether or not it uses that topic.
    pub fn topics(mut self, topics: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let topics = topics.into_iter().map(|topic| topic.as_ref().into());
        self.topics.get_or_insert_default().extend(topics);
        self
    }

    /// Finds each position's oldest unread record that `query` matches, with one short scan for
    /// each group. The query's direction, partitions, offsets and limits are not used.
    ///
    /// If the user may not read a topic, that error is among the group's [faults](Group::faults).
    pub fn find_unread(self, query: Query) -> Self {
        Self { find_query: Some(query), ..self }
    }

    /// Counts each position's unread records that `query` matches. This reads each partition once,
    /// from the lowest commit of any group.
    pub fn count_unread(self, query: Query) -> Self {
        Self { count_query: Some(query), ..self }
    }
}

impl Query {
    /// Starts each partition where the group would resume, or at the log's start if there is no
    /// commit.
    pub fn start_at_group(self, group: &Group) -> Self {
        group.positions_in_existing_partitions().fold(
            self.start(Position::Earliest),
            |query, position| {
                query.start_in_topic(&position.topic, position.partition, position.position())
            },
        )
    }

    /// Ends each partition where the group would resume. A partition with no commit gives nothing.
    pub fn end_at_group(self, group: &Group) -> Self {
        group.positions_in_existing_partitions().fold(
            self.end(Position::Earliest),
            |query, position| {
                query.end_in_topic(&position.topic, position.partition, position.position())
            },
        )
    }
}

impl Group {
    fn positions_in_existing_partitions(&self) -> impl Iterator<Item = &GroupPosition> {
        self.positions.iter().filter(|position| position.exists)
    }
}
