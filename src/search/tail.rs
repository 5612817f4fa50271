//! The last records of a log, oldest first.

use std::collections::HashMap;

use crate::record::Record;
use crate::summary::Summary;

/// Gives the last `limit` records, oldest first.
///
/// `scan` runs a backward query with that limit, and gives its records in the order found. It is
/// called again if compaction made the first scan take in records that were written meanwhile.
///
/// # Errors
///
/// Those of `scan`.
pub fn last_records<E>(
    limit: u64,
    mut scan: impl FnMut() -> Result<(Vec<Record>, Summary), E>,
) -> Result<(Vec<Record>, Summary), E> {
    let (mut records, mut summary) = scan()?;
    let mut passes = number_passes(&records);
    // The limit may have cut into what was added, and the log now has enough records without that.
    if passes.iter().any(|&pass| pass > 0) && records.len() as u64 >= limit {
        drop(records);
        (records, summary) = scan()?;
        passes = number_passes(&records);
    }
    let mut records = Vec::from_iter(passes.into_iter().zip(records).rev());
    records.sort_by_key(|&(pass, _)| pass);
    Ok((records.into_iter().map(|(_, record)| record).collect(), summary))
}

/// A backward scan that finds too few records in a compacted log goes on with those that were added
/// meanwhile. For each record, this counts how often its partition has turned to such newer ones.
fn number_passes(records: &[Record]) -> Vec<u8> {
    let mut partitions = HashMap::new();
    let number = |record| {
        let place = (Record::topic(record), record.partition());
        let (pass, offset) = partitions.entry(place).or_insert((0, i64::MAX));
        *pass += u8::from(record.offset() > *offset);
        *offset = record.offset();
        *pass
    };
    records.iter().map(number).collect()
}
