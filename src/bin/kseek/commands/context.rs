//! `--around`, and `-A`, `-B` and `-C`: records with their neighbours.

use std::collections::BTreeSet;

use kseek::{Position, Query};

use super::session::Session;
use crate::failure::{Failure, Result};
use crate::flags::values::Bound;
use crate::print::{Label, Place};
use crate::request::{groups, range};
use crate::text::words;

/// How many records to show before a centre, and after it.
#[derive(Clone, Copy)]
pub(super) struct Context(pub(super) [u64; 2]);

impl Session<'_> {
    /// Prints the records at the offsets that `--around` names, with their neighbours.
    pub(super) fn around(&mut self, bound: &Bound, context: Context, query: Query) -> Result<()> {
        let lacking = self.print_neighbours(self.centres(bound)?, context, query)?;
        self.printer.finish()?;
        if let Some(places) = lacking.filter(|_| !matches!(bound, Bound::Group(_))) {
            self.report.note(&format!(
                "there is no such record ({places}); any that follows stands for it"
            ));
        }
        Ok(())
    }

    /// Prints the records that a search has found at these places, with their neighbours.
    pub(super) fn print_matches(
        &mut self,
        places: Vec<Place>,
        context: Context,
        query: Query,
    ) -> Result<()> {
        let Some(places) = self.print_neighbours(places, context, query)? else { return Ok(()) };
        let message = format!(
            "a match was removed before it could be shown, so another record is marked ({places})"
        );
        Err(Failure::new(message).hint("try again"))
    }

    /// Names the centres at which there is no record, if there are any.
    fn print_neighbours(
        &mut self,
        centres: Vec<Place>,
        Context([before, after]): Context,
        query: Query,
    ) -> Result<Option<String>> {
        let mut lacking = BTreeSet::from_iter(centres.iter().cloned());
        let mut around = self.source.around(centres, before, after, query);
        for neighbour in around.by_ref() {
            let neighbour = neighbour?;
            let (record, is_centre) = (neighbour.record(), neighbour.is_centre());
            if is_centre {
                lacking.remove(&(record.topic().into(), record.partition(), record.offset()));
            }
            let starts_stretch = neighbour.starts_stretch();
            self.printer.print_labelled(record, Label::Context { is_centre, starts_stretch })?;
        }
        self.printer.flush()?;
        self.note_caveats(&around.summary());
        let place = |(topic, partition, offset)| format!("{topic}-{partition} at offset {offset}");
        Ok((!lacking.is_empty()).then(|| words::list_as(lacking, place)))
    }

    fn centres(&self, bound: &Bound) -> Result<Vec<Place>> {
        let chosen = |topic| range::chosen(&self.search.flags.range.partitions, topic);
        let mut centres = Vec::new();
        if let Bound::Group(name) = bound {
            let group = groups::group(name, &self.source, &self.topics)?;
            let is_read = range::is_selected(&self.search.flags.range.partitions);
            groups::uncommitted(&group, &is_read).iter().for_each(|note| self.report.note(note));
            for it in group.positions().iter().filter(|it| is_read(it.partition())) {
                let offset = it.committed().or(it.bounds().map(|bounds| bounds.start()));
                centres.push((it.topic().into(), it.partition(), offset.unwrap_or(0)));
            }
        }
        for topic in &self.topics {
            let positions = match bound {
                Bound::Everywhere(position) => {
                    chosen(topic).into_iter().map(|it| (it, *position)).collect()
                }
                Bound::ByPartition(positions) => positions.clone(),
                Bound::Group(_) => break,
            };
            for (partition, position) in positions {
                let Position::Offset(offset) = position else {
                    unreachable!("--around takes offsets")
                };
                centres.push((topic.name().into(), partition, offset));
            }
        }
        Ok(centres)
    }
}
