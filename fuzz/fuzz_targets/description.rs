//! Reads arbitrary text as a saved description.

#![no_main]

use kseek::search::Description;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(description) = Description::from_json(&String::from_utf8_lossy(input)) else { return };
    assert_eq!(Description::from_json(&description.to_json()).unwrap(), description);
    assert!(!description.to_string().contains(|c: char| c.is_control() && c != '\n'));
});
