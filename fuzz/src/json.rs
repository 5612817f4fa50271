//! Fuzzes kseek's JSON parser, and compares it with `serde_json`.

use kseek::Record;
use kseek::decode::{Decoder, FieldBuffer, Format, PointerSet, Side};
use serde_json::value::RawValue;

use crate::decoding;

const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// More documents than kseek walks before it remembers their shape.
const SAMPLES: usize = 20;

pub fn check(stored: &[u8]) {
    if let Some(at) = stored.iter().position(|&byte| byte == 0xff) {
        check_after_samples(&stored[..at], &stored[at + 1..]);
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

/// Asserts that a document reads the same after many of another as it does at first.
fn check_after_samples(sample: &[u8], document: &[u8]) {
    let decoder = Decoder::new(Side::Key, Format::Json);
    let [sample, document] =
        [sample, document].map(|it| Record::builder("t", 0, 0).key(it).build());
    let mut pointers = decoder.fields(&sample.view()).unwrap_or_default();
    pointers.truncate(decoding::MAX_FIELDS);
    let set = PointerSet::from_iter(pointers);
    let mut buffer = FieldBuffer::new();
    let mut read =
        |record: &Record| format!("{:?}", decoder.find_all(&record.view(), &set, &mut buffer));
    let at_first = read(&document);
    for _ in 0..SAMPLES {
        read(&sample);
    }
    assert_eq!(read(&document), at_first);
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
