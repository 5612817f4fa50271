//! Asking one coordinator for its groups' members and commits.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::GROUPS_PER_REQUEST;
use crate::cluster::address::Address;
use crate::cluster::caller::Caller;
use crate::cluster::retry::RetryError;
use crate::cluster::wire::{
    Code, Commits, DescribeClassicGroups, DescribeConsumerGroups, FetchCommits, ListedGroup,
    Membership,
};
use crate::error::{Error, ErrorKind, Result};
use crate::group::{Group, Member};

type ByPartition<T> = BTreeMap<Arc<str>, BTreeMap<i32, T>>;

/// A group, as far as its coordinator knows it.
pub(super) struct Coordinated {
    pub(super) group: Group,
    pub(super) commits: ByPartition<i64>,
    pub(super) owners: ByPartition<Arc<Member>>,
    /// Why its commits are not told.
    pub(super) refusal: Option<Error>,
    /// Whether its members read a topic that the user may not describe. Kafka leaves the commits in
    /// such a topic out.
    pub(super) has_hidden_topic: bool,
}

pub(super) async fn ask(
    caller: Caller<'_>,
    broker: &Address,
    listed: &[ListedGroup],
) -> Result<Vec<Coordinated>, RetryError> {
    let names = |protocol: Option<&str>| -> Vec<_> {
        let own =
            listed.iter().filter(|it| protocol.is_none_or(|protocol| it.protocol == protocol));
        own.map(|it| it.name.as_str()).collect()
    };
    let (classic, consumer, all) = (names(Some("classic")), names(Some("consumer")), names(None));

    let requests: Vec<_> = classic.chunks(GROUPS_PER_REQUEST).map(DescribeClassicGroups).collect();
    let mut described = caller.call(broker, &requests).await?;
    let requests: Vec<_> =
        consumer.chunks(GROUPS_PER_REQUEST).map(DescribeConsumerGroups).collect();
    described.extend(caller.call(broker, &requests).await?);
    let mut memberships: BTreeMap<_, _> =
        classic.iter().chain(&consumer).copied().zip(described.into_iter().flatten()).collect();

    let commits = commits(caller, broker, &all).await?;
    let assemble = |(listed, commits): (&ListedGroup, _)| {
        Coordinated::new(listed, memberships.remove(&*listed.name), commits)
            .map_err(|setback| setback.map(|error| error.at_broker(broker).at_group(&listed.name)))
    };
    listed.iter().zip(commits).map(assemble).collect()
}

/// For each group in order.
pub(super) async fn commits(
    caller: Caller<'_>,
    broker: &Address,
    groups: &[&str],
) -> Result<Vec<Commits>> {
    match fetch_commits(caller, broker, groups, GROUPS_PER_REQUEST).await {
        // Before Kafka 3.0, a request is about one group.
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            fetch_commits(caller, broker, groups, 1).await
        }
        commits => commits,
    }
}

async fn fetch_commits(
    caller: Caller<'_>,
    broker: &Address,
    groups: &[&str],
    at_once: usize,
) -> Result<Vec<Commits>> {
    let requests: Vec<_> = groups.chunks(at_once).map(FetchCommits).collect();
    Ok(caller.call(broker, &requests).await?.into_iter().flatten().collect())
}

impl Coordinated {
    fn new(
        listed: &ListedGroup,
        membership: Option<Membership>,
        commits: Commits,
    ) -> Result<Self, RetryError> {
        let ListedGroup { name, state, protocol } = listed.clone();
        let group = Group {
            name,
            state,
            protocol,
            members: None,
            positions: Vec::new(),
            has_hidden_commits: false,
            doubts: Vec::new(),
            faults: Vec::new(),
        };
        let mut this = Self {
            group,
            commits: ByPartition::new(),
            owners: ByPartition::new(),
            refusal: None,
            has_hidden_topic: false,
        };
        if !this.group.is_supported() {
            let message = format!("{} groups are not supported", listed.protocol);
            let error = Error::new(ErrorKind::Unsupported, message).at_group(&listed.name);
            this.group.faults.push(error.clone());
            this.refusal = Some(error);
            return Ok(this);
        }

        if this.accepts(commits.code)? {
            for (topic, partition, offset) in commits.offsets {
                this.commits.entry(topic).or_default().insert(partition, offset);
            }
        }
        this.refusal = this.group.faults.first().cloned();
        this.group.has_hidden_commits = this.refusal.is_some();
        this.has_hidden_topic =
            membership.as_ref().is_some_and(|it| it.code == Code::TOPIC_AUTHORIZATION_FAILED);
        if let Some(Membership { code, state, members }) = membership
            && this.refusal.is_none()
            && this.accepts(code)?
        {
            this.group.state = Some(state);
            this.group.members = Some(members.iter().map(|(member, _)| member.clone()).collect());
            for (member, assignment) in members {
                let member = Arc::new(member);
                for (topic, partitions) in assignment {
                    let owned = partitions.into_iter().map(|partition| (partition, member.clone()));
                    this.owners.entry(topic).or_default().extend(owned);
                }
            }
        }
        Ok(this)
    }

    /// Those that it has a commit in or is assigned, with repeats.
    pub(super) fn topics(&self) -> impl Iterator<Item = Arc<str>> {
        self.commits.keys().chain(self.owners.keys()).cloned()
    }

    /// Whether an answer with this code has anything to tell.
    fn accepts(&mut self, code: Code) -> Result<bool, RetryError> {
        let fault = match code {
            Code::NONE => return Ok(true),
            // It has gone or changed its type since it was listed.
            Code::GROUP_NOT_FOUND => return Ok(false),
            Code::GROUP_AUTHORIZATION_FAILED => code.error(),
            Code::TOPIC_AUTHORIZATION_FAILED => Error::new(
                ErrorKind::Authorization,
                "not authorised to see its members, or its commits in some topic: this user needs \
                 the Describe ACL on every topic that they read",
            ),
            code => return Err(code.into()),
        };
        self.group.faults.push(fault.at_group(&self.group.name));
        Ok(false)
    }
}
