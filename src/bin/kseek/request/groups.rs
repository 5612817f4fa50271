//! Consumer groups' positions, in place of offsets.

use kseek::blocking::Topic;
use kseek::search::Source;
use kseek::{CommitState, ErrorKind, Group, GroupQuery, Query};

use crate::failure::{Failure, Result};
use crate::flags::RangeFlags;
use crate::flags::values::Bound;
use crate::text::words;

/// The groups that `--from` and `--to` name.
#[derive(Default)]
pub(crate) struct GroupRange {
    from: Option<Group>,
    to: Option<Group>,
}

impl GroupRange {
    pub(crate) fn ask(flags: &RangeFlags, source: &Source, topics: &[Topic]) -> Result<Self> {
        let ask = |bound: &Option<Bound>| match bound {
            Some(Bound::Group(name)) => group(name, source, topics).map(Some),
            _ => Ok(None),
        };
        Ok(Self { from: ask(&flags.from)?, to: ask(&flags.to)? })
    }

    pub(crate) fn apply(&self, query: Query) -> Query {
        self.to
            .iter()
            .fold(self.from.iter().fold(query, Query::start_at_group), Query::end_at_group)
    }

    /// For the partitions that are read.
    pub(crate) fn notes(&self, is_read: impl Fn(i32) -> bool) -> Vec<String> {
        self.from.iter().chain(&self.to).filter_map(|group| uncommitted(group, &is_read)).collect()
    }
}

pub(crate) fn group(name: &str, source: &Source, topics: &[Topic]) -> Result<Group> {
    let query = GroupQuery::named([name]).topics(topics.iter().map(Topic::name));
    Ok(ask(query, source)?.remove(0))
}

/// With a guess at what was meant, for a group that does not exist.
pub(crate) fn ask(query: GroupQuery, source: &Source) -> Result<Vec<Group>> {
    let client = source.client()?;
    client.groups(query).map_err(|error| {
        let typed = error.group().filter(|_| error.kind() == ErrorKind::UnknownGroup);
        let hint = typed.map(|typed| {
            let all = client.groups(GroupQuery::all()).unwrap_or_default();
            words::did_you_mean(typed, all.iter().map(Group::name))
                .unwrap_or_else(|| "`kseek groups` lists the groups".into())
        });
        hint.into_iter().fold(error.into(), Failure::hint)
    })
}

pub(crate) fn uncommitted(group: &Group, is_read: impl Fn(i32) -> bool) -> Option<String> {
    let lacking = group
        .positions()
        .iter()
        .filter(|it| it.state() == CommitState::NoCommit && is_read(it.partition()));
    let places = words::list_as(lacking, |it| format!("{}-{}", it.topic(), it.partition()));
    (!places.is_empty()).then(|| {
        format!(
            "group {} has no commit in {places}, so the start stands for it there",
            group.name()
        )
    })
}
