//! One LZ4 block: sequences, each of some literal bytes and then a copy of earlier output.
//!
//! This is where most scans spend most of their time. Records are small and alike, so a third of
//! the copies have a length that needs a second byte, at random. Reading that byte with no branch
//! makes this faster than `lz4_flex`, and as fast as the C library, in safe code.

use std::hint::select_unpredictable;

/// A length of this in a token goes on in further bytes.
const MORE: usize = 15;
const LEAST_COPY_BYTES: usize = 4;

/// How far back a copy can start.
const REACH_BYTES: usize = u16::MAX as usize;

/// The fast path writes within a window of a fixed size, where no index needs a check. It may
/// start a sequence anywhere but in the window's margin.
pub(super) const WINDOW_BYTES: usize = 2 * REACH_BYTES + MARGIN_BYTES;
const MARGIN_BYTES: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Malformed,
    NoRoom,
}

/// Appends the block's contents to the first `filled` bytes of `out`, and gives the new total.
/// What lies beyond that may be overwritten.
pub(super) fn decompress(
    mut block: &[u8],
    out: &mut [u8],
    mut filled: usize,
) -> Result<usize, Fault> {
    loop {
        let start = filled.saturating_sub(REACH_BYTES).min(out.len().saturating_sub(WINDOW_BYTES));
        if let Some(window) = out[start..].first_chunk_mut() {
            (block, filled) = short_sequences(block, window, filled - start);
            filled += start;
        }

        let token = usize::from(*block.split_off_first().ok_or(Fault::Malformed)?);
        let size = length(token >> 4, &mut block)?;
        let literals = block.split_off(..size).ok_or(Fault::Malformed)?;
        out[filled..].get_mut(..size).ok_or(Fault::NoRoom)?.copy_from_slice(literals);
        filled += size;
        if block.is_empty() {
            return Ok(filled);
        }

        let distance;
        (distance, block) = block.split_first_chunk().ok_or(Fault::Malformed)?;
        let size = length(token & MORE, &mut block)? + LEAST_COPY_BYTES;
        copy(out, filled, u16::from_le_bytes(*distance).into(), size)?;
        filled += size;
    }
}

/// Takes sequences for as long as they are short, sound and far from either end. Each part is
/// copied at a fixed size, and the next overwrites the surplus.
#[inline]
fn short_sequences<'a>(
    mut block: &'a [u8],
    window: &mut [u8; WINDOW_BYTES],
    mut filled: usize,
) -> (&'a [u8], usize) {
    while let Some(bytes) = block.first_chunk::<56>()
        && filled < WINDOW_BYTES - MARGIN_BYTES
    {
        let byte = |at: usize| usize::from(bytes[at]);
        let (literals, size) = (byte(0) >> 4, byte(0) & MORE);
        let (literals, at) = if literals < MORE {
            window[filled..filled + 16].copy_from_slice(&bytes[1..17]);
            (literals, 1 + literals)
        } else if MORE + byte(1) <= 48 {
            window[filled..filled + 48].copy_from_slice(&bytes[2..50]);
            (MORE + byte(1), 2 + MORE + byte(1))
        } else {
            break;
        };

        let (distance, has_more) = (byte(at) | byte(at + 1) << 8, size == MORE);
        let size = LEAST_COPY_BYTES + size + select_unpredictable(has_more, byte(at + 2), 0);
        let to = filled + literals;
        let Some(from) = to.checked_sub(distance).filter(|_| size <= distance) else { break };
        copy_32(window, from, to);
        if size > 32 {
            if size > 64 {
                break;
            }
            copy_32(window, from + 32, to + 32);
        }
        (block, filled) = (&block[at + 2 + usize::from(has_more)..], to + size);
    }
    (block, filled)
}

/// `copy_within` is not always inlined, and then it calls `memmove`.
#[inline(always)]
fn copy_32(window: &mut [u8; WINDOW_BYTES], from: usize, to: usize) {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(&window[from..from + 32]);
    window[to..to + 32].copy_from_slice(&bytes);
}

#[inline]
fn length(in_token: usize, block: &mut &[u8]) -> Result<usize, Fault> {
    let (mut length, mut has_more) = (in_token, in_token == MORE);
    while has_more {
        let byte = *block.split_off_first().ok_or(Fault::Malformed)?;
        // No batch is as long as this, and it keeps sums from overflowing.
        length = (length + usize::from(byte)).min(i32::MAX as usize);
        has_more = byte == u8::MAX;
    }
    Ok(length)
}

/// A copy that is longer than its distance repeats what it has written, so each step doubles.
#[inline]
fn copy(out: &mut [u8], mut to: usize, distance: usize, size: usize) -> Result<(), Fault> {
    let from = to.checked_sub(distance).filter(|_| distance > 0).ok_or(Fault::Malformed)?;
    let end = to.checked_add(size).filter(|&end| end <= out.len()).ok_or(Fault::NoRoom)?;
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

    /// Random runs and repeats, whose lengths and distances fall on both sides of every threshold.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let (size, longest) = (random.usize(..400_000) >> random.u32(..12), 8 << random.u32(..7));
        let mut bytes = vec![0];
        while bytes.len() < size {
            bytes.extend((0..random.usize(..longest)).map(|_| random.u8(..)));
            let distance = (random.usize(..=REACH_BYTES) >> random.u32(..16)).clamp(1, bytes.len());
            (0..random.usize(..longest)).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
        }
        bytes
    }

    #[test]
    fn gives_back_what_another_library_compressed_if_there_is_room() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let bytes = sample(&mut random);
            let block = lz4_flex::block::compress(&bytes);
            for room in [bytes.len(), bytes.len().max(WINDOW_BYTES), 2 * WINDOW_BYTES + bytes.len()]
            {
                let mut out = vec![0; room];
                assert_eq!(decompress(&block, &mut out, 0), Ok(bytes.len()));
                assert!(out.starts_with(&bytes));
            }
            assert_eq!(decompress(&block, &mut vec![0; bytes.len() - 1], 0), Err(Fault::NoRoom));
        }
    }

    #[test]
    fn judges_a_damaged_block_as_another_library_does() {
        let mut random = fastrand::Rng::with_seed(2);
        let (mut ours, mut theirs) = (vec![0; 1 << 20], vec![0; 1 << 20]);
        for _ in 0..200 {
            let sound = lz4_flex::block::compress(&sample(&mut random));
            for _ in 0..5 {
                let mut block = sound.clone();
                block[random.usize(..sound.len())] = random.u8(..) >> random.u32(..8);
                block.truncate(random.usize(..8 * sound.len()));
                let expected = lz4_flex::block::decompress_into(&block, &mut theirs).ok();
                let size = decompress(&block, &mut ours, 0).ok();
                assert!(size.map(|size| &ours[..size]) == expected.map(|size| &theirs[..size]));
            }
        }
    }

    #[test]
    fn the_fast_path_takes_the_longest_short_sequences_up_to_its_margin() {
        let sequence = [&[0xff, 48 - 15][..], &[7; 48], &[0x2c, 0x01, 64 - 19]].concat();
        let block = sequence.repeat(2 * WINDOW_BYTES / (48 + 64));
        let mut window = Box::new([0; WINDOW_BYTES]);
        for start in 300..300 + 48 + 64 {
            let (_, filled) = short_sequences(&block, &mut window, start);
            assert!((WINDOW_BYTES - MARGIN_BYTES..=WINDOW_BYTES).contains(&filled));
        }
    }

    #[test]
    fn a_copy_starts_inside_the_output() {
        for (distance, expected) in [(0, None), (1, Some(65)), (4, Some(65)), (5, None)] {
            let block = [&[0x10, b'd', distance, 0, 0xf0, 42][..], &[b'z'; 57]].concat();
            let mut out = vec![b'a'; WINDOW_BYTES];
            assert_eq!(decompress(&block, &mut out, 3).ok(), expected, "{distance}");
        }
    }
}
