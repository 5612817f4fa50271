//! Limits on the values and the stack of a running expression, so that the expression cannot abort
//! the process by exhausting either memory or stack.
//!
//! jaq makes arrays through `FromIterator`, which cannot fail. So when a limit is exceeded, that is
//! recorded in a thread-local variable and the value becomes null. After the run the variable is
//! checked, and the expression counts as failed.

use std::cell::Cell;
use std::fmt;

use crate::limits::MIB;

/// The deepest nesting of a value. Comparing, printing and dropping a value are all recursive.
pub(super) const MAX_NESTING: usize = 256;

/// The most elements in an array, which then takes 256 MiB, as the longest string does.
pub(super) const MAX_ELEMENTS: usize = 1 << 24;
pub(super) const MAX_STRING_BYTES: usize = 256 * MIB;

/// The most stack that an expression may use for one record: half of Rust's default for a thread.
const MAX_STACK_BYTES: usize = MIB;

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Nesting,
    Size,
    Recursion,
}

thread_local! {
    /// The first limit that this thread has exceeded since [`Limit::take`] was last called.
    static EXCEEDED: Cell<Option<Limit>> = const { Cell::new(None) };
}

impl Limit {
    /// Records that this limit has been exceeded, unless another already has.
    #[cold]
    pub(super) fn mark_exceeded(self) {
        EXCEEDED.set(EXCEEDED.get().or(Some(self)));
    }

    /// Returns and clears the limit that this thread has exceeded, if any.
    #[inline]
    pub(super) fn take() -> Option<Self> {
        EXCEEDED.take()
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nesting => write!(f, "a value nests deeper than {MAX_NESTING} levels"),
            Self::Size => write!(f, "a value takes more than {} MiB", MAX_STRING_BYTES / MIB),
            Self::Recursion => f.write_str("it recurses too deeply"),
        }
    }
}

/// The address of the top of the stack at some moment.
#[derive(Clone, Copy)]
pub(super) struct StackPosition(usize);

impl StackPosition {
    #[inline]
    pub(super) fn here() -> Self {
        let local = 0_u8;
        Self((&raw const local).addr())
    }

    /// Fails if the stack has grown too much since this position, or if any limit has been
    /// exceeded. Every later check fails too, so that a `try` cannot continue the recursion.
    pub(super) fn check(self) -> Result<(), Limit> {
        if Self::here().0.abs_diff(self.0) > MAX_STACK_BYTES {
            Limit::Recursion.mark_exceeded();
        }
        EXCEEDED.get().map_or(Ok(()), Err)
    }
}
