//! The order in which a scan goes through offsets.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Backward,
    Forward,
}

impl Direction {
    /// Whether a scan comes to `offset` before it comes to `other`.
    pub(crate) fn is_ahead(self, offset: i64, other: i64) -> bool {
        if self == Self::Forward { offset < other } else { offset > other }
    }
}
