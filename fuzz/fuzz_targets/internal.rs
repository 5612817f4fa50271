//! A key's length, the key, and a value of one of Kafka's own topics.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek_fuzz::internal::check(input));
