//! Turns the library's errors into the exceptions of `kseek._errors`.

use std::error::Error as _;
use std::fmt::Display;

use kseek::{ErrorKind, decode, search};
use pyo3::prelude::*;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error message lists at most this many of the names that exist.
const LISTED_NAMES: usize = 10;

/// An exception that has not been made yet, so that a thread with no interpreter lock can hold it.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    class: &'static str,
    pub(crate) message: String,
    is_retriable: bool,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::of_class("Error", message)
    }

    pub(crate) fn argument(message: impl Display) -> Self {
        Self::of_class("ArgumentError", message)
    }

    fn of_class(class: &'static str, message: impl Display) -> Self {
        Self { class, message: message.to_string(), is_retriable: false }
    }

    /// Converts an error of setting a search up. Unless it has another cause, that is an argument.
    pub(crate) fn in_arguments(error: search::Error) -> Self {
        let is_of_source = error.source().is_some_and(|it| it.is::<kseek::Error>());
        match Self::from(error) {
            failure if is_of_source || failure.is_retriable => failure,
            failure @ Self { class: "Error" | "DecodeError", .. } => {
                Self::argument(failure.message)
            }
            failure => failure,
        }
    }

    /// The exception's class and message, for a reader that takes only text.
    pub(crate) fn describe(&self) -> String {
        format!("kseek.{}: {}", self.class, self.message)
    }
}

impl From<search::Error> for Failure {
    fn from(error: search::Error) -> Self {
        use search::ErrorKind::*;
        let scan = error.source().and_then(|it| it.downcast_ref::<kseek::Error>());
        let decoding = error.source().and_then(|it| it.downcast_ref::<decode::Error>());
        let class = match (error.kind(), scan) {
            (Incomplete, _) => "UncertainError",
            (UnknownTopic(_) | UnknownGroup(_) | UnknownProfile(_), _) => "UnknownNameError",
            (_, Some(scan)) => class_of(scan.kind()),
            _ if decoding.is_some() => "DecodeError",
            _ => "Error",
        };
        let mut message = error.to_string();
        if let Some(hint) = error.hint() {
            message = format!("{message}; {hint}");
        }
        if let names @ [_, ..] = error.candidates() {
            let (listed, rest) = names.split_at(names.len().min(LISTED_NAMES));
            let more = if rest.is_empty() { "" } else { ", ..." };
            message = format!("{message} (there are: {}{more})", listed.join(", "));
        }
        let is_retriable = scan.is_some_and(kseek::Error::is_retriable)
            || decoding.is_some_and(decode::Error::is_retriable);
        Self { class, message, is_retriable }
    }
}

impl From<kseek::Error> for Failure {
    fn from(error: kseek::Error) -> Self {
        search::Error::from(error).into()
    }
}

impl From<decode::Error> for Failure {
    fn from(error: decode::Error) -> Self {
        search::Error::from(error).into()
    }
}

fn class_of(kind: ErrorKind) -> &'static str {
    use ErrorKind::*;
    match kind {
        InvalidQuery | Config => "ArgumentError",
        UnknownTopic | UnknownPartition | UnknownGroup => "UnknownNameError",
        Unreachable | AdvertisedUnreachable | Timeout | Tls => "NetworkError",
        Authentication | Authorization => "AccessError",
        Corrupt => "CorruptError",
        LogChanged => "LogChangedError",
        Limit => "LimitError",
        _ => "Error",
    }
}

impl From<Failure> for PyErr {
    fn from(Failure { class, message, is_retriable }: Failure) -> Self {
        Python::attach(|py| {
            let exception = py.import("kseek._errors")?.call_method1(class, (message,))?;
            exception.setattr("retriable", is_retriable)?;
            Ok(Self::from_value(exception))
        })
        .unwrap_or_else(|error: Self| error)
    }
}
