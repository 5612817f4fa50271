//! A borrowed record that knows where it lies.

use std::fmt;
use std::ops::Deref;

use super::RecordRef;

/// A borrowed record with its topic and partition. The rest is the [`RecordRef`] that it
/// dereferences to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RecordView<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) record: RecordRef<'a>,
}

impl<'a> RecordView<'a> {
    /// The topic that holds the record.
    #[inline]
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// The partition that holds the record.
    #[inline]
    pub fn partition(&self) -> i32 {
        self.partition
    }
}

impl<'a> Deref for RecordView<'a> {
    type Target = RecordRef<'a>;

    #[inline]
    fn deref(&self) -> &RecordRef<'a> {
        &self.record
    }
}

impl RecordView<'_> {
    pub(super) fn debug_as(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct(name);
        f.field("topic", &self.topic).field("partition", &self.partition);
        self.record.debug_fields(&mut f)
    }
}

impl fmt::Debug for RecordView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_as("RecordView", f)
    }
}
