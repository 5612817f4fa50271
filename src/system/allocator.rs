//! A hint for glibc's allocator.

use std::hint::black_box;
use std::sync::Once;

use crate::limits::MIB;

/// Call this before megabytes are allocated and freed over and over, in blocks that are given away
/// and so cannot be pooled.
///
/// glibc returns free memory to the kernel once that exceeds twice the largest block that it has
/// unmapped, and the next use of each page is then a fault. Freeing one large block raises that
/// threshold. The block is never touched, so it costs next to nothing with any allocator.
pub(crate) fn keep_freed_memory() {
    /// glibc ignores blocks of more than 32 MiB.
    const BLOCK_BYTES: usize = 24 * MIB;
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(black_box(Vec::<u8>::with_capacity(BLOCK_BYTES))));
}
