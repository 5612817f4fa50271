//! `kseek transactions`: the open transactions, which keep read_committed consumers from advancing.

use kseek::OpenTransaction;
use serde_json::{Value, json};

use super::topic_batch::ask_and_print;
use crate::failure::Result;
use crate::flags::Transactions;
use crate::print::{Column, ColumnKind, Listing};
use crate::report::Report;
use crate::request::range;
use crate::source;
use crate::text::{age_ms, words};

const COLUMNS: [(&str, Column); 8] = [
    ("topic", Column("TOPIC", ColumnKind::Topic)),
    ("partition", Column("PARTITION", ColumnKind::Number)),
    ("producer_id", Column("PRODUCER", ColumnKind::Number)),
    ("first_offset", Column("FIRST OFFSET", ColumnKind::Number)),
    ("transactional_id", Column("TRANSACTIONAL ID", ColumnKind::Key)),
    ("open_ms", Column("OPEN FOR", ColumnKind::Number)),
    ("timeout_ms", Column("TIMEOUT", ColumnKind::Number)),
    ("hidden_offsets", Column("HIDES", ColumnKind::Number)),
];

pub(super) fn run(flags: &Transactions, report: &mut Report) -> Result<()> {
    let source = report.open_source(&source::settings(&flags.source)?)?;
    let mut listing = Listing::new(flags.report.json, COLUMNS);
    let mut all = Vec::new();
    ask_and_print(
        &source.topics(&flags.topic)?,
        |topics| source.open_transactions(range::chosen_in_each(&flags.partitions, topics)),
        |open| {
            open.iter().try_for_each(|it| listing.print(&as_json(it)))?;
            all.extend(open);
            Ok(())
        },
    )?;
    listing.finish()?;

    if all.is_empty() {
        report.note("no transaction is open");
    }
    if let Some(without_id) = all.iter().find(|it| it.transactional_id().is_none()) {
        let cause = match without_id.fault() {
            Some(fault) => fault.to_string(),
            None if source.is_log_dir() => "a log directory does not tell them".into(),
            None => "brokers before Kafka 3.0 do not report them".into(),
        };
        report.note(&format!(
            "transactional ids and time-outs are left out, and ages are based on the first record's \
             timestamp ({cause})"
        ));
    }
    let unknown_to_coordinator =
        all.iter().filter(|it| it.transactional_id().is_some() && it.start_timestamp().is_none());
    let places = words::list_as(unknown_to_coordinator, |it| {
        format!("{}-{} at offset {}", it.topic(), it.partition(), it.first_offset())
    });
    if !places.is_empty() {
        report.note(&format!(
            "the transaction's coordinator does not know it as ongoing ({places}); if it is still listed \
             in a minute, it is hanging, and only kafka-transactions.sh abort ends it"
        ));
    }
    Ok(())
}

fn as_json(open: &OpenTransaction) -> Value {
    json!({
        "topic": open.topic(),
        "partition": open.partition(),
        "producer_id": open.producer_id(),
        "first_offset": open.first_offset(),
        "transactional_id": open.transactional_id(),
        "start_timestamp": open.start_timestamp(),
        "first_timestamp": open.first_timestamp(),
        "open_ms": open.start_timestamp().or(open.first_timestamp()).map(age_ms),
        "timeout_ms": open.timeout().map(|timeout| timeout.as_millis()),
        "hidden_offsets": open.hidden_offsets(),
    })
}
