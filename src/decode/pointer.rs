//! JSON pointers, which name a field of a key or a value.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::slice;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use super::error::{Error, ErrorKind, Result};
use super::json::node::Node;
use super::json::tokens::NotJson;
use super::json::{self, PathTree, Span, Step};
use super::time::Time;

/// The member that holds the data in Kafka Connect's envelope, `{"schema":…,"payload":…}`.
pub(super) const PAYLOAD: &str = "payload";

/// A JSON pointer, as in RFC 6901: `/items/0/sku`. The default, which is empty, is the whole document.
#[derive(Clone)]
pub struct Pointer {
    text: String,
    pub(crate) steps: Vec<Step>,
    /// The steps as a tree with one slot.
    pub(super) tree: Arc<PathTree>,
}

/// A [`Node`], with what its schema says about it.
pub(super) struct TypedNode<'a> {
    pub(super) node: Node<'a>,
    /// The node as a time, if its schema says that it is one.
    pub(super) time: Option<Time>,
    /// The stored base64, if the node is a decimal in a Kafka Connect envelope.
    pub(super) base64: Option<String>,
}

impl<'a> From<Node<'a>> for TypedNode<'a> {
    #[inline]
    fn from(node: Node<'a>) -> Self {
        Self { node, time: None, base64: None }
    }
}

impl Pointer {
    fn new(text: String, steps: Vec<Step>) -> Self {
        Self { tree: Arc::new(PathTree::new(&[&steps]).0), text, steps }
    }

    /// The pointer to the whole document.
    pub(super) fn whole() -> &'static Self {
        static WHOLE: LazyLock<Pointer> = LazyLock::new(|| Pointer::from_steps(&[]));
        &WHOLE
    }

    /// The pointer that consists of these member names and array indexes. Give them unescaped.
    pub(super) fn from_steps(steps: &[&str]) -> Self {
        let escaped = |step: &&str| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        let text = steps.iter().map(escaped).collect();
        Self::new(text, steps.iter().map(|&step| Step::new(step.into())).collect())
    }

    /// Whether the pointer begins with `/payload`, and so may lead into a Kafka Connect envelope.
    #[inline]
    pub(super) fn is_in_payload(&self) -> bool {
        self.steps.first().is_some_and(|step| step.name == PAYLOAD)
    }

    /// The JSON text of the value that this points to, or `None` if the document has no such value.
    #[inline]
    pub(super) fn find<'a>(&self, document: &'a [u8]) -> Result<Option<&'a str>, NotJson> {
        let mut span = Span::default();
        json::find(document, &self.tree, self.tree.root(), slice::from_mut(&mut span))?;
        Ok(str::from_utf8(&document[span]).ok().filter(|json| !json.is_empty()))
    }
}

/// Whether some path of the tree begins with `/payload`, and so may lead into a Kafka Connect
/// envelope.
#[inline]
pub(super) fn reads_payload(tree: &PathTree) -> bool {
    tree.member(tree.root(), PAYLOAD.as_bytes()).is_some()
}

impl Default for Pointer {
    fn default() -> Self {
        Self::whole().clone()
    }
}

impl PartialEq for Pointer {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Pointer {}

impl Hash for Pointer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl FromStr for Pointer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !(text.is_empty() || text.starts_with('/')) {
            return Err(Error::new(ErrorKind::Syntax, "expected a JSON pointer, such as /status"));
        }
        let steps = text.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        Ok(Self::new(text.into(), steps.map(Step::new).collect()))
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
