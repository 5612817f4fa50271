//! `kseek diff`: the records that one of two topics lacks, or has more of.

use kseek::{Filter, Query};

use super::Outcome;
use crate::failure::{Failure, Result};
use crate::flags::{Diff, SourceFlags};
use crate::interrupt;
use crate::print::{Label, Labels, Printer};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::Search;
use crate::request::decoding::NeedsFields;
use crate::source::{self, Topic};
use crate::text::words;

pub(super) fn run(flags: &Diff, report: &mut Report) -> Result<Outcome> {
    let [(a_source, a), (b_source, b)] = flags.sides()?;
    let resolve =
        |source: &SourceFlags| Search::resolve_at(&flags.search, source, NeedsFields::default());
    let searches = [resolve(&a_source)?, resolve(&b_source)?];
    interrupt::exit_on_closed_pipe();
    let (a, a_query) = open(a, &searches[0], flags, report)?;
    let (b, b_query) = open(b, &searches[1], flags, report)?;

    let mut printer = Printer::new(&searches[0], false, Labels::Diff);
    let mut diff = a.diff(a_query, &b, b_query);
    let progress = report.progress_of(diff.monitors().into());
    // By side: those that the other lacks, and those that it has fewer of.
    let mut counts = [[0; 2]; 2];
    let limit = flags.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX));
    for difference in diff.by_ref().take(limit) {
        let difference = difference?;
        let (is_in_first, is_repeat) = (difference.is_in_first(), difference.is_repeat());
        if !is_in_first && counts[1] == [0; 2] {
            printer.decode_as(&searches[1]);
        }
        counts[usize::from(!is_in_first)][usize::from(is_repeat)] += 1;
        printer.print_labelled(difference.record(), Label::Diff { is_in_first, is_repeat })?;
    }
    drop(progress);
    printer.finish()?;

    printer.notes().into_iter().flatten().for_each(|note| report.note(note));
    diff.summaries().iter().for_each(|summary| Caveats::default().note_all(report, summary));
    let is_cut = flags.limit == Some(printer.printed());
    report.note(&verdict(flags, diff.records(), counts, is_cut));
    Ok(if printer.printed() == 0 { Outcome::Done } else { Outcome::Different })
}

fn open(
    name: &str,
    search: &Search<'_>,
    flags: &Diff,
    report: &mut Report,
) -> Result<(Topic, Query)> {
    if source::names_several(name) {
        return Err(Failure::new(format!("'{name}' is not one topic"))
            .hint("compare them one pair at a time"));
    }
    let mut query = Query::forward();
    if flags.latest {
        // A copy that has compacted a tombstone away is still whole.
        query = query.latest_per_key().filter(Filter::custom(|record| !record.is_tombstone()));
    }
    let query = search.scan(query, None)?;
    let source = super::open(&search.config, report)?;
    let mut topics = source.topics(name)?;
    let query = super::group_range(&flags.search.range, &source, &topics, report)?.apply(query);
    Ok((topics.remove(0), query))
}

fn verdict(flags: &Diff, records: [u64; 2], counts: [[u64; 2]; 2], is_cut: bool) -> String {
    let count = |number| match flags.latest {
        true => words::count(number, "key", "keys"),
        false => words::count(number, "record", "records"),
    };
    if counts == [[0; 2]; 2] {
        return format!("the two are the same: {} each", count(records[0]));
    }
    let side = |(at, (letter, name)): (usize, (char, &String))| {
        let [only, extra] = counts[at];
        let whole = format!("{letter} is {name}, with {}", count(records[at]));
        if is_cut { whole } else { format!("{whole}: {only} only there, {extra} extra") }
    };
    Vec::from_iter([('A', &flags.a), ('B', &flags.b)].into_iter().enumerate().map(side)).join("; ")
}
