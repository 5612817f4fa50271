//! `--parquet` and `--arrow`: the records of `read` or `table` as typed columns.
//!
//! With `--checkpoint`, a run is all or nothing. The checkpoint moves only once the whole output is
//! on the disk.

use std::io::{self, IsTerminal};
use std::path::Path;

use kseek::CheckpointFile;
use kseek::decode::{Field, Side};
use kseek::search::{ArrowOptions, Description, ParquetFile, RecordBatches, SearchBuilder};

use super::export;
use super::outcome::Outcome;
use super::presenter::Presenter;
use crate::failure::{Failure, Result};
use crate::flags::ColumnarFlags;
use crate::interrupt::{self, StopSignals};
use crate::print;
use crate::report::Report;
use crate::request::Request;
use crate::text::words;

pub(super) fn run(
    request: &Request<'_>,
    builder: SearchBuilder<'_>,
    flags: &ColumnarFlags,
    checkpoint: Option<&Path>,
    report: &mut Report,
) -> Result<Outcome> {
    if flags.arrow {
        if io::stdout().is_terminal() {
            return Err(Failure::new("--arrow writes binary data, and stdout is a terminal")
                .hint("pipe it to a program, redirect it to a file, or use --parquet FILE"));
        }
        if checkpoint.is_none() {
            interrupt::exit_on_closed_pipe();
        }
        let mut presenter = Presenter::open(request, builder, None, report)?;
        return match write(&mut presenter, flags, checkpoint) {
            Err(Failure::ClosedPipe) if checkpoint.is_some() => {
                Err(Failure::new("the output was closed, so the next run repeats this one"))
            }
            result => result.map(|()| Outcome::Done),
        };
    }
    if flags.parquet.as_ref().is_some_and(|path| path.as_os_str() == "-") {
        return Err(Failure::new("--parquet writes a file, and cannot write to stdout")
            .hint("use --arrow for a stream, or ./- for a file of that name"));
    }
    let mut presenter = Presenter::open(request, builder, None, report)?;
    // Once there is an unfinished file, a signal must let the run remove it.
    let signals = StopSignals::catch_for_file();
    presenter.search = presenter.search.cancel_on(signals.flag.clone());
    match (write(&mut presenter, flags, checkpoint), signals.received()) {
        (Err(_), Some(signal)) => Ok(Outcome::Interrupted(signal)),
        (result, _) => result.map(|()| Outcome::Done),
    }
}

fn write(
    presenter: &mut Presenter<'_>,
    flags: &ColumnarFlags,
    checkpoint: Option<&Path>,
) -> Result<()> {
    let fields =
        Vec::from_iter(presenter.request.flags.output.fields.iter().map(|it| it.field.clone()));
    let mut options = ArrowOptions::new().fields(fields.clone());
    if flags.raw {
        options = options.raw();
    }
    if let Some(path) = &flags.description {
        options = options.description(Description::load(path)?);
    }
    let create = if checkpoint.is_some() { ParquetFile::create_new } else { ParquetFile::create };
    let file = flags.parquet.as_ref().map(create).transpose()?;
    let mut export = match checkpoint {
        Some(path) => {
            Some(presenter.search.export(CheckpointFile::open(path)?).map_err(export::explain)?)
        }
        None => None,
    };
    let mut batches = match &export {
        Some(export) => export.arrow(options)?,
        None => presenter.search.arrow(options)?,
    };
    let rows = match file {
        Some(file) => file.write(&mut batches)?,
        None => print::arrow::stream(&mut batches, presenter.report)?,
    };

    let summary = batches.summary();
    if let Some(export) = export.as_mut().filter(|_| presenter.report.is_certain()) {
        if flags.arrow && interrupt::is_pipe_closed() {
            return Err(Failure::ClosedPipe);
        }
        print::sync_stdout()?;
        export.mark_written(&summary);
        export.save()?;
    }
    presenter.note_limits_of_answer(&summary);
    if rows > 0 {
        note_columns(presenter, &batches, fields);
    } else if export.is_none() {
        presenter.explain_no_record(&summary);
    } else if let Some(path) = flags.parquet.as_ref().filter(|path| !path.exists()) {
        presenter.report.note(&format!(
            "{} is not written, since no record gives its columns their types; with --description, \
             every run writes a file",
            path.display()
        ));
    }
    Ok(())
}

/// Notes the columns for what does not decode, and `--fields` that no record has.
fn note_columns(presenter: &Presenter<'_>, batches: &RecordBatches, mut fields: Vec<Field>) {
    let Some(description) = batches.description() else { return };
    for side in [Side::Key, Side::Value] {
        let Some((count, reason)) = batches.set_apart(side) else { continue };
        let count = words::count(count, &format!("{side} is"), &format!("{side}s are"));
        presenter.report.note(&format!(
            "{count} set apart in the column {side}_bytes, and {side}_error says why; the first: \
             {reason}"
        ));
    }
    fields.retain(|it| matches!(it, Field::Within(side, at) if !description.has_field(*side, at)));
    presenter.field_notes(&batches.summary()).note_missing_fields(&fields);
}
