//! `--around`: the records at some offsets, with their neighbours.

use std::collections::BTreeSet;
use std::sync::Arc;

use kseek::{Position, Query};

use super::session::{Context, Session};
use crate::failure::Result;
use crate::flags::values::Bound;
use crate::request::{groups, range};
use crate::text::words;

/// A topic, a partition and an offset.
type Place = (Arc<str>, i32, i64);

impl Session<'_> {
    /// Prints the records at the offsets that `--around` names, with their neighbours.
    pub(super) fn around(&mut self, bound: &Bound, context: Context, query: Query) -> Result<()> {
        let Context([before, after]) = context;
        let centres = self.centres(bound)?;
        let mut lacking = BTreeSet::from_iter(centres.iter().cloned());
        self.print_neighbours(self.source.around(centres, before, after, query), |centre| {
            lacking.remove(&(centre.topic().into(), centre.partition(), centre.offset()));
        })?;
        self.printer.finish()?;
        if !lacking.is_empty() && !matches!(bound, Bound::Group(_)) {
            let place =
                |(topic, partition, offset)| format!("{topic}-{partition} at offset {offset}");
            let places = words::list_as(lacking, place);
            self.report.note(&format!(
                "there is no such record ({places}); any that follows stands for it"
            ));
        }
        Ok(())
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
