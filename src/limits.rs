//! The bounds that the decoder and the engine keep to.

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// The default for the largest batch, once decompressed.
pub(crate) const BATCH_BYTES: usize = 256 * MIB;

/// The default for the most that one read asks of one partition.
pub(crate) const FETCH_BYTES: usize = MIB;

/// How far that default grows deep into a scan. Two such reads make a request.
pub(crate) const DEEP_FETCH_BYTES: usize = 2_000_000;

/// How far it grows for a partition whose batches are large.
pub(crate) const LARGE_FETCH_BYTES: usize = 4 * MIB;

/// Finding a read's place takes a broker as long as sending this much.
#[cfg(any(feature = "cluster", feature = "index"))]
pub(crate) const SEEK_BYTES: usize = 64 * KIB;

/// The default memory of a query, and of all of one source's scans together.
pub(crate) const MEMORY_BYTES: usize = 256 * MIB;

/// The bytes being read or sifted at one time. More gains no speed.
pub(crate) const IN_FLIGHT_BYTES: usize = 16 * MIB;

/// The same, where a round trip is long. Most of them are then on the wire, and not in memory.
pub(crate) const FAR_IN_FLIGHT_BYTES: usize = 32 * MIB;

/// Partitions are read ahead of the caller until their waiting matches weigh this much together.
pub(crate) const WAITING_BYTES: usize = 16 * MIB;

/// With many partitions they may weigh this much in each, or a read would hold a single batch.
pub(crate) const WAITING_BYTES_PER_PARTITION: usize = 64 * KIB;

/// Matches share allocations of this size, so a small record never pins a large reply.
pub(crate) const BLOCK_BYTES: usize = 64 * KIB;

/// Reads in a row that may return bytes and yet cover no offset.
pub(crate) const FRUITLESS_READS: u32 = 4;

/// Records in a row, all too late, after which a partition is unlikely to match `until` again.
pub(crate) const UNTIL_RUN_RECORDS: u32 = 1000;

/// How far past `until` they must be, unless the query has a lateness of its own.
pub(crate) const LATENESS_MS: i64 = 10_000;

/// How often a scan goes on into what was written meanwhile, before it gives up.
pub(crate) const CATCH_UP_ROUNDS: u32 = 20;
