//! Recognising a batch that was seen before.

/// The header fields that tell a batch from another with the same offsets, such as one that was
/// written after a truncation. Checkpoints and indexes store one to recognise their log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BatchId {
    pub(crate) offset: i64,
    pub(crate) last_offset: i64,
    pub(crate) leader_epoch: Option<i32>,
    pub(crate) crc: u32,
    pub(crate) records: u32,
}
