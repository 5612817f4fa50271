//! Building indexes and bringing them up to date, a topic at a time.

use std::ops::Range;

use kseek::blocking::Topic;
use kseek::index::{Index, Indexed, Indexer};
use kseek::search::{IndexPlan, IndexPlanner};
use kseek::{Query, Summary};
use serde_json::json;

use crate::commands::open;
use crate::failure::{Result, warning_text};
use crate::flags::{self};
use crate::print::{Column, Kind, Output, Row, json};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::{self, range};
use crate::source;
use crate::text::words;

const COLUMNS: [Column; 6] = [
    Column("TOPIC", Kind::Topic),
    Column("ON", Kind::Word),
    Column("PARTITIONS", Kind::Number),
    Column("OFFSETS", Kind::Number),
    Column("READ", Kind::Number),
    Column("BYTES", Kind::Number),
];

/// What a topic's partitions come to.
#[derive(Default)]
struct Totals {
    partitions: u64,
    offsets: u64,
    read: u64,
    bytes: u64,
}

pub(super) fn run(
    topics: &str,
    index: &Index,
    flags: &flags::Index,
    report: &mut Report,
) -> Result<()> {
    let settings = source::settings(&flags.source)?;
    let options = flags.decoding.options(flags.tuning.memory);
    let planner = IndexPlanner::new(&settings, &options, &flags.on)?
        .sample_range(request::sample_query(&flags.tuning));
    let (source, all) = (open::source(&settings, report)?, index.list()?);
    let mut output = Output::json_or_columns(flags.report.json, COLUMNS.into());

    for topic in source.topics(topics)? {
        let name = topic.name();
        let plan = planner.plan(&topic, &all, |warning| report.note(&warning_text(&warning)))?;
        let (totals, summary) = build(&topic, index, &plan, flags, report)?;
        output.record(|out| totals.write(out, name, &plan, flags.report.json))?;
        output.flush()?;
        explain(name, &plan, &totals, &summary, report);
    }
    Ok(())
}

fn build(
    topic: &Topic,
    index: &Index,
    plan: &IndexPlan,
    flags: &flags::Index,
    report: &mut Report,
) -> Result<(Totals, Summary)> {
    let mut query = request::tune(Query::forward(), &flags.tuning);
    let partitions = range::selected(&flags.partitions);
    if !partitions.is_empty() {
        query = query.partitions(partitions);
    }
    let indexers = plan.indexers();
    let (mut build, mut totals) = (topic.index(index, &indexers, query), Totals::default());
    let _progress = report.progress(build.monitor());
    for indexed in &mut build {
        totals.add(&indexed?);
        report.check_throttling();
    }
    Ok((totals, build.summary()))
}

fn explain(topic: &str, plan: &IndexPlan, totals: &Totals, summary: &Summary, report: &Report) {
    Caveats::default().note(report, summary.doubts());
    if let Some(faults) = words::first_and_more(summary.index_faults()) {
        report.note(&format!("part of the index was built again ({faults})"));
    }
    for field in plan.fields() {
        let name = field.indexer().name();
        if field.has_met_undecodable() {
            report.note(&format!(
                "some records of {topic} do not decode, so every search by {name} reads them; give \
                 `kseek index` their format or schema"
            ));
        } else if !field.has_met_field() && totals.read == totals.offsets && totals.read > 0 {
            report.note(&format!("no record of {topic} has text or a number at {name}"));
        }
    }
}

impl Totals {
    fn add(&mut self, indexed: &Indexed) {
        let width = |offsets: Range<i64>| offsets.end.abs_diff(offsets.start);
        self.partitions += 1;
        self.offsets = self.offsets.saturating_add(width(indexed.offsets()));
        self.read = self.read.saturating_add(width(indexed.read()));
        self.bytes += indexed.bytes();
    }

    fn write(&self, out: &mut Vec<u8>, topic: &str, plan: &IndexPlan, is_json: bool) {
        let indexers = plan.indexers();
        let on = Vec::from_iter(indexers.iter().map(Indexer::name));
        let Self { partitions, offsets, read, bytes } = *self;
        if is_json {
            let object = json!({
                "topic": topic,
                "on": on,
                "partitions": partitions,
                "offsets": offsets,
                "offsets_read": read,
                "bytes": bytes,
            });
            return json::line(out, &object);
        }
        let mut row = Row::new(out);
        row.text(topic);
        row.text(&on.join(","));
        [partitions, offsets, read, bytes].into_iter().for_each(|it| row.number(Some(it)));
        row.end();
    }
}
