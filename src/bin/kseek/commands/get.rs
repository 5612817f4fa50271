//! `kseek get`: the latest records for some keys.

use kseek::{Query, Record, Summary};

use super::Outcome;
use super::session::Session;
use crate::decode::NeedsFields;
use crate::failure::{Failure, Result};
use crate::flags::Get;
use crate::flags::values::OrderField;
use crate::index::Indexable;
use crate::print::{self, Output, Printer, escape, json};
use crate::report::{Report, words};
use crate::search::keys::{Key, Keys};
use crate::search::{Search, order};

pub(super) fn run(flags: &Get, report: &mut Report) -> Result<Outcome> {
    if flags.order_by.is_some() && flags.limit != 1 {
        return Err(Failure::new("--order-by chooses one record for each key").hint("leave out -n"));
    }
    let value = matches!(flags.order_by, Some(OrderField::Value(_)));
    let search = Search::resolve_with(&flags.search, NeedsFields { key: false, value })?;
    let keys = Keys::gather(flags, &search.decoders.key)?;
    if keys.is_empty() {
        return by_key_fields(flags, &search, report);
    }
    let mut session = Session::open(&flags.topic, &search, report)?;
    session.indexable = Some(Indexable::Key);
    let mut answers = Answers::new(&keys, !flags.absent);

    let query = search.look_up(&keys);
    let summary = match &flags.order_by {
        Some(field) => in_order_of(field, query, &mut session, &mut answers)?,
        None => {
            let limit = if flags.search.per_partition {
                Query::limit_per_key_in_partition
            } else {
                Query::limit_per_key
            };
            session
                .scan(limit(query, flags.limit), |printer, record| answers.take(printer, record))?
        }
    };
    let absent = answers.absent().count();
    if absent == keys.len() {
        session.refuse_misread_filter(&summary)?;
    }
    if flags.absent {
        print_absent(&answers, &search)?;
        session.note_caveats(&summary);
    } else {
        session.conclude(&summary)?;
    }
    explain(&mut session, &summary, &answers);
    Ok(match (absent == 0, answers.any_deleted) {
        (false, _) => Outcome::NotFound,
        (true, true) => Outcome::Deleted,
        (true, false) => Outcome::Done,
    })
}

/// A key that has a schema cannot be typed, so `--key-where` stands in for it.
fn by_key_fields(flags: &Get, search: &Search<'_>, report: &mut Report) -> Result<Outcome> {
    if flags.search.filters.key_where.is_empty() || flags.absent || flags.order_by.is_some() {
        return Err(Failure::new("no key to look up").hint(format!(
            "write kseek get {0} KEY, or --keys-from FILE; for the latest records of any key, \
             kseek tail {0}",
            flags.topic
        )));
    }
    let query = search.scan(Query::backward(), Some(flags.limit))?;
    let mut session = Session::open(&flags.topic, search, report)?;
    let mut outcome = None;
    let summary = session.scan(query, |printer, record| {
        outcome.get_or_insert(if record.is_tombstone() { Outcome::Deleted } else { Outcome::Done });
        printer.print(record)
    })?;
    session.answer(&summary)?;
    Ok(outcome.unwrap_or(Outcome::NotFound))
}

fn in_order_of(
    field: &OrderField,
    query: Query,
    session: &mut Session<'_>,
    answers: &mut Answers<'_>,
) -> Result<Summary> {
    let values = &session.search.decoders.value;
    let mut choose = |printer: &mut Printer, of_key: &mut Vec<Record>| -> Result<()> {
        of_key.sort_by(|a, b| a.topic().cmp(b.topic()));
        for of_topic in of_key.chunk_by(|a, b| a.topic() == b.topic()) {
            answers.take(printer, order::latest(of_topic, field, values)?.clone())?;
        }
        of_key.clear();
        Ok(())
    };
    let mut of_key: Vec<Record> = Vec::new();
    let summary = session.scan(query.limit_per_key_in_partition(1), |printer, record| {
        if of_key.last().is_some_and(|last| last.key() != record.key()) {
            choose(printer, &mut of_key)?;
        }
        of_key.push(record);
        Ok(())
    })?;
    choose(&mut session.printer, &mut of_key)?;
    Ok(summary)
}

/// Keeps score as records come: key by key in the order asked, and newest first.
struct Answers<'a> {
    keys: &'a Keys,
    prints: bool,
    found: Vec<bool>,
    current: usize,
    /// The current key's latest record in each topic so far.
    latest: Vec<Record>,
    any_deleted: bool,
}

impl<'a> Answers<'a> {
    fn new(keys: &'a Keys, prints: bool) -> Self {
        Self {
            keys,
            prints,
            found: vec![false; keys.len()],
            current: 0,
            latest: Vec::new(),
            any_deleted: false,
        }
    }

    fn take(&mut self, printer: &mut Printer, record: Record) -> Result<()> {
        while record.key() != Some(self.keys.get(self.current).stored) {
            self.current += 1;
            self.latest.clear();
        }
        self.found[self.current] = true;
        if self.prints {
            printer.print(record.clone())?;
        }
        if self.latest.iter().all(|latest| latest.topic() != record.topic()) {
            self.any_deleted |= record.is_tombstone();
            self.latest.push(record);
        }
        Ok(())
    }

    fn absent(&self) -> impl Iterator<Item = Key<'a>> {
        self.keys.iter().zip(&self.found).filter_map(|(key, found)| (!found).then_some(key))
    }
}

/// Keys are printed as they were typed, so that the list can be given to `--keys-from`.
fn print_absent(answers: &Answers<'_>, search: &Search<'_>) -> Result<()> {
    if search.flags.output.count {
        return print::count(answers.absent().count());
    }
    let (mut output, mut scratch) = (Output::raw(), Vec::new());
    for key in answers.absent() {
        if search.flags.report.json {
            let decoded = search.decoders.key.spell(key.stored, &mut scratch);
            output.record(|out| json::key(out, &decoded))?;
        } else {
            output.record(|out| {
                escape::controls(out, key.typed);
                out.push(b'\n');
            })?;
        }
    }
    output.flush()
}

fn explain(session: &mut Session<'_>, summary: &Summary, answers: &Answers<'_>) {
    let (absent, asked) = (answers.absent().count(), answers.keys.len());
    let is_filtered = session.search.flags.filters.tell_versions_apart();
    if is_filtered && absent < asked {
        session.report.note(
            "this is the latest matching version; a newer one that fails the filters may exist",
        );
    }
    if absent == 0 {
        return;
    }
    let listed = words::list_as(answers.absent(), |key| escape::quoted(key.typed));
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

    if let Some(key) =
        answers.absent().find(|key| key.typed == key.stored && looks_like_a_row(key.typed))
    {
        let key = escape::quoted(key.typed);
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
