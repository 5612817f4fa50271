//! The one error type of scans and clients.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::doubt::{Doubt, DoubtKind};

/// A result whose error is [`Error`] unless said otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a caller's closure.
pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed, and where: at which broker, topic, partition, offset or file.
///
/// An error never means "not found". Its `Display` is one line that holds the place and the cause,
/// and never a secret. If a caller's closure or the operating system gave an error of its own,
/// `source` returns that, and it can be downcast to its type.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    limit: Option<Limit>,
    doubt: Option<DoubtKind>,
    is_retriable: bool,
    broker: Option<String>,
    group: Option<String>,
    partition: Option<i32>,
    topic: Option<Arc<str>>,
    offset: Option<i64>,
    path: Option<PathBuf>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The query contradicts itself.
    InvalidQuery,
    /// A setting, or a file that it names, cannot be used.
    Config,
    /// There is no such topic.
    UnknownTopic,
    /// The topic has no such partition.
    UnknownPartition,
    /// No bootstrap address could be reached.
    Unreachable,
    /// A bootstrap address works, but the address that a broker advertises does not.
    AdvertisedUnreachable,
    /// A broker stopped answering.
    Timeout,
    /// TLS could not be set up.
    Tls,
    /// The broker refused the credentials, or they could not be obtained.
    Authentication,
    /// The user lacks a permission, which the message names.
    Authorization,
    /// What came back does not follow Kafka's protocol.
    Protocol,
    /// A broker answered with an error.
    Broker,
    /// The broker is too old, or this build lacks a feature.
    Unsupported,
    /// Records that the answer depends on are damaged.
    Corrupt,
    /// The log was trimmed, truncated, deleted or recreated during the scan, or since the
    /// checkpoint that it resumes from.
    LogChanged,
    /// A limit was reached; [`Error::limit`] says which.
    Limit,
    /// The records that were found have been returned, but the answer may lack others. If the cause
    /// is a [`Doubt`], [`Error::doubt`] gives its kind.
    Incomplete,
    /// A caller's filter, key decoder or indexer failed or panicked.
    Filter,
    /// A file or a connection failed.
    Io,
    /// A fault in kseek itself, which is worth reporting.
    Internal,
    /// There is no such consumer group.
    UnknownGroup,
    /// A caller's [reducer](crate::Reducer) failed or panicked.
    Reducer,
    /// The query's [flag](crate::Query::cancel_on) was set.
    Cancelled,
}

/// The setting to raise after an error of kind [`ErrorKind::Limit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// [`Query::max_bytes`](crate::Query::max_bytes).
    MaxBytes,
    /// [`Query::max_batch_size`](crate::Query::max_batch_size).
    MaxBatchSize,
    /// `ClientBuilder::max_reply_size`.
    MaxReplySize,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the same call may succeed later, with nothing changed by the caller.
    ///
    /// That is so if a broker or a schema registry could not be reached, did not answer or kept
    /// giving a retriable error. It is also so for the doubts [`DoubtKind::Outrun`] and
    /// [`DoubtKind::Unserved`]. Where it could, kseek has already retried until the time-out.
    pub fn is_retriable(&self) -> bool {
        self.0.is_retriable
    }

    /// The limit that was reached, if one was.
    pub fn limit(&self) -> Option<Limit> {
        self.0.limit
    }

    /// What made the answer incomplete, if that is the cause.
    pub fn doubt(&self) -> Option<DoubtKind> {
        self.0.doubt
    }

    /// The `host:port` of the broker that failed.
    pub fn broker(&self) -> Option<&str> {
        self.0.broker.as_deref()
    }

    /// The consumer group that failed.
    pub fn group(&self) -> Option<&str> {
        self.0.group.as_deref()
    }

    /// The topic that failed.
    pub fn topic(&self) -> Option<&str> {
        self.0.topic.as_deref()
    }

    /// The partition that failed.
    pub fn partition(&self) -> Option<i32> {
        self.0.partition
    }

    /// The offset at which the partition failed.
    pub fn offset(&self) -> Option<i64> {
        self.0.offset
    }

    /// The file or directory that failed.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            limit: None,
            doubt: None,
            is_retriable: matches!(kind, ErrorKind::Unreachable | ErrorKind::Timeout),
            broker: None,
            group: None,
            partition: None,
            topic: None,
            offset: None,
            path: None,
            source: None,
        }))
    }

    pub(crate) fn past_limit(limit: Limit, message: impl Into<String>) -> Self {
        let mut error = Self::new(ErrorKind::Limit, message);
        error.0.limit = Some(limit);
        error
    }

    pub(crate) fn incomplete(doubt: &Doubt) -> Self {
        let message = format!("the answer is incomplete: {}", doubt.cause());
        let mut error = Self::new(ErrorKind::Incomplete, message);
        error.0.doubt = Some(doubt.kind);
        error.0.is_retriable = matches!(doubt.kind, DoubtKind::Outrun | DoubtKind::Unserved);
        error.0.offset = doubt.offsets().next();
        error.at_partition(&doubt.topic, doubt.partition)
    }

    /// The failure of a caller's closure.
    pub(crate) fn from_closure(kind: ErrorKind, cause: BoxError) -> Self {
        let mut error = Self::new(kind, cause.to_string());
        error.0.is_retriable = has_retriable_cause(&*cause);
        error.caused_by(cause)
    }

    pub(crate) fn retriable(mut self) -> Self {
        self.0.is_retriable = true;
        self
    }

    /// The message alone, without the place.
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// Replaces the kind and the message, and keeps the place and the source.
    pub(crate) fn reworded(mut self, kind: ErrorKind, message: impl Into<String>) -> Self {
        self.0.kind = kind;
        self.0.message = message.into();
        self
    }

    pub(crate) fn at_broker(mut self, broker: impl fmt::Display) -> Self {
        self.0.broker = Some(broker.to_string());
        self
    }

    pub(crate) fn at_group(mut self, group: &str) -> Self {
        self.0.group = Some(group.into());
        self
    }

    pub(crate) fn at_topic(mut self, topic: &str) -> Self {
        self.0.topic = Some(topic.into());
        self
    }

    pub(crate) fn at_partition(mut self, topic: &str, partition: i32) -> Self {
        self.0.partition = Some(partition);
        self.at_topic(topic)
    }

    pub(crate) fn at_offset(mut self, offset: i64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// Keeps the error that caused this one, for `source`. The message should name it too.
    pub(crate) fn caused_by(mut self, cause: impl Into<BoxError>) -> Self {
        self.0.source = Some(cause.into().into());
        self
    }

    pub(crate) fn at_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.path = Some(path.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [
            self.broker().map(|broker| format!("broker {broker}")),
            self.group().map(|group| format!("group {group}")),
            self.path().map(|path| path.display().to_string()),
            self.topic().map(|topic| format!("topic {topic}")),
            self.partition().map(|partition| format!("partition {partition}")),
            self.offset().map(|offset| format!("offset {offset}")),
        ];
        let place = place.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let separator = if place.is_empty() { "" } else { ": " };
        // Names and messages come from brokers and files, and must not break the line.
        for c in place.chars().chain(separator.chars()).chain(self.0.message.chars()) {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") }?;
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
        Some(self.0.source.as_deref()?)
    }
}

// The source is only ever read, so a panic cannot leave it half changed.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

/// Whether the error, or any in its chain of sources, is a retriable [`Error`].
pub(crate) fn has_retriable_cause(error: &(dyn std::error::Error + 'static)) -> bool {
    let mut chain = std::iter::successors(Some(error), |error| error.source());
    chain.any(|error| error.downcast_ref().is_some_and(Error::is_retriable))
}

/// Runs a caller's code, and turns a panic into an error. `whose` names the code in the message, as
/// in "a filter".
#[inline(always)]
pub(crate) fn guarded<T>(
    whose: &str,
    code: impl FnOnce() -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    catch_unwind(AssertUnwindSafe(code))
        .unwrap_or_else(|panic| Err(format!("{whose} panicked: {}", panic_message(&*panic)).into()))
}

/// Runs kseek's own work, and turns a panic into an internal error, so that nothing waits for ever
/// for its result. `what` names the work in the message, as in "decoding".
pub(crate) fn catch_panic<T>(what: &str, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        Error::new(ErrorKind::Internal, format!("{what} panicked: {}", panic_message(&*panic)))
    })
}

/// The text of a panic's payload.
fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
