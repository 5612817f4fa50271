//! Fuzzes kseek's JSON parser, and compares it with `serde_json`.

use kseek::Record;
use kseek::decode::{Decoder, Format, Side};
use serde_json::value::RawValue;

use crate::decoding;

const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The nesting depth beyond which kseek's parser defers to `serde_json`, which accepts none of the
/// words in [`NOT_FINITE`].
const MAX_DEPTH: usize = 64;

pub fn check(stored: &[u8]) {
    let text = String::from_utf8_lossy(stored);
    if NOT_FINITE.iter().any(|word| text.contains(word))
        && text.matches(['[', '{']).count() >= MAX_DEPTH
    {
        return;
    }
    let record = Record::builder("t", 0, 0).key(stored).value(stored).build();
    // Unlike a value, a key is never decompressed.
    let decoder = Decoder::new(Side::Key, Format::Json);
    let mut scratch = Vec::new();
    let decoded = decoder.decode(&record.view(), &mut scratch).unwrap().unwrap();
    let Some(expected) = strict(stored) else {
        assert!(decoded.error().is_some());
        assert!(decoder.find(&record.view(), &"".parse().unwrap(), &mut scratch).is_err());
        return;
    };
    assert_eq!(str::from_utf8(decoded.bytes()), Ok(&*expected));
    assert_eq!(decoded.error(), None);
    decoding::check(&decoder, &record);
    let document = serde_json::from_str(&expected).unwrap();
    decoding::check_fields(&Decoder::new(Side::Value, Format::String), &record, document);
}

/// Returns the document without a byte order mark or white space, and with the words in
/// [`NOT_FINITE`] quoted as strings. Returns `None` if the bytes are not JSON.
pub(crate) fn strict(stored: &[u8]) -> Option<String> {
    let text = str::from_utf8(stored).ok()?;
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    // In `to_check`, each of those words becomes `null`, which is valid in exactly the same places.
    let (mut to_check, mut compact) = (String::new(), String::new());
    while let Some(first) = rest.chars().next() {
        if let Some(word) = NOT_FINITE.iter().find(|word| rest.starts_with(**word)) {
            to_check += " null ";
            compact += &format!("\"{word}\"");
            rest = &rest[word.len()..];
            continue;
        }
        let length = match first {
            '"' => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
                strings.next()?.ok()?.get().len()
            }
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        to_check += token;
        compact += token.trim_ascii();
    }
    serde_json::from_str::<&RawValue>(&to_check).is_ok().then_some(compact)
}
