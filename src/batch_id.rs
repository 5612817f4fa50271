//! What tells one batch from another that has, or had, the same offsets.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BatchId {
    pub(crate) offset: i64,
    pub(crate) last_offset: i64,
    pub(crate) leader_epoch: Option<i32>,
    pub(crate) crc: u32,
    pub(crate) records: u32,
}
