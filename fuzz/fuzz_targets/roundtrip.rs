//! Checks that the decoder returns what the test encoder wrote, in each format and codec.

#![no_main]

libfuzzer_sys::fuzz_target!(|case: kseek_fuzz::roundtrip::Case| case.check());
