//! `kseek batches`: batch headers and transaction markers, as they are stored.

use kseek::batch::{Batch, BatchDecoder, Control, ControlKind, DecodeError};
use kseek::search::TopicPattern;
use kseek::{Isolation, Query, StoredBatch, TransactionState};
use serde_json::json;

use super::open;
use crate::failure::Result;
use crate::flags::Batches;
use crate::interrupt;
use crate::print::{Column, Kind, Output, Row, json};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request;
use crate::request::range::Range;
use crate::source;
use crate::text::Calendar;

pub(super) fn run(flags: &Batches, report: &mut Report) -> Result<()> {
    let query = match flags.report.json || flags.show_transactions {
        true => Query::forward().show_transactions(),
        false => Query::forward().isolation(Isolation::ReadUncommitted),
    };
    let query = Range::resolve(&flags.range)?.apply(query);
    let query = request::tune(query, &flags.tuning);
    let query = if flags.lenient { query.lenient() } else { query };
    interrupt::exit_on_closed_pipe();
    let source = open::source(&source::settings(&flags.source)?, report)?;
    let topics = source.topics(&flags.topic)?;
    let query = open::group_range(&flags.range, &source, &topics, report)?.apply(query);

    let show_topic = TopicPattern::names_several(&flags.topic);
    let mut output = Output::json_or_columns(flags.report.json, columns(show_topic, flags));
    let mut calendar = Calendar::new(output.is_table() && !flags.report.utc);
    let mut decoder = BatchDecoder::new();
    let mut left = flags.limit;

    for topic in topics {
        if left == Some(0) {
            break;
        }
        let mut batches = topic.batches(left.into_iter().fold(query.clone(), Query::limit));
        let progress = report.progress(batches.monitor());
        for stored in batches.by_ref() {
            let Some(stored) = report.unless_uncertain(stored)? else { continue };
            let control =
                decoder.control(stored.batch()).map_err(|error| describe_damage(&stored, error))?;
            output.record(|out| match flags.report.json {
                true => json::line(out, &as_json(&stored, control)),
                false => {
                    write_row(Row::new(out), &stored, control, show_topic, flags, &mut calendar)
                }
            })?;
            left = left.map(|left| left - 1);
        }
        drop(progress);
        output.flush()?;
        Caveats::default().note_all(report, &batches.summary());
    }
    Ok(())
}

fn kind(batch: &Batch<'_>, control: Option<Control>) -> &'static str {
    match control.map(|control| control.kind()) {
        Some(ControlKind::Commit) => "commit",
        Some(ControlKind::Abort) => "abort",
        _ if batch.is_control() => "control",
        _ if batch.is_transactional() => "transactional",
        _ => "data",
    }
}

fn columns(show_topic: bool, flags: &Batches) -> Vec<Column> {
    let numbers =
        |names: &'static [&'static str]| names.iter().map(|name| Column(name, Kind::Number));
    let mut columns = Vec::from_iter(show_topic.then_some(Column("TOPIC", Kind::Topic)));
    columns.extend(numbers(&["PARTITION", "BASE", "LAST", "RECORDS", "BYTES"]));
    columns.extend([Column("CODEC", Kind::Word), Column("MAX TIME", Kind::Time)]);
    columns.extend(numbers(&["PRODUCER", "EPOCH", "SEQUENCE"]));
    columns.push(Column("KIND", Kind::Word));
    columns.extend(flags.show_transactions.then_some(Column("TRANSACTION", Kind::Word)));
    columns
}

fn write_row(
    mut row: Row<'_>,
    stored: &StoredBatch,
    control: Option<Control>,
    show_topic: bool,
    flags: &Batches,
    calendar: &mut Calendar,
) {
    let batch = stored.batch();
    if show_topic {
        row.text(stored.topic());
    }
    row.number(Some(stored.partition()));
    row.number(batch.base_offset());
    row.number(Some(batch.last_offset()));
    row.number(batch.record_count());
    row.number(Some(batch.as_bytes().len()));
    row.text(&batch.codec().to_string());
    row.time(batch.max_timestamp(), calendar);
    row.number(batch.producer_id());
    row.number(batch.producer_epoch());
    row.number(batch.base_sequence());
    row.text(kind(&batch, control));
    if flags.show_transactions {
        row.bytes(stored.transaction().map(|state| state.name().as_bytes()));
    }
    row.end();
}

fn as_json(stored: &StoredBatch, control: Option<Control>) -> serde_json::Value {
    let batch = stored.batch();
    json!({
        "topic": stored.topic(),
        "partition": stored.partition(),
        "base_offset": batch.base_offset(),
        "last_offset": batch.last_offset(),
        "records": batch.record_count(),
        "bytes": batch.as_bytes().len(),
        "magic": batch.magic(),
        "codec": batch.codec().to_string(),
        "base_timestamp": batch.base_timestamp(),
        "max_timestamp": batch.max_timestamp(),
        "timestamp_type": batch.timestamp_type().map(kseek::search::json::timestamp_type),
        "delete_horizon": batch.delete_horizon(),
        "leader_epoch": batch.leader_epoch(),
        "producer_id": batch.producer_id(),
        "producer_epoch": batch.producer_epoch(),
        "base_sequence": batch.base_sequence(),
        "transactional": batch.is_transactional(),
        "control": batch.is_control(),
        "kind": kind(&batch, control),
        "coordinator_epoch": control.and_then(|control| control.coordinator_epoch()),
        "crc": batch.crc(),
        "transaction": stored.transaction().map(TransactionState::name),
    })
}

fn describe_damage(stored: &StoredBatch, error: DecodeError) -> String {
    let (topic, partition, last) =
        (stored.topic(), stored.partition(), stored.batch().last_offset());
    format!("topic {topic}, partition {partition}, the batch that ends at offset {last}: {error}")
}
