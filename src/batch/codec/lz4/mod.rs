//! Decompresses an LZ4 frame, block by block, straight into the output.
//!
//! None of the frame's checksums is verified. The batch's CRC covers the same bytes, format v0
//! computed the header's checksum wrongly, and brokers store a wrong content checksum without
//! checking it.

mod block;

use self::block::BlockError;
use super::output::OutputBuffer;
use crate::batch::{Codec, DecodeError};

pub(super) const IS_ENABLED: bool = true;

const MALFORMED: DecodeError = DecodeError::BadCompression(Codec::Lz4);

// The fields of the frame's flags byte.
const VERSION_1: u8 = 0b01;
const INDEPENDENT_BLOCKS: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const DICTIONARY: u8 = 1;

/// The bit of a block's size field that marks the block as not compressed.
const UNCOMPRESSED: u32 = 1 << 31;

/// LZ4 keeps nothing between batches.
#[derive(Default)]
pub(super) struct CodecState;

impl CodecState {
    pub(super) fn decompress(
        &mut self,
        input: &[u8],
        output: &mut OutputBuffer,
    ) -> Result<(), DecodeError> {
        let &[0x04, 0x22, 0x4d, 0x18, flags, _block_size, ref rest @ ..] = input else {
            return Err(MALFORMED);
        };
        if flags >> 6 != VERSION_1 || flags & DICTIONARY != 0 {
            return Err(MALFORMED);
        }
        let mut rest = rest;
        let bytes_if_set = |flag, bytes| if flags & flag == 0 { 0 } else { bytes };
        // The header ends with the optional content size and one byte of checksum.
        rest.split_off(..bytes_if_set(CONTENT_SIZE, 8) + 1).ok_or(MALFORMED)?;

        loop {
            let (size_field, after_size) = rest.split_first_chunk().ok_or(MALFORMED)?;
            rest = after_size;
            let size_field = u32::from_le_bytes(*size_field);
            let size = (size_field & !UNCOMPRESSED) as usize;
            if size == 0 {
                return Ok(());
            }
            let block = rest.split_off(..size).ok_or(MALFORMED)?;
            rest.split_off(..bytes_if_set(BLOCK_CHECKSUMS, 4)).ok_or(MALFORMED)?;
            if size_field & UNCOMPRESSED == 0 {
                decompress_block(block, flags & INDEPENDENT_BLOCKS != 0, output)?;
            } else {
                output.reserve(size)?.copy_from_slice(block);
                output.advance(size);
            }
        }
    }
}

/// Appends one block to `output`. A block that is not independent may copy from earlier blocks.
fn decompress_block(
    block: &[u8],
    is_independent: bool,
    output: &mut OutputBuffer,
) -> Result<(), DecodeError> {
    // The fast path needs this much space. Near the buffer's limit it is refused, and the slow path
    // does the work.
    let _ = output.reserve(block::FAST_PATH_BYTES);
    let history = if is_independent { 0 } else { output.filled().len() };
    loop {
        match block::decompress(block, output.spare_with_history(history), history) {
            Ok(size) => {
                output.advance(size - history);
                return Ok(());
            }
            Err(BlockError::OutputTooSmall) => output.grow()?,
            Err(BlockError::Malformed) => return Err(MALFORMED),
        }
    }
}
