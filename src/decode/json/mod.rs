//! Validates and inspects JSON as text. No tree is built, so numbers keep every digit.
//!
//! A byte order mark, `NaN` and `Infinity` are accepted, since real producers write them.

// | Module | Purpose |
// |---|---|
// | `tokens`, `parser` | validates a document |
// | `scanner` | splits an object or an array into its items |
// | `paths`, `walk`, `shape` | finds the values at several paths in one pass |
// | `node`, `canonical`, `escapes`, `readings` | reads a value, and prepares one for comparisons and searches |

pub(super) mod canonical;
pub(crate) mod escapes;
pub(super) mod node;
pub(super) mod parser;
mod paths;
pub(super) mod readings;
pub(super) mod scanner;
mod shape;
#[cfg(test)]
mod tests;
pub(super) mod tokens;
mod walk;

use fearless_simd::Level;
use memchr::memmem;
use serde_json::value::RawValue;

pub(super) use self::parser::{Name, Valid};
pub(crate) use self::paths::Step;
pub(super) use self::paths::{PathNode, PathTree, Span};
pub(super) use self::shape::Shape;
use self::tokens::{NotJson, not_finite, without_bom};

/// Validates a document, and sets the span of each path at or below `top`, where the document is
/// the value at `top`. `spans` has an entry for each slot of the tree.
#[inline]
pub(super) fn find(
    document: &[u8],
    tree: &PathTree,
    top: &PathNode,
    spans: &mut [Span],
) -> Result<Valid, NotJson> {
    if top.depth == 0 {
        shape::find(document, tree, spans)
    } else {
        walk::walk(Level::new(), document, tree, top, spans)
    }
}

pub(crate) fn is_valid(text: &[u8]) -> bool {
    scanner::validate(text).is_ok()
}

/// Validates JSON, and says what is wrong with it.
pub(super) fn check(text: &[u8]) -> Result<(), String> {
    if is_valid(text) { Ok(()) } else { Err(error_message(text)) }
}

/// Says what is wrong with text that is known not to be JSON.
#[cold]
pub(super) fn error_message(text: &[u8]) -> String {
    match str::from_utf8(without_bom(text)).map(serde_json::from_str::<&RawValue>) {
        Ok(Err(error)) => format!("not JSON: {error}"),
        _ => "not JSON: invalid UTF-8".into(),
    }
}

/// Appends a document as strict JSON, without the white space between its tokens. A number that is
/// not finite becomes a string.
pub(super) fn compact(stored: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    check(stored)?;
    let stored = without_bom(stored);
    // `fold` has no early exit, unlike `any`, so the compiler vectorises it.
    let has_space = stored.iter().fold(false, |has_space, &byte| has_space | (byte <= b' '));
    let contains = |word: &[u8]| memmem::find(stored, word).is_some();
    if !(has_space || contains(b"NaN") || contains(b"Infinity")) {
        out.extend_from_slice(stored);
        return Ok(());
    }
    let mut in_string = false;
    let mut is_escaped = false;
    let mut rest = stored;
    while let [byte, after @ ..] = rest {
        if !in_string
            && matches!(byte, b'N' | b'I' | b'-')
            && let Some(word) = not_finite(rest)
        {
            out.extend([b"\"", word.as_bytes(), b"\""].concat());
            rest = &rest[word.len()..];
            continue;
        }
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        if in_string || *byte > b' ' {
            out.push(*byte);
        }
        rest = after;
    }
    Ok(())
}

/// Whether the bytes are plain text, such as HTML or a log line, and so certainly have no fields. A
/// JSON object or array is not plain text even if it is damaged, and nor is binary data.
pub(super) fn is_plain_text(bytes: &[u8]) -> bool {
    const ESCAPE: u8 = 0x1b;
    let is_binary = |byte: &u8| *byte < b' ' && !matches!(*byte, b'\t' | b'\n' | b'\r' | ESCAPE);
    // A Protobuf message can look like text if its only field is a string with field number 1. That
    // field's tag is a newline, and its length follows.
    let is_protobuf =
        matches!(bytes, [b'\n', length, text @ ..] if usize::from(*length) == text.len());
    if is_protobuf || bytes.iter().any(is_binary) {
        return false;
    }
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    let is_cut_short = || serde_json::from_str::<&RawValue>(text).is_err_and(|it| it.is_eof());
    match text.as_bytes() {
        [b'{', ..] => false,
        // This is taken for an array, unless `] ` suggests a log line such as `[INFO] got [1]`.
        [b'[', .., b']'] if !text.contains("] ") => false,
        // Many log lines begin with a level or a time in brackets.
        [b'[', rest @ ..] => {
            !matches!(rest.trim_ascii_start(), [b'{' | b'[' | b'"', ..]) && !is_cut_short()
        }
        [b'"', ..] => !is_cut_short(),
        _ => true,
    }
}

/// A quick test that is false only for bytes that are not JSON. An object, an array or a string is
/// judged by its first and last bytes alone.
#[inline]
pub(super) fn looks_like(bytes: &[u8]) -> bool {
    match without_bom(bytes).trim_ascii() {
        [b'{', .., b'}'] | [b'[', .., b']'] | [b'"', .., b'"'] => true,
        other => is_valid(other),
    }
}

/// Whether the bytes are a valid JSON object or array.
#[inline]
pub(crate) fn is_composite(bytes: &[u8]) -> bool {
    matches!(without_bom(bytes).trim_ascii_start(), [b'{' | b'[', ..]) && is_valid(bytes)
}
