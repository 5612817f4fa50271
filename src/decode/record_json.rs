//! The members of a record's JSON object, and their order.
//!
//! The command's `--json` prints this object, and a jq filter gets it as its input. Each has a
//! [`MemberWriter`]. The command's writer appends JSON text, and the filter's builds only the
//! members that its expression names.

use std::fmt::Display;

use super::error::{Error, Result};
use super::field::Side;
use super::schema::SchemaId;
use crate::record::{RecordView, TimestampType, TransactionState};

/// Defines [`Member`] and its methods from one list of names.
macro_rules! members {
    ($($variant:ident = $name:literal,)*) => {
        /// A member of a record's JSON object. A header's object has some of the same members.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Member {
            $($variant,)*
        }

        impl Member {
            /// The member that has this name, or `None` if no record has such a member.
            pub(crate) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            #[inline]
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The JSON between the previous member and this member's value, such as `,"offset":`.
            #[inline]
            pub(crate) fn json_prefix(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!(",\"", $name, "\":"),)*
                }
            }
        }
    };
}

members! {
    Topic = "topic",
    Partition = "partition",
    Offset = "offset",
    Timestamp = "timestamp",
    TimestampType = "timestamp_type",
    Transaction = "transaction",
    ProducerId = "producer_id",
    Key = "key",
    KeyEncoding = "key_encoding",
    KeySchemaId = "key_schema_id",
    KeyError = "key_error",
    KeyWindow = "key_window",
    Value = "value",
    ValueEncoding = "value_encoding",
    ValueSchemaId = "value_schema_id",
    ValueError = "value_error",
    Headers = "headers",
}

impl From<Side> for Member {
    #[inline]
    fn from(side: Side) -> Self {
        match side {
            Side::Key => Self::Key,
            Side::Value => Self::Value,
        }
    }
}

/// The value of a member that is neither an object nor an array.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    Null,
    Integer(i64),
    /// One of kseek's own words, which is ASCII and needs no escapes.
    Word(&'static str),
    Text(&'a str),
    /// A string that is formatted only if it is written.
    Display(&'a dyn Display),
}

/// A member that follows a key or a value, and says how that was decoded.
#[derive(Clone, Copy)]
pub(crate) enum Annotation {
    Encoding,
    SchemaId,
    Error,
}

impl Annotation {
    /// This annotation of the key or of the value, as a member of the record.
    #[inline]
    pub(crate) fn member(self, side: Side) -> Member {
        match (side, self) {
            (Side::Key, Self::Encoding) => Member::KeyEncoding,
            (Side::Key, Self::SchemaId) => Member::KeySchemaId,
            (Side::Key, Self::Error) => Member::KeyError,
            (Side::Value, Self::Encoding) => Member::ValueEncoding,
            (Side::Value, Self::SchemaId) => Member::ValueSchemaId,
            (Side::Value, Self::Error) => Member::ValueError,
        }
    }

    /// The end of the annotation's member name, such as `_error` in `key_error`.
    #[inline]
    pub(crate) fn suffix(self) -> &'static str {
        &self.member(Side::Key).name()[Member::Key.name().len()..]
    }
}

/// How one key or value was decoded. An [`Annotation`] is left out where its field is `None`.
#[derive(Default)]
pub(crate) struct Annotations<'a> {
    pub(crate) encoding: Option<&'a str>,
    pub(crate) schema_id: Option<SchemaId>,
    pub(crate) error: Option<Error>,
}

impl Annotations<'_> {
    /// Calls `write` with each annotation that is present, in the order of the JSON object.
    #[inline(always)]
    pub(crate) fn write_each(&self, mut write: impl FnMut(Annotation, Scalar<'_>)) {
        if let Some(encoding) = self.encoding {
            write(Annotation::Encoding, Scalar::Text(encoding));
        }
        match &self.schema_id {
            Some(SchemaId::Number(id)) => write(Annotation::SchemaId, Scalar::Integer(*id)),
            Some(guid) => write(Annotation::SchemaId, Scalar::Display(guid)),
            None => {}
        }
        if let Some(error) = &self.error {
            write(Annotation::Error, Scalar::Display(error));
        }
    }
}

/// Receives the members of one record from [`write_members`].
///
/// The writer decodes keys, values and headers itself, so that it can skip the parts that it does
/// not need.
pub(crate) trait MemberWriter {
    /// Whether to compute this member. A member that is declined costs nothing.
    fn wants(&self, member: Member) -> bool;

    fn scalar(&mut self, member: Member, value: Scalar<'_>);

    /// Writes the member `key` or `value`, and returns the annotations that are to follow it. This
    /// is also called if only an annotation is wanted.
    fn key_or_value(&mut self, side: Side) -> Result<Annotations<'static>>;

    /// Writes the member `key_window`: the `start` and `end` of a Kafka Streams key's window.
    fn window(&mut self);

    /// Writes the member `headers`: an array with an object of `key` and `value` for each header.
    fn headers(&mut self) -> Result<()>;
}

/// Gives the writer each member of the record that it wants, in order.
#[inline(always)]
pub(crate) fn write_members(record: &RecordView<'_>, writer: &mut impl MemberWriter) -> Result<()> {
    let integer = |integer: Option<i64>| integer.map_or(Scalar::Null, Scalar::Integer);
    let word = |word: Option<&'static str>| word.map_or(Scalar::Null, Scalar::Word);

    write_scalar(writer, Member::Topic, || Scalar::Text(record.topic()));
    write_scalar(writer, Member::Partition, || Scalar::Integer(record.partition().into()));
    write_scalar(writer, Member::Offset, || Scalar::Integer(record.offset()));
    write_scalar(writer, Member::Timestamp, || integer(record.timestamp()));
    write_scalar(writer, Member::TimestampType, || {
        word(record.timestamp_type().map(timestamp_type_name))
    });
    write_scalar(writer, Member::Transaction, || {
        word(record.transaction().map(TransactionState::name))
    });
    write_scalar(writer, Member::ProducerId, || integer(record.producer_id()));
    write_key_or_value(writer, Side::Key)?;
    if writer.wants(Member::KeyWindow) {
        writer.window();
    }
    write_key_or_value(writer, Side::Value)?;
    if writer.wants(Member::Headers) {
        writer.headers()?;
    }
    Ok(())
}

#[inline(always)]
fn write_scalar<'a>(
    writer: &mut impl MemberWriter,
    member: Member,
    compute: impl FnOnce() -> Scalar<'a>,
) {
    if writer.wants(member) {
        writer.scalar(member, compute());
    }
}

#[inline(always)]
fn write_key_or_value(writer: &mut impl MemberWriter, side: Side) -> Result<()> {
    let is_wanted = writer.wants(side.into())
        || writer.wants(Annotation::Encoding.member(side))
        || writer.wants(Annotation::SchemaId.member(side))
        || writer.wants(Annotation::Error.member(side));
    if is_wanted {
        writer.key_or_value(side)?.write_each(|annotation, value| {
            write_scalar(writer, annotation.member(side), || value);
        });
    }
    Ok(())
}

/// The value of the member `timestamp_type`.
#[inline]
pub(crate) fn timestamp_type_name(timestamp_type: TimestampType) -> &'static str {
    if timestamp_type == TimestampType::Append { "append" } else { "create" }
}
