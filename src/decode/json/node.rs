//! One value of a JSON document, borrowed from the document's text.

use std::borrow::Cow;

use super::parser::unescaped;
use super::tokens::{NotJson, has_backslash};
use crate::decode::error::Result;

/// The JSON value that a [`Pointer`](crate::decode::Pointer) leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Node<'a> {
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// A number as it is written, with every digit. A decimal in a schema is a number.
    Number(&'a str),
    /// A string, with its escapes replaced by the characters that they stand for.
    String(Cow<'a, str>),
    /// An object or an array, as JSON.
    Composite(&'a str),
}

impl<'a> Node<'a> {
    /// The longest JSON whose [copy](Self::copied_bytes) is not counted.
    pub(in crate::decode) const SHORT_BYTES: usize = 4096;

    /// The text of a string, or the JSON of any other scalar. An object or an array gives `None`.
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

    /// The memory that [`of`](Self::of) allocates for this JSON: a string with escapes is copied
    /// twice. A short string counts as nothing, since it is not worth a search for escapes.
    #[inline]
    pub(in crate::decode) fn copied_bytes(json: &str) -> usize {
        let is_copied =
            json.len() > Self::SHORT_BYTES && json.starts_with('"') && json.contains('\\');
        if is_copied { 2 * json.len() } else { 0 }
    }

    /// Classifies valid JSON with no white space around it. `NaN` and `Infinity` become strings.
    /// This fails only for a string with half a surrogate pair.
    #[inline(always)]
    pub(in crate::decode) fn of(json: &'a str) -> Result<Self, NotJson> {
        Ok(match json.as_bytes() {
            [b'{' | b'[', ..] => Self::Composite(json),
            bytes @ [b'"', ..] if has_backslash(bytes) => {
                Self::String(Cow::Owned(unescaped(bytes).ok_or(NotJson)?))
            }
            [b'"', ..] => Self::String(Cow::Borrowed(&json[1..json.len() - 1])),
            [b'n', ..] => Self::Null,
            [first @ (b't' | b'f'), ..] => Self::Boolean(*first == b't'),
            [b'N' | b'I', ..] | [b'-', b'I', ..] => Self::String(Cow::Borrowed(json)),
            _ => Self::Number(json),
        })
    }
}
