//! Bounds on what an expression builds as it runs, which keep it from ending the process.
//!
//! jaq makes arrays through `FromIterator`, which cannot fail. So a bound that is passed is noted for
//! the thread, the value becomes null, and the verdict on the record is thrown away.

use std::cell::Cell;
use std::fmt;

use crate::limits::MIB;

/// Comparing, printing and dropping a value all recurse.
pub(super) const MAX_NESTING: usize = 256;

/// The longest array and string. Each takes 256 MiB.
pub(super) const MAX_ELEMENTS: usize = 1 << 24;
pub(super) const MAX_STRING_BYTES: usize = 256 * MIB;

/// Half of the stack that Rust gives a thread.
const MAX_STACK_BYTES: usize = MIB;

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Nesting,
    Size,
    Recursion,
}

thread_local! {
    static PASSED: Cell<Option<Limit>> = const { Cell::new(None) };
}

impl Limit {
    #[cold]
    pub(super) fn note(self) {
        PASSED.set(PASSED.get().or(Some(self)));
    }

    /// The first that this thread has passed since it last asked.
    #[inline]
    pub(super) fn take() -> Option<Self> {
        PASSED.take()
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

/// How far the stack reached at some moment.
#[derive(Clone, Copy)]
pub(super) struct StackMark(usize);

impl StackMark {
    #[inline]
    pub(super) fn here() -> Self {
        let local = 0_u8;
        Self((&raw const local).addr())
    }

    /// Fails if the stack has grown too much since. It goes on failing, so that no `try` can go on.
    pub(super) fn check(self) -> Result<(), Limit> {
        if Self::here().0.abs_diff(self.0) > MAX_STACK_BYTES {
            Limit::Recursion.note();
        }
        PASSED.get().map_or(Ok(()), Err)
    }
}
