//! `kseek diff`: the records that one of two topics lacks, or has more of.

use kseek::{Filter, Query, Summary, blocking};

use super::Outcome;
use super::sample::Sampler;
use crate::failure::{Failure, Result};
use crate::flags::{Diff, SourceFlags};
use crate::print::{Label, Labels, Printer};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::Search;
use crate::request::decoding::NeedsFields;
use crate::source::{self, Source, Topic};
use crate::text::words;

struct Side<'a> {
    search: &'a Search<'a>,
    source: Source,
    /// Just one.
    topics: Vec<Topic>,
    query: Query,
}

/// By side: the records that the other lacks, and those that it has fewer of.
type Counts = [[u64; 2]; 2];

pub(super) fn run(flags: &Diff, report: &mut Report) -> Result<Outcome> {
    let [(a_source, a), (b_source, b)] = flags.sides()?;
    let resolve =
        |source: &SourceFlags| Search::resolve_at(&flags.search, source, NeedsFields::default());
    let searches = [resolve(&a_source)?, resolve(&b_source)?];
    let sides =
        [Side::open(a, &searches[0], flags, report)?, Side::open(b, &searches[1], flags, report)?];
    let [a, b] = &sides;
    let mut diff = a.topics[0].diff(a.query.clone(), &b.topics[0], b.query.clone());

    let mut printer = Printer::new(a.search, false, Labels::Diff);
    let counts = match print(&mut diff, &mut printer, b.search, flags, report) {
        // The exit code is the verdict, whether or not anyone reads on.
        Err(Failure::ClosedPipe) => return Ok(Outcome::Different),
        counts => counts?,
    };
    let summaries = diff.summaries();
    report.count_coverage(&summaries);
    if diff.records() == [0; 2] {
        for (Side { search, source, topics, .. }, summary) in sides.iter().zip(&summaries) {
            Sampler { search, source, topics }.refuse_misread_filter(summary)?;
        }
    }
    printer.finish().or_else(|it| if let Failure::ClosedPipe = it { Ok(()) } else { Err(it) })?;

    printer.notes().into_iter().flatten().for_each(|note| report.note(note));
    summaries.iter().for_each(|summary| Caveats::default().note_all(report, summary));
    if flags.search.time.strict && summaries.iter().map(Summary::null_keys).sum::<u64>() > 0 {
        return Err(Failure::new("records with a null key were not compared")
            .hint("drop --latest, or --strict"));
    }
    report.note(&verdict(flags, diff.records(), counts));
    Ok(if printer.printed() == 0 { Outcome::Done } else { Outcome::Different })
}

impl<'a> Side<'a> {
    fn open(name: &str, search: &'a Search<'a>, flags: &Diff, report: &mut Report) -> Result<Self> {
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
        let topics = source.topics(name)?;
        let query = super::group_range(&flags.search.range, &source, &topics, report)?.apply(query);
        Ok(Self { search, source, topics, query })
    }
}

fn print(
    diff: &mut blocking::Diff,
    printer: &mut Printer,
    second: &Search<'_>,
    flags: &Diff,
    report: &Report,
) -> Result<Counts> {
    let (_progress, mut counts) = (report.progress_of(diff.monitors().into()), Counts::default());
    let limit = flags.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    for difference in diff.take(limit) {
        let difference = difference?;
        let (is_in_first, is_repeat) = (difference.is_in_first(), difference.is_repeat());
        if !is_in_first && counts[1] == [0; 2] {
            printer.decode_as(second);
        }
        counts[usize::from(!is_in_first)][usize::from(is_repeat)] += 1;
        printer.print_labelled(difference.record(), Label::Diff { is_in_first, is_repeat })?;
    }
    Ok(counts)
}

fn verdict(flags: &Diff, records: [u64; 2], counts: Counts) -> String {
    let count = |number| match flags.latest {
        true => words::count(number, "key", "keys"),
        false => words::count(number, "record", "records"),
    };
    let side = |at: usize| {
        let (letter, name, [only, extra]) = (['A', 'B'][at], [&flags.a, &flags.b][at], counts[at]);
        let whole = format!("{letter} is {name}, with {}", count(records[at]));
        let is_cut = flags.limit == Some(counts.as_flattened().iter().sum());
        if is_cut { whole } else { format!("{whole}: {only} only there, {extra} extra") }
    };
    match (records, counts) {
        ([0, 0], _) => "there is nothing to compare on either side".into(),
        (_, [[0, 0], [0, 0]]) => format!("the two are the same: {} each", count(records[0])),
        _ => format!("{}; {}", side(0), side(1)),
    }
}
