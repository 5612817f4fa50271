//! Decodes arbitrary bytes as batches of formats v0, v1 and v2, even if their CRCs are wrong.

#![no_main]

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    kseek_fuzz::batch::check_log(log);
    kseek_fuzz::batch::check_wrapped(log);
});
