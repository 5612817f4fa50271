//! `kseek offsets`: where each partition starts and ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use kseek::blocking::Topic;
use kseek::search::{TopicPattern, TopicSource, escape};
use kseek::{Bounds, Doubt, DoubtKind, Isolation, Query};
use serde_json::json;

use super::topic_batch::ask_and_print;
use crate::failure::Result;
use crate::flags::Offsets;
use crate::flags::time::{self, OffsetTime};
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request::{self, range};
use crate::source;
use crate::text::{TimestampWriter, age_ms, words};

/// One value for each topic, by the topic's name.
type ByTopic<T> = BTreeMap<Arc<str>, T>;

/// What the table says of one topic.
#[derive(Default)]
struct TopicOffsets {
    bounds: Vec<Bounds>,
    /// For each partition, the timestamp of the last record below its end that a consumer can see.
    last_times: BTreeMap<i32, i64>,
    /// The reasons why a last record may have been missed.
    doubts: Vec<Doubt>,
}

pub(super) fn run(flags: &Offsets, report: &mut Report) -> Result<()> {
    let settings = source::settings(&flags.source)?;
    let isolation = source::isolation(flags.isolation_level, &settings)?;
    let source = report.open_source(&settings)?;
    let topics = source.topics(&flags.topic)?;
    match flags.time {
        Some(time) => print_offsets_at(&source, &topics, time, flags),
        None => print_table(&source, &topics, isolation, flags, report),
    }
}

/// `--time`: prints `topic:partition:offset` for each partition.
fn print_offsets_at(
    source: &TopicSource,
    topics: &[Topic],
    time: OffsetTime,
    flags: &Offsets,
) -> Result<()> {
    let partitions = range::chosen_in_each(&flags.partitions, topics);
    let offsets = match time {
        OffsetTime::Earliest => ends(source.bounds(partitions)?, Bounds::start),
        OffsetTime::Latest => ends(source.bounds(partitions)?, Bounds::end),
        OffsetTime::MaxTimestamp => source.max_timestamp_offsets(partitions)?,
        OffsetTime::At(when) => {
            source.offsets_at(time::resolver(flags.report.utc).resolve(when)?, partitions)?
        }
    };
    let mut lines = Vec::new();
    for (topic, offsets) in &offsets {
        lines.extend(offsets.iter().map(|(partition, offset)| (&**topic, partition, offset)));
    }
    // This is the order of kafka-get-offsets, in which 10 comes before 2, so that the two outputs
    // can be diffed.
    lines.sort_by_cached_key(|(topic, partition, _)| format!("{topic}-{partition}"));

    let mut output = Output::raw();
    for (topic, partition, offset) in lines {
        output.record(|out| {
            if flags.report.json {
                json::line(
                    out,
                    &json!({ "topic": topic, "partition": partition, "offset": offset }),
                );
            } else {
                escape::text(out, format!("{topic}:{partition}:{offset}").as_bytes());
                out.push(b'\n');
            }
        })?;
    }
    output.flush()
}

/// One end of each partition's bounds, by topic and partition.
fn ends(bounds: ByTopic<Vec<Bounds>>, end: fn(&Bounds) -> i64) -> ByTopic<BTreeMap<i32, i64>> {
    let ends = |bounds: Vec<Bounds>| bounds.iter().map(|it| (it.partition(), end(it))).collect();
    bounds.into_iter().map(|(topic, bounds)| (topic, ends(bounds))).collect()
}

/// Prints each partition's bounds and the time of its last record. On a terminal it adds the age.
fn print_table(
    source: &TopicSource,
    topics: &[Topic],
    isolation: Isolation,
    flags: &Offsets,
    report: &Report,
) -> Result<()> {
    let show_topic = TopicPattern::names_several(&flags.topic);
    let mut output = Output::json_or_columns(flags.report.json, columns(show_topic));
    let is_table = output.is_table();
    let mut timestamps = TimestampWriter::new(is_table && !flags.report.utc);

    let mut print_topic = |topic: &str, offsets: TopicOffsets| -> Result<()> {
        DoubtNotes::default().note(report, offsets.doubts.into_iter());
        for bounds in &offsets.bounds {
            let last_time = offsets.last_times.get(&bounds.partition()).copied();
            output.record(|out| {
                if flags.report.json {
                    return json::line(out, &as_json(topic, bounds, last_time));
                }
                let mut row = Row::new(out);
                if show_topic {
                    row.text(topic);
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
        Ok(())
    };
    ask_and_print(
        topics,
        |topics| read_offsets(source, topics, isolation, flags, report),
        |all| all.into_iter().try_for_each(|(topic, offsets)| print_topic(&topic, offsets)),
    )?;
    output.flush()
}

/// Fetches the bounds of all the topics, and then reads their last records in one scan.
fn read_offsets(
    source: &TopicSource,
    topics: &[Topic],
    isolation: Isolation,
    flags: &Offsets,
    report: &Report,
) -> kseek::Result<ByTopic<TopicOffsets>> {
    // The times matter less than the offsets, so the scan is lenient: if it may have missed a
    // record, that gives a note on stderr and no error.
    let mut query = request::tune(Query::backward(), &flags.tuning)
        .limit_per_partition(1)
        .isolation(isolation)
        .lenient();
    let mut all = ByTopic::new();
    for (topic, bounds) in source.bounds(range::chosen_in_each(&flags.partitions, topics))? {
        query = query.partitions_in_topic(&topic, bounds.iter().map(Bounds::partition));
        for bounds in &bounds {
            query = query.end_in_topic(&topic, bounds.partition(), bounds.end());
        }
        all.insert(topic, TopicOffsets { bounds, ..TopicOffsets::default() });
    }

    let mut scan = source.scan(topics, query);
    let _progress = report.progress(scan.monitor());
    for record in scan.by_ref() {
        let record = record?;
        if let Some(time_ms) = record.timestamp() {
            let offsets = all.entry(record.topic().into()).or_default();
            offsets.last_times.insert(record.partition(), time_ms);
        }
    }
    // The table itself shows where an open transaction begins.
    for doubt in scan.summary().doubts().filter(|it| it.kind() != DoubtKind::OpenTransaction) {
        all.entry(doubt.topic().into()).or_default().doubts.push(doubt);
    }
    Ok(all)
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

fn as_json(topic: &str, bounds: &Bounds, last_time: Option<i64>) -> serde_json::Value {
    json!({
        "topic": topic,
        "partition": bounds.partition(),
        "leader": bounds.leader(),
        "start": bounds.start(),
        "stable_end": bounds.stable_end(),
        "end": bounds.end(),
        "last_timestamp": last_time,
    })
}
