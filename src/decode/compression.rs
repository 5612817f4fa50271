//! Decompresses values that the application compressed before it gave them to Kafka. This is
//! separate from Kafka's own compression of batches.

use std::io::{self, Read};

use super::error::{Error, Result};
use super::memory::{MemoryTracker, TrackedBuffer};
use super::visit::{MAX_RECORD_BYTES, too_large};
use crate::limits::MIB;

/// A value that decompresses to more than this does not decode.
const MAX_DECOMPRESSED_BYTES: usize = 128 * MIB;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zlib,
    Zstd,
}

impl Compression {
    /// The format whose magic bytes `bytes` begins with. Uncompressed data can begin with them by
    /// chance.
    #[inline]
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // zlib's second byte depends on the compression level.
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(Self::Zlib),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Returns the decompressed bytes, or `None` if `bytes` is not valid in this format.
    pub(super) fn decompress(
        self,
        bytes: &[u8],
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<Vec<u8>>> {
        if bytes.len() > MAX_RECORD_BYTES {
            return Err(too_large().into());
        }
        // One byte past the maximum is enough to tell that the value is too large.
        let mut reader = self.reader(bytes)?.take(MAX_DECOMPRESSED_BYTES as u64 + 1);
        let mut decompressed = Vec::new();
        let copied = io::copy(&mut reader, &mut TrackedBuffer::new(&mut decompressed, tracker));
        // The buffer drops writes past the memory limit without failing, so ask the tracker.
        tracker.check()?;
        if decompressed.len() > MAX_DECOMPRESSED_BYTES {
            let mebibytes = MAX_DECOMPRESSED_BYTES / MIB;
            return Err(Error::undecodable(format!(
                "it decompresses to more than {mebibytes} MiB"
            )));
        }
        Ok(copied.ok().map(|_| decompressed))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        }
    }

    fn reader(self, bytes: &[u8]) -> Result<Box<dyn Read + '_>> {
        match (self, bytes) {
            #[cfg(feature = "gzip")]
            (Self::Gzip, bytes) => Ok(Box::new(flate2::bufread::MultiGzDecoder::new(bytes))),
            #[cfg(feature = "gzip")]
            (Self::Zlib, bytes) => Ok(Box::new(flate2::bufread::ZlibDecoder::new(bytes))),
            #[cfg(feature = "zstd")]
            (Self::Zstd, bytes) => match zstd::Decoder::with_buffer(bytes) {
                Ok(decoder) => Ok(Box::new(decoder)),
                Err(error) => Err(Error::undecodable(format!("zstd: {error}")).caused_by(error)),
            },
            #[cfg(not(all(feature = "gzip", feature = "zstd")))]
            _ => {
                let feature = if matches!(self, Self::Zstd) { "zstd" } else { "gzip" };
                let reason =
                    format!("it seems to be compressed, which needs the feature {feature}");
                Err(Error::undecodable(reason))
            }
        }
    }
}
