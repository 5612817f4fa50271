//! Decodes arbitrary bytes as a broker's reply to each request, in each version.

#![no_main]

use std::alloc::System;

/// Limits the heap to 16 MiB. libFuzzer's own limit would miss memory that is reserved and never
/// touched.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 16 << 20);

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek::fuzzing::reply(input));
