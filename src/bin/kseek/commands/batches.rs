//! `kseek batches`: batch headers and transaction markers, as they are stored.

use kseek::batch::{Batch, BatchDecoder, Control, ControlKind, DecodeError};
use kseek::search::TopicPattern;
use kseek::search::input::OffsetBound;
use kseek::{Isolation, Query, StoredBatch, TransactionState};
use serde_json::json;

use super::group_notes::note_missing_commits;
use crate::failure::Result;
use crate::flags::Batches;
use crate::interrupt;
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request::{self, range};
use crate::source;
use crate::text::TimestampWriter;

pub(super) fn run(flags: &Batches, report: &mut Report) -> Result<()> {
    // Both queries include the batches of aborted and open transactions. The first also finds each
    // transaction's outcome.
    let mut query = if flags.report.json || flags.show_transactions {
        Query::forward().show_transactions()
    } else {
        Query::forward().isolation(Isolation::ReadUncommitted)
    };
    query = request::tune(range::resolve(&flags.range)?.apply(query), &flags.tuning);
    if flags.lenient {
        query = query.lenient();
    }
    interrupt::exit_on_closed_pipe();
    let source = report.open_source(&source::settings(&flags.source)?)?;
    let topics = source.topics(&flags.topic)?;
    if let Some(note) = range::check_lists(&flags.range, &topics)? {
        report.note(&note);
    }
    let find_group = |name| -> Result<_> {
        let group = source.group(name, &topics)?;
        note_missing_commits(&group, &flags.range.partitions, report);
        Ok(group)
    };
    if let Some(OffsetBound::Group(name)) = &flags.range.from {
        query = query.start_at_group(&find_group(name)?);
    }
    if let Some(OffsetBound::Group(name)) = &flags.range.to {
        query = query.end_at_group(&find_group(name)?);
    }

    let show_topic = TopicPattern::names_several(&flags.topic);
    let mut output = Output::json_or_columns(flags.report.json, columns(show_topic, flags));
    let mut timestamps = TimestampWriter::new(output.is_table() && !flags.report.utc);
    let mut decoder = BatchDecoder::new();
    let mut remaining = flags.limit;

    for topic in topics {
        if remaining == Some(0) {
            break;
        }
        let mut batches = topic.batches(match remaining {
            Some(remaining) => query.clone().limit(remaining),
            None => query.clone(),
        });
        let progress = report.progress(batches.monitor());
        for stored in batches.by_ref() {
            // An error that says that batches may be missing is kept until the command ends.
            let Some(stored) = report.defer_incomplete(stored)? else { continue };
            let control =
                decoder.control(stored.batch()).map_err(|error| describe_damage(&stored, error))?;
            output.record(|out| {
                if flags.report.json {
                    json::line(out, &as_json(&stored, control));
                } else {
                    write_row(Row::new(out), &stored, control, show_topic, flags, &mut timestamps);
                }
            })?;
            remaining = remaining.map(|remaining| remaining - 1);
        }
        drop(progress);
        output.flush()?;
        // This says on stderr why batches may be missing, if there is any reason.
        DoubtNotes::default().note_all(report, &batches.summary());
    }
    Ok(())
}

/// The text of the KIND column. `control` is the batch's control record, if it has one.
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
        |names: &'static [&'static str]| names.iter().map(|name| Column(name, ColumnKind::Number));
    let mut columns = Vec::from_iter(show_topic.then_some(Column("TOPIC", ColumnKind::Topic)));
    columns.extend(numbers(&["PARTITION", "BASE", "LAST", "RECORDS", "BYTES"]));
    columns.extend([Column("CODEC", ColumnKind::Word), Column("MAX TIME", ColumnKind::Time)]);
    columns.extend(numbers(&["PRODUCER", "EPOCH", "SEQUENCE"]));
    columns.push(Column("KIND", ColumnKind::Word));
    columns.extend(flags.show_transactions.then_some(Column("TRANSACTION", ColumnKind::Word)));
    columns
}

fn write_row(
    mut row: Row<'_>,
    stored: &StoredBatch,
    control: Option<Control>,
    show_topic: bool,
    flags: &Batches,
    timestamps: &mut TimestampWriter,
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
    row.time(batch.max_timestamp(), timestamps);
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
    let topic = stored.topic();
    let partition = stored.partition();
    let last = stored.batch().last_offset();
    format!("topic {topic}, partition {partition}, the batch that ends at offset {last}: {error}")
}
