//! `kseek save`: keeps a copy of records, or adds to one.

use kseek::decode::Side;
use kseek::search::Search;
use kseek::{Query, Saved};
use serde_json::json;

use super::presenter::open_search;
use crate::failure::Result;
use crate::flags::Save;
use crate::print::{Column, ColumnKind, Output, Row, json};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request::Request;

const COLUMNS: [Column; 6] = [
    Column("TOPIC", ColumnKind::Topic),
    Column("PARTITIONS", ColumnKind::Number),
    Column("NEW RECORDS", ColumnKind::Number),
    Column("NEW BYTES", ColumnKind::Number),
    Column("BYTES", ColumnKind::Number),
    Column("SCHEMAS", ColumnKind::Number),
];

pub(super) fn run(Save { records, directory }: Save, report: &mut Report) -> Result<()> {
    let (topics, flags) = records.into_search();
    let request = Request::new(&topics, &flags, &[])?;
    let search = open_search(&request, request.builder(Query::forward(), None)?, report)?;
    let mut output = Output::json_or_columns(flags.report.json, COLUMNS.into());
    let mut last_without_schemas = None;
    for answer in search.save(&directory) {
        let (saved, uncertainty) = answer?.into_parts();
        report.defer(uncertainty);
        output.record(|out| write(out, &saved, flags.report.json))?;
        output.flush()?;
        DoubtNotes::default().note_all(report, saved.summary());
        if saved.schemas() == 0 && saved.added_records() > 0 {
            last_without_schemas = Some(saved);
        }
    }
    if let Some(saved) = last_without_schemas.filter(|_| !report.is_quiet()) {
        note_unsaved_schemas(&search, &saved, report);
    }
    Ok(())
}

/// Notes that recent records name a schema, if no registry was given from which to save it.
fn note_unsaved_schemas(search: &Search, saved: &Saved, report: &Report) {
    let decoding = search.decoding();
    let lacks_registry =
        |&side: &Side| decoding.encoding(side).is_none() && !decoding.may_have_schema(side);
    let names_schema = |side| {
        let mut recent = search.recent_records(saved.summary()).iter();
        recent.any(|record| decoding.decoder(side).looks_framed(&record.view()))
    };
    if [Side::Key, Side::Value].into_iter().filter(lacks_registry).any(names_schema) {
        report.note(
            "some records seem to name a schema; run this again with --schema-registry URL to add \
             their schemas to the copy",
        );
    }
}

fn write(out: &mut Vec<u8>, saved: &Saved, is_json: bool) {
    let partitions = saved.summary().partitions().len() as u64;
    let schemas = saved.schemas() as u64;
    if is_json {
        let object = json!({
            "topic": saved.topic(),
            "partitions": partitions,
            "new_records": saved.added_records(),
            "new_bytes": saved.added_bytes(),
            "bytes": saved.bytes(),
            "schemas": schemas,
        });
        return json::line(out, &object);
    }
    let mut row = Row::new(out);
    row.text(saved.topic());
    for number in [partitions, saved.added_records(), saved.added_bytes(), saved.bytes(), schemas] {
        row.number(Some(number));
    }
    row.end();
}
