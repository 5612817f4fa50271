//! A hint for the CPU's cache. Stable Rust has it only for x86.

/// Starts to load the first few hundred bytes from `bytes` on, and does not wait for them.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn prefetch(bytes: &[u8]) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

    const LINES: usize = 6;
    const LINE_BYTES: usize = 64;

    fearless_simd::kernel!(
        #[inline(always)]
        fn load(sse2: Sse2, bytes: &[u8]) {
            // The instruction ignores a bad address, and a fixed count needs no branch.
            for line in 0..LINES {
                _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(line * LINE_BYTES).cast());
            }
        }
    );
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        load(sse2, bytes);
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn prefetch(_: &[u8]) {}
