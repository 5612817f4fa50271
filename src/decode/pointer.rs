//! JSON pointers, and what they lead to.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::connect::PAYLOAD;
use super::error::{Error, ErrorKind, Result};
use super::json::{NotJson, Step, walk};
use super::time::Time;

/// A JSON pointer, as in RFC 6901: `/items/0/sku`. The default, which is empty, is the whole document.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pointer {
    text: String,
    pub(super) steps: Vec<Step>,
}

/// What a [`Pointer`] leads to.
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

/// A [`Node`], and what its schema adds to that.
pub(super) struct Typed<'a> {
    pub(super) node: Node<'a>,
    pub(super) time: Option<Time>,
    /// What a decimal is stored as, in Connect's envelope.
    pub(super) base64: Option<String>,
}

impl<'a> From<Node<'a>> for Typed<'a> {
    #[inline]
    fn from(node: Node<'a>) -> Self {
        Self { node, time: None, base64: None }
    }
}

impl Pointer {
    /// The pointer through these names and indexes.
    pub(super) fn from_steps(steps: &[&str]) -> Self {
        let escaped = |step: &&str| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        Self {
            text: steps.iter().map(escaped).collect(),
            steps: steps.iter().map(|&step| Step::new(step.into())).collect(),
        }
    }

    /// Whether it leads to the part of Connect's envelope that has types.
    #[inline]
    pub(super) fn is_in_payload(&self) -> bool {
        self.steps.first().is_some_and(|step| step.name == PAYLOAD)
    }

    /// The JSON that this points at.
    #[inline]
    pub(super) fn find<'a>(&self, document: &'a [u8]) -> Result<Option<&'a str>, NotJson> {
        walk::find(document, &self.steps)
    }
}

impl FromStr for Pointer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !(text.is_empty() || text.starts_with('/')) {
            return Err(Error::new(ErrorKind::Syntax, "expected a JSON pointer, such as /status"));
        }
        let steps = text.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        Ok(Self { text: text.into(), steps: steps.map(Step::new).collect() })
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pointer").field(&self.text).finish()
    }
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
    pub(super) fn copied_bytes(json: &str) -> usize {
        const SHORT_BYTES: usize = 4096;
        let is_copied = json.len() > SHORT_BYTES && json.starts_with('"') && json.contains('\\');
        if is_copied { 2 * json.len() } else { 0 }
    }

    /// What a valid value is. A string with half a surrogate pair is none.
    #[inline]
    pub(super) fn of(json: &'a str) -> Result<Self, NotJson> {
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
