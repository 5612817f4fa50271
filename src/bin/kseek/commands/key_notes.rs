//! Describes a topic's recent keys after a search by key found nothing, and guesses the flag that
//! would read them.
//!
//! The usual cause is that the user wrote the key in another form than it is stored in. A key or
//! value is "framed" if it carries a schema id for a Schema Registry.

use kseek::decode::{Form, Side};
use kseek::search::{Decoding, Encoding, escape};
use kseek::{Record, RecordView};

use crate::text::words;

const SHOWN_KEYS: usize = 3;

/// Returns the text of the note. `sample` is the topic's latest few records. `is_whole_key` is
/// false if the search was for some fields of the key, by `--key-where`.
pub(super) fn describe_keys(sample: &[Record], decoding: &Decoding, is_whole_key: bool) -> String {
    let decoder = decoding.decoder(Side::Key);
    let mut shown = Vec::new();
    let mut first_undecoded = None;
    let mut scratch = Vec::new();
    for record in sample {
        if let Ok(Some(decoded)) = decoder.decode(&record.view(), &mut scratch) {
            if decoded.form() == Form::Stored && decoding.windowing().is_none() {
                first_undecoded.get_or_insert(record.view());
            }
            let key = escape::quoted(decoded.bytes());
            if shown.len() < SHOWN_KEYS && !shown.contains(&key) {
                shown.push(key);
            }
        }
    }
    if shown.is_empty() {
        return "the latest records have no keys; try kseek grep".into();
    }
    let mut advice = first_undecoded.and_then(|record| suggest_flags(&record, decoding));
    let compares_bytes =
        decoding.encoding(Side::Key).is_none() && !decoding.falls_back_on_registry(Side::Key);
    let has_json_keys = sample.iter().any(|it| matches!(it.key(), Some([b'{' | b'[', ..])));
    if is_whole_key && compares_bytes && has_json_keys {
        advice.get_or_insert_with(|| "--key-format json, which ignores spacing and order".into());
    }
    let advice = advice.map(|flags| format!("; try {flags}"));
    format!("recent keys look like {}{}", words::list(shown), advice.unwrap_or_default())
}

/// The words to put after "try", for a record whose key was not decoded. Returns `None` if no flag
/// seems to help.
fn suggest_flags(record: &RecordView<'_>, decoding: &Decoding) -> Option<String> {
    let key = record.key()?;
    let format = likely_format(key);
    let given_format = decoding.encoding(Side::Key);
    let looks_framed = |side| decoding.decoder(side).looks_framed(record);
    // Eight bytes are either a number, or a schema id followed by three bytes of data.
    let may_be_framed = format == Encoding::Int64 && looks_framed(Side::Key);
    let formats = match format {
        Encoding::Registry
            if decoding.falls_back_on_registry(Side::Value) && given_format.is_none() =>
        {
            // Only `--partitioner` stops keys from using the values' registry. If they do use it,
            // the schema id is unknown, and the scan has reported that as a doubt.
            let has_partitioner = !decoding.falls_back_on_registry(Side::Key);
            return has_partitioner.then(|| "it without --partitioner".into());
        }
        Encoding::Hex if may_end_in_window(key) => {
            return Some("--key-window time, session or changelog".into());
        }
        Encoding::Registry if !decoding.may_have_schema(Side::Key) => {
            return Some("--schema-registry URL".into());
        }
        _ if format == given_format.unwrap_or(Encoding::String) => return None,
        _ if may_be_framed && looks_framed(Side::Value) => "registry, or else int64",
        _ if may_be_framed => "int64, or registry if they have a schema",
        _ => format.name(),
    };
    Some(format!("--key-format {formats}"))
}

fn likely_format(key: &[u8]) -> Encoding {
    let is_binary = |c: char| c.is_control() && !c.is_whitespace();
    match key {
        _ if str::from_utf8(key).is_ok_and(|text| !text.contains(is_binary)) => Encoding::String,
        _ if key.len() == 4 => Encoding::Int32,
        _ if key.len() == 8 => Encoding::Int64,
        // Confluent's wire format starts with a zero byte and a 32-bit schema id, which is seldom
        // large.
        [0, 0, _, _, _, _, ..] => Encoding::Registry,
        _ if key.len() == 16 => Encoding::Uuid,
        _ => Encoding::Hex,
    }
}

/// Whether the key is text followed by eight bytes that could be epoch milliseconds of this
/// century, as in a windowed key of Kafka Streams.
fn may_end_in_window(key: &[u8]) -> bool {
    let text_bytes = key.iter().position(|&byte| byte == 0).unwrap_or(0);
    text_bytes > 0 && matches!(key[text_bytes..], [0, 0, 0..=3, _, _, _, _, _, ..])
}
