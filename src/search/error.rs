//! Why a search could not be set up or answered.
//!
//! A front end is a program that uses this module, such as the command. A profile is a file with
//! one cluster's settings. A side is the key or the value. A framing is the way in which a record
//! carries its schema id.

use std::fmt::{self, Display};
use std::path::PathBuf;

use super::encoding::Encoding;
use crate::decode::{self, Side};

/// A result whose error is [`Error`] unless said otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a search could not be set up or answered. Warnings have this type too.
///
/// The message names no flag and holds no secret. A front end can add advice in its own terms,
/// according to the [`kind`](Self::kind). If a scan or a decoder failed, that error is the
/// [`source`](std::error::Error::source).
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    uncertainty: Option<Uncertainty>,
    context: Option<String>,
    message: String,
    hint: Option<String>,
    candidates: Vec<String>,
    source: Option<Cause>,
}

#[derive(Clone, Debug)]
enum Cause {
    Scan(crate::error::Error),
    Decode(decode::Error),
}

/// The cause of an [`Error`]. A cause has its own variant if a front end may have advice to add.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Any other cause. The message describes it.
    Other,
    /// The answer is not certain, for the reason that [`Error::uncertainty`] gives.
    Incomplete,
    /// A record does not fit the [`Description`](super::Description) that was given.
    NotAsDescribed,
    /// The records have so many different fields that describing them exceeds the memory limit.
    TooManyFields,
    /// A file that must be new exists.
    FileExists,
    /// A tail exceeds its memory limit. The fields are the limit in bytes, and the number of
    /// records that fitted.
    TailTooLarge(usize, usize),
    /// The matches whose neighbours are wanted exceed the memory limit. This many fitted.
    TooManyMatches(usize),
    /// No consumer group has this name. The [candidates](Error::candidates) are the groups that
    /// exist.
    UnknownGroup(String),
    /// There is no profile of this name.
    UnknownProfile(String),
    /// A config's name has no folder in it, and is neither a file nor a profile.
    UnknownConfig,
    /// This property names no [`Encoding`].
    UnknownEncoding(&'static str),
    /// The settings have a login and name no broker. A login is not sent to the default broker.
    LoginWithoutBrokers,
    /// The settings have a login, and only `KSEEK_BROKERS` names the brokers.
    LoginForEnvironmentBrokers,
    /// The file in `KSEEK_CONFIG` has a login or a tunnel, and other brokers were chosen.
    ConfigForOtherBrokers,
    /// The file in `KSEEK_CONFIG`, at this path, has a login that this property would send to a
    /// host which the file does not name.
    ConfigForOtherHost(PathBuf, String),
    /// A warning: `KSEEK_BROKERS` wins over the brokers in a file.
    BrokersFromEnvironment,
    /// No topic has this name, or matches this glob. The [candidates](Error::candidates) are the
    /// topics that exist.
    UnknownTopic(String),
    /// Only a cluster can answer, and the source is a log directory.
    NeedsCluster,
    /// A framing is given, and no schema.
    FramingWithoutSchema,
    /// This side's encoding needs a schema, and none is given.
    NoSchema(Side, Encoding),
    /// This side has schema files of this encoding, but was given another encoding.
    SchemaForOtherEncoding(Side, Encoding),
    /// The search is for undecodable records, and no format or schema is given.
    NoEncoding,
    /// A partitioner is given, and no key.
    PartitionerWithoutKey,
    /// A partitioner is given, but keys are compared decoded, so the bytes to hash are not known.
    PartitionerWithDecodedKeys,
    /// A local time is skipped or repeated, because the clocks change then.
    AmbiguousTime,
    /// `TZ` names no time zone.
    UnknownTimeZone,
    /// An offset is this far below zero.
    NegativeOffset(u64),
    /// A range of offsets starts above its end.
    BackwardRange,
    /// The `start` or the `end` of a range lists the offsets of other topics only. The
    /// [candidates](Error::candidates) are those topics.
    OffsetsOfOtherTopics(&'static str),
    /// A test of a field has an operator other than `=`.
    NotEquality,
    /// A regular expression is not valid.
    Regex,
    /// The text of [`SearchBuilder::word`](super::SearchBuilder::word) has no word to search for.
    Word,
    /// A jq expression does not compile.
    Jq,
    /// A key's records cannot be ordered by the [`OrderField`](super::OrderField).
    Unordered,
    /// A file of keys has no such column. The [candidates](Error::candidates) are the cells of its
    /// widest row, quoted.
    UnknownColumn,
    /// A file of keys has no such column, and is not UTF-8.
    UnknownColumnInOtherCharset,
    /// No folder of indexes is named, and the user has no cache folder.
    NoIndexFolder,
    /// The decoder of the index with this name cannot be made again from its stored options.
    IndexNotRestored(String),
    /// A warning: an index is so damaged that its decoding options cannot be read.
    IndexDamaged,
    /// A warning: the index with this name was built with another registry than the configured one.
    IndexHasOtherRegistry(String),
}

/// Why an answer is not certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Uncertainty {
    /// A scan has a [doubt](crate::Doubt). The scan's error is the source of this one.
    Scan,
    /// A key that was typed as text was not found, and the topics have binary keys.
    BinaryKeys,
    /// Some records were counted under null because they do not decode.
    UndecodedFields,
    /// Compaction may have replaced a record by one that does not fit the columns.
    ChangedBetweenPasses,
    /// A key from a file was not found, and the file is not UTF-8.
    KeyInOtherCharset,
    /// A key from a file was not found, and its line may be a row of several cells.
    KeyMayBeRow,
    /// A key from a file was not found, and a spreadsheet or an editor seems to have changed it.
    KeyAltered,
}

impl Error {
    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Why the answer is not certain, for an error of kind [`Incomplete`](ErrorKind::Incomplete).
    pub fn uncertainty(&self) -> Option<Uncertainty> {
        self.0.uncertainty
    }

    /// Where it happened, such as a file and a line. `Display` puts this before the message.
    pub fn context(&self) -> Option<&str> {
        self.0.context.as_deref()
    }

    /// What happened, without the context.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to try next, if that advice is the same for every front end.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The names that exist, for an error about one that does not.
    pub fn candidates(&self) -> &[String] {
        &self.0.candidates
    }

    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind: ErrorKind::Other,
            uncertainty: None,
            context: None,
            message: message.into(),
            hint: None,
            candidates: Vec::new(),
            source: None,
        }))
    }

    pub(super) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(super) fn with_uncertainty(mut self, uncertainty: Uncertainty) -> Self {
        self.0.uncertainty = Some(uncertainty);
        self.with_kind(ErrorKind::Incomplete)
    }

    pub(super) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub(super) fn with_candidates(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.0.candidates = names.into_iter().collect();
        self
    }

    /// Names the record that the error is about.
    pub(super) fn at(self, record: &crate::record::RecordView<'_>) -> Self {
        let (topic, partition, offset) = (record.topic(), record.partition(), record.offset());
        self.within(format_args!("topic {topic}, partition {partition}, offset {offset}"))
    }

    /// Adds where the error happened, in front of any context that it already has.
    pub(super) fn within(mut self, place: impl Display) -> Self {
        self.0.context = Some(match &self.0.context {
            Some(inner) => format!("{place}: {inner}"),
            None => place.to_string(),
        });
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(context) = self.context() {
            write!(f, "{context}: ")?;
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self.0.source.as_ref()? {
            Cause::Scan(error) => Some(error),
            Cause::Decode(error) => Some(error),
        }
    }
}

impl From<crate::error::Error> for Error {
    fn from(cause: crate::error::Error) -> Self {
        let mut error = Self::new(cause.to_string());
        if cause.kind() == crate::error::ErrorKind::Incomplete {
            error = error.with_uncertainty(Uncertainty::Scan);
        }
        error.0.source = Some(Cause::Scan(cause));
        error
    }
}

impl From<decode::Error> for Error {
    fn from(cause: decode::Error) -> Self {
        let mut error = Self::new(cause.to_string());
        error.0.source = Some(Cause::Decode(cause));
        error
    }
}
