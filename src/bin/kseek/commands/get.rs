//! `kseek get`: the latest records for some keys.

use std::cmp::Reverse;

use indexmap::IndexMap;
use kseek::decode::{Decoder, Side};
use kseek::{Query, Record, Summary};

use super::Outcome;
use super::session::Session;
use crate::failure::{Failure, Result};
use crate::flags::values::OrderField;
use crate::flags::{Get, Indexable};
use crate::print::{self, Printer};
use crate::report::Report;
use crate::request::keys::{Findings, Keys, Tally};
use crate::request::{Search, order};
use crate::text::{escape, words};

pub(super) fn run(flags: &Get, report: &mut Report) -> Result<Outcome> {
    if flags.order_by.is_some() && flags.limit != 1 {
        return Err(Failure::new("--order-by chooses one record for each key").hint("leave out -n"));
    }
    let search = Search::resolve(&flags.topic, &flags.search)?;
    let keys = Keys::gather(flags, &search.decoding)?;
    if keys.blank_cells > 0 {
        let rows = words::count(keys.blank_cells as u64, "row has", "rows have");
        report.note(&format!("{rows} nothing in that column, and so no key"));
    }
    if keys.is_empty() {
        return by_key_fields(flags, &search, report);
    }
    let mut session = Session::open_with(&flags.topic, &search, flags.context.counts(), report)?;
    session.indexable = Some(Indexable::Key);
    let mut answers = Answers::new(&keys, search.decoding.decoder(Side::Key), !flags.absent);

    let query = search.look_up(keys.iter().map(|key| key.name));
    let summary = look_up(flags, query, &mut session, &mut answers)?;
    if let Some(query) = answers.second_look_up(&search) {
        look_up(flags, query, &mut session, &mut answers)?;
    }
    let Answers { tally, mut output, .. } = answers;
    let mut findings = tally.finish(&mut output.keeper(&mut session.printer))?;
    let doubt = match findings.doubt.take() {
        Some(Failure::Error { message, .. }) if flags.search.time.lenient => {
            session.report.note(&message);
            None
        }
        doubt => doubt,
    };

    let absent = findings.absent().count();
    if absent == findings.asked {
        session.sampler.refuse_misread_filter(&summary)?;
    }
    if let Some(key) = findings.absent().next() {
        session.doubt_miss_of_key(key.typed, &summary);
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
    if absent == findings.asked
        && flags.keys_from.is_some()
        && flags.column.is_none()
        && findings.may_be_rows()
    {
        session.report.note("each line was taken whole; for CSV or TSV, add --column NAME");
    }
    if flags.keys_from.is_none() {
        note_stray_characters(&session, &findings);
    }
    Ok(match (absent == 0, output.any_deleted) {
        (false, _) => Outcome::NotFound,
        (true, true) => Outcome::Deleted,
        (true, false) => Outcome::Done,
    })
}

fn look_up(
    flags: &Get,
    query: Query,
    session: &mut Session<'_>,
    answers: &mut Answers<'_>,
) -> Result<Summary> {
    let query = match &flags.order_by {
        Some(field) => return in_order_of(field, query, session, answers),
        None if flags.search.per_partition => query.limit_per_key_in_partition(flags.limit),
        None => query.limit_per_key(flags.limit),
    };
    session.scan(query, |printer, record| match answers.mark(&record)? {
        Some(place) => answers.give(printer, place, record),
        None => Ok(()),
    })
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

fn in_order_of(
    field: &OrderField,
    query: Query,
    session: &mut Session<'_>,
    answers: &mut Answers<'_>,
) -> Result<Summary> {
    let decoders = &session.search.decoding.decoders;
    let window = |it: &Record| {
        decoders.side(Side::Key).window(&it.view()).map(|it| Reverse((it.start(), it.end())))
    };
    let choose = |printer: &mut Printer, answers: &mut Answers<'_>, place, of_key: &mut Vec<_>| {
        let order = |a: &Record, b: &Record| (a.topic(), window(a)).cmp(&(b.topic(), window(b)));
        of_key.sort_by(order);
        for rivals in of_key.chunk_by(|a, b| order(a, b).is_eq()) {
            answers.give(printer, place, order::latest(rivals, field, decoders)?.clone())?;
        }
        of_key.clear();
        Ok::<_, Failure>(())
    };
    let (mut of_key, mut current) = (Vec::new(), 0);
    let summary = session.scan(query.limit_per_key_in_partition(1), |printer, record| {
        let Some(place) = answers.mark(&record)? else { return Ok(()) };
        if place != current {
            choose(printer, answers, current, &mut of_key)?;
            current = place;
        }
        of_key.push(record);
        Ok(())
    })?;
    choose(&mut session.printer, answers, current, &mut of_key)?;
    Ok(summary)
}

/// Keeps score as records come: key by key in the order asked, and newest first.
struct Answers<'a> {
    keys: &'a Keys,
    decoder: &'a Decoder,
    tally: Tally<'a>,
    output: Output,
    /// The place of the last record's key.
    current: usize,
    /// The keys that wait for a second look-up, by the name that it seeks, with their places.
    ///
    /// A key that is typed as one version of its schema shows it may have later records under
    /// another. Only its first name finds them all. The keys after it wait too, to stay in order.
    waiting: IndexMap<Vec<u8>, usize>,
    is_second_look_up: bool,
}

/// What becomes of the records that are part of the answer.
#[derive(Default)]
struct Output {
    prints: bool,
    /// The place of the last record's key.
    current: usize,
    /// That key's latest record in each topic so far.
    latest: Vec<Record>,
    any_deleted: bool,
}

impl<'a> Answers<'a> {
    fn new(keys: &'a Keys, decoder: &'a Decoder, prints: bool) -> Self {
        let output = Output { prints, ..Output::default() };
        let (tally, waiting) = (Tally::new(keys), IndexMap::new());
        Self { keys, decoder, tally, output, current: 0, waiting, is_second_look_up: false }
    }

    fn second_look_up(&mut self, search: &Search<'_>) -> Option<Query> {
        self.is_second_look_up = !self.waiting.is_empty();
        self.is_second_look_up.then(|| search.look_up(self.waiting.keys().map(Vec::as_slice)))
    }

    /// Marks the record's key as found, and gives its place unless it is to wait.
    fn mark(&mut self, record: &Record) -> Result<Option<usize>> {
        if !self.decoder.matches_decoded() {
            return self.mark_spellings(record).map(Some);
        }
        if self.is_second_look_up {
            let mut place = None;
            self.decoder.key_names(&record.view(), |name| {
                place = place.or_else(|| self.waiting.get(name).copied());
            })?;
            return Ok(place);
        }
        let place = self.mark_spellings(record)?;
        let asked = self.keys.get(place).name;
        let first_name = self.decoder.first_key_name(&record.view())?;
        let name = first_name.as_deref().unwrap_or(asked);
        if name == asked && self.waiting.is_empty() {
            return Ok(Some(place));
        }
        self.waiting.entry(name.into()).or_insert(place);
        Ok(None)
    }

    /// Marks the record's key as found, in each spelling that was asked for, and gives one's place.
    fn mark_spellings(&mut self, record: &Record) -> Result<usize> {
        let (keys, tally, mut best) = (self.keys, &mut self.tally, None);
        let mut mark = |place: usize| {
            tally.mark_found(place);
            if best.is_none_or(|best| tally.rank(place) < tally.rank(best)) {
                best = Some(place);
            }
        };
        if self.decoder.matches_decoded() {
            self.decoder.key_names(&record.view(), |name| {
                keys.place_of(name).into_iter().for_each(&mut mark)
            })?;
        } else {
            let is_its = |&place: &usize| record.key() == Some(keys.get(place).name);
            (self.current..keys.len()).find(is_its).into_iter().for_each(mark);
        }
        self.current = best.expect("only these keys were looked up");
        Ok(self.current)
    }

    fn give(&mut self, printer: &mut Printer, place: usize, record: Record) -> Result<()> {
        self.tally.take(place, record, &mut self.output.keeper(printer))
    }
}

impl Output {
    /// Takes each record with the place of its key.
    fn keeper(&mut self, printer: &mut Printer) -> impl FnMut(usize, Record) -> Result<()> {
        move |place, record| {
            if std::mem::replace(&mut self.current, place) != place {
                self.latest.clear();
            }
            if self.prints {
                printer.print(record.clone())?;
            }
            if self.latest.iter().all(|latest| latest.topic() != record.topic()) {
                self.any_deleted |= record.is_tombstone();
                self.latest.push(record);
            }
            Ok(())
        }
    }
}

fn explain(session: &mut Session<'_>, summary: &Summary, findings: &Findings<'_>) {
    if let Some(respelling) = &findings.respelling {
        session.report.note(respelling);
    }
    let (absent, asked) = (findings.absent().count(), findings.asked);
    let is_filtered = session.search.flags.filters.tell_versions_apart();
    if is_filtered && absent < asked {
        session.report.note(
            "this is the latest matching version; a newer one that fails the filters may exist",
        );
    }
    if absent == 0 {
        return;
    }
    let listed = words::list_as(findings.absent(), |key| escape::quoted(key.typed));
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
    let is_verbatim = session.search.decoding.takes_keys_verbatim();
    if let Some(key) = findings.absent().find(|key| is_verbatim && looks_like_a_row(key.typed)) {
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
