//! Control records: transaction markers, and the records that Kafka writes for its own use.

use super::DecodeError;
use crate::record::RecordView;

/// The one record of a control batch, such as a commit or abort marker. It takes up an offset, but
/// holds no application data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Control {
    kind: ControlKind,
    coordinator_epoch: Option<i32>,
}

/// What a [`Control`] record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ControlKind {
    /// The producer's open transaction was aborted.
    Abort,
    /// The producer's open transaction was committed.
    Commit,
    /// Another type, by its number. KRaft's metadata log has several.
    Other(i16),
}

impl Control {
    /// What the record says.
    pub fn kind(&self) -> ControlKind {
        self.kind
    }

    /// The epoch of the coordinator that wrote a transaction marker.
    pub fn coordinator_epoch(&self) -> Option<i32> {
        self.coordinator_epoch
    }

    /// Parses a control record. Its key is a 16-bit version and a 16-bit type. A marker's value is
    /// a version and the coordinator's epoch. The versions are ignored, since later versions only
    /// add fields.
    pub(super) fn parse(record: &RecordView<'_>) -> Result<Self, DecodeError> {
        let Some(&[_, _, high, low, ..]) = record.key else { return Err(DecodeError::BadRecord) };
        let kind = match i16::from_be_bytes([high, low]) {
            0 => ControlKind::Abort,
            1 => ControlKind::Commit,
            other => ControlKind::Other(other),
        };
        let coordinator_epoch = match (kind, record.value) {
            (ControlKind::Abort | ControlKind::Commit, Some(&[_, _, a, b, c, d, ..])) => {
                Some(i32::from_be_bytes([a, b, c, d]))
            }
            _ => None,
        };
        Ok(Self { kind, coordinator_epoch })
    }
}
