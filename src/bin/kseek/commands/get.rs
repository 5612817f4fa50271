//! `kseek get`: the latest records for some keys.
//!
//! A typed key is a key as the user wrote it. `report.note` prints a remark on stderr. An answer
//! that may lack records is not certain: it is still printed, and `report.defer` keeps its error
//! until the command ends.

use std::io;
use std::path::Path;

use kseek::search::{IndexField, KeyFile, KeyReport, SearchBuilder, Uncertainty, escape};
use kseek::{Query, Record, Summary};

use super::outcome::Outcome;
use super::presenter::Presenter;
use crate::failure::{Failure, Result};
use crate::flags::Get;
use crate::print::{self, History};
use crate::report::Report;
use crate::request::Request;
use crate::text::words;

pub(super) fn run(flags: &Get, report: &mut Report) -> Result<Outcome> {
    if flags.order_by.is_some() && flags.limit != 1 {
        return Err(Failure::new("--order-by chooses one record for each key").hint("leave out -n"));
    }
    let request = Request::new(&flags.topic, &flags.search, &[])?;
    let typed = flags.keys.iter().chain(&flags.search.filters.key);
    let typed: Vec<&[u8]> = typed.map(|key| key.as_encoded_bytes()).collect();
    let file = read_key_file(flags)?;
    if typed.is_empty() && file.is_none() {
        return get_by_key_fields(flags, &request, report);
    }
    let builder = builder(flags, &request)?;
    let context = flags.context.size();
    let mut presenter = Presenter::open(&request, builder, context, report)?;
    presenter.useful_index = Some(IndexField::Key);
    presenter.printer.show_versions(&flags.search, history(flags));

    let mut lookup = match file {
        Some(file) => presenter.search.get_with_file(typed, file)?,
        None => presenter.search.get(typed)?,
    };
    if lookup.blank_cells() > 0 {
        let rows = words::count(lookup.blank_cells() as u64, "row has", "rows have");
        presenter.report.note(&format!("{rows} an empty cell in that column, and will be skipped"));
    }
    if !flags.absent {
        presenter.print_records(&mut lookup, |it| it.is_ready(), context, |_| {})?;
    }
    let answer = lookup.finish()?;
    if let Some(warning) = answer.warning() {
        presenter.report.note(&warning.to_string());
    }
    let summary = answer.summary().clone();
    let (keys, uncertainty) = answer.into_parts();
    // Every other kind of uncertainty is about a line of the key file.
    let is_file_at_fault = uncertainty.as_ref().is_some_and(|it| {
        !matches!(it.uncertainty(), Some(Uncertainty::Scan | Uncertainty::BinaryKeys))
    });
    presenter.report.defer(uncertainty);

    if flags.absent {
        print_absent_keys(&presenter, &keys)?;
        presenter.note_limits_of_answer(&summary);
    } else {
        presenter.conclude(&summary)?;
    }
    // The error about the file says all that there is to say about its missing keys.
    if !is_file_at_fault {
        explain(flags, &presenter, &summary, &keys);
        note_how_keys_were_read(flags, &presenter, &keys);
    }
    Ok(if keys.absent().next().is_some() {
        Outcome::NotFound
    } else if keys.any_deleted() {
        Outcome::Deleted
    } else {
        Outcome::Done
    })
}

fn builder<'a>(flags: &Get, request: &'a Request<'_>) -> Result<SearchBuilder<'a>> {
    let mut builder = request.builder(Query::backward(), Some(flags.limit))?;
    if let Some(field) = &flags.order_by {
        builder = builder.order_by(field.clone());
    }
    if let Some(limit) = flags.wait {
        builder = builder.wait(limit);
    }
    Ok(builder)
}

fn history(flags: &Get) -> History {
    if flags.limit > 1 { History::NewestFirst } else { History::LatestOnly }
}

fn read_key_file(flags: &Get) -> Result<Option<KeyFile>> {
    let Some(path) = &flags.keys_from else { return Ok(None) };
    let charset = flags.search.decoding.charset;
    let mut file = if path == Path::new("-") {
        KeyFile::read(io::stdin(), "stdin", charset)?
    } else {
        KeyFile::open(path, charset)?
    };
    if let Some(heading) = &flags.column {
        file = file.column(heading);
    }
    Ok(Some(file))
}

/// Prints nothing if the answer is not certain, since a key that may be there is not absent.
fn print_absent_keys(presenter: &Presenter<'_>, keys: &KeyReport) -> Result<()> {
    let flags = presenter.request.flags;
    if !presenter.report.is_certain() {
        Ok(())
    } else if flags.output.count {
        print::count(keys.absent().count())
    } else {
        print::absent::print(keys.absent(), flags, presenter.search.decoding())
    }
}

/// Finds a key of which only some fields are known, by `--key-where`.
fn get_by_key_fields(flags: &Get, request: &Request<'_>, report: &mut Report) -> Result<Outcome> {
    // `--absent` and `--order-by` need whole keys.
    if flags.search.filters.key_where.is_empty() || flags.absent || flags.order_by.is_some() {
        return Err(Failure::new("no key to look up").hint(format!(
            "write kseek get {0} KEY, or --keys-from FILE; for the latest records of any key, \
             kseek tail {0}",
            flags.topic
        )));
    }
    let builder = builder(flags, request)?;
    let context = flags.context.size();
    let mut presenter = Presenter::open(request, builder, context, report)?;
    presenter.printer.show_versions(&flags.search, history(flags));
    let mut matches = presenter.search.read()?;
    let mut outcome = None;
    // The first record is the newest, and decides the exit code.
    let set_outcome = |record: &Record| {
        outcome.get_or_insert(if record.is_tombstone() { Outcome::Deleted } else { Outcome::Done });
    };
    presenter.print_records(&mut matches, |it| it.is_ready(), context, set_outcome)?;
    let summary = matches.summary();
    presenter.conclude(&summary)?;
    if outcome.is_none() {
        presenter.explain_no_record(&summary);
    }
    Ok(outcome.unwrap_or(Outcome::NotFound))
}

/// Notes which keys were not found, and what may be unexpected about those that were.
fn explain(flags: &Get, presenter: &Presenter<'_>, summary: &Summary, keys: &KeyReport) {
    if let Some(respelling) = keys.respelling() {
        presenter.report.note(respelling);
    }
    let absent = keys.absent().count();
    let asked = keys.asked();
    let is_filtered = presenter.request.flags.filters.depend_on_version();
    if is_filtered && absent < asked {
        presenter.report.note(
            "this is the latest matching version; a newer one that fails the filters may exist",
        );
    }
    if absent == 0 {
        return;
    }
    let listed = words::list_as(keys.absent(), |key| escape::quoted(key.typed()));
    let which_keys = match asked {
        1 => format!("key {listed}"),
        _ => format!("{absent} of {asked} keys ({listed})"),
    };
    let within = flags.wait.map(|limit| format!(" within {limit:?}")).unwrap_or_default();
    let finding = if is_filtered {
        format!("no matching version of {which_keys} found{within}")
    } else {
        format!("{which_keys} not found{within}")
    };
    // Examples of recent keys are shown only if no key was found. Otherwise the keys are evidently
    // written in the right form.
    presenter.explain_miss(&finding, summary, absent == asked);
}

/// Points out absent keys that look as if they were copied together with other text.
fn note_how_keys_were_read(flags: &Get, presenter: &Presenter<'_>, keys: &KeyReport) {
    if flags.keys_from.is_some() {
        // `may_be_rows` says that every absent key contains a CSV separator.
        if flags.column.is_none() && keys.absent().count() == keys.asked() && keys.may_be_rows() {
            presenter
                .report
                .note("each whole line was used as a key; for CSV or TSV, add --column NAME");
        }
    } else if presenter.search.decoding().takes_keys_verbatim()
        && let Some(key) = keys.absent().find(|key| looks_like_a_row(key.typed()))
    {
        let key = escape::quoted(key.typed());
        presenter
            .report
            .note(&format!("spaces, quotes and separators count as part of a key, as in {key}"));
    }
}

/// Whether a key may have been copied with its padding, its quotes or the columns beside it.
fn looks_like_a_row(key: &[u8]) -> bool {
    let key = String::from_utf8_lossy(key);
    let is_wrapped = key.trim().trim_matches(['"', '\'']) != key;
    is_wrapped || (key.contains([',', ';', '\t']) && !key.starts_with(['{', '[']))
}
