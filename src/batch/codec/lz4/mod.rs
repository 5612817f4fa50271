//! The LZ4 frame, read block by block straight into the output.
//!
//! None of the frame's checksums is verified. The batch's CRC covers the same bytes, format v0
//! computed the header's checksum wrongly, and brokers store a wrong content checksum unread.

mod block;

use self::block::Fault;
use super::{Codec, DecodeError, Output};

const MALFORMED: DecodeError = DecodeError::BadCompression(Codec::Lz4);

const VERSION_1: u8 = 0b01;
const INDEPENDENT_BLOCKS: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const DICTIONARY: u8 = 1;
const STORED: u32 = 1 << 31;

pub(super) fn decompress(input: &[u8], output: &mut Output) -> Result<(), DecodeError> {
    let &[0x04, 0x22, 0x4d, 0x18, flags, _block_size, ref rest @ ..] = input else {
        return Err(MALFORMED);
    };
    if flags >> 6 != VERSION_1 || flags & DICTIONARY != 0 {
        return Err(MALFORMED);
    }
    let mut rest = rest;
    let optional = |flag, bytes| if flags & flag == 0 { 0 } else { bytes };
    rest.split_off(..optional(CONTENT_SIZE, 8) + 1).ok_or(MALFORMED)?;

    loop {
        let word;
        (word, rest) = rest.split_first_chunk().ok_or(MALFORMED)?;
        let word = u32::from_le_bytes(*word);
        let size = (word & !STORED) as usize;
        if size == 0 {
            return Ok(());
        }
        let block = rest.split_off(..size).ok_or(MALFORMED)?;
        rest.split_off(..optional(BLOCK_CHECKSUMS, 4)).ok_or(MALFORMED)?;
        if word & STORED == 0 {
            decompress_block(block, flags & INDEPENDENT_BLOCKS != 0, output)?;
        } else {
            output.reserve(size)?.copy_from_slice(block);
            output.advance(size);
        }
    }
}

fn decompress_block(
    block: &[u8],
    independent: bool,
    output: &mut Output,
) -> Result<(), DecodeError> {
    // Near the limit there is no such room, which only costs time.
    let _ = output.reserve(block::WINDOW_BYTES);
    let earlier = if independent { 0 } else { output.filled().len() };
    loop {
        match block::decompress(block, output.room_behind(earlier), earlier) {
            Ok(size) => {
                output.advance(size - earlier);
                return Ok(());
            }
            Err(Fault::NoRoom) => output.grow()?,
            Err(Fault::Malformed) => return Err(MALFORMED),
        }
    }
}
