//! The output of `read`, `grep` and `table`: their matches, the number of them, or counts by field.
//!
//! A note is a remark on stderr. An answer that may lack records is still printed, and its error is
//! deferred: `report.defer` keeps it until the command ends.

use kseek::Summary;
use kseek::decode::{Cell, Field};
use kseek::search::{self, GroupCount, Uncertainty};

use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::{ContextSize, CountByFlags};
use crate::print;

/// The result of printing an answer, for the notes that follow it.
pub(super) struct PrintedAnswer {
    pub(super) summary: Summary,
    pub(super) has_matches: bool,
}

impl Presenter<'_> {
    /// Prints the whole answer with its notes, and returns whether any record matched. `limit` is
    /// the value of `-n`.
    pub(super) fn print_matches(
        &mut self,
        count_by: &CountByFlags,
        context: Option<ContextSize>,
        limit: Option<u64>,
    ) -> Result<bool> {
        let answer = if !count_by.fields.is_empty() {
            self.print_counts_by_field(count_by)?
        } else if self.request.flags.output.count {
            self.print_count()?
        } else {
            let summary = self.print_all(self.search.read()?, context)?;
            self.printer.finish()?;
            PrintedAnswer { summary, has_matches: self.printer.printed() > 0 }
        };
        self.note_limits_of_answer(&answer.summary);
        if !answer.has_matches && limit != Some(0) {
            self.explain_no_record(&answer.summary);
        }
        Ok(answer.has_matches)
    }

    pub(super) fn print_count(&mut self) -> Result<PrintedAnswer> {
        let (total, summary) = self.report.defer_answer(self.search.count()?);
        print::count(total)?;
        Ok(PrintedAnswer { summary, has_matches: total > 0 })
    }

    fn print_counts_by_field(&mut self, flags: &CountByFlags) -> Result<PrintedAnswer> {
        let top = flags.top.map(|top| top.try_into().unwrap_or(usize::MAX));
        let answer = self.search.count_by(&flags.fields, top)?;
        let summary = answer.summary().clone();
        let warning = answer.warning().cloned();
        let (counts, mut uncertainty) = answer.into_parts();
        // Once an error is deferred, the note "no recent value is JSON" is not given. That note
        // explains an error about undecoded fields, so such an error is deferred only after the
        // notes.
        let undecoded =
            uncertainty.take_if(|it| it.uncertainty() == Some(Uncertainty::UndecodedFields));
        self.report.defer(uncertainty);

        // The JSON pointers that have been null in every group so far, with their column numbers.
        let mut unseen = Vec::from_iter(flags.fields.iter().enumerate());
        unseen.retain(|(_, field)| matches!(field, Field::Within(..)));
        let counts = counts.inspect(|count: &search::Result<GroupCount>| {
            if let Ok(count) = count {
                unseen.retain(|&(column, _)| count.cells()[column] == Cell::Null);
            }
        });
        let has_matches = print::counts::print(counts, &flags.fields, self.request.flags)?;
        if has_matches {
            let unseen: Vec<_> = unseen.into_iter().map(|(_, field)| field.clone()).collect();
            self.field_notes(&summary).note_missing_fields(&unseen);
        }
        self.report.defer(undecoded);
        if let Some(warning) = warning {
            self.report.note(&warning.to_string());
        }
        Ok(PrintedAnswer { summary, has_matches })
    }
}
