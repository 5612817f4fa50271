//! Decompression, into one buffer that is reused from batch to batch.
//!
//! Each codec's module has a `CodecState` with a method `decompress`. A codec whose cargo feature
//! is off gets `disabled.rs` as its module.

#![allow(clippy::duplicate_mod, reason = "several codecs can be off")]

#[cfg_attr(not(feature = "gzip"), path = "disabled.rs")]
mod gzip;
#[cfg_attr(not(feature = "lz4"), path = "disabled.rs")]
mod lz4;
mod output;
#[cfg_attr(not(feature = "snappy"), path = "disabled.rs")]
mod snappy;
#[cfg_attr(not(feature = "zstd"), path = "disabled.rs")]
mod zstd;

use output::OutputBuffer;

use super::{Codec, DecodeError};

/// Decompresses the records of batches in any codec.
pub(super) struct Decompressor {
    output: OutputBuffer,
    // Some codecs allocate their state, so each state is made when a batch first needs it.
    gzip: Option<gzip::CodecState>,
    snappy: Option<snappy::CodecState>,
    lz4: Option<lz4::CodecState>,
    zstd: Option<zstd::CodecState>,
}

impl Decompressor {
    /// `limit_bytes` is the most that one batch may decompress to.
    pub(super) fn new(limit_bytes: usize) -> Self {
        let output = OutputBuffer::new(limit_bytes);
        Self { output, gzip: None, snappy: None, lz4: None, zstd: None }
    }

    /// Returns the decompressed bytes, or `input` itself if it is not compressed.
    #[inline]
    pub(super) fn decompress<'a>(
        &'a mut self,
        codec: Codec,
        input: &'a [u8],
    ) -> Result<&'a [u8], DecodeError> {
        if codec == Codec::None {
            return Ok(input);
        }
        self.fill_output(codec, input)?;
        Ok(self.output.filled())
    }

    fn fill_output(&mut self, codec: Codec, input: &[u8]) -> Result<(), DecodeError> {
        let output = &mut self.output;
        output.clear();
        match codec {
            Codec::Gzip if gzip::IS_ENABLED => {
                self.gzip.get_or_insert_default().decompress(input, output)
            }
            Codec::Snappy if snappy::IS_ENABLED => {
                self.snappy.get_or_insert_default().decompress(input, output)
            }
            Codec::Lz4 if lz4::IS_ENABLED => {
                self.lz4.get_or_insert_default().decompress(input, output)
            }
            Codec::Zstd if zstd::IS_ENABLED => {
                self.zstd.get_or_insert_default().decompress(input, output)
            }
            _ => Err(DecodeError::CodecDisabled(codec)),
        }
    }
}
