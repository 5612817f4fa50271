//! Splits arbitrary bytes into words, and checks that their index hides no record from a filter.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek::fuzzing::words(input));
