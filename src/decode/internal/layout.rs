//! Types that describe the binary layout of Kafka's internal records. The `types` module uses them
//! to list every record type.

use std::ops::RangeInclusive;

/// One type of record in `__consumer_offsets` or `__transaction_state`.
pub(super) struct RecordType {
    /// The number in the first two bytes of the record's key.
    pub(super) id: i16,
    pub(super) name: &'static str,
    pub(super) key: Fields,
    pub(super) value: MessageLayout,
    /// A second layout with the same version numbers, which is tried if `value` does not fit. It is
    /// Redpanda's, or Kafka 4.0's where a later release changed the layout.
    pub(super) alternative: Option<MessageLayout>,
}

/// The layout of a value: a version number, from 0 up, followed by fields.
pub(super) struct MessageLayout {
    pub(super) fields: Fields,
    /// The newest version that is known.
    pub(super) newest: i16,
    /// From this version on, lengths are varints and each struct ends in tagged fields.
    pub(super) flexible_from: i16,
}

pub(super) type Fields = &'static [FieldLayout];

pub(super) struct FieldLayout {
    pub(super) name: &'static str,
    pub(super) kind: FieldType,
    /// The versions of the message that have this field.
    pub(super) versions: RangeInclusive<i16>,
    /// The field's tag, if it is a tagged field (KIP-482).
    pub(super) tag: Option<u64>,
}

/// How a field is encoded. Every type that begins with a length can be null.
#[derive(Clone, Copy)]
pub(super) enum FieldType {
    Int16,
    Uint16,
    Int32,
    Int64,
    /// One byte, with a name for each known value.
    Enum(&'static [(i8, &'static str)]),
    /// A UUID of 16 bytes, which Kafka shows in URL-safe base64.
    TopicId,
    Text,
    /// A group's protocol type, which says how to read the [`Opaque`](Self::Opaque) fields after
    /// it.
    ProtocolType,
    Bytes,
    /// Bytes that the broker stores for a client without reading them. If the protocol type is
    /// `consumer`, they are a version and these fields.
    Opaque(Fields),
    Array(&'static FieldType),
    Struct(Fields),
    /// A struct that is preceded by a version number, which must be that of its message.
    Versioned(Fields),
    /// A struct that is preceded by a byte which says whether it is present.
    Optional(Fields),
}

impl RecordType {
    /// A record type whose value has only version 0, which is flexible.
    pub(super) const fn new(id: i16, name: &'static str, key: Fields, value: Fields) -> Self {
        Self::versioned(id, name, key, MessageLayout::flexible(value))
    }

    pub(super) const fn versioned(
        id: i16,
        name: &'static str,
        key: Fields,
        value: MessageLayout,
    ) -> Self {
        Self { id, name, key, value, alternative: None }
    }

    /// Adds the layout that the value had in Kafka 4.0, when its feature was in early access.
    pub(super) const fn in_early_access(self, value: Fields) -> Self {
        self.or(MessageLayout::flexible(value))
    }

    /// Adds an [alternative](Self::alternative) layout of the value.
    pub(super) const fn or(self, alternative: MessageLayout) -> Self {
        Self { alternative: Some(alternative), ..self }
    }
}

impl MessageLayout {
    const fn flexible(fields: Fields) -> Self {
        Self { fields, newest: 0, flexible_from: 0 }
    }
}

impl FieldType {
    /// A field of this type, which every version has.
    pub(super) const fn named(self, name: &'static str) -> FieldLayout {
        FieldLayout { name, kind: self, versions: 0..=i16::MAX, tag: None }
    }
}

impl FieldLayout {
    pub(super) const fn since(self, version: i16) -> Self {
        Self { versions: version..=i16::MAX, ..self }
    }

    pub(super) const fn only_in(self, version: i16) -> Self {
        Self { versions: version..=version, ..self }
    }

    pub(super) const fn tagged(self, tag: u64) -> Self {
        Self { tag: Some(tag), ..self }
    }
}
