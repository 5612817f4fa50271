//! A compressor for each Kafka codec, in each framing that producers use. The parent module must
//! also include `encode.rs`.

#![allow(dead_code, reason = "each user takes a part")]

use std::io::Write;

use super::encode::{Compression, UNCOMPRESSED};

pub(crate) const GZIP: Compression = (1, |bytes| {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
});

pub(crate) const SNAPPY_RAW: Compression =
    (2, |bytes| snap::raw::Encoder::new().compress_vec(bytes).unwrap());

/// Snappy in the framing of the Java library snappy-java: a header, and then blocks of 32 KiB that
/// are each prefixed with their compressed length.
pub(crate) const SNAPPY_FRAMED: Compression = (2, |bytes| {
    let mut framed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in bytes.chunks(32 << 10).map(SNAPPY_RAW.1) {
        framed.extend((block.len() as u32).to_be_bytes());
        framed.extend(block);
    }
    framed
});

pub(crate) const LZ4: Compression = (3, |bytes| lz4(bytes, lz4_flex::frame::FrameInfo::new()));

pub(crate) const ZSTD: Compression = (4, |bytes| zstd::encode_all(bytes, 3).unwrap());

/// Every compressor. Zstandard is last, because formats v0 and v1 do not allow it.
pub(crate) const ALL: [Compression; 6] = [UNCOMPRESSED, GZIP, SNAPPY_RAW, SNAPPY_FRAMED, LZ4, ZSTD];

/// Compresses `bytes` as an LZ4 frame of 64 KiB blocks, with the options in `info`.
pub(crate) fn lz4(bytes: &[u8], info: lz4_flex::frame::FrameInfo) -> Vec<u8> {
    let info = info.block_size(lz4_flex::frame::BlockSize::Max64KB);
    let mut encoder = lz4_flex::frame::FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
