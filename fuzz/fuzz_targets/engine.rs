//! Derives a log, a query and an order of replies from the input, and compares the scan engine's
//! answer with that of a naive implementation.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek::fuzzing::engine(input));
