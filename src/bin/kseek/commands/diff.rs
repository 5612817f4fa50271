//! `kseek diff`: the records that one of two topics lacks, or has more of.

use kseek::blocking::Topic;
use kseek::search::{Source, TopicPattern};
use kseek::{Filter, Query, blocking};

use super::missing::Sample;
use super::open;
use super::outcome::Outcome;
use crate::failure::{Failure, Result};
use crate::flags::{Diff, SourceFlags};
use crate::print::{Label, Labels, Printer};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::Search;
use crate::text::words;

struct Side<'a> {
    search: &'a Search<'a>,
    source: Source,
    /// Just one.
    topics: Vec<Topic>,
    query: Query,
}

/// The other side lacks the record, has fewer of it, or may yet get it.
const KINDS: [&str; 3] = ["only", "extra", "pending"];

/// By side and kind.
type Counts = [[u64; KINDS.len()]; 2];

pub(super) fn run(flags: &Diff, report: &mut Report) -> Result<Outcome> {
    let [(a_source, a), (b_source, b)] = flags.sides()?;
    // The sides share one set of options, so that a typed login goes to one registry only.
    let options = flags.search.decoding_options();
    let resolve = |topic, source: &SourceFlags| {
        Search::resolve_at(topic, &flags.search, source, options.clone(), &[], None)
    };
    let searches = [resolve(a, &a_source)?, resolve(b, &b_source)?];
    let sides =
        [Side::open(a, &searches[0], flags, report)?, Side::open(b, &searches[1], flags, report)?];
    let [a, b] = &sides;
    let [a_query, b_query] = [(a, b), (b, a)].map(|(side, other)| {
        let decoders = side.search.decoding().for_comparison(other.search.decoding());
        side.query.clone().compare_decoded(&decoders)
    });
    let mut diff = a.topics[0].diff(a_query, &b.topics[0], b_query);
    for name in &flags.ignore_header {
        diff = diff.ignore_header(name);
    }
    if let Some(max_lag) = flags.max_lag {
        diff = diff.max_lag(max_lag);
    }

    let mut printer = Printer::new(a.search, false, Labels::Diff);
    let counts = match print(&mut diff, &mut printer, b.search, flags, report) {
        // The exit code is the verdict, whether or not anyone reads on.
        Err(Failure::ClosedPipe) => return Ok(diff.check().map(|()| Outcome::Different)?),
        counts => counts?,
    };
    report.unless_uncertain(diff.check())?;
    let summaries = diff.summaries();
    report.count_coverage(&summaries);
    if diff.records() == [0; 2] {
        Sample::new(a.search, &a.source, &a.topics).explain_filters(&summaries[0], report);
    }
    printer.finish().or_else(|it| if let Failure::ClosedPipe = it { Ok(()) } else { Err(it) })?;

    printer.notes().into_iter().flatten().for_each(|note| report.note(note));
    if let Some(message) = printer.null_field() {
        report.undecoded_fields(message, flags.search.time.lenient);
    }
    summaries.iter().for_each(|summary| Caveats::default().note_all(report, summary));
    if report.is_certain() || printer.printed() > 0 {
        report.note(&verdict(flags, diff.records(), counts));
    }
    Ok(if printer.printed() == 0 { Outcome::Done } else { Outcome::Different })
}

impl<'a> Side<'a> {
    fn open(name: &str, search: &'a Search<'a>, flags: &Diff, report: &mut Report) -> Result<Self> {
        if TopicPattern::names_several(name) {
            return Err(Failure::new(format!("'{name}' is not one topic"))
                .hint("compare them one pair at a time"));
        }
        let mut query = Query::forward();
        if flags.latest {
            // A copy that has compacted a tombstone away is still whole.
            query = query.latest_per_key().filter(Filter::custom(|record| !record.is_tombstone()));
        }
        let query = search.scan(query, None)?;
        let source = open::source(&search.settings, report)?;
        let topics = source.topics(name)?;
        let query = open::group_range(&flags.search.range, &source, &topics, report)?.apply(query);
        Ok(Self { search, source, topics, query })
    }
}

fn print(
    diff: &mut blocking::Diff,
    printer: &mut Printer,
    second: &Search<'_>,
    flags: &Diff,
    report: &mut Report,
) -> Result<Counts> {
    let _progress = report.progress_of(diff.monitors().into(), second.shortcut());
    let mut counts = Counts::default();
    let limit = flags.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    for difference in diff.take(limit) {
        let Some(difference) = report.unless_uncertain(difference)? else { continue };
        let is_in_first = difference.is_in_first();
        if !is_in_first && counts[1] == [0; KINDS.len()] {
            printer.decode_as(second);
        }
        let kind = if difference.is_pending() { 2 } else { usize::from(difference.is_repeat()) };
        counts[usize::from(!is_in_first)][kind] += 1;
        let label = Label::Diff { is_in_first, difference: KINDS[kind] };
        printer.print_labelled(difference.record(), label)?;
    }
    Ok(counts)
}

fn verdict(flags: &Diff, records: [u64; 2], counts: Counts) -> String {
    let count = |number| match flags.latest {
        true => words::count(number, "key", "keys"),
        false => words::count(number, "record", "records"),
    };
    let side = |at: usize| {
        let (letter, name) = (['A', 'B'][at], [&flags.a, &flags.b][at]);
        let whole = format!("{letter} is {name}, with {}", count(records[at]));
        match counts[at] {
            _ if flags.limit == Some(counts.as_flattened().iter().sum()) => whole,
            [only, extra, 0] => format!("{whole}: {only} only there, {extra} extra"),
            [only, extra, pending] => {
                format!("{whole}: {only} only there, {extra} extra, {pending} pending")
            }
        }
    };
    match records {
        [0, 0] => "there is nothing to compare on either side".into(),
        _ if counts != Counts::default() => format!("{}; {}", side(0), side(1)),
        [a, b] if a == b => format!("the two are the same: {} each", count(a)),
        [a, b] => format!(
            "the two are the same, but for what was written or deleted meanwhile: A had {}, and B {b}",
            count(a)
        ),
    }
}
