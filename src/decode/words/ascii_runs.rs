//! Finds the runs of ASCII letters and digits in a text, 64 bytes at a time. In ASCII text those
//! are the words.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const WINDOW_BYTES: usize = 64;

/// Calls `take` with the range of each run, in order.
#[inline]
pub(super) fn each_run(text: &[u8], mut take: impl FnMut(Range<usize>)) {
    dispatch!(Level::new(), simd => {
        // No window begins inside a run.
        let mut at = 0;
        while at < text.len() {
            let mask = alphanumeric_mask(simd, text, at);
            let unfinished = mask.leading_ones() as usize;
            if unfinished == WINDOW_BYTES {
                let length = text[at..].iter().take_while(|it| it.is_ascii_alphanumeric()).count();
                take(at..at + length);
                at += length;
                continue;
            }
            // A run that reaches the end of the window is left to the next one.
            let mask = mask & (u64::MAX >> unfinished);
            let mut starts = mask & !(mask << 1);
            let mut ends = !mask & (mask << 1);
            while starts != 0 {
                take(at + starts.trailing_zeros() as usize..at + ends.trailing_zeros() as usize);
                starts &= starts - 1;
                ends &= ends - 1;
            }
            at += WINDOW_BYTES - unfinished;
        }
    });
}

/// A bit for each of the 64 bytes from `at` on, which is set for an ASCII letter or digit.
#[inline(always)]
fn alphanumeric_mask<S: Simd>(simd: S, text: &[u8], at: usize) -> u64 {
    // Near the end, the last 64 bytes are loaded, and those before `at` are shifted out.
    let start = at.min(text.len().saturating_sub(WINDOW_BYTES));
    let bytes = match text[start..].first_chunk::<WINDOW_BYTES>() {
        Some(bytes) => u8x64::from_slice(simd, bytes),
        None => {
            let mut padded = [0; WINDOW_BYTES];
            padded[..text.len()].copy_from_slice(text);
            u8x64::from_slice(simd, &padded)
        }
    };
    let is_letter = ((bytes | 0x20) - b'a').simd_lt(26);
    let is_digit = (bytes - b'0').simd_lt(10);
    (is_letter | is_digit).to_bitmask() >> (at - start)
}
