//! `kseek index --list` and `--drop`. Both also work for topics and clusters that no longer exist.
//!
//! An `Index` is the folder of all indexes, and a `Listed` describes one index in it.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use kseek::blocking::Topic;
use kseek::index::{Index, Listed};
use kseek::search::{IndexLocation, TopicPattern};
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::flags;
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::source;
use crate::text::words;

const COLUMNS: [Column; 7] = [
    Column("TOPIC", ColumnKind::Topic),
    Column("CLUSTER", ColumnKind::Word),
    Column("ON", ColumnKind::Word),
    Column("PARTITIONS", ColumnKind::Number),
    Column("OFFSETS", ColumnKind::Number),
    Column("BYTES", ColumnKind::Number),
    Column("DECODING", ColumnKind::Word),
];

/// Shown in place of the id of a cluster that has none.
const NO_ID: &str = "none";

/// How long `--list` waits for a cluster, unless `--timeout` is given.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub(super) fn list(
    topics: &str,
    index: &Index,
    flags: &flags::Index,
    report: &Report,
) -> Result<()> {
    let chosen = matching_indexes(topics, index, flags)?;
    if chosen.is_empty() {
        report.note("there is no such index; `kseek index TOPIC` builds one");
        return Ok(());
    }
    let behind = offsets_behind(&chosen, flags).unwrap_or_else(|failure| {
        if let Failure::Error { message, .. } = failure {
            report.note(&format!("how far behind the indexes are is unknown: {message}"));
        }
        vec![None; chosen.len()]
    });
    print(&chosen, Some(&behind), flags, |_| Ok(()))
}

/// Asks the source that the flags name. That is done on a thread that may be left behind, so that
/// the time limit also covers DNS and logins.
fn offsets_behind(indexes: &[Listed], flags: &flags::Index) -> Result<Vec<Option<u64>>> {
    let settings = source::settings(&flags.source)?;
    let limit = match flags.source.timeout {
        Some(timeout) => timeout,
        None if !flags.source.log_dir.is_empty() => Duration::MAX,
        // Such a command may prompt or open a browser, which takes longer than the limit.
        None if settings.runs_login_command() => {
            return Err(Failure::new("the login runs a command; give --timeout to wait for it"));
        }
        None => TIME_LIMIT,
    };
    let indexes = indexes.to_vec();
    let (sender, receiver) = mpsc::channel();
    _ = thread::Builder::new().spawn(move || {
        sender.send(settings.open().and_then(|source| source.offsets_behind(&indexes)))
    });
    let late = |_| format!("Kafka did not answer in {limit:?}; --timeout sets how long to wait");
    Ok(receiver.recv_timeout(limit).map_err(late)??)
}

/// Deletes the indexes of one cluster only, since a topic of the same name in another cluster is
/// unrelated.
pub(super) fn delete(
    topics: &str,
    index: &Index,
    flags: &flags::Index,
    report: &mut Report,
) -> Result<()> {
    let chosen = matching_indexes(topics, index, flags)?;
    if chosen.is_empty() {
        report.note("there is no such index; --list shows the existing ones");
        return Ok(());
    }
    let wanted = match &flags.cluster_id {
        Some(id) => id.clone(),
        None => cluster_id_of_source(flags, report).map_err(|failure| {
            failure.hint("to drop an index without its cluster, add --cluster-id ID from --list")
        })?,
    };
    let (own, others): (Vec<_>, Vec<_>) = chosen.into_iter().partition(|it| cluster(it) == wanted);
    print(&own, None, flags, |listed| Ok(index.remove(listed)?))?;
    let mut others = Vec::from_iter(others.iter().map(cluster));
    others.sort_unstable();
    others.dedup();
    if !others.is_empty() {
        report.note(&format!(
            "the indexes of other clusters are kept ({}); --cluster-id ID drops them",
            words::list_as(others, String::from)
        ));
    }
    Ok(())
}

/// Returns the id of the cluster that the flags name. The id is taken from the cluster's first
/// topic, since the indexed topic may have been deleted.
fn cluster_id_of_source(flags: &flags::Index, report: &mut Report) -> Result<String> {
    let source = report.open_source(&source::settings(&flags.source)?)?;
    Ok(source.list_topics()?.first().and_then(Topic::cluster_id).unwrap_or_else(|| NO_ID.into()))
}

fn cluster(listed: &Listed) -> &str {
    listed.cluster_id().unwrap_or(NO_ID)
}

/// The indexes of the topics that match `topics`, on the fields of `--on` if that is given.
fn matching_indexes(topics: &str, index: &Index, flags: &flags::Index) -> Result<Vec<Listed>> {
    let topics = TopicPattern::new(topics)?;
    let mut all = index.list()?;
    let is_named = |name: &str| flags.on.iter().any(|field| field.to_string() == name);
    all.retain(|it| topics.matches(it.topic()) && (flags.on.is_empty() || is_named(it.name())));
    Ok(all)
}

/// Calls `action` on each index, and then prints its row. `behind` adds a column, with a figure for
/// each index.
fn print(
    all: &[Listed],
    behind: Option<&[Option<u64>]>,
    flags: &flags::Index,
    action: impl Fn(&Listed) -> Result<()>,
) -> Result<()> {
    let mut columns = Vec::from(COLUMNS);
    columns.extend(behind.map(|_| Column("BEHIND", ColumnKind::Number)));
    let mut output = Output::json_or_columns(flags.report.json, columns);
    for (position, listed) in all.iter().enumerate() {
        action(listed)?;
        let behind = behind.map(|all| all[position]);
        let stored_options = IndexLocation::stored_options(listed);
        output.record(|out| {
            if flags.report.json {
                let mut object = json!({
                    "topic": listed.topic(),
                    "cluster_id": listed.cluster_id(),
                    "on": listed.name(),
                    "partitions": listed.partitions(),
                    "offsets": listed.offsets(),
                    "bytes": listed.bytes(),
                    "decoding": stored_options,
                });
                if let Some(behind) = behind {
                    object["offsets_behind"] = behind.into();
                }
                return json::line(out, &object);
            }
            let mut row = Row::new(out);
            row.text(listed.topic());
            row.text(cluster(listed));
            row.text(listed.name());
            row.number(Some(listed.partitions()));
            row.number(Some(listed.offsets()));
            row.number(Some(listed.bytes()));
            row.text(&stored_options.join(" "));
            if let Some(behind) = behind {
                row.number(behind);
            }
            row.end();
        })?;
    }
    output.flush()
}
