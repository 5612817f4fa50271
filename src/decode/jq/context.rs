//! What jaq passes to the built-ins that are written in Rust.

use jaq_core::data::HasLut;
use jaq_core::{DataT, Lut};

use super::limits::StackMark;
use super::value::Value;
use crate::decode::memory::Meter;

/// Names the types that jaq works with.
pub(super) struct Data;

/// What natives can reach.
pub(super) struct Context<'a> {
    pub(super) lut: &'a Lut<Data>,
    pub(super) constants: &'a [Value],
    /// What `header` looks in.
    pub(super) headers: Value,
    pub(super) meter: &'a Meter<'a>,
    pub(super) stack: StackMark,
}

impl DataT for Data {
    type V<'a> = Value;
    type Data<'a> = &'a Context<'a>;
}

impl<'a> HasLut<'a, Data> for &'a Context<'a> {
    fn lut(&self) -> &'a Lut<Data> {
        self.lut
    }
}
