//! Counts the values of records that have one shape, without looking up each value's field.
//!
//! Such records have their values at the same indexes. So a count is kept for each index and kind, and
//! added to the fields once the shape changes.

use super::field::{FieldTypes, Progress};
use crate::decode::tape::{Kind, OwnedValue, ShapeId, Value};
use crate::record::RecordView;

/// For one index, by kind.
type Counts = [Count; Kind::ALL.len()];

#[derive(Default)]
pub(super) struct ShapeCounts {
    /// The shape, and some value that has it.
    shape: Option<(ShapeId, OwnedValue)>,
    /// By index.
    counts: Vec<Counts>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    /// Whether the field has been given a value of this kind, and so has an example of it.
    is_known: bool,
    /// How many values the field has not been given.
    unadded: u64,
}

impl ShapeCounts {
    /// Does what [`FieldTypes::add`] does, but the counts are complete only after a
    /// [`flush`](Self::flush).
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        types: &mut FieldTypes,
        (value, shape): (Value<'_>, ShapeId),
        record: &RecordView<'_>,
        progress: &mut Progress,
    ) {
        if self.shape.as_ref().is_none_or(|(known, _)| *known != shape) {
            self.flush(types);
            self.shape = Some((shape, OwnedValue::new(value)));
            self.counts.resize(value.all_kinds().len(), Counts::default());
        }
        if self.counts_of(value).all(|count| count.is_known) {
            self.counts_of(value).for_each(|count| count.unadded += 1);
        } else {
            types.add(value, record, progress);
            self.counts_of(value).for_each(|count| count.is_known = true);
        }
    }

    #[inline(always)]
    fn counts_of(&mut self, value: Value<'_>) -> impl Iterator<Item = &mut Count> {
        self.counts.iter_mut().zip(value.all_kinds()).map(|(it, kind)| &mut it[kind as usize])
    }

    /// Adds the counts to the fields, and forgets the shape.
    #[cold]
    pub(super) fn flush(&mut self, types: &mut FieldTypes) {
        if let Some((_, value)) = self.shape.take() {
            types.add_counts(value.get(), &|index, kind| self.counts[index][kind as usize].unadded);
        }
        self.counts.clear();
    }
}
