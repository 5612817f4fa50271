//! The context that jaq, the library that runs jq expressions, passes to built-ins written in Rust.

use jaq_core::data::HasLut;
use jaq_core::{DataT, Lut};

use super::limits::StackPosition;
use super::value::Value;
use crate::decode::memory::MemoryTracker;

/// Tells jaq, through [`DataT`], which types of value and context to use.
pub(super) struct JaqTypes;

/// The state of one run of an expression on one record.
pub(super) struct RunContext<'a> {
    /// jaq's look-up table of compiled terms.
    pub(super) lut: &'a Lut<JaqTypes>,
    /// The literals that the `simplify` module took out of the expression, so that they are built
    /// only once.
    pub(super) constants: &'a [Value],
    /// The object in which the built-in `header(name)` looks up the record's headers.
    pub(super) headers: Value,
    pub(super) tracker: &'a MemoryTracker<'a>,
    /// The position of the stack when the run began, from which the depth of recursion is measured.
    pub(super) stack: StackPosition,
}

impl DataT for JaqTypes {
    type V<'a> = Value;
    type Data<'a> = &'a RunContext<'a>;
}

impl<'a> HasLut<'a, JaqTypes> for &'a RunContext<'a> {
    fn lut(&self) -> &'a Lut<JaqTypes> {
        self.lut
    }
}
