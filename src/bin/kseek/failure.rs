//! Why a command stopped early, and what to try next.

use std::fmt::Display;
use std::io;

use kseek::{DoubtKind, ErrorKind, Limit, decode};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Nobody reads the output any more, which is not a fault.
    ClosedPipe,
    Error {
        message: String,
        hint: Option<String>,
    },
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::Error { message: message.into(), hint: None }
    }

    /// Sets the next step.
    pub(crate) fn hint(mut self, step: impl Into<String>) -> Self {
        if let Self::Error { hint, .. } = &mut self {
            *hint = Some(step.into());
        }
        self
    }

    /// Says where the fault is.
    pub(crate) fn within(mut self, place: impl Display) -> Self {
        if let Self::Error { message, .. } = &mut self {
            *message = format!("{place}: {message}");
        }
        self
    }

    pub(crate) fn from_stdout(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::new(format!("cannot write the output: {error}")),
        }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<kseek::Error> for Failure {
    fn from(error: kseek::Error) -> Self {
        Self::Error { message: error.to_string(), hint: next_step(&error).map(String::from) }
    }
}

impl From<decode::Error> for Failure {
    fn from(error: decode::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// The library names causes; only the command knows the flags that get round them.
fn next_step(error: &kseek::Error) -> Option<&'static str> {
    Some(match (error.kind(), error.limit()) {
        (_, Some(Limit::MaxBytes)) => "raise --max-bytes, or narrow the range",
        (_, Some(Limit::MaxBatchSize)) => "raise --max-batch-size",
        (_, Some(Limit::MaxReplySize)) => "raise --max-reply-size",
        (ErrorKind::Unreachable, _) => {
            "name a broker that is up with -b HOST:PORT or KSEEK_BROKERS"
        }
        (ErrorKind::AdvertisedUnreachable, _) => {
            "get round an advertised address with --map-broker ADVERTISED=REACHABLE, \
             --via-bootstrap or --socks5 HOST:PORT"
        }
        (ErrorKind::Timeout, _) => "--timeout sets how long to go on without progress",
        (ErrorKind::Tls | ErrorKind::Authentication, _) => {
            "security settings come from --config FILE and -X KEY=VALUE"
        }
        (ErrorKind::UnknownPartition, _) => "`kseek offsets TOPIC` lists a topic's partitions",
        (ErrorKind::Incomplete, _) => {
            error.doubt().map_or("--lenient accepts such an answer", next_step_in_doubt)
        }
        _ => return None,
    })
}

fn next_step_in_doubt(kind: DoubtKind) -> &'static str {
    match kind {
        DoubtKind::OpenTransaction => {
            "try again later, drop --strict, or use --isolation-level read_uncommitted"
        }
        DoubtKind::Unjudged => {
            "give a format, schema or filter that suits that record, leave it out of the range, or \
             add --lenient"
        }
        DoubtKind::Missing => "read from the cluster, start later with --from, or add --lenient",
        DoubtKind::MissingPartition => {
            "give each broker's files with --log-dir, name the partitions with -p, or add --lenient"
        }
        DoubtKind::Continued => {
            "give the file's folder to --log-dir, end sooner with --to, or add --lenient"
        }
        DoubtKind::Superseded => {
            "a compacted topic keeps only each key's latest record; --lenient accepts what is left"
        }
        DoubtKind::Outrun => "run it nearer the cluster or on fewer partitions, or add --lenient",
        _ => "try again, or add --lenient",
    }
}
