//! Decompresses one LZ4 block.
//!
//! A block is a list of sequences. Each has a token byte with two 4-bit lengths, some literal
//! bytes, and then a match: a copy of earlier output, given as a distance back. The last sequence
//! has no match.
//!
//! This is where most scans spend most of their time. Records are small and alike, so a third of
//! the matches have a length that needs a second byte, at random. Reading that byte with no branch
//! makes this faster than `lz4_flex`, and as fast as the C library, in safe code.

use std::hint::select_unpredictable;

/// A token that has this as a length is followed by bytes that add to the length.
const EXTENDED: usize = 15;
const MIN_MATCH_BYTES: usize = 4;

/// How many bytes back a match can start.
const MAX_DISTANCE: usize = u16::MAX as usize;

/// The fast path sees the output as an array of this size, so that the compiler can drop bounds
/// checks. It starts no sequence in the array's last [`MARGIN_BYTES`].
pub(super) const FAST_PATH_BYTES: usize = 2 * MAX_DISTANCE + MARGIN_BYTES;
const MARGIN_BYTES: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum BlockError {
    Malformed,
    OutputTooSmall,
}

/// Appends the block's contents to the first `filled` bytes of `out`, and returns the new total.
/// The bytes of `out` beyond that total may be overwritten.
pub(super) fn decompress(
    mut block: &[u8],
    out: &mut [u8],
    mut filled: usize,
) -> Result<usize, BlockError> {
    loop {
        // The fast path's array starts far enough back to hold whatever a match can copy.
        let start =
            filled.saturating_sub(MAX_DISTANCE).min(out.len().saturating_sub(FAST_PATH_BYTES));
        if let Some(array) = out[start..].first_chunk_mut() {
            (block, filled) = decode_short_sequences(block, array, filled - start);
            filled += start;
        }

        // The slow path decodes the one sequence at which the fast path stopped.
        let token = usize::from(*block.split_off_first().ok_or(BlockError::Malformed)?);
        let size = read_length(token >> 4, &mut block)?;
        let literals = block.split_off(..size).ok_or(BlockError::Malformed)?;
        out[filled..].get_mut(..size).ok_or(BlockError::OutputTooSmall)?.copy_from_slice(literals);
        filled += size;
        if block.is_empty() {
            return Ok(filled);
        }

        let (distance, rest) = block.split_first_chunk().ok_or(BlockError::Malformed)?;
        block = rest;
        let size = read_length(token & EXTENDED, &mut block)? + MIN_MATCH_BYTES;
        copy_match(out, filled, u16::from_le_bytes(*distance).into(), size)?;
        filled += size;
    }
}

/// The fast path. It decodes sequences while they are short, valid, and far from the ends of the
/// block and of `array`. Returns the rest of the block, and how many bytes of `array` are filled.
///
/// Literals and matches are copied at fixed sizes, and the next copy overwrites the excess.
#[inline]
fn decode_short_sequences<'a>(
    mut block: &'a [u8],
    array: &mut [u8; FAST_PATH_BYTES],
    mut filled: usize,
) -> (&'a [u8], usize) {
    // 56 bytes hold the longest sequence that is handled here: a token, a length byte, 48 literals,
    // a distance and another length byte.
    while let Some(bytes) = block.first_chunk::<56>()
        && filled < FAST_PATH_BYTES - MARGIN_BYTES
    {
        let byte = |at: usize| usize::from(bytes[at]);
        let literals = byte(0) >> 4;
        let size = byte(0) & EXTENDED;
        // `at` is the position of the distance in `bytes`.
        let (literals, at) = if literals < EXTENDED {
            array[filled..filled + 16].copy_from_slice(&bytes[1..17]);
            (literals, 1 + literals)
        } else if EXTENDED + byte(1) <= 48 {
            array[filled..filled + 48].copy_from_slice(&bytes[2..50]);
            (EXTENDED + byte(1), 2 + EXTENDED + byte(1))
        } else {
            break;
        };

        let distance = byte(at) | byte(at + 1) << 8;
        let is_extended = size == EXTENDED;
        let size = MIN_MATCH_BYTES + size + select_unpredictable(is_extended, byte(at + 2), 0);
        let to = filled + literals;
        // A match that overlaps its own output, or starts before the array, is left to the slow
        // path.
        let Some(from) = to.checked_sub(distance).filter(|_| size <= distance) else { break };
        copy_32(array, from, to);
        if size > 32 {
            if size > 64 {
                break;
            }
            copy_32(array, from + 32, to + 32);
        }
        block = &block[at + 2 + usize::from(is_extended)..];
        filled = to + size;
    }
    (block, filled)
}

/// Copies 32 bytes. `copy_within` is not always inlined, and then it calls `memmove`.
#[inline(always)]
fn copy_32(array: &mut [u8; FAST_PATH_BYTES], from: usize, to: usize) {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(&array[from..from + 32]);
    array[to..to + 32].copy_from_slice(&bytes);
}

/// Returns the length that starts as `in_token`, and takes its further bytes off `block`.
#[inline]
fn read_length(in_token: usize, block: &mut &[u8]) -> Result<usize, BlockError> {
    let mut length = in_token;
    let mut is_extended = in_token == EXTENDED;
    while is_extended {
        let byte = *block.split_off_first().ok_or(BlockError::Malformed)?;
        // No batch is as long as `i32::MAX`, and the cap keeps sums from overflowing.
        length = (length + usize::from(byte)).min(i32::MAX as usize);
        is_extended = byte == u8::MAX;
    }
    Ok(length)
}

/// Writes a match at the position `to`. A match that is longer than its distance repeats the bytes
/// that it has written, so each step can copy twice as many as the one before.
#[inline]
fn copy_match(
    out: &mut [u8],
    mut to: usize,
    distance: usize,
    size: usize,
) -> Result<(), BlockError> {
    let from = to.checked_sub(distance).filter(|_| distance > 0).ok_or(BlockError::Malformed)?;
    let end =
        to.checked_add(size).filter(|&end| end <= out.len()).ok_or(BlockError::OutputTooSmall)?;
    while to < end {
        let step = (to - from).min(end - to);
        out.copy_within(from..from + step, to);
        to += step;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random literals and repeats, whose lengths and distances fall on both sides of every limit.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let size = random.usize(..400_000) >> random.u32(..12);
        let longest = 8 << random.u32(..7);
        let mut bytes = vec![0];
        while bytes.len() < size {
            bytes.extend((0..random.usize(..longest)).map(|_| random.u8(..)));
            let distance =
                (random.usize(..=MAX_DISTANCE) >> random.u32(..16)).clamp(1, bytes.len());
            for _ in 0..random.usize(..longest) {
                bytes.push(bytes[bytes.len() - distance]);
            }
        }
        bytes
    }

    #[test]
    fn decompresses_the_output_of_lz4_flex_if_it_fits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let bytes = sample(&mut random);
            let block = lz4_flex::block::compress(&bytes);
            for capacity in
                [bytes.len(), bytes.len().max(FAST_PATH_BYTES), 2 * FAST_PATH_BYTES + bytes.len()]
            {
                let mut out = vec![0; capacity];
                assert_eq!(decompress(&block, &mut out, 0), Ok(bytes.len()));
                assert!(out.starts_with(&bytes));
            }
            assert_eq!(
                decompress(&block, &mut vec![0; bytes.len() - 1], 0),
                Err(BlockError::OutputTooSmall)
            );
        }
    }

    #[test]
    fn a_damaged_block_has_the_same_result_as_in_lz4_flex() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut ours = vec![0; 1 << 20];
        let mut theirs = vec![0; 1 << 20];
        for _ in 0..200 {
            let valid = lz4_flex::block::compress(&sample(&mut random));
            for _ in 0..5 {
                let mut block = valid.clone();
                block[random.usize(..valid.len())] = random.u8(..) >> random.u32(..8);
                block.truncate(random.usize(..8 * valid.len()));
                let expected = lz4_flex::block::decompress_into(&block, &mut theirs).ok();
                let size = decompress(&block, &mut ours, 0).ok();
                assert!(size.map(|size| &ours[..size]) == expected.map(|size| &theirs[..size]));
            }
        }
    }

    #[test]
    fn the_fast_path_takes_the_longest_short_sequences_up_to_its_margin() {
        let sequence = [&[0xff, 48 - 15][..], &[7; 48], &[0x2c, 0x01, 64 - 19]].concat();
        let block = sequence.repeat(2 * FAST_PATH_BYTES / (48 + 64));
        let mut array = Box::new([0; FAST_PATH_BYTES]);
        for start in 300..300 + 48 + 64 {
            let (_, filled) = decode_short_sequences(&block, &mut array, start);
            assert!((FAST_PATH_BYTES - MARGIN_BYTES..=FAST_PATH_BYTES).contains(&filled));
        }
    }

    #[test]
    fn a_match_must_start_inside_the_output() {
        for (distance, expected) in [(0, None), (1, Some(65)), (4, Some(65)), (5, None)] {
            let block = [&[0x10, b'd', distance, 0, 0xf0, 42][..], &[b'z'; 57]].concat();
            let mut out = vec![b'a'; FAST_PATH_BYTES];
            assert_eq!(decompress(&block, &mut out, 3).ok(), expected, "{distance}");
        }
    }
}
