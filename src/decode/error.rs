//! The error type of decoding, whose messages can name settings in a program's own terms.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a record, a schema or a setting could not be read. Its `Display` holds no secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    reason: Reason,
    /// The byte offset of a syntax error in a jq expression.
    position: Option<usize>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Causes cannot be compared, so they are ignored. The reason quotes the cause's message.
impl PartialEq for Details {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.reason == other.reason && self.position == other.position
    }
}

impl Eq for Details {}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// This record, or its schema, is not valid. Other records may still decode.
    Undecodable,
    /// The registry gave no usable answer. Nothing is known about the record, so skipping it could
    /// make an answer wrong.
    Registry,
    /// A schema that was given cannot be read or compiled.
    Schema,
    /// A registry's setting, or a file that it names, cannot be used.
    Config,
    /// A pointer, a field, an expression or a key that the user typed is malformed.
    Syntax,
    /// Decoding the record takes more [memory](super::Decoder::memory) than is allowed. The record
    /// may decode under a higher limit, so skipping it could make an answer wrong.
    Memory,
}

/// A setting that the message of an [`Error`] can advise the user to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// The decoder's format or schema.
    Format,
    /// [`Decoder::framing`](super::Decoder::framing).
    Framing,
    /// The Avro schemas that the main one refers to.
    References,
    /// The Protobuf message.
    Message,
    /// The folders of Protobuf imports.
    ImportFolders,
    /// The registry, as a decoder's [fallback](super::Decoder::fall_back_on).
    Registry,
    /// The user or token for the registry.
    Credentials,
    /// The certificates to trust for the registry.
    Trust,
    /// The client certificate for the registry.
    Identity,
    /// [`Decoder::memory`](super::Decoder::memory).
    Memory,
    /// [`Decoder::schema_ids`](super::Decoder::schema_ids).
    SchemaIds,
    /// The field that an index is built on.
    IndexField,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the same call may succeed later, with nothing changed by the caller.
    ///
    /// That is so if the schema registry could not be reached, or answered that it was busy. By
    /// then kseek has itself been retrying until the registry's time-out ran out.
    pub fn is_retriable(&self) -> bool {
        crate::error::has_retriable_cause(self)
    }

    /// The setting that the message advises the user to change, if any.
    pub fn setting(&self) -> Option<Setting> {
        self.0.reason.0.iter().find_map(|piece| piece.setting)
    }

    /// For a jq expression that does not compile, the byte offset of the error in its text.
    pub fn position(&self) -> Option<usize> {
        self.0.position
    }

    /// Renames the settings in the message to what a program's own users know them by, such as
    /// flags. Where `name` returns `None`, the setting keeps its name.
    #[must_use]
    pub fn name_settings(mut self, name: impl Fn(Setting) -> Option<String>) -> Self {
        for Piece { text, setting } in &mut self.0.reason.0 {
            if let Some(name) = setting.and_then(&name) {
                *text = name.into();
            }
        }
        self
    }

    #[cold]
    pub(super) fn new(kind: ErrorKind, reason: impl Into<Reason>) -> Self {
        Self(Box::new(Details { kind, reason: reason.into(), position: None, cause: None }))
    }

    /// Keeps the error that led to this one, for [`source`](std::error::Error::source).
    pub(super) fn caused_by(
        mut self,
        cause: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    /// If `is_retriable` is set, gives the error a retriable cause. A scan's error that wraps this
    /// one is then retriable too, since the test follows the chain of causes.
    pub(super) fn retriable_if(self, is_retriable: bool) -> Self {
        if !is_retriable {
            return self;
        }
        let message = "the schema registry is not available";
        self.caused_by(crate::error::Error::new(crate::error::ErrorKind::Unreachable, message))
    }

    /// Sets the [position](Self::position).
    pub(super) fn at(mut self, position: usize) -> Self {
        self.0.position = Some(position);
        self
    }

    pub(super) fn undecodable(reason: impl Into<Reason>) -> Self {
        Self::new(ErrorKind::Undecodable, reason)
    }

    pub(super) fn is_undecodable(&self) -> bool {
        self.kind() == ErrorKind::Undecodable
    }

    pub(super) fn into_reason(self) -> Reason {
        self.0.reason
    }

    /// Puts `location` and a colon in front of the message.
    pub(super) fn within(mut self, location: impl fmt::Display) -> Self {
        self.0.reason = self.0.reason.within(location);
        self
    }
}

impl From<Reason> for Error {
    fn from(reason: Reason) -> Self {
        Self::undecodable(reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for piece in &self.0.reason.0 {
            f.write_str(&piece.text)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

/// An error message, kept in pieces so that the name of a setting in it can be replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reason(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Piece {
    text: Cow<'static, str>,
    /// The setting whose name `text` is, if it is one.
    setting: Option<Setting>,
}

impl Reason {
    /// Appends text, or the name of a setting.
    pub(super) fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub(super) fn within(self, location: impl fmt::Display) -> Self {
        Self::from(format!("{location}: ")).then(self)
    }
}

impl From<&'static str> for Reason {
    #[cold]
    fn from(text: &'static str) -> Self {
        Self(vec![Piece { text: text.into(), setting: None }])
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self(vec![Piece { text: text.into(), setting: None }])
    }
}

impl From<Setting> for Reason {
    fn from(setting: Setting) -> Self {
        let name = match setting {
            Setting::Format => "the decoder's format",
            Setting::Framing => "Decoder::framing",
            Setting::References => "the references",
            Setting::Message => "ProtobufSchema::message",
            Setting::ImportFolders => "the schema's import folders",
            Setting::Registry => "Decoders::with_registry",
            Setting::Credentials => "basic.auth.user.info or bearer.auth.token",
            Setting::Trust => "schema.registry.ssl.ca.location",
            Setting::Identity => "schema.registry.ssl.keystore.location",
            Setting::Memory => "Decoder::memory",
            Setting::IndexField => "the field",
            Setting::SchemaIds => "Decoder::schema_ids",
        };
        Self(vec![Piece { text: name.into(), setting: Some(setting) }])
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    #[test]
    fn the_cause_survives_a_location_and_a_clone() {
        let cause = io::Error::from(io::ErrorKind::OutOfMemory);
        let error = Error::undecodable("failed").caused_by(cause).within("value").clone();
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::OutOfMemory));
        assert_eq!(error, Error::undecodable("failed").within("value"));
        assert!(Error::undecodable("failed").source().is_none());
    }
}
