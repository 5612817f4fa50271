//! Any bytes as a file of an index, with their checksums as they are and made right.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek::fuzzing::index(input));
