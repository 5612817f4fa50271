//! The codecs that a batch's attributes can name.

use std::fmt;

/// How a batch's records are compressed. `Display` gives the name that Kafka's `compression.type`
/// uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// The records are not compressed.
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
