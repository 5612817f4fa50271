//! The paths to several values of a document, merged into a tree so that one walk finds them all.
//!
//! Each distinct path has a *slot*, which is its position in the results of a walk.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::tokens::same_bytes;

/// Where a value lies in some text. It is empty if there is no such value.
pub(in crate::decode) type Span = Range<usize>;

/// One step of a path: a member's name, which may also be an element's index.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) index: Option<usize>,
}

impl Step {
    pub(crate) fn new(name: String) -> Self {
        Self { index: name.parse().ok(), name }
    }

    /// Whether this is an index in an unusual notation, such as `00`. Two such steps that differ
    /// can lead to the same element.
    pub(crate) fn is_odd_index(&self) -> bool {
        self.index.is_some_and(|index| index.to_string() != self.name)
    }
}

pub(in crate::decode) struct PathTree {
    /// A number that no other tree has.
    pub(super) id: usize,
    /// Whether some step can lead into an array.
    pub(super) has_indexes: bool,
    /// The root is first, and each node comes before its children.
    nodes: Vec<PathNode>,
}

/// A value that is at the end of a path, or on the way there.
pub(in crate::decode) struct PathNode {
    /// The step from the parent.
    pub(in crate::decode) step: Step,
    parent: usize,
    children: Vec<usize>,
    /// The [`length_bit`] of each child's name, which rules most members out.
    name_lengths: u64,
    /// The number of steps from the root.
    pub(in crate::decode) depth: usize,
    /// Whether a path ends here. Its slot is then the first of `slots`.
    pub(in crate::decode) is_wanted: bool,
    /// The slots of the paths that end here or below.
    pub(in crate::decode) slots: Range<usize>,
}

impl PathTree {
    /// Returns the tree, and the slot of each path. If there are several paths, none may have an
    /// [odd index](Step::is_odd_index).
    pub(in crate::decode) fn new(paths: &[&[Step]]) -> (Self, Vec<usize>) {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        // In sorted order, the paths that go through any one node are adjacent.
        let mut sorted = paths.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        let root = PathNode::new(Step::new(String::new()), 0, 0, 0);
        let mut tree = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            has_indexes: paths.iter().copied().flatten().any(|step| step.index.is_some()),
            nodes: vec![root],
        };
        for (slot, path) in sorted.iter().enumerate() {
            tree.add(path, slot);
        }
        (tree, paths.iter().map(|path| sorted.partition_point(|other| other < path)).collect())
    }

    fn add(&mut self, path: &[Step], slot: usize) {
        let mut at = 0;
        for step in path {
            self.nodes[at].slots.end = slot + 1;
            at = match self.nodes[at].children.last() {
                Some(&last) if self.nodes[last].step == *step => last,
                _ => {
                    let child = self.nodes.len();
                    self.nodes.push(PathNode::new(
                        step.clone(),
                        at,
                        self.nodes[at].depth + 1,
                        slot,
                    ));
                    self.nodes[at].children.push(child);
                    self.nodes[at].name_lengths |= length_bit(step.name.len());
                    child
                }
            };
        }
        self.nodes[at].slots.end = slot + 1;
        self.nodes[at].is_wanted = true;
    }

    #[inline(always)]
    pub(in crate::decode) fn root(&self) -> &PathNode {
        &self.nodes[0]
    }

    #[inline(always)]
    pub(in crate::decode) fn slots(&self) -> usize {
        self.root().slots.end
    }

    #[inline(always)]
    pub(in crate::decode) fn parent(&self, node: &PathNode) -> &PathNode {
        &self.nodes[node.parent]
    }

    /// The child for the member of this name.
    #[inline(always)]
    pub(in crate::decode) fn member(&self, node: &PathNode, name: &[u8]) -> Option<&PathNode> {
        if !node.may_have_name(name.len()) {
            return None;
        }
        let mut children = node.children.iter().map(|&child| &self.nodes[child]);
        children.find(|child| same_bytes(child.step.name.as_bytes(), name))
    }

    /// The child for the element at this index.
    #[inline(always)]
    pub(in crate::decode) fn element(&self, node: &PathNode, index: usize) -> Option<&PathNode> {
        let mut children = node.children.iter().map(|&child| &self.nodes[child]);
        children.find(|child| child.step.index == Some(index))
    }
}

impl PathNode {
    fn new(step: Step, parent: usize, depth: usize, slot: usize) -> Self {
        Self {
            step,
            parent,
            children: Vec::new(),
            name_lengths: 0,
            depth,
            is_wanted: false,
            slots: slot..slot,
        }
    }

    /// Whether some child may have a name of this many bytes.
    #[inline(always)]
    fn may_have_name(&self, length: usize) -> bool {
        self.name_lengths & length_bit(length) != 0
    }
}

#[inline(always)]
fn length_bit(length: usize) -> u64 {
    1 << (length % 64)
}
