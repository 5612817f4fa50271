//! The words in which Kafka's messages are described.

use std::ops::RangeInclusive;

pub(super) struct RecordType {
    /// The first two bytes of its keys.
    pub(super) id: i16,
    pub(super) name: &'static str,
    pub(super) key: Fields,
    pub(super) value: Message,
    /// Another layout of the same versions: Redpanda's, or Kafka 4.0's where that was changed later.
    pub(super) alternative: Option<Message>,
}

/// Fields that follow their version, of which the oldest is 0.
pub(super) struct Message {
    pub(super) fields: Fields,
    pub(super) newest: i16,
    /// From this version on, lengths are varints and each struct ends in tagged fields.
    pub(super) flexible_from: i16,
}

pub(super) type Fields = &'static [Field];

pub(super) struct Field {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) versions: RangeInclusive<i16>,
    pub(super) tag: Option<u64>,
}

/// Whatever has a length may be null.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Int16,
    Uint16,
    Int32,
    Int64,
    /// One byte, and the names of its values.
    Enum(&'static [(i8, &'static str)]),
    TopicId,
    Text,
    /// Text that says whose bytes the [`Opaque`](Self::Opaque) fields after it hold.
    ProtocolType,
    Bytes,
    /// Bytes that the broker keeps for a client. A consumer's are a version and these fields.
    Opaque(Fields),
    Array(&'static Kind),
    Struct(Fields),
    /// A struct after a version of its own, which is that of its message.
    Versioned(Fields),
    /// A struct after a byte that says whether it is there.
    Optional(Fields),
}

impl RecordType {
    /// A type whose value has one version, which is flexible.
    pub(super) const fn new(id: i16, name: &'static str, key: Fields, value: Fields) -> Self {
        Self::versioned(id, name, key, Message::flexible(value))
    }

    pub(super) const fn versioned(
        id: i16,
        name: &'static str,
        key: Fields,
        value: Message,
    ) -> Self {
        Self { id, name, key, value, alternative: None }
    }

    pub(super) const fn in_early_access(self, value: Fields) -> Self {
        self.or(Message::flexible(value))
    }

    pub(super) const fn or(self, alternative: Message) -> Self {
        Self { alternative: Some(alternative), ..self }
    }
}

impl Message {
    const fn flexible(fields: Fields) -> Self {
        Self { fields, newest: 0, flexible_from: 0 }
    }
}

impl Kind {
    /// A field of this kind, in every version.
    pub(super) const fn named(self, name: &'static str) -> Field {
        Field { name, kind: self, versions: 0..=i16::MAX, tag: None }
    }
}

impl Field {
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
