//! Decompresses Zstandard.
//!
//! Each batch takes one call, not a stream, so libzstd finds earlier bytes in the output itself and
//! needs no buffer for them. If the output is too small, it is enlarged and the call is repeated.

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd::zstd_safe::{DCtx, ErrorCode};

use super::output::OutputBuffer;
use crate::batch::{Codec, DecodeError};

pub(super) const IS_ENABLED: bool = true;

/// libzstd returns its error codes negated.
const OUTPUT_TOO_SMALL: ErrorCode = (ZSTD_error_dstSize_tooSmall as ErrorCode).wrapping_neg();

#[derive(Default)]
pub(super) struct CodecState(DCtx<'static>);

impl CodecState {
    pub(super) fn decompress(
        &mut self,
        input: &[u8],
        output: &mut OutputBuffer,
    ) -> Result<(), DecodeError> {
        loop {
            match self.0.decompress(output.spare(), input) {
                Ok(size) => {
                    output.advance(size);
                    return Ok(());
                }
                Err(OUTPUT_TOO_SMALL) => output.grow()?,
                Err(_) => return Err(DecodeError::BadCompression(Codec::Zstd)),
            }
        }
    }
}
