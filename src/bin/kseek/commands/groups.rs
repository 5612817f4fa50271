//! `kseek groups`: the committed offsets and the lag of consumer groups.
//!
//! A position is a group's state in one partition. A doubt is a reason why an answer may lack
//! records, and a fault is an error that left some of a group's fields unknown.

use kseek::blocking::Topic;
use kseek::{CommitState, Group, GroupPosition, GroupQuery, Member, Query};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::flags::Groups;
use crate::print::{Column, ColumnKind, Listing};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request;
use crate::source;
use crate::text::{age_ms, words};

/// The states in which a position has no lag.
const STATES_WITHOUT_LAG: [CommitState; 4] =
    [CommitState::NoCommit, CommitState::BelowStart, CommitState::PastEnd, CommitState::NoLog];

/// The status of a position that has a lag, in a group with no members.
const NO_MEMBERS: &str = "no_members";

/// Every status but `ok`.
const PROBLEMS: [&str; 5] = ["no_commit", "below_start", "past_end", "no_log", NO_MEMBERS];

pub(super) fn run(flags: &Groups, report: &mut Report) -> Result<()> {
    let settings = source::settings(&flags.source)?;
    // This query reads from the committed offsets, to find or count the unread records.
    let unread_query =
        Query::forward().isolation(source::isolation(flags.isolation_level, &settings)?);
    let unread_query = request::tune(unread_query, &flags.tuning);
    let source = report.open_source(&settings)?;

    let mut query = match &flags.group {
        Some(name) => GroupQuery::named([name]).find_unread(unread_query.clone()),
        None => GroupQuery::all(),
    };
    if let Some(topics) = &flags.topic {
        query = query.topics(source.topics(topics)?.iter().map(Topic::name));
    }
    if flags.exact {
        query = query.count_unread(unread_query);
    }
    let groups = source.groups(query)?;
    match &groups[..] {
        [group] if flags.group.is_some() => print_positions(group, flags, report)?,
        groups => print_totals(groups, flags, report)?,
    }

    let doubts: Vec<_> = groups.iter().flat_map(Group::doubts).cloned().collect();
    // Only the first error is shown, so the errors of uncertain groups, which fail the command,
    // come first.
    let (certain, uncertain): (Vec<_>, Vec<_>) = groups.iter().partition(|it| it.is_certain());
    let faults: Vec<_> = uncertain.iter().chain(&certain).flat_map(|it| it.faults()).collect();
    let is_complete = doubts.is_empty() && faults.is_empty();
    DoubtNotes::default().note(report, doubts.into_iter());
    if let Some(faults) = words::first_and_more(&faults) {
        report.note(&format!("some fields are left out: {faults}"));
    }
    if !flags.lenient && !uncertain.is_empty() {
        let names = words::list_as(uncertain, |group| group.name().to_owned());
        return Err(Failure::new(format!("a number may be wrong, or rows missing, for {names}"))
            .hint("see the notes; --lenient accepts such an answer"));
    }
    if flags.strict && !is_complete {
        return Err(
            Failure::new("the answer is incomplete").hint("see the notes, or drop --strict")
        );
    }
    Ok(())
}

fn print_totals(groups: &[Group], flags: &Groups, report: &Report) -> Result<()> {
    let mut columns = vec![
        ("group", Column("GROUP", ColumnKind::Key)),
        ("state", Column("STATE", ColumnKind::Word)),
        ("protocol", Column("PROTOCOL", ColumnKind::Word)),
        ("members", Column("MEMBERS", ColumnKind::Number)),
        ("partitions", Column("PARTITIONS", ColumnKind::Number)),
        ("lag", Column("LAG", ColumnKind::Number)),
    ];
    columns.extend(flags.exact.then_some(("records", Column("RECORDS", ColumnKind::Number))));
    columns.push(("status", Column("STATUS", ColumnKind::Word)));
    let mut listing = Listing::new(flags.report.json, columns);
    groups.iter().try_for_each(|group| listing.print(&group_as_json(group, flags.exact)))?;
    if groups.is_empty() {
        report.note("there is no such group, or none on which this user has the Describe ACL");
    }
    listing.finish()
}

/// One group's row in the list of all groups. `is_exact` adds the number of unread records.
fn group_as_json(group: &Group, is_exact: bool) -> Value {
    let positions = group.positions();
    let count = |name| positions.iter().filter(|it| status(group, it) == name).count();
    let problems = PROBLEMS.into_iter().filter(|&name| count(name) > 0);
    let counts: Vec<_> = problems.map(|name| format!("{} {name}", count(name))).collect();
    let status = match &counts[..] {
        _ if !group.is_supported() => Some("not_supported".into()),
        _ if positions.is_empty() => None,
        [] => Some("ok".into()),
        counts => Some(counts.join(", ")),
    };
    let if_supported = |count: usize| group.is_supported().then_some(count);
    let mut object = json!({
        "group": group.name(),
        "state": group.state(),
        "protocol": group.protocol(),
        "members": group.members().map(<[_]>::len),
        "partitions": if_supported(positions.len()),
        "lag": group.lag(),
        "status": status,
    });
    for name in PROBLEMS {
        object[name] = if_supported(count(name)).into();
    }
    if is_exact {
        let records = positions.iter().filter_map(GroupPosition::unread_records);
        object["records"] = records.reduce(u64::saturating_add).into();
    }
    object
}

fn print_positions(group: &Group, flags: &Groups, report: &Report) -> Result<()> {
    let mut columns = vec![
        ("group", Column("GROUP", ColumnKind::Key)),
        ("topic", Column("TOPIC", ColumnKind::Topic)),
        ("partition", Column("PARTITION", ColumnKind::Number)),
        ("committed", Column("COMMITTED", ColumnKind::Number)),
        ("end", Column("END", ColumnKind::Number)),
        ("lag", Column("LAG", ColumnKind::Number)),
    ];
    columns.extend(flags.exact.then_some(("records", Column("RECORDS", ColumnKind::Number))));
    columns.extend([
        ("age_ms", Column("AGE", ColumnKind::Number)),
        ("status", Column("STATUS", ColumnKind::Word)),
        ("host", Column("HOST", ColumnKind::Word)),
        ("member", Column("MEMBER", ColumnKind::Word)),
    ]);
    let mut listing = Listing::new(flags.report.json, columns);
    group.positions().iter().try_for_each(|it| listing.print(&position(group, it, flags.exact)))?;
    listing.finish()?;
    explain(group, report);
    Ok(())
}

/// One partition's row in the listing of a single group.
fn position(group: &Group, position: &GroupPosition, is_exact: bool) -> Value {
    let bounds = position.bounds();
    let member = position.member();
    let mut object = json!({
        "group": group.name(),
        "state": group.state(),
        "topic": position.topic(),
        "partition": position.partition(),
        "committed": position.committed(),
        "start": bounds.map(|bounds| bounds.start()),
        "end": bounds.map(|bounds| bounds.end()),
        "lag": position.lag(),
        "status": status(group, position),
        "oldest_unread_offset": position.oldest_unread_offset(),
        "oldest_unread_timestamp": position.oldest_unread_timestamp(),
        "age_ms": position.oldest_unread_timestamp().map(age_ms),
        "member": member.map(Member::id),
        "instance_id": member.and_then(Member::instance_id),
        "client_id": member.map(Member::client_id),
        "host": member.map(Member::host),
    });
    if is_exact {
        object["records"] = position.unread_records().into();
    }
    object
}

/// Says in words why a group may not be moving, and why a row has no lag.
fn explain(group: &Group, report: &Report) {
    let name = group.name();
    match group.state() {
        None | Some("Stable") => {}
        Some("Empty") => {
            let times = group.positions().iter().filter_map(GroupPosition::oldest_unread_timestamp);
            let age = times.min().map(age_ms).filter(|&age| age > 0).map(words::signed_duration);
            let behind = age.map(|age| format!(", and its oldest unread record is {age} old"));
            report.note(&format!("group {name} has no members{}", behind.unwrap_or_default()));
        }
        Some(state) => report.note(&format!("group {name} is in the state {state}")),
    }
    if group.positions().is_empty() {
        report.note("the group has no commit or assignment in a topic that this user may describe");
    }
    for state in STATES_WITHOUT_LAG {
        let alike = group.positions().iter().filter(|it| it.state() == state);
        let places = words::list_as(alike, |it| format!("{}-{}", it.topic(), it.partition()));
        let meaning = match state {
            _ if places.is_empty() => continue,
            CommitState::NoCommit => {
                "there is no commit, so auto.offset.reset decides where the group starts"
            }
            CommitState::BelowStart => {
                "the commit is below the log's start: records were deleted before the group read them"
            }
            CommitState::PastEnd => {
                "the commit is past the log's end: the log was truncated or recreated, or the \
                 commit is wrong"
            }
            // A partition with no log is explained by the group's errors.
            _ => continue,
        };
        report.note(&format!("{meaning} ({places})"));
    }
}

/// What the STATUS column and JSON show for a position.
fn status(group: &Group, position: &GroupPosition) -> &'static str {
    match position.state() {
        _ if group.is_behind_without_members(position) => NO_MEMBERS,
        CommitState::InLog => "ok",
        CommitState::NoCommit => "no_commit",
        CommitState::BelowStart => "below_start",
        CommitState::PastEnd => "past_end",
        _ => "no_log",
    }
}
