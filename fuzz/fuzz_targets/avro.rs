//! Fuzzes Avro decoding. The input is a byte of options, an optional schema, and the encoded data.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek_fuzz::avro::check(input));
