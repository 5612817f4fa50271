//! JSON as text. No tree is built, so numbers keep every digit.

pub(super) mod canonical;
pub(super) mod walk;

use serde_json::Deserializer;
use serde_json::value::RawValue;

pub(super) use self::walk::Step;
use super::memory::Meter;
use super::pointer::Node;

/// Bytes are not JSON. [`fault`] says why, which takes longer to find out.
pub(super) struct NotJson;

pub(super) fn is_valid(text: &[u8]) -> bool {
    walk::find(text, &[]).is_ok()
}

pub(super) fn check(text: &[u8]) -> Result<(), String> {
    if is_valid(text) { Ok(()) } else { Err(fault(text)) }
}

#[cold]
pub(super) fn fault(text: &[u8]) -> String {
    match str::from_utf8(text).map(serde_json::from_str::<&RawValue>) {
        Ok(Err(error)) => format!("not JSON: {error}"),
        _ => "not JSON: invalid UTF-8".into(),
    }
}

/// Appends a document without the white space between its tokens.
pub(super) fn compact(stored: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    check(stored)?;
    // With no early exit, this is vectorised.
    if !stored.iter().fold(false, |has_space, &byte| has_space | (byte <= b' ')) {
        out.extend_from_slice(stored);
        return Ok(());
    }
    let (mut in_string, mut escaped) = (false, false);
    out.extend(stored.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || byte > b' '
    }));
    Ok(())
}

/// A document with the characters that its escapes stand for, if it has any.
pub(super) fn unescaped(mut rest: &[u8], meter: &Meter<'_>) -> Option<Vec<u8>> {
    memchr::memchr(b'\\', rest)?;
    meter.add(rest.len()).ok()?;
    let mut text = Vec::with_capacity(rest.len());
    while let Some(quote) = memchr::memchr(b'"', rest) {
        text.extend(rest.split_off(..quote)?);
        let string = Deserializer::from_slice(rest).into_iter::<&RawValue>().next()?.ok()?.get();
        rest = &rest[string.len()..];
        let _copies = meter.hold(Node::copied_bytes(string)).ok()?;
        // Half a surrogate pair stands for no character, so its string stays as it is.
        match string.contains('\\').then(|| serde_json::from_str::<String>(string)) {
            Some(Ok(plain)) => {
                text.push(b'"');
                text.extend(plain.as_bytes());
                text.push(b'"');
            }
            _ => text.extend(string.as_bytes()),
        }
    }
    text.extend(rest);
    Some(text)
}

/// Whether it is text that holds no object or array, not even a damaged one, and no binary encoding.
pub(super) fn is_plain_text(bytes: &[u8]) -> bool {
    const ESCAPE: u8 = 0x1b;
    let is_binary = |byte: &u8| *byte < b' ' && !matches!(*byte, b'\t' | b'\n' | b'\r' | ESCAPE);
    // A Protobuf message whose only field is a string, with the number 1, can be all printable.
    let is_protobuf =
        matches!(bytes, [b'\n', length, text @ ..] if usize::from(*length) == text.len());
    if is_protobuf || bytes.iter().any(is_binary) {
        return false;
    }
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    let is_cut_short = || serde_json::from_str::<&RawValue>(text).is_err_and(|it| it.is_eof());
    match text.as_bytes() {
        [b'{', ..] | [b'[', .., b']'] => false,
        // Many log lines begin with a level or a time in brackets.
        [b'[', rest @ ..] => {
            !matches!(rest.trim_ascii_start(), [b'{' | b'[' | b'"', ..]) && !is_cut_short()
        }
        [b'"', ..] => !is_cut_short(),
        _ => true,
    }
}

/// False for what is plainly not JSON. An object, array or string is judged by its ends alone.
#[inline]
pub(super) fn looks_like(bytes: &[u8]) -> bool {
    match bytes.trim_ascii() {
        [b'{', .., b'}'] | [b'[', .., b']'] | [b'"', .., b'"'] => true,
        other => is_valid(other),
    }
}
