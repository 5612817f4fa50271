//! Counts the keys and values that batches have [set apart](super::layout).

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};

use super::layout::{Layout, SIDES, Source};
use crate::decode::Side;

/// For the key and for the value, if it has a column of reasons.
pub(super) struct SetApart([Option<Reasons>; 2]);

struct Reasons {
    column: usize,
    count: u64,
    first: Option<String>,
}

impl SetApart {
    pub(super) fn new(layout: &Layout) -> Self {
        Self(SIDES.map(|side| {
            let column = layout.columns.iter().position(|it| it.source == Source::Error(side))?;
            Some(Reasons { column, count: 0, first: None })
        }))
    }

    pub(super) fn add(&mut self, batch: &RecordBatch) {
        for Reasons { column, count, first } in self.0.iter_mut().flatten() {
            let reasons = batch.column(*column).as_string::<i32>();
            *count += (reasons.len() - reasons.null_count()) as u64;
            if first.is_none() {
                *first = reasons.iter().flatten().next().map(String::from);
            }
        }
    }

    /// The count, and the first reason.
    pub(super) fn of(&self, side: Side) -> Option<(u64, &str)> {
        let reasons = self.0[side as usize].as_ref()?;
        Some((reasons.count, reasons.first.as_deref()?))
    }
}
