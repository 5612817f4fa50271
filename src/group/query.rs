//! What to ask about groups, and their positions as a query's bounds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Group, GroupPosition};
use crate::query::{Position, Query};

/// A question about consumer groups, for [`Client::groups`](crate::Client::groups).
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
    pub(crate) names: Option<BTreeSet<String>>,
    pub(crate) topics: Option<BTreeSet<Arc<str>>>,
    pub(crate) finding: Option<Query>,
    pub(crate) counting: Option<Query>,
}

impl GroupQuery {
    /// Every group that the user may see.
    pub fn all() -> Self {
        Self { names: None, topics: None, finding: None, counting: None }
    }

    /// These groups. One that does not exist, or is not [supported](Group::is_supported), is an error.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        Self { names: Some(names.collect()), ..Self::all() }
    }

    /// Only the positions in these topics, and any given before. Of all groups, only those that
    /// use one are given; a group that is named has a position in each, whether it uses it or not.
    pub fn topics(mut self, topics: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let topics = topics.into_iter().map(|topic| topic.as_ref().into());
        self.topics.get_or_insert_default().extend(topics);
        self
    }

    /// Finds each position's oldest unread record that this query matches, with a short scan for
    /// each group and topic. The query's direction, partitions, offsets and limits are not used.
    ///
    /// Where the user may not read a topic, that is among the group's [faults](Group::faults).
    pub fn find_unread(self, query: Query) -> Self {
        Self { finding: Some(query), ..self }
    }

    /// Counts each position's unread records that this query matches, which reads them all.
    pub fn count_unread(self, query: Query) -> Self {
        Self { counting: Some(query), ..self }
    }
}

impl Query {
    /// Starts each partition where the group would go on, or with no commit, at its start.
    pub fn start_at_group(self, group: &Group) -> Self {
        group.existing().fold(self.start(Position::Earliest), |query, it| {
            query.start_in_topic(&it.topic, it.partition, it.position())
        })
    }

    /// Ends each partition where the group would go on. One with no commit gives nothing.
    pub fn end_at_group(self, group: &Group) -> Self {
        group.existing().fold(self.end(Position::Earliest), |query, it| {
            query.end_in_topic(&it.topic, it.partition, it.position())
        })
    }
}

impl Group {
    fn existing(&self) -> impl Iterator<Item = &GroupPosition> {
        self.positions.iter().filter(|position| position.exists)
    }
}
