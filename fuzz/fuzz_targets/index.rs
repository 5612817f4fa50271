//! Reads arbitrary bytes as an index file, both as they are and with their checksums corrected.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek::fuzzing::index(input));
