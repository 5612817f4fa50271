//! One value of a JSON document.

use std::borrow::Cow;

use super::tokens::NotJson;
use crate::decode::error::Result;

/// What a [`Pointer`](crate::decode::Pointer) leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Node<'a> {
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// With every digit, as it is written. A schema's decimal is a number.
    Number(&'a str),
    /// With the characters that its escapes stand for.
    String(Cow<'a, str>),
    /// An object or an array, as JSON.
    Composite(&'a str),
}

impl<'a> Node<'a> {
    /// A string's text, or the way any other scalar is written.
    #[inline]
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Null => Some("null"),
            Self::Boolean(true) => Some("true"),
            Self::Boolean(false) => Some("false"),
            Self::Number(digits) => Some(digits),
            Self::String(text) => Some(text),
            Self::Composite(_) => None,
        }
    }

    /// The memory that [`of`](Self::of) takes: a string with escapes is copied twice. A short one
    /// is not worth a search for escapes.
    #[inline]
    pub(in crate::decode) fn copied_bytes(json: &str) -> usize {
        const SHORT_BYTES: usize = 4096;
        let is_copied = json.len() > SHORT_BYTES && json.starts_with('"') && json.contains('\\');
        if is_copied { 2 * json.len() } else { 0 }
    }

    /// What a valid value is. A string with half a surrogate pair is none.
    #[inline]
    pub(in crate::decode) fn of(json: &'a str) -> Result<Self, NotJson> {
        Ok(match json.as_bytes() {
            [b'{' | b'[', ..] => Self::Composite(json),
            bytes @ [b'"', ..] if bytes.contains(&b'\\') => {
                Self::String(Cow::Owned(serde_json::from_str(json).map_err(|_| NotJson)?))
            }
            [b'"', ..] => Self::String(Cow::Borrowed(&json[1..json.len() - 1])),
            [b'n', ..] => Self::Null,
            [first @ (b't' | b'f'), ..] => Self::Boolean(*first == b't'),
            [b'N' | b'I', ..] | [b'-', b'I', ..] => Self::String(Cow::Borrowed(json)),
            _ => Self::Number(json),
        })
    }
}
