//! Reads the records that a description is made from.
//!
//! Without a limit this is a fold: each read is described on a worker thread, and the parts are
//! merged. With a limit, the order decides which records count, so it is an ordinary scan.

use super::description::{Describer, Description};
use crate::decode::{Decoders, Side};
use crate::engine::sink::Reducer;
use crate::limits::MIB;
use crate::query::{Direction, Query};
use crate::record::{Record, RecordView};
use crate::search::answer::Answer;
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::questions::Search;
use crate::search::repeat::Repeat;
use crate::search::runner::QueryRunner;
use crate::search::wait;

/// A lower limit on a description's memory would refuse ordinary topics.
const MIN_MEMORY_BYTES: usize = 16 * MIB;

/// How many bytes of records an ordinary scan describes at a time.
const GATHERED_BYTES: usize = 4 * MIB;

/// The description of all the parts so far.
struct Total {
    description: Description,
    /// At least as much as the memory of the description.
    memory_size: usize,
    max_memory: usize,
}

impl Search {
    /// Describes the matching records, in one pass.
    ///
    /// # Errors
    ///
    /// If the scan fails, or the different fields exceed half of the query's
    /// [memory](Query::memory).
    pub fn describe(&self) -> Result<Answer<Description>> {
        let repeat = self.runner.repeat.get().cloned().unwrap_or_default();
        describe(&self.runner, self.read_query()?, &repeat, true)
    }
}

/// Describes the matches of `query`, as one of the reads of `repeat`. `asks_registry` says whether
/// to look up the schemas' subjects and versions.
pub(in crate::search) fn describe(
    runner: &QueryRunner,
    query: Query,
    repeat: &Repeat,
    asks_registry: bool,
) -> Result<Answer<Description>> {
    let max_memory = MIN_MEMORY_BYTES.max(query.memory / 2);
    let mut total = Total { description: Description::default(), memory_size: 0, max_memory };
    let (read, query) = repeat.begin(query);
    let mut answer = total.add_matches(runner, query)?;
    if answer.uncertainty.is_none()
        && let Some(rest) = read.finish(&answer.summary, total.description.records)?
    {
        let earlier = answer.summary;
        answer = total.add_matches(runner, rest)?;
        answer.summary = wait::join(&earlier, answer.summary);
    }
    let mut description = total.description;
    if description.records == 0 {
        runner.check_empty_answer(&mut answer);
    }
    description.key.finish(runner.decoding.decoder(Side::Key), asks_registry);
    description.value.finish(runner.decoding.decoder(Side::Value), asks_registry);
    Ok(answer.map(|()| description))
}

impl Total {
    fn add_matches(&mut self, runner: &QueryRunner, mut query: Query) -> Result<Answer<()>> {
        let decoders = runner.decoding.decoders().clone();
        if query.has_limit() {
            return self.add_in_order(runner, query, &decoders);
        }
        query.direction = Direction::Forward;
        let step =
            move |part: &mut Describer, record: &RecordView<'_>| Ok(part.add(record, &decoders)?);
        let max_memory = self.max_memory;
        let reducer = Reducer::try_new(move || Describer::new(max_memory), step)
            .with_memory(|part| part.progress.memory_size);
        runner.fold_all(query, reducer, |part| self.add(part))
    }

    /// A describer takes one partition's records by ascending offset. So the scan's records are
    /// gathered, and described a few thousand at a time.
    fn add_in_order(
        &mut self,
        runner: &QueryRunner,
        query: Query,
        decoders: &Decoders,
    ) -> Result<Answer<()>> {
        let mut describe_all = |records: &mut Vec<Record>| {
            records.sort_by(|a, b| place(a).cmp(&place(b)));
            for of_partition in records.chunk_by(|a, b| place(a).0 == place(b).0) {
                let mut part = Describer::new(self.max_memory);
                for record in of_partition.iter().map(Record::view) {
                    part.add(&record, decoders).map_err(|error| Error::from(error).at(&record))?;
                }
                self.add(part)?;
            }
            records.clear();
            Result::Ok(())
        };
        let (mut records, mut bytes) = (Vec::new(), 0);
        let answer = runner.scan_all(query, |record| {
            bytes += record.memory();
            records.push(record);
            if bytes < GATHERED_BYTES {
                return Ok(());
            }
            bytes = 0;
            describe_all(&mut records)
        })?;
        describe_all(&mut records).map(|()| answer)
    }

    fn add(&mut self, part: Describer) -> Result<()> {
        let has_overflowed = part.progress.has_overflowed;
        self.memory_size += part.progress.memory_size;
        self.description.merge(part.into_description());
        if self.memory_size > self.max_memory {
            self.memory_size = self.description.shrink();
        }
        if has_overflowed || self.memory_size > self.max_memory {
            let message = "the records have too many different fields to describe in the memory";
            return Err(Error::new(message).with_kind(ErrorKind::TooManyFields));
        }
        Ok(())
    }
}

fn place(record: &Record) -> ((&str, i32), i64) {
    ((record.topic(), record.partition()), record.offset())
}
