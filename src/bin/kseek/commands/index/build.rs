//! `kseek index`: builds indexes or brings them up to date.

use std::ops::Range;

use kseek::Query;
use kseek::index::Indexed;
use kseek::search::{IndexEvent, IndexLocation, IndexPlan, IndexPlanner, IndexedTopic};
use serde_json::json;

use super::notes::TopicNotes;
use crate::failure::{Result, warning_text};
use crate::flags;
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::request::{self, range};
use crate::source;

const COLUMNS: [Column; 6] = [
    Column("TOPIC", ColumnKind::Topic),
    Column("ON", ColumnKind::Word),
    Column("PARTITIONS", ColumnKind::Number),
    Column("OFFSETS", ColumnKind::Number),
    Column("READ", ColumnKind::Number),
    Column("BYTES", ColumnKind::Number),
];

/// The sums over a topic's partitions.
#[derive(Default)]
struct Totals {
    partitions: u64,
    /// How many offsets the indexes cover.
    offsets: u64,
    /// How many offsets this run had to read.
    read: u64,
    /// The size of the index files.
    bytes: u64,
}

pub(super) fn run(
    topics: &str,
    location: &IndexLocation,
    flags: &flags::Index,
    report: &mut Report,
) -> Result<()> {
    let settings = source::settings(&flags.source)?;
    let options = flags.decoding.options(flags.tuning.memory);
    let planner = IndexPlanner::new(&settings, &options, &flags.on, location)?.query(query(flags));
    let source = report.open_source(&settings)?;
    let mut output = output(flags);

    let mut progress = None;
    planner.build(&source, &source.topics(topics)?, |event| {
        match event {
            IndexEvent::Warning(warning) => report.note(&warning_text(warning)),
            IndexEvent::ScanStarted(monitor) => {
                // There is one progress line, so that of the scan before must end first.
                drop(progress.take());
                progress = report.progress(monitor.clone());
            }
            IndexEvent::PartitionIndexed(_) => report.check_throttling(),
            IndexEvent::TopicIndexed(topic) => {
                print(topic, &mut output, flags)?;
                TopicNotes::default().note_build(topic, report);
            }
            _ => {}
        }
        Ok(())
    })
}

/// The partitions to index, and the tuning.
pub(super) fn query(flags: &flags::Index) -> Query {
    let query = request::tune(Query::forward(), &flags.tuning);
    let partitions = range::selected(&flags.partitions);
    if partitions.is_empty() { query } else { query.partitions(partitions) }
}

pub(super) fn output(flags: &flags::Index) -> Output {
    Output::json_or_columns(flags.report.json, COLUMNS.into())
}

/// Prints a topic's row.
pub(super) fn print(topic: &IndexedTopic, output: &mut Output, flags: &flags::Index) -> Result<()> {
    let totals = Totals::of(topic.partitions());
    output.record(|out| totals.write(out, topic.name(), topic.plan(), flags.report.json))?;
    output.flush()
}

impl Totals {
    fn of(partitions: &[Indexed]) -> Self {
        let width = |offsets: Range<i64>| offsets.end.abs_diff(offsets.start);
        let mut totals = Self::default();
        for indexed in partitions {
            totals.partitions += 1;
            totals.offsets = totals.offsets.saturating_add(width(indexed.offsets()));
            totals.read = totals.read.saturating_add(width(indexed.read()) + indexed.mended());
            totals.bytes += indexed.bytes();
        }
        totals
    }

    fn write(&self, out: &mut Vec<u8>, topic: &str, plan: &IndexPlan, is_json: bool) {
        let on = Vec::from_iter(plan.names());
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
        for number in [partitions, offsets, read, bytes] {
            row.number(Some(number));
        }
        row.end();
    }
}
