//! The last records of some topics, oldest first.
//!
//! A backward scan finds them newest first, so they are held and then reversed. There is one
//! complication. If compaction removes records while the scan runs, it may reach the log's start
//! with too few, and then makes another pass over the records that were written meanwhile. Those
//! are newer than everything from the first pass, and so belong at the end of the answer.

use std::collections::HashMap;

use super::answer::Answer;
use super::error::{Error, ErrorKind, Result};
use super::runner::QueryRunner;
use crate::query::{Direction, Query};
use crate::record::Record;

const DEFAULT_LIMIT: u64 = 10;

/// Fails if the records take more than `memory` bytes.
pub(super) fn last_records(runner: &QueryRunner, memory: usize) -> Result<Answer<Vec<Record>>> {
    let mut query = runner.scan_query(Direction::Backward)?;
    let limit = runner.limit().unwrap_or(DEFAULT_LIMIT);
    if runner.limit().is_none() {
        query = query.limit(limit);
    }
    let mut answer = collect(runner, query.clone(), memory)?;
    let mut passes = number_passes(&answer.value);
    // The limit may have cut a later pass short, so the whole scan is repeated. The log has enough
    // records by now, so the new scan should need only one pass.
    if passes.iter().any(|&pass| pass > 0) && answer.value.len() as u64 >= limit {
        let (records, earlier_uncertainty) = answer.into_parts();
        drop(records);
        answer = collect(runner, query, memory)?;
        answer.summary.is_incomplete |= earlier_uncertainty.is_some();
        answer.uncertainty = earlier_uncertainty.or(answer.uncertainty);
        passes = number_passes(&answer.value);
    }
    // Finding nothing is not certain if a key filter may have missed a binary key.
    if answer.value.is_empty() {
        runner.check_empty_answer(&mut answer);
    }
    Ok(answer.map(|records| {
        // Reversing puts each pass oldest first, and the stable sort puts the passes in order.
        let mut records = Vec::from_iter(passes.into_iter().zip(records).rev());
        records.sort_by_key(|&(pass, _)| pass);
        records.into_iter().map(|(_, record)| record).collect()
    }))
}

/// Returns a scan's records in the order in which they were found.
fn collect(runner: &QueryRunner, query: Query, memory: usize) -> Result<Answer<Vec<Record>>> {
    let mut records = Vec::new();
    let mut held_bytes = 0;
    let answer = runner.scan_all(query, |record| {
        held_bytes += record.memory();
        if held_bytes > memory {
            return Err(Error::new(format!("the last records take more than {memory} bytes"))
                .with_kind(ErrorKind::TailTooLarge(memory, records.len())));
        }
        records.push(record);
        Ok(())
    })?;
    Ok(answer.map(|()| records))
}

/// Returns the number of the pass that found each record, from 0. Within a pass a partition's
/// offsets fall, so an offset that rises starts the next pass.
fn number_passes(records: &[Record]) -> Vec<u8> {
    let mut partitions = HashMap::new();
    let number = |record| {
        let partition = (Record::topic(record), record.partition());
        let (pass, offset) = partitions.entry(partition).or_insert((0, i64::MAX));
        *pass += u8::from(record.offset() > *offset);
        *offset = record.offset();
        *pass
    };
    records.iter().map(number).collect()
}
