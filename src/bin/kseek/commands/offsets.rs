//! `kseek offsets`: where each partition starts and ends.

use std::collections::BTreeMap;
use std::slice;

use kseek::blocking::Topic;
use kseek::search::{TopicPattern, TopicSource, escape};
use kseek::{Bounds, DoubtKind, Isolation, Query};
use serde_json::json;

use crate::failure::Result;
use crate::flags::Offsets;
use crate::flags::time::{OffsetTime, TimeResolver};
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request::{self, range};
use crate::source;
use crate::text::{TimestampWriter, age_ms, words};

pub(super) fn run(flags: &Offsets, report: &mut Report) -> Result<()> {
    let settings = source::settings(&flags.source)?;
    let isolation = source::isolation(flags.isolation_level, &settings)?;
    let source = report.open_source(&settings)?;
    let topics = source.topics(&flags.topic)?;
    match flags.time {
        Some(time) => print_offsets_at(time, &topics, flags),
        None => print_table(&source, &topics, isolation, flags, report),
    }
}

/// `--time`: prints `topic:partition:offset` for each partition.
fn print_offsets_at(time: OffsetTime, topics: &[Topic], flags: &Offsets) -> Result<()> {
    let resolver = TimeResolver::new(flags.report.utc);
    let mut lines = Vec::new();
    for topic in topics {
        let partitions = range::chosen(&flags.partitions, topic);
        let ends = |bounds: Vec<Bounds>, end: fn(&Bounds) -> i64| {
            bounds.iter().map(|b| (b.partition(), end(b))).collect()
        };
        let offsets: BTreeMap<i32, i64> = match time {
            OffsetTime::Earliest => ends(topic.bounds(partitions)?, Bounds::start),
            OffsetTime::Latest => ends(topic.bounds(partitions)?, Bounds::end),
            OffsetTime::MaxTimestamp => topic.max_timestamp_offsets(partitions)?,
            OffsetTime::At(when) => topic.offsets_at(resolver.resolve(when)?, partitions)?,
        };
        lines.extend(offsets.into_iter().map(|(partition, offset)| (topic, partition, offset)));
    }
    // This is the order of kafka-get-offsets, in which 10 comes before 2, so that the two outputs
    // can be diffed.
    lines.sort_by_cached_key(|(topic, partition, _)| format!("{}-{partition}", topic.name()));

    let mut output = Output::raw();
    for (topic, partition, offset) in lines {
        output.record(|out| {
            if flags.report.json {
                json::line(
                    out,
                    &json!({ "topic": topic.name(), "partition": partition, "offset": offset }),
                );
            } else {
                escape::text(out, format!("{}:{partition}:{offset}", topic.name()).as_bytes());
                out.push(b'\n');
            }
        })?;
    }
    output.flush()
}

/// Prints each partition's bounds and the time of its last record. On a terminal it adds the age.
fn print_table(
    source: &TopicSource,
    topics: &[Topic],
    isolation: Isolation,
    flags: &Offsets,
    report: &mut Report,
) -> Result<()> {
    let show_topic = TopicPattern::names_several(&flags.topic);
    let mut output = Output::json_or_columns(flags.report.json, columns(show_topic));
    let is_table = output.is_table();
    let mut timestamps = TimestampWriter::new(is_table && !flags.report.utc);

    for topic in topics {
        let all_bounds = topic.bounds(range::chosen(&flags.partitions, topic))?;
        let last_times = last_times(source, topic, &all_bounds, isolation, flags, report)?;
        for bounds in &all_bounds {
            let last_time = last_times.get(&bounds.partition()).copied();
            output.record(|out| {
                if flags.report.json {
                    return json::line(out, &as_json(topic, bounds, last_time));
                }
                let mut row = Row::new(out);
                if show_topic {
                    row.text(topic.name());
                }
                row.number(Some(bounds.partition()));
                row.number(bounds.leader());
                for offset in [
                    bounds.start(),
                    bounds.stable_end(),
                    bounds.end(),
                    bounds.end() - bounds.start(),
                ] {
                    row.number(Some(offset));
                }
                row.time(last_time, &mut timestamps);
                if is_table {
                    row.bytes(
                        last_time
                            .map(age_ms)
                            .map(words::signed_duration)
                            .as_ref()
                            .map(String::as_bytes),
                    );
                }
                row.end();
            })?;
        }
    }
    output.flush()
}

/// For each partition, the timestamp of the last record below its end in `bounds` that `isolation`
/// lets a consumer see.
fn last_times(
    source: &TopicSource,
    topic: &Topic,
    bounds: &[Bounds],
    isolation: Isolation,
    flags: &Offsets,
    report: &Report,
) -> Result<BTreeMap<i32, i64>> {
    let query =
        Query::backward().partitions(bounds.iter().map(Bounds::partition)).limit_per_partition(1);
    let query =
        bounds.iter().fold(query, |query, bounds| query.end_in(bounds.partition(), bounds.end()));
    // The times matter less than the offsets, so the scan is lenient: if it may have missed a
    // record, that gives a note on stderr and no error.
    let query = request::tune(query, &flags.tuning).isolation(isolation).lenient();
    let mut scan = source.scan(slice::from_ref(topic), query);
    let _progress = report.progress(scan.monitor());
    let mut times = BTreeMap::new();
    for record in scan.by_ref() {
        let record = record?;
        times.extend(record.timestamp().map(|time_ms| (record.partition(), time_ms)));
    }
    // The table itself shows where an open transaction begins.
    let summary = scan.summary();
    let doubts = summary.doubts().filter(|doubt| doubt.kind() != DoubtKind::OpenTransaction);
    DoubtNotes::default().note(report, doubts);
    Ok(times)
}

fn columns(show_topic: bool) -> Vec<Column> {
    let mut columns = Vec::from_iter(show_topic.then_some(Column("TOPIC", ColumnKind::Topic)));
    columns.extend(
        ["PARTITION", "LEADER", "START", "STABLE END", "END", "SPAN"]
            .map(|name| Column(name, ColumnKind::Number)),
    );
    columns.extend([Column("LAST RECORD", ColumnKind::Time), Column("AGE", ColumnKind::Number)]);
    columns
}

fn as_json(topic: &Topic, bounds: &Bounds, last_time: Option<i64>) -> serde_json::Value {
    json!({
        "topic": topic.name(),
        "partition": bounds.partition(),
        "leader": bounds.leader(),
        "start": bounds.start(),
        "stable_end": bounds.stable_end(),
        "end": bounds.end(),
        "last_timestamp": last_time,
    })
}
