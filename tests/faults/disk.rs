//! Writes a partition's files as a broker does. It needs `encode` beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::encode::{CONTROL, TRANSACTIONAL, V2};

pub(crate) fn file(partition: &Path, offset: i64, suffix: &str) -> PathBuf {
    partition.join(format!("{offset:020}.{suffix}"))
}

/// Each segment with its indexes, and a snapshot of the producers where each later one starts.
pub(crate) fn write(partition: &Path, segments: &[impl AsRef<[V2]>]) {
    fs::create_dir_all(partition).unwrap();
    let (mut base, mut open) = (0, BTreeMap::new());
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

/// Every batch but the first is indexed.
fn write_segment(partition: &Path, base: i64, batches: &[V2]) {
    let (mut log, mut index, mut time_index) = (Vec::new(), Vec::new(), Vec::new());
    let (mut greatest, mut indexed_time) = ((-1, [0; 4]), -1);
    for batch in batches {
        let relative = ((batch.last_offset - base) as u32).to_be_bytes();
        if batch.max_timestamp > greatest.0 {
            greatest = (batch.max_timestamp, relative);
        }
        if !log.is_empty() {
            index.extend([relative, (log.len() as u32).to_be_bytes()].as_flattened());
            if greatest.0 > indexed_time {
                time_index.extend([&greatest.0.to_be_bytes()[..], &greatest.1].concat());
                indexed_time = greatest.0;
            }
        }
        log.extend(batch.encode());
    }
    for (suffix, bytes) in [("log", log), ("index", index), ("timeindex", time_index)] {
        fs::write(file(partition, base, suffix), bytes).unwrap();
    }
}

/// From each producer's id to the first offset of its open transaction.
pub(crate) fn snapshot(open: &BTreeMap<i64, i64>) -> Vec<u8> {
    let mut covered = (open.len() as i32).to_be_bytes().to_vec();
    for (producer, first_offset) in open {
        covered
            .extend([&producer.to_be_bytes()[..], &[0; 30], &first_offset.to_be_bytes()].concat());
    }
    [&[0, 1][..], &crc_fast::crc32_iscsi(&covered).to_be_bytes(), &covered].concat()
}
