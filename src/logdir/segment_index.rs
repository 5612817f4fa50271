//! Searches the broker's offset index (`.index`) and time index (`.timeindex`) of one segment.
//!
//! These files have no checksums, so an entry is only a hint that the caller must check in the log.
//! A file that is missing or cannot be read gives no entry.
//!
//! Entries are big-endian. One in the offset index is a 4-byte offset and a 4-byte position, and
//! one in the time index is an 8-byte timestamp and a 4-byte offset. Offsets are relative to the
//! segment's base offset.

use std::fs::File;
use std::path::Path;

use crate::system::read_at;

/// Says that the batch which ends at `offset` starts at the byte `position` of the segment.
#[derive(Clone, Copy)]
pub(super) struct OffsetIndexEntry {
    pub(super) offset: i64,
    pub(super) position: u64,
}

/// Says that `timestamp` is the greatest in the segment up to `offset`.
#[derive(Clone, Copy)]
pub(super) struct TimeIndexEntry {
    pub(super) timestamp: i64,
    pub(super) offset: i64,
}

/// The last entry of the offset index whose offset is at most `offset`.
pub(super) fn find_offset(
    segment: &Path,
    base_offset: i64,
    offset: i64,
) -> Option<OffsetIndexEntry> {
    let parse = |[a, b, c, d, position @ ..]: [u8; 8]| OffsetIndexEntry {
        offset: absolute_offset(base_offset, [a, b, c, d]),
        position: u32::from_be_bytes(position).into(),
    };
    binary_search(&segment.with_extension("index"), |entry| parse(entry).offset <= offset)
        .map(parse)
}

/// The last entry of the time index whose timestamp is before `time`.
pub(super) fn find_time(segment: &Path, base_offset: i64, time: i64) -> Option<TimeIndexEntry> {
    let parse = |[timestamp @ .., a, b, c, d]: [u8; 12]| TimeIndexEntry {
        timestamp: i64::from_be_bytes(timestamp),
        offset: absolute_offset(base_offset, [a, b, c, d]),
    };
    binary_search(&segment.with_extension("timeindex"), |entry| parse(entry).timestamp < time)
        .map(parse)
}

fn absolute_offset(base_offset: i64, relative: [u8; 4]) -> i64 {
    base_offset.saturating_add(u32::from_be_bytes(relative).into())
}

/// The file's last `N`-byte entry for which `is_before` holds. It must hold for all entries up to
/// some point, and for none after. The active segment's indexes are padded with zeros, so an entry
/// of zeros counts as past the end.
fn binary_search<const N: usize>(
    path: &Path,
    is_before: impl Fn([u8; N]) -> bool,
) -> Option<[u8; N]> {
    let file = File::open(path).ok()?;
    let mut low = 0;
    let mut high = file.metadata().ok()?.len() / N as u64;
    let mut found = None;
    while low < high {
        let middle = u64::midpoint(low, high);
        let mut entry = [0; N];
        read_at(&file, middle * N as u64, &mut entry).ok()?;
        if entry != [0; N] && is_before(entry) {
            low = middle + 1;
            found = Some(entry);
        } else {
            high = middle;
        }
    }
    found
}
