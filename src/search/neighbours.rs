//! Records together with their neighbours, like the context lines of `grep -C`.
//!
//! A centre is a record or an offset that was asked for. Its neighbours are the records just before
//! and after it in its partition.

use std::collections::BTreeSet;
use std::iter::FusedIterator;
use std::sync::Arc;

use super::answer::defer_incomplete;
use super::error::{Error, ErrorKind, Result};
use super::runner::QueryRunner;
use crate::blocking::Around;
use crate::query::{Direction, Query};
use crate::record::Record;
use crate::source::Neighbour;
use crate::summary::Summary;

/// The memory that holding a match takes, on top of the record's own size.
const CENTRE_OVERHEAD_BYTES: usize = 128;

/// Centres and their neighbours, each record once. See [`Search::context`](super::Search::context)
/// and [`Search::around`](super::Search::around).
///
/// If the answer is not certain, the last item is an error of kind
/// [`Incomplete`](ErrorKind::Incomplete).
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Neighbours {
    around: Around,
    /// The offsets that were asked for, and whose records have not come yet.
    missing_centres: BTreeSet<Centre>,
    /// The first error of kind `Incomplete`, which is yielded last.
    uncertainty: Option<Error>,
    /// Held until an item comes, if the search's filters apply to the neighbours. If none comes, a
    /// filter on the key may have missed a key that is stored in binary.
    runner: Option<Arc<QueryRunner>>,
    /// Whether the answer is uncertain for a reason that `around` does not know.
    is_incomplete: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Centre {
    pub(super) topic: Arc<str>,
    pub(super) partition: i32,
    pub(super) offset: i64,
}

impl Neighbours {
    /// Reads around these offsets. Only records that pass the search's filters count as neighbours.
    pub(super) fn of_offsets(
        runner: &Arc<QueryRunner>,
        centres: Vec<Centre>,
        before: u64,
        after: u64,
    ) -> Result<Self> {
        let query = runner.scan_query(Direction::Forward)?;
        let offsets = centres.iter().map(|it| (&it.topic, it.partition, it.offset));
        let around = runner.source.around(offsets, before, after, query);
        Ok(Self {
            around,
            missing_centres: centres.into_iter().collect(),
            uncertainty: None,
            runner: Some(runner.clone()),
            is_incomplete: false,
        })
    }

    /// Collects all of `matches`, and then reads around them. The search's range and filters chose
    /// the matches, and do not apply to their neighbours.
    pub(super) fn of_matches(
        runner: &QueryRunner,
        matches: impl Iterator<Item = Result<Record>>,
        before: u64,
        after: u64,
    ) -> Result<Self> {
        let mut centres = Vec::new();
        let mut uncertainty = None;
        let mut held_bytes = 0;
        for record in matches {
            let Some(record) = defer_incomplete(record, &mut uncertainty)? else { continue };
            held_bytes += record.memory() + CENTRE_OVERHEAD_BYTES;
            if held_bytes > runner.query.memory {
                return Err(Error::new("the matches do not fit in the memory limit")
                    .with_kind(ErrorKind::TooManyMatches(centres.len())));
            }
            centres.push(record);
        }
        let mut query = Query::tuned_as(&runner.query);
        query.isolation = runner.query.isolation;
        query.shows_transactions = runner.query.shows_transactions;
        query.strictness = runner.query.strictness;
        let around = runner.source.around_records(centres, before, after, query);
        Ok(Self {
            around,
            missing_centres: BTreeSet::new(),
            is_incomplete: uncertainty.is_some(),
            uncertainty,
            runner: None,
        })
    }

    /// The ranges that were read for neighbours, and the doubts about them.
    pub fn summary(&self) -> Summary {
        let mut summary = self.around.summary();
        summary.is_incomplete |= self.is_incomplete;
        summary
    }

    /// Once the iterator has ended: the topic, partition and offset of each centre that has no
    /// record. The next record of the partition, if there is one, was used as the centre instead.
    pub fn missing_centres(&self) -> impl Iterator<Item = (&str, i32, i64)> {
        self.missing_centres.iter().map(|it| (&*it.topic, it.partition, it.offset))
    }
}

impl Iterator for Neighbours {
    type Item = Result<Neighbour>;

    fn next(&mut self) -> Option<Self::Item> {
        for item in &mut self.around {
            self.runner = None;
            let Some(item) = defer_incomplete(item, &mut self.uncertainty).transpose() else {
                continue;
            };
            if let Ok(neighbour) = &item
                && neighbour.is_centre()
                && !self.missing_centres.is_empty()
            {
                let record = neighbour.record();
                self.missing_centres.remove(&Centre {
                    topic: record.topic().into(),
                    partition: record.partition(),
                    offset: record.offset(),
                });
            }
            return Some(item);
        }
        if let Some(runner) = self.runner.take() {
            let mut summary = self.around.summary();
            self.uncertainty = runner.check_miss(&mut summary).err();
            self.is_incomplete = summary.is_incomplete;
        }
        self.uncertainty.take().map(Err)
    }
}

impl FusedIterator for Neighbours {}
