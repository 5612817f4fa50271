//! JSON pointers, and what they lead to.

use std::fmt;
use std::str::FromStr;

use super::error::{Error, ErrorKind, Result};
use super::json::node::Node;
use super::json::tokens::NotJson;
use super::json::{Step, walk};
use super::time::Time;

/// The member that the schema describes.
pub(super) const PAYLOAD: &str = "payload";

/// A JSON pointer, as in RFC 6901: `/items/0/sku`. The default, which is empty, is the whole document.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pointer {
    text: String,
    pub(super) steps: Vec<Step>,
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
