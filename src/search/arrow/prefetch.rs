//! A hint for the CPU's cache. Stable Rust has it only for x86.

/// Starts to load the cache line that lies `distance` bytes after the start of `items`, and does not
/// wait for it. The line need not be inside `items`, nor even exist.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn prefetch<T>(items: &[T], distance: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline(always)]
        fn load(sse2: Sse2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    );
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        load(sse2, items.as_ptr().cast::<i8>().wrapping_add(distance));
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn prefetch<T>(_: &[T], _: usize) {}
