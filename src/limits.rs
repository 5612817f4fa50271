//! Default sizes and limits for the batch decoder and the scan engine.

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// The default for the largest batch, once decompressed.
pub(crate) const BATCH_BYTES: usize = 256 * MIB;

/// The default for the most that one read asks of one partition.
pub(crate) const FETCH_BYTES: usize = MIB;

/// [`FETCH_BYTES`] grows to this in a long scan. Two such reads make one request.
pub(crate) const DEEP_FETCH_BYTES: usize = 2_000_000;

/// [`FETCH_BYTES`] grows to this for a partition whose batches are large.
pub(crate) const LARGE_FETCH_BYTES: usize = 4 * MIB;

/// A broker takes as long to find a read's first offset as to send this many bytes.
pub(crate) const SEEK_BYTES: usize = 64 * KIB;

/// The default memory of a query, and of all of one source's scans together.
pub(crate) const MEMORY_BYTES: usize = 256 * MIB;

/// The bytes that any scan may be reading or decoding at one time, if its memory allows. With more
/// threads, more brokers or a longer round trip, it may have more.
pub(crate) const IN_FLIGHT_BYTES: usize = 16 * MIB;

/// The bytes in flight that each worker thread needs, so that it has a read to decode while the
/// next is on its way.
pub(crate) const IN_FLIGHT_BYTES_PER_WORKER: usize = 4 * MIB;

/// Each partition's waiting matches may hold at least this much. Otherwise, with many partitions,
/// each read would bring a single batch.
pub(crate) const WAITING_BYTES_PER_PARTITION: usize = 64 * KIB;

/// Matching records are copied into shared allocations of this size, so that a small record never
/// keeps a large reply in memory.
pub(crate) const BLOCK_BYTES: usize = 64 * KIB;

/// How many reads in a row may return bytes and yet cover no offset, before that is an error.
pub(crate) const FRUITLESS_READS: u32 = 4;

/// After this many late records in a row (see [`LATENESS_MS`]), a partition is unlikely to hold
/// another record from before `until`.
pub(crate) const UNTIL_RUN_RECORDS: u32 = 1000;

/// How far past `until` a record must be to count as late, unless the query has a lateness of its own.
pub(crate) const LATENESS_MS: i64 = 10_000;

/// How many times a scan may extend its range over newly written records, to find keys that
/// compaction has removed, before it gives up.
pub(crate) const CATCH_UP_ROUNDS: u32 = 20;

/// The size of a line of the CPU's cache, on most CPUs.
pub(crate) const CACHE_LINE_BYTES: usize = 64;
