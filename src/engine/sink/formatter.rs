//! The caller's way of turning records into text, with its type erased.

use std::fmt;
use std::sync::Arc;

use crate::engine::job::Collector;
use crate::query::Direction;

/// Makes the collectors that format a job's matches. Only a program that makes a formatter links
/// their code.
#[derive(Clone)]
pub(crate) struct Formatter(pub(super) Arc<dyn Fn(Direction) -> Box<dyn Collector> + Send + Sync>);

impl Formatter {
    pub(super) fn collector(&self, direction: Direction) -> Box<dyn Collector> {
        self.0(direction)
    }
}

impl fmt::Debug for Formatter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Formatter").finish_non_exhaustive()
    }
}
