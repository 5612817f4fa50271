//! Decodes arbitrary bytes as a record of one of Kafka's internal topics. The input is the key's
//! length, the key, and the value.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek_fuzz::internal::check(input));
