//! Where a consumer group stands.

mod position;
mod query;

pub use position::{CommitState, GroupPosition};
pub use query::GroupQuery;

use crate::doubt::{Doubt, DoubtKind};
use crate::error::Error;

/// A consumer group, as it stood when it was asked about.
#[derive(Clone, Debug)]
pub struct Group {
    pub(crate) name: String,
    pub(crate) state: Option<String>,
    pub(crate) protocol: String,
    pub(crate) members: Option<Vec<Member>>,
    pub(crate) positions: Vec<GroupPosition>,
    /// Whether the coordinator has left out some of its commits, or all, for lack of a right.
    pub(crate) has_hidden_commits: bool,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) faults: Vec<Error>,
}

impl Group {
    /// The group's id.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The state in Kafka's own word, such as `Stable`, `PreparingRebalance` or `Empty`.
    pub fn state(&self) -> Option<&str> {
        self.state.as_deref()
    }

    /// `classic`, `consumer` for KIP-848's, or another of Kafka's types, such as `streams`.
    pub fn protocol(&self) -> &str {
        &self.protocol
    }

    /// Whether its type keeps its place by committed offsets, as all but a share group's do. One that
    /// does not has no positions, and to ask for it by name is an error.
    pub fn is_supported(&self) -> bool {
        matches!(&*self.protocol, "classic" | "consumer" | "streams")
    }

    /// Its members, if it is a classic or a consumer group and the user may see them.
    pub fn members(&self) -> Option<&[Member]> {
        self.members.as_deref()
    }

    /// Every partition of the topics that it has a commit in or is assigned, by topic and number.
    /// Kafka leaves out the topics that the user may not describe.
    pub fn positions(&self) -> &[GroupPosition] {
        &self.positions
    }

    /// The sum over the positions that have a [lag](GroupPosition::lag), if any has.
    pub fn lag(&self) -> Option<u64> {
        self.positions.iter().filter_map(GroupPosition::lag).reduce(u64::saturating_add)
    }

    /// Whether no position is known to be missing, and every number that is given is right.
    ///
    /// It is false if commits are withheld, if a partition has [no log](CommitState::NoLog), or if
    /// unread records may have been missed. The [faults](Self::faults) and [doubts](Self::doubts)
    /// then say why. A value that is only `None` leaves it true, as do records that an open
    /// transaction hides or that retention has removed.
    pub fn is_certain(&self) -> bool {
        let is_harmless =
            |doubt: &Doubt| matches!(doubt.kind, DoubtKind::OpenTransaction | DoubtKind::Overtaken);
        !self.has_hidden_commits
            && self.positions.iter().all(|position| position.state() != CommitState::NoLog)
            && self.doubts.iter().all(is_harmless)
    }

    /// Why the unread records that were found or counted may not be all.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Why parts of it are not told, such as a right that the user lacks.
    pub fn faults(&self) -> &[Error] {
        &self.faults
    }
}

/// One consumer of a [`Group`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub(crate) id: String,
    pub(crate) instance_id: Option<String>,
    pub(crate) client_id: String,
    pub(crate) host: String,
}

impl Member {
    /// The id that the group knows it by.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its `group.instance.id`, if it is a static member.
    pub fn instance_id(&self) -> Option<&str> {
        self.instance_id.as_deref()
    }

    /// Its `client.id`.
    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// The address that it connects from.
    pub fn host(&self) -> &str {
        &self.host
    }
}
