//! Reads arbitrary text as the manifest of a saved copy.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    kseek::fuzzing::manifest(&String::from_utf8_lossy(input));
});
