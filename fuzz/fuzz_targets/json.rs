//! Decodes arbitrary bytes as JSON.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek_fuzz::json::check(input));
