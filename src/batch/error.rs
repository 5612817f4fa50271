//! What can be wrong with a batch.

use std::fmt;

use super::Codec;

/// Why a batch could not be decoded. Input that ends in the middle of a batch is not an error: see
/// [`Batches::remainder`](super::Batches::remainder).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodeError {
    /// A batch's length is too small for its header.
    BadLength,
    /// The format version is not 0, 1 or 2.
    BadMagic,
    /// The codec is not one that the format allows.
    BadCodec,
    /// The CRC does not match.
    BadCrc,
    /// A record's fields do not fill its length, or it overruns its batch.
    BadRecord,
    /// The batch holds more or fewer records than its header says.
    BadCount,
    /// The compressed bytes are not valid for this codec.
    BadCompression(Codec),
    /// This codec's cargo feature is off.
    CodecDisabled(Codec),
    /// The batch decompresses to more than the decoder's [limit](super::BatchDecoder::with_limit).
    TooLarge,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadLength => f.write_str("the batch's length is too small for its header"),
            Self::BadMagic => f.write_str("the batch's format version is not 0, 1 or 2"),
            Self::BadCodec => f.write_str("the batch names a codec that its format does not have"),
            Self::BadCrc => f.write_str("the batch's CRC does not match its bytes"),
            Self::BadRecord => f.write_str("a record in the batch is malformed"),
            Self::BadCount => f.write_str("the batch's record count does not match its contents"),
            Self::BadCompression(codec) => write!(f, "the batch's {codec} data is malformed"),
            Self::CodecDisabled(codec) => {
                write!(f, "the batch needs kseek's cargo feature `{codec}`, which is off")
            }
            Self::TooLarge => f.write_str("the batch decompresses to more than the limit"),
        }
    }
}

impl std::error::Error for DecodeError {}
