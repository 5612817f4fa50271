//! A log, a query and an order of replies, all made from the bytes, against a plain oracle.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek::fuzzing::engine(input));
