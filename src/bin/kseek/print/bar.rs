//! The bars that show relative sizes on a terminal.

const CELLS: u128 = 24;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// Draws `amount` on a scale where `greatest` is `CELLS` characters wide. Any amount above zero
/// gets at least an eighth of a character.
pub(crate) fn bar(amount: u64, greatest: u64) -> String {
    let eighths = (u128::from(amount.min(greatest)) * CELLS * 8).div_ceil(greatest.max(1).into());
    "█".repeat(eighths as usize / 8) + EIGHTHS[eighths as usize % 8]
}
