//! Fuzzes decompression. The input is a codec's number, and then the compressed data.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [codec, compressed @ ..] = input {
        kseek_fuzz::codec::check(codec % 8, compressed);
    }
});
