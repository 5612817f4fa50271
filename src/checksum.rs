//! Kafka's two checksums.

/// CRC-32C, which record format v2 uses.
///
/// `crc-fast` is over twice as fast on a batch that is in cache, and adds 700 KB to a binary.
#[inline]
pub(crate) fn castagnoli(bytes: &[u8]) -> u32 {
    #[cfg(feature = "fast-crc")]
    return crc_fast::crc32_iscsi(bytes);
    #[cfg(not(feature = "fast-crc"))]
    return crc32c::crc32c(bytes);
}

/// CRC-32, which record formats v0 and v1, gzip and librdkafka's partitioner use.
#[inline]
pub(crate) fn ieee(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}
