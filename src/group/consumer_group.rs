//! A consumer group's state, members and positions.

use super::member::Member;
use super::position::{CommitState, GroupPosition};
use crate::doubt::{Doubt, DoubtKind};
use crate::error::Error;

/// A consumer group, as it was when it was described.
#[derive(Clone, Debug)]
pub struct Group {
    pub(crate) name: String,
    pub(crate) state: Option<String>,
    pub(crate) protocol: String,
    pub(crate) members: Option<Vec<Member>>,
    pub(crate) positions: Vec<GroupPosition>,
    /// Whether the coordinator has left out some or all commits, because the user lacks an ACL.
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

    /// The group's type: `classic`, `consumer` (the protocol of KIP-848), or another of Kafka's
    /// types, such as `streams`.
    pub fn protocol(&self) -> &str {
        &self.protocol
    }

    /// Whether this type of group tracks its progress by committed offsets, as all but share groups
    /// do. An unsupported group has no positions, and asking for it by name is an error.
    pub fn is_supported(&self) -> bool {
        matches!(&*self.protocol, "classic" | "consumer" | "streams")
    }

    /// The group's members, if it is a classic or a consumer group and the user may see them.
    pub fn members(&self) -> Option<&[Member]> {
        self.members.as_deref()
    }

    /// The group's position in every partition of its topics, sorted by topic and partition. Its
    /// topics are those in which it has a commit or an assigned partition. Kafka leaves out the
    /// topics that the user may not describe.
    pub fn positions(&self) -> &[GroupPosition] {
        &self.positions
    }

    /// The sum of the positions' [lags](GroupPosition::lag), or `None` if no position has a lag.
    pub fn lag(&self) -> Option<u64> {
        self.positions.iter().filter_map(GroupPosition::lag).reduce(u64::saturating_add)
    }

    /// Whether the group is behind at one of its positions, and has no member that would catch up.
    ///
    /// Its consumers have usually stopped. But consumers that assign themselves their partitions,
    /// as Flink's do, commit without being members.
    pub fn is_behind_without_members(&self, position: &GroupPosition) -> bool {
        // The state is known even where the members are not.
        let is_empty = self.members().map_or(self.state() == Some("Empty"), <[_]>::is_empty);
        is_empty && position.lag().is_some_and(|lag| lag > 0)
    }

    /// Whether no position is known to be missing, and every number that is given is right.
    ///
    /// It is false if the broker withholds commits for lack of an ACL, if a partition has [no
    /// log](CommitState::NoLog), or if unread records may have been missed. The
    /// [faults](Self::faults) and [doubts](Self::doubts) then say why. It stays true if a value is
    /// merely `None`, or if an open transaction hides records or retention has removed some.
    pub fn is_certain(&self) -> bool {
        // `Overtaken` means that retention removed records before they could be read.
        let is_harmless =
            |doubt: &Doubt| matches!(doubt.kind, DoubtKind::OpenTransaction | DoubtKind::Overtaken);
        !self.has_hidden_commits
            && self.positions.iter().all(|position| position.state() != CommitState::NoLog)
            && self.doubts.iter().all(is_harmless)
    }

    /// The reasons why the search for unread records, or their count, may have missed some.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// The errors that left parts of this description out, such as a missing ACL.
    pub fn faults(&self) -> &[Error] {
        &self.faults
    }
}
