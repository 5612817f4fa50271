//! A byte of options, perhaps a schema, then any bytes as Protobuf.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kseek_fuzz::protobuf::check(input));
