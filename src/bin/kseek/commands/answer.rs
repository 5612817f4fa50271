//! What `read`, `grep` and `table` make of their matches: print them, count them or group them.
//!
//! Counting needs no order, so it is a fold unless `-n` makes the order matter.

use std::sync::Arc;

use kseek::aggregate::{Count, Counts};
use kseek::decode::{self, Cell, Field, Grouping};
use kseek::search::UndecodedRecords;
use kseek::{Query, RecordView, Reducer, Summary};

use super::session::Session;
use crate::failure::Result;
use crate::flags::{CountByFlags, SearchFlags};
use crate::print;
use crate::text::words;

pub(super) struct Answer<'a> {
    count_by: &'a CountByFlags,
    limit: Option<u64>,
    is_fold: bool,
}

impl<'a> Answer<'a> {
    pub(super) fn new(flags: &SearchFlags, count_by: &'a CountByFlags, limit: Option<u64>) -> Self {
        let counts = flags.output.count || !count_by.fields.is_empty();
        Self { count_by, limit, is_fold: counts && limit.is_none() }
    }

    /// The query to start from, where records would come newest first or oldest first.
    pub(super) fn direction(&self, newest_first: bool) -> Query {
        if newest_first && !self.is_fold { Query::backward() } else { Query::forward() }
    }

    /// Gives the whole answer with its notes, and whether any record matched.
    pub(super) fn give(&self, session: &mut Session<'_>, query: Query) -> Result<bool> {
        let (summary, is_found) = if !self.count_by.fields.is_empty() {
            self.group(session, query)?
        } else if self.is_fold {
            self.count(session, query)?
        } else {
            let summary = session.print(query)?;
            let is_found = session.printer.printed() > 0;
            session.finish()?;
            (summary, is_found)
        };
        session.note_caveats(&summary);
        if self.is_miss(is_found) {
            session.explain_no_record(&summary);
        }
        Ok(is_found)
    }

    fn count(&self, session: &mut Session<'_>, query: Query) -> Result<(Summary, bool)> {
        let mut total = 0;
        let reducer = Reducer::new(|| 0, |count: &mut u64, _| *count += 1);
        let summary = session.fold(query, reducer, |count| {
            total += count;
            Ok(())
        })?;
        print::count(total)?;
        Ok((summary, total > 0))
    }

    fn group(&self, session: &mut Session<'_>, query: Query) -> Result<(Summary, bool)> {
        let (flags, CountByFlags { fields, top }) = (session.search.flags, self.count_by);
        // The counts and the scan have half each.
        let memory = flags.tuning.memory_or_default().div_ceil(2);
        let (query, mut counts) = (query.memory(memory), Counts::new(memory));
        let grouping = Grouping::new(fields.iter().cloned(), session.search.decoding().decoders());
        let undecoded = Arc::new(UndecodedRecords::default());
        let write_group = {
            let (grouping, undecoded) = (grouping.clone(), undecoded.clone());
            move |record: &RecordView<'_>, group: &mut Vec<u8>| -> decode::Result<()> {
                if let Some(reason) = grouping.write(record, group)? {
                    undecoded.add(record, &reason);
                }
                Ok(())
            }
        };

        let summary = if self.is_fold {
            let reducer = Counts::reducer(move |record, group| Ok(write_group(record, group)?));
            session.fold(query, reducer, |tallied| Ok(counts.add(tallied)?))?
        } else {
            let mut group = Vec::new();
            session.scan(query, |_, record| {
                group.clear();
                write_group(&record.view(), &mut group)?;
                Ok(counts.add_record(&group, &record.view())?)
            })?
        };

        let has_buckets = fields.iter().any(|field| matches!(field, Field::TimeBucket(_)));
        // The fields that have been null in every group so far.
        let mut unseen = Vec::from_iter(fields.iter().enumerate());
        unseen.retain(|(_, field)| matches!(field, Field::Within(..)));
        let note_fields = |count: &kseek::Result<Count>| {
            if let (Ok(count), false) = (count, unseen.is_empty()) {
                let cells = grouping.cells(count.group());
                unseen.retain(|&(index, _)| cells[index] == Cell::Null);
            }
        };
        let is_found = match top {
            None if has_buckets => {
                let counts = counts.by_group()?.inspect(note_fields);
                print::counts::print(counts, fields, &grouping, flags)
            }
            _ => {
                let top = top.map(|top| top.try_into().unwrap_or(usize::MAX));
                let counts = counts.greatest_first(top)?.inspect(note_fields);
                print::counts::print(counts, fields, &grouping, flags)
            }
        }?;
        if is_found {
            let unseen: Vec<_> = unseen.into_iter().map(|(_, field)| field.clone()).collect();
            session.sample.note_missing_fields(&unseen, &summary, session.report);
        }
        let firsts = undecoded.firsts(&summary);
        if let Some((_, _, reason)) = firsts.first() {
            let places = words::list_as(&firsts, |(part, offset, _)| {
                format!("{}-{} at offset {offset}", part.topic(), part.partition())
            });
            let message = format!(
                "records that do not decode count under null (the first: {places}); {reason}"
            );
            session.report.undecoded_fields(&message, flags.time.lenient);
        }
        Ok((summary, is_found))
    }

    fn is_miss(&self, is_found: bool) -> bool {
        !is_found && self.limit != Some(0)
    }
}
