//! `--list` and `--drop`, which also serve for topics and clusters that are gone.

use kseek::blocking::Topic;
use kseek::index::{Index, Listed};
use kseek::search::{IndexLocation, TopicPattern};
use serde_json::json;

use crate::failure::Result;
use crate::flags;
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::settings;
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

/// What stands for a cluster that gave no id.
const NO_ID: &str = "none";

pub(super) fn list(
    topics: &str,
    index: &Index,
    flags: &flags::Index,
    report: &Report,
) -> Result<()> {
    let chosen = choose(topics, index, flags)?;
    if chosen.is_empty() {
        report.note("there is no such index; `kseek index TOPIC` builds one");
    }
    print(&chosen, flags, |_| Ok(()))
}

/// Only one cluster's indexes go, since a topic of the same name elsewhere is another topic.
pub(super) fn delete(
    topics: &str,
    index: &Index,
    flags: &flags::Index,
    report: &mut Report,
) -> Result<()> {
    let chosen = choose(topics, index, flags)?;
    if chosen.is_empty() {
        report.note("there is no such index; --list shows those that there are");
        return Ok(());
    }
    let wanted = match &flags.cluster_id {
        Some(id) => id.clone(),
        None => ask_cluster(flags, report).map_err(|failure| {
            failure.hint("to drop an index without its cluster, add --cluster-id ID from --list")
        })?,
    };
    let (own, others): (Vec<_>, Vec<_>) = chosen.into_iter().partition(|it| cluster(it) == wanted);
    print(&own, flags, |listed| Ok(index.remove(listed)?))?;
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

/// Any topic can tell, and the one in question may have been deleted.
fn ask_cluster(flags: &flags::Index, report: &mut Report) -> Result<String> {
    let source = report.open_source(&settings::load(&flags.source)?)?;
    Ok(source.list_topics()?.first().and_then(Topic::cluster_id).unwrap_or_else(|| NO_ID.into()))
}

fn cluster(listed: &Listed) -> &str {
    listed.cluster_id().unwrap_or(NO_ID)
}

fn choose(topics: &str, index: &Index, flags: &flags::Index) -> Result<Vec<Listed>> {
    let (topics, mut all) = (TopicPattern::new(topics)?, index.list()?);
    let is_named = |name: &str| flags.on.iter().any(|field| field.to_string() == name);
    all.retain(|it| topics.matches(it.topic()) && (flags.on.is_empty() || is_named(it.name())));
    Ok(all)
}

/// Prints each index once `action` has been done to it.
fn print(
    all: &[Listed],
    flags: &flags::Index,
    action: impl Fn(&Listed) -> Result<()>,
) -> Result<()> {
    let mut output = Output::json_or_columns(flags.report.json, COLUMNS.into());
    for listed in all {
        action(listed)?;
        let recipe = IndexLocation::stored_options(listed);
        output.record(|out| {
            if flags.report.json {
                let object = json!({
                    "topic": listed.topic(),
                    "cluster_id": listed.cluster_id(),
                    "on": listed.name(),
                    "partitions": listed.partitions(),
                    "offsets": listed.offsets(),
                    "bytes": listed.bytes(),
                    "decoding": recipe,
                });
                return json::line(out, &object);
            }
            let mut row = Row::new(out);
            [listed.topic(), cluster(listed), listed.name()]
                .into_iter()
                .for_each(|it| row.text(it));
            row.number(Some(listed.partitions()));
            row.number(Some(listed.offsets()));
            row.number(Some(listed.bytes()));
            row.text(&recipe.join(" "));
            row.end();
        })?;
    }
    output.flush()
}
