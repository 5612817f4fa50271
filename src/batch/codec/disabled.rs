//! The module that is compiled in place of a codec whose cargo feature is off.

use super::output::OutputBuffer;
use crate::batch::DecodeError;

pub(super) const IS_ENABLED: bool = false;

#[derive(Default)]
pub(super) struct CodecState;

impl CodecState {
    pub(super) fn decompress(&mut self, _: &[u8], _: &mut OutputBuffer) -> Result<(), DecodeError> {
        unreachable!("the caller checks `IS_ENABLED` first")
    }
}
