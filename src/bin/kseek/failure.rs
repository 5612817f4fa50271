//! Why a command failed, and what to try next.
//!
//! The library's errors name no flags. This module adds the flags to their messages and hints.

use std::error::Error as _;
use std::fmt::Display;
use std::io;

use kseek::decode::Side;
use kseek::search::{self, Encoding, Uncertainty};
use kseek::{DoubtKind, ErrorKind, Limit, decode};

use crate::text::words;

pub(crate) const UNDECODED_FIELDS_HINT: &str = "give their format or schema, or add --lenient";

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The reader of stdout has gone, as `head` does. The command then exits quietly with 0.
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

    /// Sets the advice that is printed after the message.
    pub(crate) fn hint(mut self, text: impl Into<String>) -> Self {
        if let Self::Error { hint, .. } = &mut self {
            *hint = Some(text.into());
        }
        self
    }

    /// Puts where the error happened in front of the message.
    fn within(mut self, place: impl Display) -> Self {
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
        Self::Error { message: error.to_string(), hint: scan_hint(&error).map(String::from) }
    }
}

impl From<decode::Error> for Failure {
    fn from(error: decode::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<search::Error> for Failure {
    fn from(error: search::Error) -> Self {
        let message = message_with_flags(&error).unwrap_or_else(|| error.message().into());
        let failure = Self::Error { message, hint: search_hint(&error) };
        match error.context() {
            Some(context) => failure.within(context),
            None => failure,
        }
    }
}

/// The text of the note for one of the library's warnings, with the flag that resolves it.
pub(crate) fn warning_text(warning: &search::Error) -> String {
    use search::ErrorKind::*;
    match warning.kind() {
        BrokersFromEnvironment => format!("{warning}; unset it, or choose with -b"),
        IndexDamaged => format!("{warning}, so the current flags are used"),
        IndexHasOtherRegistry(name) => {
            format!("{warning}; give --on {name} to rebuild it with the current one")
        }
        _ => warning.to_string(),
    }
}

/// A message that names the flags at fault, or `None` if the library's message is enough.
fn message_with_flags(error: &search::Error) -> Option<String> {
    use search::ErrorKind::*;
    Some(match error.kind() {
        UnknownEncoding(key) => format!("{key}: expected a format that --value-format takes"),
        ConfigForOtherHost(path, property) => {
            let setting = match property.as_str() {
                "kseek.socks5" => "--socks5",
                "kseek.map.broker" => "--map-broker",
                other => other,
            };
            let path = path.display();
            format!("KSEEK_CONFIG ({path}) has a login, and does not name the host in {setting}")
        }
        FramingWithoutSchema => {
            "--framing needs a schema, and none is given".into()
        }
        &NoSchema(side, encoding) => {
            let other = match encoding {
                Encoding::Registry => "the property schema.registry.url".into(),
                _ => format!("{} FILE", schema_flag(side, encoding)),
            };
            format!("decoding needs a schema: give --schema-registry URL or {other}")
        }
        &SchemaForOtherEncoding(side, encoding) => {
            format!("{} is for the format {encoding}", schema_flag(side, encoding))
        }
        NoEncoding => "--undecodable needs to know the records' format".into(),
        PartitionerWithoutKey => "--partitioner needs a key to hash".into(),
        PartitionerWithDecodedKeys => {
            "--partitioner hashes a key's bytes, but in this format a key can be stored as different bytes".into()
        }
        &TailTooLarge(memory, records) => {
            let memory = words::size(memory as u64);
            let records = words::count(records as u64, "record", "records");
            format!("the tail exceeds --memory ({memory}) after {records}")
        }
        &TooManyMatches(matches) => {
            let matches = words::count(matches as u64, "match", "matches");
            format!("-A, -B and -C hold all matches in memory, and exceed --memory after {matches}")
        }
        AmbiguousTime => format!("{}, or use --utc", error.message()),
        UnknownTimeZone => format!("{}; correct it or use --utc", error.message()),
        BackwardRange => "--from is above --to".into(),
        Jq => format!("--filter: {}", error.message()),
        _ => return None,
    })
}

fn schema_flag(side: Side, encoding: Encoding) -> String {
    let prefix = if side == Side::Key { "--key-" } else { "--" };
    format!("{prefix}{}", if encoding == Encoding::Avro { "avro-schema" } else { "proto" })
}

fn search_hint(error: &search::Error) -> Option<String> {
    use search::ErrorKind::*;
    let candidates = error.candidates();
    let listed = words::list(candidates.iter().cloned());
    Some(match error.kind() {
        UnknownProfile(name) if name.parse::<u64>().is_ok() => {
            format!("-c names a cluster; for a limit, use -n {name}")
        }
        UnknownProfile(name) if name.contains('/') => {
            "for a file elsewhere, use --config FILE".into()
        }
        UnknownProfile(_) if !candidates.is_empty() => format!("the clusters are {listed}"),
        UnknownConfig if !candidates.is_empty() => format!("the named configs are {listed}"),
        UnknownTopic(typed) => {
            let names = candidates.iter().map(String::as_str);
            words::did_you_mean(&typed.replace(['*', '?'], ""), names)
                .unwrap_or_else(|| "`kseek topics` lists the topics".into())
        }
        UnknownGroup(typed) => words::did_you_mean(typed, candidates.iter().map(String::as_str))
            .unwrap_or_else(|| "`kseek groups` lists the groups".into()),
        UnknownColumn => format!(
            "the column must be named in a heading row near the top; the widest row has {listed}"
        ),
        IndexNotRestored(name) => {
            format!("give --on {name} with its decoding flags again, or with --drop")
        }
        kind => {
            // The first hint that exists is used. The last resort is the hint for the wrapped
            // error.
            let of_scan = || scan_hint(error.source()?.downcast_ref()?);
            let of_uncertainty = error.uncertainty().and_then(uncertainty_hint);
            fixed_hint(kind).or(of_uncertainty).or(error.hint()).or_else(of_scan)?.into()
        }
    })
}

/// The hints that depend on nothing but the kind of error.
fn fixed_hint(kind: &search::ErrorKind) -> Option<&'static str> {
    use search::ErrorKind::*;
    Some(match kind {
        LoginWithoutBrokers => {
            "name the brokers with -b, or with bootstrap.servers beside the login"
        }
        LoginForEnvironmentBrokers => {
            "unset KSEEK_BROKERS, and name the brokers with -b or with bootstrap.servers beside the \
             login"
        }
        ConfigForOtherBrokers => {
            "unset KSEEK_CONFIG, or give its file with --config to use it with them"
        }
        ConfigForOtherHost(..) => {
            "unset KSEEK_CONFIG, or give its file with --config to use it with that host"
        }
        NeedsCluster => {
            "its commits may be in these files: kseek table __consumer_offsets --value-format \
             internal --key-where /group=NAME"
        }
        FramingWithoutSchema => "add --schema-registry URL, --avro-schema FILE or --proto FILE",
        NoEncoding => {
            "add a format or a schema, such as --value-format json or --schema-registry URL"
        }
        BackwardRange => {
            "--from is the lower offset even when reading newest first, as in --from 100 --to 200 -r"
        }
        PartitionerWithoutKey => "add --key KEY",
        PartitionerWithDecodedKeys => "leave it out; `kseek index` makes look-ups cheap",
        Word => "for punctuation, use grep -F or --contains",
        Regex => "for plain text, use grep -F or --contains",
        Unordered => "--per-partition, in place of --order-by, shows every candidate",
        UnknownColumnInOtherCharset => "the file is not UTF-8; name its encoding with --charset",
        TailTooLarge(..) => {
            "raise --memory, or use kseek read -r -n N, which prints newest first and holds nothing"
        }
        TooManyMatches(_) => "give -n, narrow the search, or raise --memory",
        NotAsDescribed => "save a new one with `kseek describe --json`, or leave out --description",
        TooManyFields => "raise --memory, narrow the range, or export the bytes with --raw",
        FileExists => {
            "with --checkpoint it may hold an earlier run's records; give each run a file of its own"
        }
        NoIndexFolder => "name a folder with --index-dir DIR or KSEEK_INDEX_DIR",
        _ => return None,
    })
}

/// The hint for an answer that is not certain because of its keys or its decoding.
fn uncertainty_hint(uncertainty: Uncertainty) -> Option<&'static str> {
    Some(match uncertainty {
        Uncertainty::BinaryKeys => {
            "give --schema-registry, --key-format, --key-window or --charset; --key-format string \
             compares the stored bytes"
        }
        Uncertainty::UndecodedFields => UNDECODED_FIELDS_HINT,
        Uncertainty::ChangedBetweenPasses => {
            "name only the fields that you need with --fields, or use --raw; a short run may also \
             succeed if it is tried again"
        }
        Uncertainty::KeyInOtherCharset => {
            "save the file as UTF-8, or use --charset NAME if records are in its encoding"
        }
        Uncertainty::KeyMayBeRow => {
            "each whole line is used as a key; for CSV or TSV, add --column NAME"
        }
        _ => return None,
    })
}

/// The hint for an error from a connection or a scan.
fn scan_hint(error: &kseek::Error) -> Option<&'static str> {
    Some(match (error.kind(), error.limit()) {
        (_, Some(Limit::MaxBytes)) => "raise --max-bytes, or narrow the range",
        (_, Some(Limit::MaxBatchSize)) => "raise --max-batch-size",
        (_, Some(Limit::MaxReplySize)) => "raise --max-reply-size",
        (ErrorKind::Unreachable, _) => {
            "name a broker that is up with -b HOST:PORT or KSEEK_BROKERS"
        }
        (ErrorKind::AdvertisedUnreachable, _) => {
            "work around the advertised address with --map-broker ADVERTISED=REACHABLE, \
             --via-bootstrap or --socks5 HOST:PORT"
        }
        (ErrorKind::Timeout, _) => "--timeout sets how long to wait while there is no progress",
        (ErrorKind::Tls | ErrorKind::Authentication, _) => {
            "security settings come from --config FILE and -X KEY=VALUE"
        }
        (ErrorKind::UnknownPartition, _) => "`kseek offsets TOPIC` lists a topic's partitions",
        // With no doubt, an error about one partition says that an offset is outside its log.
        (ErrorKind::Incomplete, _) if error.doubt().is_none() && error.partition().is_some() => {
            "`kseek offsets TOPIC` shows where the logs start and end; without --strict, the nearer end is used"
        }
        (ErrorKind::Incomplete, _) => {
            error.doubt().map_or("--lenient accepts such an answer", doubt_hint)
        }
        _ => return None,
    })
}

/// The hint for a doubt, which is a reason why an answer may lack records.
fn doubt_hint(kind: DoubtKind) -> &'static str {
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
            "for a saved copy, run `kseek save` again; for one segment, give its whole folder to \
             --log-dir; or end sooner with --to, or add --lenient"
        }
        DoubtKind::Omitted => {
            "TOPIC.manifest in the copy says what was saved and what was omitted; ask the \
             source, save into a new directory, or add --lenient"
        }
        DoubtKind::Superseded => {
            "a compacted topic keeps only each key's latest record; --lenient accepts what is left"
        }
        DoubtKind::Outrun => {
            "run kseek closer to the cluster or on fewer partitions, or add --lenient"
        }
        _ => "try again, or add --lenient",
    }
}
