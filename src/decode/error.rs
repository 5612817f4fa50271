//! Why something was not decoded.

use std::borrow::Cow;
use std::fmt;

/// A result whose error is [`Error`] unless said otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a record, a schema or a setting could not be read. Its `Display` holds no secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, Reason, Option<usize>)>);

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The fault is this record's or its schema's; others may still decode.
    Undecodable,
    /// The registry gave no answer. Nothing is known of the record, so going on would mislead.
    Registry,
    /// A schema that was given cannot be read or compiled.
    Schema,
    /// A registry's setting, or a file that it names, cannot be used.
    Config,
    /// A pointer, a field, an expression or a typed key is not of its form.
    Syntax,
    /// Decoding the record takes more [memory](super::Decoder::memory) than is allowed. With more
    /// it may decode, so going on would mislead.
    Memory,
}

/// What to change, to get round an [`Error`].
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
        self.0.0
    }

    /// The setting that its message advises to change, if any.
    pub fn setting(&self) -> Option<Setting> {
        self.0.1.0.iter().find_map(|(_, setting)| *setting)
    }

    /// For an expression that does not compile, the byte at which it goes wrong.
    pub fn position(&self) -> Option<usize> {
        self.0.2
    }

    /// Has the message call settings what a program's own users know them by, such as flags. `None`
    /// leaves a name as it is.
    #[must_use]
    pub fn name_settings(mut self, name: impl Fn(Setting) -> Option<String>) -> Self {
        for (text, setting) in &mut self.0.1.0 {
            if let Some(name) = setting.and_then(&name) {
                *text = name.into();
            }
        }
        self
    }

    #[cold]
    pub(super) fn new(kind: ErrorKind, reason: impl Into<Reason>) -> Self {
        Self(Box::new((kind, reason.into(), None)))
    }

    pub(super) fn at(mut self, position: usize) -> Self {
        self.0.2 = Some(position);
        self
    }

    pub(super) fn undecodable(reason: impl Into<Reason>) -> Self {
        Self::new(ErrorKind::Undecodable, reason)
    }

    pub(super) fn is_undecodable(&self) -> bool {
        self.kind() == ErrorKind::Undecodable
    }

    pub(super) fn into_reason(self) -> Reason {
        self.0.1
    }

    /// Says where the fault is.
    pub(super) fn within(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind(), self.into_reason().within(place))
    }
}

impl From<Reason> for Error {
    fn from(reason: Reason) -> Self {
        Self::undecodable(reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.1.0.iter().try_for_each(|(text, _)| f.write_str(text))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// A message in pieces, some of which name a setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reason(Vec<(Cow<'static, str>, Option<Setting>)>);

impl Reason {
    pub(super) fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub(super) fn within(self, place: impl fmt::Display) -> Self {
        Self::from(format!("{place}: ")).then(self)
    }
}

impl From<&'static str> for Reason {
    #[cold]
    fn from(text: &'static str) -> Self {
        Self(vec![(text.into(), None)])
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self(vec![(text.into(), None)])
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
        Self(vec![(name.into(), Some(setting))])
    }
}
