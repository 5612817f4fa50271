//! Prints the answer of an open search, with the notes that every searching command gives.
//!
//! A note is a remark on stderr. A doubt is a reason why an answer may lack records. Such an answer
//! is still printed, and `defer_incomplete` keeps its error until the command ends. To follow is to
//! go on printing new records as they arrive.

use std::mem;
use std::task::Poll;
use std::time::{Duration, Instant};

use kseek::blocking::Topic;
use kseek::decode::{Field, Side};
use kseek::search::{self, IndexField, Matches, Neighbours, Search, SearchBuilder, TopicPattern};
use kseek::{DoubtKind, Record, Summary};

use super::field_notes::FieldNotes;
use super::group_notes::note_missing_commits;
use crate::failure::Result;
use crate::flags::ContextSize;
use crate::print::{History, Label, Labels, Printer};
use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::request::{Request, range};

/// How often a scan that follows is checked for doubts, which can arise while no record comes.
const DOUBT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Presenter<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) search: Search,
    pub(super) report: &'a mut Report,
    pub(super) printer: Printer,
    /// Whether values are searched for text, which a wrong charset would hide.
    pub(super) searches_text: bool,
    /// The field on which an index would speed this search up. It is suggested if the search reads
    /// a lot and finds nothing.
    pub(super) useful_index: Option<IndexField>,
    doubt_notes: DoubtNotes,
    /// Whether the note on undecodable keys, and the note on undecodable values, has been given.
    has_noted_undecodable: [bool; 2],
    has_noted_null_field: bool,
}

/// Opens a search whose events go to the report. If the range starts or ends at a consumer group,
/// notes the partitions in which that group has no commit.
pub(super) fn open_search(
    request: &Request<'_>,
    builder: SearchBuilder<'_>,
    report: &Report,
) -> Result<Search> {
    let search = builder.on_event(report.event_handler(request.progress_advice())).open()?;
    if let Some(note) = range::check_lists(&request.flags.range, search.topics())? {
        report.note(&note);
    }
    for group in search.groups() {
        note_missing_commits(group, &request.flags.range.partitions, report);
    }
    Ok(search)
}

impl<'a> Presenter<'a> {
    /// `context` is set if records will be printed with their neighbours.
    pub(super) fn open(
        request: &'a Request<'a>,
        builder: SearchBuilder<'_>,
        context: Option<ContextSize>,
        report: &'a mut Report,
    ) -> Result<Self> {
        let search = open_search(request, builder, report)?;
        let flags = request.flags;
        let labels = if context.is_some() { Labels::Context } else { Labels::None };
        let show_topic = TopicPattern::names_several(request.topics);
        let mut presenter = Self {
            request,
            printer: Printer::new(flags, search.decoding(), show_topic, labels),
            search,
            report,
            searches_text: flags.filters.search_text(),
            useful_index: flags.filters.index_field(),
            doubt_notes: DoubtNotes::default(),
            has_noted_undecodable: [false; 2],
            has_noted_null_field: false,
        };
        presenter.printer.highlight(flags, None)?;
        presenter.note_internal_topics();
        Ok(presenter)
    }

    /// With `--pretty` and `--key`, has each block mark what changed since the key's version before.
    pub(super) fn mark_changes_of_key(&mut self, history: History) {
        let flags = self.request.flags;
        if flags.output.pretty && flags.filters.key.is_some() {
            self.printer.show_versions(flags, history);
        }
    }

    /// Notes that Kafka's internal topics are binary, if the command would show their values or
    /// test their keys' fields without a format.
    fn note_internal_topics(&self) {
        let flags = self.request.flags;
        let shows_values = match &flags.output.fields[..] {
            [] => !flags.output.count,
            fields => fields.iter().any(|it| it.field == Field::Whole(Side::Value)),
        };
        let decoding = self.search.decoding();
        let has_format = decoding.encoding(Side::Key).or(decoding.encoding(Side::Value)).is_some();
        if has_format || (!shows_values && flags.filters.key_where.is_empty()) {
            return;
        }
        for name in self.search.topics().iter().map(Topic::name) {
            if matches!(name, "__consumer_offsets" | "__transaction_state") {
                self.report.note(&format!(
                    "{name} is read as stored; --value-format internal decodes its keys and values"
                ));
            }
        }
    }

    /// Prints matches as they come, or with a `context` as [`print_records`](Self::print_records)
    /// does. Returns their summary.
    pub(super) fn print_all(
        &mut self,
        mut matches: Matches,
        context: Option<ContextSize>,
    ) -> Result<Summary> {
        if context.is_some() {
            self.print_records(&mut matches, |it| it.is_ready(), context, |_| {})?;
            return Ok(matches.summary());
        }
        let mut pages = self.printer.pages(matches);
        loop {
            if !pages.is_ready() {
                self.flush()?;
            }
            let Some(item) = pages.next() else { return Ok(pages.summary()) };
            if let Some(page) = self.report.defer_incomplete(item)? {
                self.printer.print_page(&page)?;
            }
        }
    }

    /// Prints records as they come. With a `context`, it first collects them all, and prints each
    /// with its neighbours. `inspect` sees each match. `is_ready` returns false if the next record
    /// has to be waited for, and the output is then flushed.
    pub(super) fn print_records<I: Iterator<Item = search::Result<Record>>>(
        &mut self,
        records: &mut I,
        is_ready: impl Fn(&mut I) -> bool,
        context: Option<ContextSize>,
        mut inspect: impl FnMut(&Record),
    ) -> Result<()> {
        if let Some(ContextSize { before, after }) = context {
            let records = records.inspect(|item| {
                if let Ok(record) = item {
                    inspect(record);
                }
            });
            let mut neighbours = self.search.context(records, before, after)?;
            return self.print_neighbours(&mut neighbours);
        }
        loop {
            if !is_ready(records) {
                self.flush()?;
            }
            let Some(item) = records.next() else { return Ok(()) };
            if let Some(record) = self.report.defer_incomplete(item)? {
                inspect(&record);
                self.printer.print(&record)?;
            }
        }
    }

    pub(super) fn print_neighbours(&mut self, neighbours: &mut Neighbours) -> Result<()> {
        for item in neighbours.by_ref() {
            let Some(neighbour) = self.report.defer_incomplete(item)? else { continue };
            let label = Label::Context {
                is_centre: neighbour.is_centre(),
                starts_stretch: neighbour.starts_stretch(),
            };
            self.printer.print_labelled(neighbour.record(), label)?;
        }
        self.printer.flush()?;
        self.note_limits_of_answer(&neighbours.summary());
        Ok(())
    }

    /// Prints the records of a scan that follows, until it reaches its limit.
    pub(super) fn follow(&mut self, matches: Matches) -> Result<()> {
        // Following may never end, so `--strict` fails here on an error that has been deferred.
        if self.request.flags.time.strict {
            self.report.check_certainty()?;
        }
        let mut pages = self.printer.pages(matches);
        let mut last_check = Instant::now();
        loop {
            if !pages.is_ready() {
                self.flush()?;
                if last_check.elapsed() >= DOUBT_CHECK_INTERVAL {
                    self.note_doubts_while_following(&pages.summary());
                    last_check = Instant::now();
                }
            }
            match pages.next_within(DOUBT_CHECK_INTERVAL) {
                Poll::Ready(Some(item)) => {
                    if let Some(page) = self.report.defer_incomplete(item)? {
                        self.printer.print_page(&page)?;
                    }
                }
                Poll::Ready(None) => break,
                Poll::Pending => {}
            }
        }
        self.flush()?;
        self.report.check_throttling();
        self.note_doubts_while_following(&pages.summary());
        Ok(())
    }

    /// Shows all that has been printed and noted so far. Call it before waiting for a scan.
    fn flush(&mut self) -> Result<()> {
        self.printer.flush()?;
        self.note_undecodable();
        Ok(())
    }

    /// An open transaction needs no note here, since the records that it hides will still come.
    pub(super) fn note_doubts_while_following(&mut self, summary: &Summary) {
        let doubts = summary.doubts().filter(|it| it.kind() != DoubtKind::OpenTransaction);
        self.doubt_notes.note(self.report, doubts);
    }

    /// Completes the output, and notes what the answer leaves out.
    pub(super) fn conclude(&mut self, summary: &Summary) -> Result<()> {
        self.printer.finish()?;
        self.note_limits_of_answer(summary);
        Ok(())
    }

    /// Notes undecodable records, the scan's doubts, and `--fields` that no printed record had.
    pub(super) fn note_limits_of_answer(&mut self, summary: &Summary) {
        self.note_undecodable();
        self.doubt_notes.note_all(self.report, summary);
        let output = &self.request.flags.output;
        if self.printer.printed() > 0 && !output.count {
            let fields = output.fields.iter().enumerate();
            let unseen = fields.filter(|&(index, _)| !self.printer.has_found(index));
            let unseen: Vec<_> = unseen.map(|(_, it)| it.field.clone()).collect();
            self.field_notes(summary).note_missing_fields(&unseen);
        }
        if self.printer.has_cut_values() {
            self.report.note("long values are cut at …; --pretty shows them whole");
        }
    }

    pub(super) fn field_notes<'s>(&'s self, summary: &'s Summary) -> FieldNotes<'s> {
        FieldNotes { search: &self.search, summary, report: self.report }
    }

    /// Reports, once each, that keys, values or `--fields` did not decode. Columns and JSON also
    /// show the reason beside the record, but `--format` has no place for it.
    pub(super) fn note_undecodable(&mut self) {
        if !self.has_noted_null_field
            && let Some(message) = self.printer.null_field()
        {
            self.has_noted_null_field = true;
            self.report.undecoded_fields(message, self.request.flags.time.lenient);
        }
        for (note, is_noted) in
            self.printer.notes().into_iter().zip(&mut self.has_noted_undecodable)
        {
            if let Some(note) = note
                && !mem::replace(is_noted, true)
            {
                self.report.note(note);
            }
        }
    }
}
