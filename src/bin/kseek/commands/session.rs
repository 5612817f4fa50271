//! A search that has been opened: its source, its topics and its output.

use kseek::{Query, Record, Summary};

use crate::decode::Decoders;
use crate::failure::Result;
use crate::print::Printer;
use crate::report::{Report, caveats};
use crate::search::Search;
use crate::source::{self, Scan, Source, Step, Topic};

pub(super) struct Session<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) report: &'a mut Report,
    pub(super) source: Source,
    pub(super) topics: Vec<Topic>,
    pub(super) printer: Printer,
    noted_undecodable: [bool; 2],
}

impl<'a> Session<'a> {
    pub(super) fn open(
        topic: &str,
        search: &'a Search<'a>,
        report: &'a mut Report,
    ) -> Result<Self> {
        let source = super::open(&search.flags.source, &search.config, report)?;
        let topics = source.topics(topic)?;
        let printer =
            Printer::new(search.flags, search.decoders.clone(), source::names_several(topic));
        Ok(Self { search, report, source, topics, printer, noted_undecodable: [false; 2] })
    }

    /// Prints a query's records as they come.
    pub(super) fn print(&mut self, query: Query) -> Result<Summary> {
        self.scan(query, Printer::print)
    }

    /// Prints the records of a query that follows. There is no end to show progress towards.
    pub(super) fn follow(&mut self, query: Query) -> Result<()> {
        let mut scan = self.source.scan(&self.topics, query);
        self.drain(&mut scan, Printer::print)?;
        self.printer.flush()
    }

    /// Hands each of a query's records to `take`.
    pub(super) fn scan(
        &mut self,
        query: Query,
        take: impl FnMut(&mut Printer, Record) -> Result<()>,
    ) -> Result<Summary> {
        let mut scan = self.source.scan(&self.topics, query);
        let _progress = self.report.progress(scan.monitor());
        let drained = self.drain(&mut scan, take);
        let summary = scan.summary();
        self.report.count_gaps(&summary);
        drained.map(|()| summary)
    }

    fn drain(
        &mut self,
        scan: &mut Scan,
        mut take: impl FnMut(&mut Printer, Record) -> Result<()>,
    ) -> Result<()> {
        scan.drive(|step| match step {
            Step::Record(record) => take(&mut self.printer, record),
            Step::Pause => {
                self.printer.flush()?;
                self.report.check_throttling();
                self.note_undecodable();
                Ok(())
            }
        })
    }

    /// Completes the output, and says what the answer leaves out.
    pub(super) fn conclude(&mut self, summary: &Summary) -> Result<()> {
        self.printer.finish()?;
        self.note_caveats(summary);
        Ok(())
    }

    pub(super) fn note_caveats(&mut self, summary: &Summary) {
        self.note_undecodable();
        caveats::note_all(self.report, summary);
    }

    /// A filter passes over such records, and a template has no place for the reason.
    fn note_undecodable(&mut self) {
        let Decoders { key, value } = &self.search.decoders;
        for ((side, decoder), noted) in
            [("keys", key), ("values", value)].into_iter().zip(&mut self.noted_undecodable)
        {
            if !*noted && let Some(reason) = decoder.first_failure() {
                *noted = true;
                self.report.note(&format!(
                    "some {side} do not decode, and are shown and searched as stored ({reason})"
                ));
            }
        }
    }
}
