//! A byte of options, perhaps a schema, then any bytes as Avro.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek_fuzz::avro::check(input));
