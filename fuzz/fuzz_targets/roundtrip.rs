//! What the test encoder writes comes back, in each format and codec.

#![no_main]

libfuzzer_sys::fuzz_target!(|case: kseek_fuzz::roundtrip::Case| case.check());
