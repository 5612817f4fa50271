//! A search that has been opened: its source, its topics and its output.

use std::borrow::Cow;
use std::slice;
use std::task::Poll;
use std::time::{Duration, Instant};

use kseek::blocking::{Around, Topic};
use kseek::decode::{Field, Side};
use kseek::search::{IndexField, Source, TopicPattern};
use kseek::{DoubtKind, Query, Record, Reducer, Summary};

use super::missing::Sample;
use super::open;
use crate::failure::Result;
use crate::print::{Label, Labels, Printer};
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::Search;
use crate::request::groups::GroupRange;

/// How often a scan that follows is asked for its doubts, which can arise with no record.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// How many records to show before a centre, and after it.
#[derive(Clone, Copy)]
pub(super) struct Context(pub(super) [u64; 2]);

pub(super) struct Session<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) report: &'a mut Report,
    pub(super) source: Source,
    pub(super) topics: Vec<Topic>,
    pub(super) printer: Printer,
    pub(super) sample: Sample<'a>,
    /// The text that is sought in values.
    pub(super) patterns: Vec<Cow<'a, str>>,
    /// What an index would have to be on to serve the search.
    pub(super) indexable: Option<IndexField>,
    groups: GroupRange,
    /// What is to be shown of each match's neighbours.
    context: Option<Context>,
    caveats: Caveats,
    noted_undecodable: [bool; 2],
    noted_null_field: bool,
}

impl<'a> Session<'a> {
    pub(super) fn open(
        topic: &str,
        search: &'a Search<'a>,
        report: &'a mut Report,
    ) -> Result<Self> {
        Self::open_with(topic, search, None, report)
    }

    /// For a command that may show so many records before and after each match.
    pub(super) fn open_with(
        topic: &str,
        search: &'a Search<'a>,
        context: Option<[u64; 2]>,
        report: &'a mut Report,
    ) -> Result<Self> {
        let (source, flags) = (open::source(&search.settings, report)?, search.flags);
        let topics = source.topics(topic)?;
        let groups = open::group_range(&flags.range, &source, &topics, report)?;
        let labels = context.map_or(Labels::None, |_| Labels::Context);
        let printer = Printer::new(search, TopicPattern::names_several(topic), labels);
        let shows_values = match &flags.output.fields[..] {
            [] => !flags.output.count,
            fields => fields.iter().any(|it| it.field == Field::Whole(Side::Value)),
        };
        let is_raw =
            [Side::Key, Side::Value].map(|side| search.decoding().encoding(side)) == [None; 2];
        if is_raw && (shows_values || !flags.filters.key_where.is_empty()) {
            for name in topics.iter().map(Topic::name) {
                if matches!(name, "__consumer_offsets" | "__transaction_state") {
                    report.note(&format!(
                        "{name} is read as stored; --value-format internal decodes its keys and values"
                    ));
                }
            }
        }
        Ok(Self {
            search,
            report,
            sample: Sample::new(search, &source, &topics),
            source,
            topics,
            printer,
            patterns: flags.filters.patterns().collect(),
            indexable: flags.filters.index_field(),
            groups,
            context: context.map(Context),
            caveats: Caveats::default(),
            noted_undecodable: [false; 2],
            noted_null_field: false,
        })
    }

    /// Prints a query's records as they come.
    pub(super) fn print(&mut self, query: Query) -> Result<Summary> {
        self.scan(query, Printer::print)
    }

    /// Prints the records of a query that follows. There is no end to show progress towards.
    pub(super) fn follow(&mut self, query: Query) -> Result<()> {
        if self.search.flags.time.strict {
            self.report.check_certainty()?;
        }
        let mut scan = self.source.scan(&self.topics, self.groups.apply(query));
        let mut reviewed = Instant::now();
        loop {
            if !scan.is_ready() {
                self.pause()?;
                if reviewed.elapsed() >= REVIEW_INTERVAL {
                    self.review(&scan.summary());
                    reviewed = Instant::now();
                }
            }
            match scan.next_within(REVIEW_INTERVAL) {
                Poll::Ready(Some(record)) => {
                    if let Some(record) = self.report.unless_uncertain(record)? {
                        self.printer.print(record)?;
                    }
                }
                Poll::Ready(None) => break,
                Poll::Pending => {}
            }
        }
        self.pause()?;
        self.review(&scan.summary());
        Ok(())
    }

    /// Hands each of a query's records to `take`.
    pub(super) fn scan(
        &mut self,
        query: Query,
        mut take: impl FnMut(&mut Printer, Record) -> Result<()>,
    ) -> Result<Summary> {
        let mut scan = self.source.scan(&self.topics, self.groups.apply(query));
        let _progress = self.report.progress_of(vec![scan.monitor()], self.search.shortcut());
        let mut drain = || loop {
            if !scan.is_ready() {
                self.pause()?;
            }
            let Some(record) = scan.next() else { return Ok(()) };
            if let Some(record) = self.report.unless_uncertain(record)? {
                take(&mut self.printer, record)?;
            }
        };
        let drained = drain();
        let summary = scan.summary();
        self.report.count_coverage(slice::from_ref(&summary));
        drained.map(|()| summary)
    }

    /// Hands each of a fold's accumulators to `take`.
    pub(super) fn fold<A: 'static>(
        &mut self,
        query: Query,
        reducer: Reducer<A>,
        mut take: impl FnMut(A) -> Result<()>,
    ) -> Result<Summary> {
        let mut fold = self.source.fold(&self.topics, self.groups.apply(query), reducer);
        let _progress = self.report.progress_of(vec![fold.monitor()], self.search.shortcut());
        let drained = fold.try_for_each(|accumulator| {
            self.report.check_throttling();
            self.report.unless_uncertain(accumulator)?.map_or(Ok(()), &mut take)
        });
        let summary = fold.summary();
        self.report.count_coverage(slice::from_ref(&summary));
        drained.map(|()| summary)
    }

    /// For when a scan is about to wait.
    fn pause(&mut self) -> Result<()> {
        self.printer.flush()?;
        self.report.check_throttling();
        self.note_undecodable();
        Ok(())
    }

    /// What an open transaction hides from a scan that follows is only late.
    fn review(&mut self, summary: &Summary) {
        let doubts = summary.doubts().filter(|it| it.kind() != DoubtKind::OpenTransaction);
        self.caveats.note(self.report, doubts);
    }

    /// Completes the output, and says what the answer leaves out.
    pub(super) fn conclude(&mut self, summary: &Summary) -> Result<()> {
        self.finish()?;
        self.note_caveats(summary);
        Ok(())
    }

    /// Completes the output. Matches that are shown with their neighbours have waited for this.
    pub(super) fn finish(&mut self) -> Result<()> {
        if let Some(context) = self.context {
            let matches = self.printer.take_withheld();
            self.print_matches(matches, context, self.search.unfiltered(Query::forward()))?;
        }
        self.printer.finish()
    }

    /// Prints the records that a search has found, with their neighbours.
    fn print_matches(
        &mut self,
        matches: Vec<Record>,
        Context([before, after]): Context,
        query: Query,
    ) -> Result<()> {
        self.print_neighbours(self.source.around_records(matches, before, after, query), |_| {})
    }

    pub(super) fn print_neighbours(
        &mut self,
        mut around: Around,
        mut on_centre: impl FnMut(&Record),
    ) -> Result<()> {
        for neighbour in around.by_ref() {
            let Some(neighbour) = self.report.unless_uncertain(neighbour)? else { continue };
            let (record, is_centre) = (neighbour.record(), neighbour.is_centre());
            if is_centre {
                on_centre(record);
            }
            let starts_stretch = neighbour.starts_stretch();
            self.printer.print_labelled(record, Label::Context { is_centre, starts_stretch })?;
        }
        self.printer.flush()?;
        self.note_caveats(&around.summary());
        Ok(())
    }

    pub(super) fn note_caveats(&mut self, summary: &Summary) {
        self.note_undecodable();
        self.caveats.note_all(self.report, summary);
        if self.printer.printed() > 0 && !self.search.flags.output.count {
            let fields = self.search.flags.output.fields.iter().enumerate();
            let unseen = fields.filter(|&(index, _)| !self.printer.has_found(index));
            let unseen: Vec<_> = unseen.map(|(_, it)| it.field.clone()).collect();
            self.sample.note_missing_fields(&unseen, summary, self.report);
        }
    }

    /// A template has no place for the reason.
    fn note_undecodable(&mut self) {
        if let Some(message) = self.printer.null_field().filter(|_| !self.noted_null_field) {
            self.noted_null_field = true;
            self.report.undecoded_fields(message, self.search.flags.time.lenient);
        }
        for (note, is_noted) in self.printer.notes().into_iter().zip(&mut self.noted_undecodable) {
            if let Some(note) = note.filter(|_| !*is_noted) {
                *is_noted = true;
                self.report.note(note);
            }
        }
    }
}
