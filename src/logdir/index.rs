//! A segment's offset index and time index. What they say is a hint, to be checked in the log.

use std::fs::File;
use std::path::Path;

use crate::system::read_at;

/// The last indexed (offset, position in the file) whose offset is at most `offset`.
pub(super) fn position_before(segment: &Path, base: i64, offset: i64) -> Option<(i64, u64)> {
    let parse = |[a, b, c, d, position @ ..]: [u8; 8]| {
        (absolute(base, [a, b, c, d]), u64::from(u32::from_be_bytes(position)))
    };
    search(&segment.with_extension("index"), |entry| parse(entry).0 <= offset).map(parse)
}

/// The last indexed (time, offset) whose time is before `time`. Nothing up to there is later.
pub(super) fn time_before(segment: &Path, base: i64, time: i64) -> Option<(i64, i64)> {
    let parse = |[time @ .., a, b, c, d]: [u8; 12]| {
        (i64::from_be_bytes(time), absolute(base, [a, b, c, d]))
    };
    search(&segment.with_extension("timeindex"), |entry| parse(entry).0 < time).map(parse)
}

fn absolute(base: i64, relative: [u8; 4]) -> i64 {
    base.saturating_add(u32::from_be_bytes(relative).into())
}

/// The last entry that `is_before`. An active index is padded with zeros, which never are.
fn search<const N: usize>(path: &Path, is_before: impl Fn([u8; N]) -> bool) -> Option<[u8; N]> {
    let file = File::open(path).ok()?;
    let (mut low, mut high, mut found) = (0, file.metadata().ok()?.len() / N as u64, None);
    while low < high {
        let (middle, mut entry) = (low.midpoint(high), [0; N]);
        read_at(&file, middle * N as u64, &mut entry).ok()?;
        if entry != [0; N] && is_before(entry) {
            (low, found) = (middle + 1, Some(entry));
        } else {
            high = middle;
        }
    }
    found
}
