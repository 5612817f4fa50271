//! A search that has been opened: its source, its topics and its output.

use std::borrow::Cow;

use kseek::decode::{Field, Side};
use kseek::{DoubtKind, Query, Record, Reducer, Summary};

use crate::failure::Result;
use crate::flags::Indexable;
use crate::flags::values::ONLY_EQUALITY;
use crate::print::Printer;
use crate::report::Report;
use crate::report::caveats::Caveats;
use crate::request::Search;
use crate::source::{self, Source, Step, Topic};

pub(super) struct Session<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) report: &'a mut Report,
    pub(super) source: Source,
    pub(super) topics: Vec<Topic>,
    pub(super) printer: Printer,
    /// The text that is sought in values.
    pub(super) patterns: Vec<Cow<'a, str>>,
    /// What an index would have to be on to serve the search.
    pub(super) indexable: Option<Indexable>,
    caveats: Caveats,
    noted_undecodable: [bool; 2],
    /// The sides to watch for records that a configured registry could have decoded.
    pub(super) undecoded: Vec<Side>,
}

impl<'a> Session<'a> {
    pub(super) fn open(
        topic: &str,
        search: &'a Search<'a>,
        report: &'a mut Report,
    ) -> Result<Self> {
        let source = super::open(&search.flags.source, &search.config, report)?;
        let topics = source.topics(topic)?;
        let (printer, flags) = (Printer::new(search, source::names_several(topic)), search.flags);
        let shows_values = match &flags.output.fields[..] {
            [] => !flags.output.count,
            fields => fields.iter().any(|it| it.field == Field::Whole(Side::Value)),
        };
        let sides = [(Side::Key, !flags.filters.key_where.is_empty()), (Side::Value, shows_values)];
        let undecoded = sides
            .into_iter()
            .filter(|&(side, matters)| matters && search.decoding.choice(side).could_use_registry);
        Ok(Self {
            search,
            report,
            source,
            topics,
            printer,
            patterns: flags.filters.patterns().collect(),
            indexable: Indexable::tested_by(&flags.filters),
            caveats: Caveats::default(),
            noted_undecodable: [false; 2],
            undecoded: undecoded.map(|(side, _)| side).collect(),
        })
    }

    /// Prints a query's records as they come.
    pub(super) fn print(&mut self, query: Query) -> Result<Summary> {
        self.scan(query, Printer::print)
    }

    /// Prints the records of a query that follows. There is no end to show progress towards.
    pub(super) fn follow(&mut self, query: Query, so_far: &Summary) -> Result<()> {
        // A record to come may yet have the field, so this is no error.
        if let Some(misreading) = self.misread_filter(so_far) {
            self.report.note(&format!("{misreading}; {ONLY_EQUALITY}"));
        }
        let mut scan = self.source.scan(&self.topics, query);
        scan.follow(|step| self.step(step, &mut Printer::print))?;
        self.step(Step::Pause, &mut Printer::print)?;
        self.step(Step::Review(scan.summary()), &mut Printer::print)
    }

    /// Hands each of a query's records to `take`.
    pub(super) fn scan(
        &mut self,
        query: Query,
        mut take: impl FnMut(&mut Printer, Record) -> Result<()>,
    ) -> Result<Summary> {
        let mut scan = self.source.scan(&self.topics, query);
        let _progress = self.report.progress(scan.monitor());
        let drained = scan.drive(|step| self.step(step, &mut take));
        let summary = scan.summary();
        self.report.count_coverage(&summary);
        drained.map(|()| summary)
    }

    /// Hands each of a fold's accumulators to `take`.
    pub(super) fn fold<A: 'static>(
        &mut self,
        query: Query,
        reducer: Reducer<A>,
        mut take: impl FnMut(A) -> Result<()>,
    ) -> Result<Summary> {
        let mut fold = self.source.fold(&self.topics, query, reducer);
        let _progress = self.report.progress(fold.monitor());
        let drained = fold.try_for_each(|accumulator| {
            self.report.check_throttling();
            take(accumulator?)
        });
        let summary = fold.summary();
        self.report.count_coverage(&summary);
        drained.map(|()| summary)
    }

    #[inline]
    fn step(
        &mut self,
        step: Step,
        take: &mut impl FnMut(&mut Printer, Record) -> Result<()>,
    ) -> Result<()> {
        match step {
            Step::Record(record) => {
                if !self.undecoded.is_empty() {
                    self.note_undecoded(&record);
                }
                return take(&mut self.printer, record);
            }
            Step::Pause => {
                self.printer.flush()?;
                self.report.check_throttling();
                self.note_undecodable();
            }
            Step::Review(summary) => {
                // What an open transaction hides from a scan that follows is only late.
                let doubts = summary.doubts().filter(|it| it.kind() != DoubtKind::OpenTransaction);
                self.caveats.note(self.report, doubts);
            }
        }
        Ok(())
    }

    fn note_undecoded(&mut self, record: &Record) {
        let (record, decoding) = (record.borrowed(), &self.search.decoding);
        for side in self.undecoded.extract_if(.., |it| decoding.decoder(*it).looks_framed(&record))
        {
            self.report.note(&format!(
                "{side}s are shown as stored; --{side}-format registry decodes them with \
                 schema.registry.url"
            ));
        }
    }

    /// Completes an answer that is all there will be, and explains it if it is empty.
    pub(super) fn answer(&mut self, summary: &Summary) -> Result<()> {
        let is_empty = self.printer.printed() == 0;
        if is_empty {
            self.refuse_misread_filter(summary)?;
        }
        self.conclude(summary)?;
        if is_empty {
            self.explain_no_record(summary);
        }
        Ok(())
    }

    /// Completes the output, and says what the answer leaves out.
    pub(super) fn conclude(&mut self, summary: &Summary) -> Result<()> {
        self.printer.finish()?;
        self.note_caveats(summary);
        Ok(())
    }

    pub(super) fn note_caveats(&mut self, summary: &Summary) {
        self.note_undecodable();
        self.caveats.note_all(self.report, summary);
    }

    /// A template has no place for the reason.
    fn note_undecodable(&mut self) {
        for (note, is_noted) in self.printer.notes().into_iter().zip(&mut self.noted_undecodable) {
            if let Some(note) = note.filter(|_| !*is_noted) {
                *is_noted = true;
                self.report.note(note);
            }
        }
    }
}
