//! `kseek get`: the latest records for some keys.

use std::io;
use std::path::Path;

use kseek::search::{Findings, IndexField, KeyFile, KeyLookup, Keys, escape};
use kseek::{Query, Record, Summary};

use super::outcome::Outcome;
use super::session::Session;
use crate::failure::{Failure, Result};
use crate::flags::Get;
use crate::print::{self, Printer};
use crate::report::Report;
use crate::request::Search;
use crate::text::words;

pub(super) fn run(flags: &Get, report: &mut Report) -> Result<Outcome> {
    if flags.order_by.is_some() && flags.limit != 1 {
        return Err(Failure::new("--order-by chooses one record for each key").hint("leave out -n"));
    }
    let search = Search::resolve(&flags.topic, &flags.search)?;
    let keys = read_keys(flags, &search)?;
    if keys.blank_cells() > 0 {
        let rows = words::count(keys.blank_cells() as u64, "row has", "rows have");
        report.note(&format!("{rows} nothing in that column, and so no key"));
    }
    if keys.is_empty() {
        return by_key_fields(flags, &search, report);
    }
    let mut session = Session::open_with(&flags.topic, &search, flags.context.counts(), report)?;
    session.indexable = Some(IndexField::Key);

    let lookup = KeyLookup::new(&search.request, &keys, search.narrow(Query::backward()));
    let (summary, findings) = look_up(flags, lookup, &mut session)?;
    let doubt = match findings.doubt() {
        Some(doubt) if flags.search.time.lenient => {
            session.report.note(&doubt.to_string());
            None
        }
        doubt => doubt.cloned().map(Failure::from),
    };

    let absent = findings.absent().count();
    if let Some(key) = findings.absent().next() {
        session.doubt_miss_of_key(key.typed(), &summary);
    }
    if flags.absent {
        match flags.search.output.count {
            // No key may be called absent that could be there.
            _ if doubt.is_some() || !session.report.is_certain() => Ok(()),
            true => print::count(absent),
            false => print::absent::print(findings.absent(), &search),
        }?;
        session.note_caveats(&summary);
    } else {
        session.conclude(&summary)?;
    }
    if let Some(doubt) = doubt {
        return Err(doubt);
    }
    explain(&mut session, &summary, &findings);
    if absent == findings.asked()
        && flags.keys_from.is_some()
        && flags.column.is_none()
        && findings.may_be_rows()
    {
        session.report.note("each line was taken whole; for CSV or TSV, add --column NAME");
    }
    if flags.keys_from.is_none() {
        note_stray_characters(&session, &findings);
    }
    Ok(match (absent == 0, findings.any_deleted()) {
        (false, _) => Outcome::NotFound,
        (true, true) => Outcome::Deleted,
        (true, false) => Outcome::Done,
    })
}

fn read_keys(flags: &Get, search: &Search<'_>) -> Result<Keys> {
    let charset = flags.search.decoding.charset;
    let mut file = match &flags.keys_from {
        Some(path) if path == Path::new("-") => Some(KeyFile::read(io::stdin(), "stdin", charset)?),
        Some(path) => Some(KeyFile::open(path, charset)?),
        None => None,
    };
    if let Some(heading) = &flags.column {
        file = file.map(|file| file.column(heading));
    }
    let typed = flags.keys.iter().chain(&flags.search.filters.key);
    let typed: Vec<&[u8]> = typed.map(|key| key.as_encoded_bytes()).collect();
    Ok(Keys::new(&typed, file, search.decoding())?)
}

/// Prints the records as they come, unless only the absent keys are wanted.
fn look_up<'a>(
    flags: &Get,
    lookup: KeyLookup<'a>,
    session: &mut Session<'_>,
) -> Result<(Summary, Findings<'a>)> {
    let mut lookup = match &flags.order_by {
        Some(field) => lookup.order_by(field.clone()),
        None if flags.search.per_partition => lookup.limit_per_partition(flags.limit),
        None => lookup.limit(flags.limit),
    };
    let print = |printer: &mut Printer, record: Record| {
        if flags.absent { Ok(()) } else { printer.print(record) }
    };
    // What became ready before an error is still right, so it is printed first.
    let mut first_summary = None;
    loop {
        let query = lookup.next_query();
        lookup.take_ready().try_for_each(|record| print(&mut session.printer, record))?;
        let Some(query) = query? else { break };
        let summary = session.scan(query, |printer, record| {
            let pushed = lookup.push(record);
            lookup.take_ready().try_for_each(|record| print(printer, record))?;
            Ok(pushed?)
        })?;
        first_summary.get_or_insert(summary);
    }
    let (rest, findings) = lookup.finish();
    rest.into_iter().try_for_each(|record| print(&mut session.printer, record))?;
    Ok((first_summary.expect("there is a key, and so a query"), findings))
}

/// `--key-where` stands in for a key of which only some fields are known.
fn by_key_fields(flags: &Get, search: &Search<'_>, report: &mut Report) -> Result<Outcome> {
    if flags.search.filters.key_where.is_empty() || flags.absent || flags.order_by.is_some() {
        return Err(Failure::new("no key to look up").hint(format!(
            "write kseek get {0} KEY, or --keys-from FILE; for the latest records of any key, \
             kseek tail {0}",
            flags.topic
        )));
    }
    let query = search.scan(Query::backward(), Some(flags.limit))?;
    let mut session = Session::open_with(&flags.topic, search, flags.context.counts(), report)?;
    let mut outcome = None;
    let summary = session.scan(query, |printer, record| {
        outcome.get_or_insert(if record.is_tombstone() { Outcome::Deleted } else { Outcome::Done });
        printer.print(record)
    })?;
    session.answer(&summary)?;
    Ok(outcome.unwrap_or(Outcome::NotFound))
}

fn explain(session: &mut Session<'_>, summary: &Summary, findings: &Findings<'_>) {
    if let Some(respelling) = findings.respelling() {
        session.report.note(respelling);
    }
    let (absent, asked) = (findings.absent().count(), findings.asked());
    let is_filtered = session.search.flags.filters.tell_versions_apart();
    if is_filtered && absent < asked {
        session.report.note(
            "this is the latest matching version; a newer one that fails the filters may exist",
        );
    }
    if absent == 0 {
        return;
    }
    let listed = words::list_as(findings.absent(), |key| escape::quoted(key.typed()));
    let subject = match asked {
        1 => format!("key {listed}"),
        _ => format!("{absent} of {asked} keys ({listed})"),
    };
    let finding = if is_filtered {
        format!("no matching version of {subject} found")
    } else {
        format!("{subject} not found")
    };
    // Where some keys were found, the others are typed in the right form too.
    session.explain_miss(&finding, summary, absent == asked);
}

/// A key on the command line is taken just as it is typed.
fn note_stray_characters(session: &Session<'_>, findings: &Findings<'_>) {
    let is_verbatim = session.search.decoding().takes_keys_verbatim();
    if let Some(key) = findings.absent().find(|key| is_verbatim && looks_like_a_row(key.typed())) {
        let key = escape::quoted(key.typed());
        session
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
