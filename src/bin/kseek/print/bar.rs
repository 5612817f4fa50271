//! Bars, for sizes at a glance.

const CELLS: u128 = 24;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// Only zero has no bar at all.
pub(crate) fn bar(amount: u64, greatest: u64) -> String {
    let eighths = (u128::from(amount.min(greatest)) * CELLS * 8).div_ceil(greatest.max(1).into());
    "█".repeat(eighths as usize / 8) + EIGHTHS[eighths as usize % 8]
}
