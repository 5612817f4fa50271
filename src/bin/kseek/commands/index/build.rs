//! Building indexes and bringing them up to date, a topic at a time.

use std::ops::Range;

use kseek::index::{Index, Indexed};
use kseek::{Query, Summary};
use serde_json::json;

use super::plan::Planned;
use crate::commands;
use crate::failure::Result;
use crate::flags::{self, Indexable};
use crate::print::{Column, Kind, Output, Row, json};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::decoding::Given;
use crate::request::probe::Probe;
use crate::request::{self, range};
use crate::source::Topic;
use crate::source::config::Config;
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
    let config = Config::load(&flags.source)?;
    let given = Given::new(&flags.decoding, &config, flags.tuning.memory);
    let named = |given: Given<'_>| -> Result<Vec<_>> {
        flags.on.iter().map(|field| Planned::new(field, given)).collect()
    };
    // A mistake costs no connection.
    named(given)?;
    let (source, all) = (commands::open(&config, report)?, index.list()?);
    let mut output = Output::json_or_columns(flags.report.json, COLUMNS.into());

    for topic in source.topics(topics)? {
        let (name, cluster_id) = (topic.name(), topic.cluster_id());
        let known =
            all.iter().filter(|it| (it.topic(), it.cluster_id()) == (name, cluster_id.as_deref()));
        let range =
            flags.tuning.max_batch_size.into_iter().fold(Query::backward(), Query::max_batch_size);
        let probe = Probe { config: &config, topics: name, range };
        let given = Given { probe: Some(&probe), ..given };
        let mut planned = named(given)?;
        for listed in known {
            if flags.on.is_empty() {
                planned.extend(Planned::remembered(listed, given, report)?);
            }
            if planned.iter().any(|it| it.replaces(listed)) {
                report.note(&format!(
                    "the index of {name} on {} decoded differently, and is built again",
                    listed.name()
                ));
            }
        }
        if planned.is_empty() {
            planned.push(Planned::new(&Indexable::Key, given)?);
        }
        planned.sort_by(|a, b| a.indexer.name().cmp(b.indexer.name()));
        planned.dedup_by(|a, b| a.indexer.name() == b.indexer.name());

        let (totals, summary) = build(&topic, index, &planned, flags, report)?;
        output.record(|out| totals.write(out, name, &planned, flags.report.json))?;
        output.flush()?;
        explain(name, &planned, &totals, &summary, report);
    }
    Ok(())
}

fn build(
    topic: &Topic,
    index: &Index,
    planned: &[Planned],
    flags: &flags::Index,
    report: &mut Report,
) -> Result<(Totals, Summary)> {
    let mut query = request::tune(Query::forward(), &flags.tuning);
    let partitions = range::selected(&flags.partitions);
    if !partitions.is_empty() {
        query = query.partitions(partitions);
    }
    let indexers = Vec::from_iter(planned.iter().map(|it| it.indexer.clone()));
    let (mut build, mut totals) = (topic.index(index, &indexers, query), Totals::default());
    let _progress = report.progress(build.monitor());
    for indexed in &mut build {
        totals.add(&indexed?);
        report.check_throttling();
    }
    Ok((totals, build.summary()))
}

fn explain(topic: &str, planned: &[Planned], totals: &Totals, summary: &Summary, report: &Report) {
    Caveats::default().note(report, summary.doubts());
    if let Some(faults) = words::first_and_more(summary.index_faults()) {
        report.note(&format!("part of the index was built again ({faults})"));
    }
    for Planned { indexer, field } in planned {
        let (name, Some(field)) = (indexer.name(), field) else { continue };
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

    fn write(&self, out: &mut Vec<u8>, topic: &str, planned: &[Planned], is_json: bool) {
        let on = Vec::from_iter(planned.iter().map(|it| it.indexer.name()));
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
