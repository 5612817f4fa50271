//! `kseek diff`: the records that one of two topics lacks, or has more of.
//!
//! A is the first topic on the command line, and B the second. Records go to stdout, and notes to
//! stderr.

use kseek::Query;
use kseek::search::{Differences, Search};

use super::field_notes::FieldNotes;
use super::outcome::Outcome;
use super::presenter::open_search;
use crate::failure::{Failure, Result};
use crate::flags::Diff;
use crate::print::{Label, Labels, Printer};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request::Request;
use crate::text::words;

/// The differences that were printed for one of the two topics.
#[derive(Clone, Copy, Default)]
struct DifferenceCounts {
    /// Records that the other topic lacks.
    only: u64,
    /// Further copies of records of which the other topic has fewer.
    extra: u64,
    /// Records that the other topic lacks, but may still be about to get.
    pending: u64,
}

impl DifferenceCounts {
    fn total(self) -> u64 {
        self.only + self.extra + self.pending
    }
}

pub(super) fn run(flags: &Diff, report: &mut Report) -> Result<Outcome> {
    let [(a_source, a_topic), (b_source, b_topic)] = flags.sides()?;
    // Both searches get clones of one set of options. Clones share a check that sends a Schema
    // Registry login from the command line to one registry only.
    let options = flags.search.decoding_options();
    let mut a_request =
        Request::with_source(a_topic, &flags.search, &[], &a_source, options.clone())?;
    let mut b_request = Request::with_source(b_topic, &flags.search, &[], &b_source, options)?;
    a_request.share_max_rate(&mut b_request);
    let a = open(&a_request, flags, report)?;
    let b = open(&b_request, flags, report)?;
    let mut diff = a.diff(&b)?;
    for name in &flags.ignore_header {
        diff = diff.ignore_header(name);
    }
    if let Some(max_lag) = flags.max_lag {
        diff = diff.max_lag(max_lag);
    }

    let mut printer = Printer::new(&flags.search, a.decoding(), false, Labels::Diff);
    let progress = report.progress_of(diff.monitors().into(), b_request.progress_advice());
    let counts = match print(&mut diff, &mut printer, &b, flags, report) {
        // The exit code must say that the topics differ, even if nobody reads the differences.
        Err(Failure::ClosedPipe) => return Ok(diff.check().map(|()| Outcome::Different)?),
        counts => counts?,
    };
    drop(progress);
    // An error that says that the comparison may be incomplete is kept until the command ends.
    report.defer_incomplete(diff.check())?;
    let summaries = diff.summaries();
    report.set_coverage(&summaries);
    // If no record of either topic passed the filters, a filter may name a field wrongly.
    if diff.records() == [0; 2] {
        FieldNotes { search: &a, summary: &summaries[0], report }
            .explain_filters(&flags.search.filters);
    }
    match printer.finish() {
        Ok(()) | Err(Failure::ClosedPipe) => {}
        Err(failure) => return Err(failure),
    }

    for note in printer.notes().into_iter().flatten() {
        report.note(note);
    }
    if let Some(message) = printer.null_field() {
        report.undecoded_fields(message, flags.search.time.lenient);
    }
    for summary in &summaries {
        DoubtNotes::default().note_all(report, summary);
    }
    // An uncertain comparison must not say that the topics are the same.
    if report.is_certain() || printer.printed() > 0 {
        report.note(&describe_result(flags, diff.records(), counts));
    }
    Ok(if printer.printed() == 0 { Outcome::Done } else { Outcome::Different })
}

fn open(request: &Request<'_>, flags: &Diff, report: &Report) -> Result<Search> {
    let mut builder = request.builder(Query::forward(), None)?;
    if flags.latest {
        // `table` keeps each key's latest record and leaves out deleted keys, so a copy whose
        // tombstones were compacted away is equal.
        builder = builder.table();
    }
    open_search(request, builder, report)
}

/// Prints the differences, and returns the counts for A and for B. All of A's come first, and B's
/// are decoded as `b` decodes them.
fn print(
    diff: &mut Differences,
    printer: &mut Printer,
    b: &Search,
    flags: &Diff,
    report: &mut Report,
) -> Result<[DifferenceCounts; 2]> {
    let mut a_counts = DifferenceCounts::default();
    let mut b_counts = DifferenceCounts::default();
    let limit = flags.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    for difference in diff.take(limit) {
        let Some(difference) = report.defer_incomplete(difference)? else { continue };
        let is_in_first = difference.is_in_first();
        if !is_in_first && b_counts.total() == 0 {
            printer.set_decoding(b.decoding());
        }
        let counts = if is_in_first { &mut a_counts } else { &mut b_counts };
        let kind = if difference.is_pending() {
            counts.pending += 1;
            "pending"
        } else if difference.is_repeat() {
            counts.extra += 1;
            "extra"
        } else {
            counts.only += 1;
            "only"
        };
        printer
            .print_labelled(difference.record(), Label::Diff { is_in_first, difference: kind })?;
    }
    Ok([a_counts, b_counts])
}

/// The closing note. `records` is how many records A and B have in the range that was compared.
fn describe_result(flags: &Diff, records: [u64; 2], counts: [DifferenceCounts; 2]) -> String {
    let count = |number| {
        if flags.latest {
            words::count(number, "key", "keys")
        } else {
            words::count(number, "record", "records")
        }
    };
    let differences = counts[0].total() + counts[1].total();
    let describe_side = |letter: char, name: &str, records: u64, counts: DifferenceCounts| {
        let mut text = format!("{letter} is {name}, with {}", count(records));
        // If `-n` ended the comparison, the counts are not the full ones.
        if flags.limit != Some(differences) {
            text += &format!(": {} only there, {} extra", counts.only, counts.extra);
            if counts.pending > 0 {
                text += &format!(", {} pending", counts.pending);
            }
        }
        text
    };
    match records {
        [0, 0] => "there is nothing to compare on either side".into(),
        [a, b] if differences > 0 => format!(
            "{}; {}",
            describe_side('A', &flags.a, a, counts[0]),
            describe_side('B', &flags.b, b, counts[1])
        ),
        [a, b] if a == b => format!("the two are the same: {} each", count(a)),
        [a, b] => format!(
            "the two are the same, except for records written or deleted during the comparison: A had {}, and B {b}",
            count(a)
        ),
    }
}
