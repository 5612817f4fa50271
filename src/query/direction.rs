//! The order in which a scan goes through offsets.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Backward,
    Forward,
}

impl Direction {
    /// Whether a scan in this direction reaches `offset` before it reaches `other`.
    pub(crate) fn is_ahead(self, offset: i64, other: i64) -> bool {
        if self == Self::Forward { offset < other } else { offset > other }
    }
}
