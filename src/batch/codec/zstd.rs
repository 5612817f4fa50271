//! Zstandard, in one call a batch, so that the output is its own window.

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd::zstd_safe::{DCtx, ErrorCode};

use super::{Codec, DecodeError, Output};

/// libzstd returns its error codes negated.
const NO_ROOM: ErrorCode = (ZSTD_error_dstSize_tooSmall as ErrorCode).wrapping_neg();

#[derive(Default)]
pub(super) struct Context(DCtx<'static>);

impl Context {
    pub(super) fn decompress(
        &mut self,
        input: &[u8],
        output: &mut Output,
    ) -> Result<(), DecodeError> {
        loop {
            match self.0.decompress(output.room(), input) {
                Ok(size) => {
                    output.advance(size);
                    return Ok(());
                }
                Err(NO_ROOM) => output.grow()?,
                Err(_) => return Err(DecodeError::BadCompression(Codec::Zstd)),
            }
        }
    }
}
