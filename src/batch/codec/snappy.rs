//! Decompresses Snappy as Kafka has it: one raw block, or blocks in the framing of xerial's
//! snappy-java.

use super::output::OutputBuffer;
use crate::batch::{Codec, DecodeError};

pub(super) const IS_ENABLED: bool = true;

const MALFORMED: DecodeError = DecodeError::BadCompression(Codec::Snappy);

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

/// The size of xerial's header: a magic string and two version numbers. The versions are ignored,
/// because Redpanda wrote them little-endian.
const XERIAL_HEADER_BYTES: usize = 16;

/// Snappy's densest element makes 64 bytes out of 3. A block that claims to expand more is
/// refused before any memory is allocated for it.
const MAX_EXPANSION: usize = 22;

/// Snappy keeps nothing between batches.
#[derive(Default)]
pub(super) struct CodecState;

impl CodecState {
    pub(super) fn decompress(
        &mut self,
        mut input: &[u8],
        output: &mut OutputBuffer,
    ) -> Result<(), DecodeError> {
        if !input.starts_with(XERIAL_MAGIC) {
            return decompress_block(input, output);
        }
        while !input.is_empty() {
            // The header comes again where two streams were concatenated.
            if input.starts_with(XERIAL_MAGIC) {
                input.split_off(..XERIAL_HEADER_BYTES).ok_or(MALFORMED)?;
                continue;
            }
            let (size, rest) = input.split_first_chunk().ok_or(MALFORMED)?;
            input = rest;
            let block = input.split_off(..u32::from_be_bytes(*size) as usize).ok_or(MALFORMED)?;
            decompress_block(block, output)?;
        }
        Ok(())
    }
}

fn decompress_block(block: &[u8], output: &mut OutputBuffer) -> Result<(), DecodeError> {
    let size = snap::raw::decompress_len(block).map_err(|_| MALFORMED)?;
    if size / MAX_EXPANSION > block.len() {
        return Err(MALFORMED);
    }
    let spare = output.reserve(size)?;
    snap::raw::Decoder::new().decompress(block, spare).map_err(|_| MALFORMED)?;
    output.advance(size);
    Ok(())
}
