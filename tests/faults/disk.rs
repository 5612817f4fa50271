//! Writes a partition's files as a broker does. The parent module must also declare `encode`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::encode::{CONTROL, TRANSACTIONAL, V2};

/// The path of the file with this suffix for the segment that starts at `offset`.
pub(crate) fn file(partition: &Path, offset: i64, suffix: &str) -> PathBuf {
    partition.join(format!("{offset:020}.{suffix}"))
}

/// Writes each segment with its indexes, and a producer snapshot at the start of each but the
/// first.
pub(crate) fn write(partition: &Path, segments: &[impl AsRef<[V2]>]) {
    fs::create_dir_all(partition).unwrap();
    let mut base = 0;
    let mut open = BTreeMap::new();
    for batches in segments.iter().map(AsRef::as_ref) {
        if base > 0 {
            fs::write(file(partition, base, "snapshot"), snapshot(&open)).unwrap();
        }
        write_segment(partition, base, batches);
        for batch in batches {
            if batch.flags & CONTROL != 0 {
                open.remove(&batch.producer_id);
            } else if batch.flags & TRANSACTIONAL != 0 {
                open.entry(batch.producer_id).or_insert(batch.base_offset);
            }
            base = batch.last_offset + 1;
        }
    }
}

/// Writes one segment's log, offset index and time index. Every batch but the first is indexed.
fn write_segment(partition: &Path, base: i64, batches: &[V2]) {
    let mut log = Vec::new();
    let mut index = Vec::new();
    let mut time_index = Vec::new();
    let mut max_timestamp = -1;
    let mut max_timestamp_offset = [0; 4];
    let mut indexed_time = -1;
    for batch in batches {
        let relative_offset = ((batch.last_offset - base) as u32).to_be_bytes();
        if batch.max_timestamp > max_timestamp {
            max_timestamp = batch.max_timestamp;
            max_timestamp_offset = relative_offset;
        }
        if !log.is_empty() {
            index.extend([relative_offset, (log.len() as u32).to_be_bytes()].as_flattened());
            if max_timestamp > indexed_time {
                time_index
                    .extend([&max_timestamp.to_be_bytes()[..], &max_timestamp_offset].concat());
                indexed_time = max_timestamp;
            }
        }
        log.extend(batch.encode());
    }
    for (suffix, bytes) in [("log", log), ("index", index), ("timeindex", time_index)] {
        fs::write(file(partition, base, suffix), bytes).unwrap();
    }
}

/// Encodes a producer snapshot. `open` maps each producer id to the first offset of its open
/// transaction.
pub(crate) fn snapshot(open: &BTreeMap<i64, i64>) -> Vec<u8> {
    let mut checksummed = (open.len() as i32).to_be_bytes().to_vec();
    for (producer, first_offset) in open {
        checksummed
            .extend([&producer.to_be_bytes()[..], &[0; 30], &first_offset.to_be_bytes()].concat());
    }
    [&[0, 1][..], &crc_fast::crc32_iscsi(&checksummed).to_be_bytes(), &checksummed].concat()
}
