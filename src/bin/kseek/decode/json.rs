//! JSON as text. No tree is built, so numbers keep every digit.

use serde::de::IgnoredAny;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::print::escape;

/// Drops the white space between tokens.
pub(super) fn compact(stored: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let text = str::from_utf8(stored).map_err(|_| "not JSON: invalid UTF-8")?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("not JSON: {error}"))?;
    if !escape::any(stored, |byte| byte <= b' ') {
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
pub(super) fn unescaped(mut rest: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr(b'\\', rest)?;
    let mut text = Vec::with_capacity(rest.len());
    while let Some(quote) = memchr::memchr(b'"', rest) {
        text.extend(rest.split_off(..quote)?);
        let string = Deserializer::from_slice(rest).into_iter::<&RawValue>().next()?.ok()?.get();
        rest = &rest[string.len()..];
        // Half a surrogate pair stands for no character, so its string stays as it is.
        match string.contains('\\').then(|| serde_json::from_str::<String>(string)) {
            Some(Ok(plain)) => text.extend(format!("\"{plain}\"").as_bytes()),
            _ => text.extend(string.as_bytes()),
        }
    }
    text.extend(rest);
    Some(text)
}

/// False for what is plainly not JSON. An object, array or string is judged by its ends alone.
#[inline]
pub(crate) fn looks_like_json(bytes: &[u8]) -> bool {
    match bytes.trim_ascii() {
        [b'{', .., b'}'] | [b'[', .., b']'] | [b'"', .., b'"'] => true,
        other => serde_json::from_slice::<IgnoredAny>(other).is_ok(),
    }
}
