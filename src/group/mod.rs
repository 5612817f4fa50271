//! Where a consumer group stands.

mod position;
mod query;

pub use position::{CommitState, GroupPosition};
pub use query::GroupQuery;

use crate::doubt::Doubt;
use crate::error::Error;

/// A consumer group, as it stood when it was asked about.
#[derive(Clone, Debug)]
pub struct Group {
    pub(crate) name: String,
    pub(crate) state: Option<String>,
    pub(crate) protocol: String,
    pub(crate) members: Option<Vec<Member>>,
    pub(crate) positions: Vec<GroupPosition>,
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
