//! Decompression, into one buffer that is reused from batch to batch.

#[cfg(feature = "gzip")]
mod gzip;
#[cfg(feature = "lz4")]
mod lz4;
mod output;
#[cfg(feature = "snappy")]
mod snappy;
#[cfg(feature = "zstd")]
mod zstd;

use std::fmt;

use super::DecodeError;
use output::Output;

/// How a batch's records are compressed. It displays as Kafka's `compression.type` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all.
    None,
    /// gzip; needs the feature `gzip`.
    Gzip,
    /// Snappy, raw or in xerial's framing; needs the feature `snappy`.
    Snappy,
    /// An LZ4 frame; needs the feature `lz4`.
    Lz4,
    /// Zstandard; needs the feature `zstd`.
    Zstd,
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        })
    }
}

/// The buffer, and the codecs' contexts, each made when it is first needed.
pub(super) struct Decompressor {
    output: Output,
    #[cfg(feature = "gzip")]
    gzip: Option<gzip::Context>,
    #[cfg(feature = "zstd")]
    zstd: Option<zstd::Context>,
}

impl Decompressor {
    pub(super) fn new(limit_bytes: usize) -> Self {
        Self {
            output: Output::new(limit_bytes),
            #[cfg(feature = "gzip")]
            gzip: None,
            #[cfg(feature = "zstd")]
            zstd: None,
        }
    }

    #[inline]
    pub(super) fn decompress<'a>(
        &'a mut self,
        codec: Codec,
        input: &'a [u8],
    ) -> Result<&'a [u8], DecodeError> {
        if codec == Codec::None {
            return Ok(input);
        }
        self.output.clear();
        self.fill(codec, input)?;
        Ok(self.output.filled())
    }

    #[cfg_attr(not(feature = "codecs"), allow(unused_variables, clippy::match_single_binding))]
    fn fill(&mut self, codec: Codec, input: &[u8]) -> Result<(), DecodeError> {
        let output = &mut self.output;
        match codec {
            #[cfg(feature = "gzip")]
            Codec::Gzip => self.gzip.get_or_insert_default().decompress(input, output),
            #[cfg(feature = "snappy")]
            Codec::Snappy => snappy::decompress(input, output),
            #[cfg(feature = "lz4")]
            Codec::Lz4 => lz4::decompress(input, output),
            #[cfg(feature = "zstd")]
            Codec::Zstd => self.zstd.get_or_insert_default().decompress(input, output),
            _ => Err(DecodeError::CodecDisabled(codec)),
        }
    }
}
