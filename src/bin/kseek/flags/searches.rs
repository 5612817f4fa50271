//! The flags of the commands that search records: `get`, `tail`, `read`, `grep`, `table`, `stats`,
//! `describe` and `save`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args, ValueEnum};
use kseek::search::OrderField;
use kseek::search::input::OffsetBound;

use super::decoding::DecodingFlags;
use super::shared::*;
use super::values;

#[derive(Args)]
pub(crate) struct Get {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// Keys to look up, typed as --key-format says
    #[arg(id = "keys", value_name = "KEY", allow_negative_numbers = true, conflicts_with = "key")]
    pub(crate) keys: Vec<OsString>,
    /// Read keys from a file, one a line; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    pub(crate) keys_from: Option<PathBuf>,
    /// Read that file as CSV or TSV, and take the column with this heading
    #[arg(long, value_name = "NAME", requires = "keys_from")]
    pub(crate) column: Option<String>,
    /// Versions of each key, newest first
    #[arg(short = 'n', long, alias = "max-messages", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = values::positive)]
    pub(crate) limit: u64,
    /// Print only the keys that were not found, one a line
    #[arg(long, conflicts_with_all = ["format", "fields", "pretty", "neighbours"])]
    pub(crate) absent: bool,
    /// Wait up to this long for the keys that are not there yet: 30s, 2m
    #[arg(long, value_name = "DURATION", value_parser = super::time::longest_wait)]
    #[arg(conflicts_with_all = ["to", "until", "show_transactions"])]
    pub(crate) wait: Option<Duration>,
    /// If several partitions have the key, take the greatest header:NAME or /json/pointer
    #[arg(long, value_name = "FIELD")]
    #[arg(conflicts_with = "per_partition")]
    pub(crate) order_by: Option<OrderField>,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
    #[command(flatten)]
    pub(crate) context: ContextFlags,
}

#[derive(Args)]
pub(crate) struct Tail {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// How many records
    #[arg(short = 'n', long, alias = "max-messages", value_name = "N", default_value_t = 10)]
    pub(crate) limit: u64,
    /// Keep printing new records as they arrive
    #[arg(short, long, conflicts_with_all = ["count", "to", "until", "show_transactions"])]
    pub(crate) follow: bool,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
}

#[derive(Args)]
#[command(mut_arg("count_by", |flag| flag.conflicts_with("neighbours")))]
#[command(mut_args = add_columnar_conflicts)]
pub(crate) struct Read {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// Stop after this many records
    #[arg(short = 'n', long, alias = "max-messages", value_name = "N")]
    pub(crate) limit: Option<u64>,
    /// Newest first
    #[arg(short, long)]
    pub(crate) reverse: bool,
    /// Keep printing new records as they arrive
    #[arg(short, long, conflicts_with_all = ["reverse", "count", "count_by", "to", "until"])]
    #[arg(conflicts_with_all = ["show_transactions", "neighbours"])]
    pub(crate) follow: bool,
    /// Go on where the last run with this file ended, and keep this run's end in it
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["reverse", "around", "until", "count", "count_by", "neighbours"])]
    pub(crate) checkpoint: Option<PathBuf>,
    /// The record at 3=1042 or group:NAME, with five on each side unless -A, -B or -C says otherwise
    #[arg(long, value_name = "OFFSET", value_parser = values::centre)]
    #[arg(conflicts_with_all = ["limit", "reverse", "follow", "from", "to", "count", "count_by"])]
    pub(crate) around: Option<OffsetBound>,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
    #[command(flatten)]
    pub(crate) context: ContextFlags,
    #[command(flatten)]
    pub(crate) count_by: CountByFlags,
    #[command(flatten)]
    pub(crate) columnar: ColumnarFlags,
}

/// Columns have no place to mark a neighbour, and their types must be known before the first row.
fn add_columnar_conflicts(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "parquet" | "arrow" | "description" | "raw" => {
            flag.conflicts_with_all(["follow", "around", "neighbours"])
        }
        _ => flag,
    }
}

#[derive(Args)]
#[command(mut_arg("count_by", |flag| flag.conflicts_with("neighbours")))]
#[command(mut_arg("verbose", |flag| flag.short(None)))]
pub(crate) struct Grep {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// A regular expression
    #[arg(allow_negative_numbers = true, required_unless_present = "patterns")]
    pub(crate) pattern: Option<String>,
    /// A pattern, which may start with a dash; repeat it to match any of several
    #[arg(short = 'e', value_name = "PATTERN", allow_hyphen_values = true)]
    #[arg(conflicts_with = "pattern")]
    pub(crate) patterns: Vec<String>,
    /// Take patterns as extended regular expressions, which is the default
    #[arg(short = 'E', conflicts_with = "fixed_strings")]
    extended: bool,
    /// Ignore case
    #[arg(short, long)]
    pub(crate) ignore_case: bool,
    /// Take patterns as plain text
    #[arg(short = 'F', long)]
    pub(crate) fixed_strings: bool,
    /// Only match whole words
    #[arg(short, long)]
    pub(crate) word_regexp: bool,
    /// Print the records that do not match
    #[arg(short = 'v', long)]
    pub(crate) invert_match: bool,
    /// Start with the oldest record, not the newest
    #[arg(long)]
    pub(crate) oldest_first: bool,
    /// Where to look
    #[arg(
        long = "in",
        value_name = "PARTS",
        value_delimiter = ',',
        default_value = "key,value,headers"
    )]
    pub(crate) parts: Vec<Part>,
    /// Stop after this many records
    #[arg(short = 'n', long, alias = "max-messages", value_name = "N")]
    #[arg(value_parser = values::positive)]
    pub(crate) limit: Option<u64>,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
    #[command(flatten)]
    pub(crate) context: ContextFlags,
    #[command(flatten)]
    pub(crate) count_by: CountByFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Part {
    Key,
    Value,
    Headers,
}

#[derive(Args)]
pub(crate) struct Table {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// Keep the keys whose latest record is a tombstone
    #[arg(long)]
    pub(crate) deleted: bool,
    /// Stop after this many records
    #[arg(short = 'n', long, alias = "max-messages", value_name = "N")]
    pub(crate) limit: Option<u64>,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
    #[command(flatten)]
    pub(crate) count_by: CountByFlags,
    #[command(flatten)]
    pub(crate) columnar: ColumnarFlags,
}

// `describe` has these flags too.
#[derive(Args)]
pub(crate) struct Stats {
    #[arg(help = TOPIC)]
    pub(super) topic: String,
    #[command(flatten)]
    pub(super) source: SourceFlags,
    #[command(flatten, next_help_heading = "Range")]
    range: RangeFlags,
    #[command(flatten)]
    time: TimeFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    pub(super) report: ReportFlags,
    #[command(flatten)]
    decoding: DecodingFlags,
    #[command(flatten)]
    index: IndexFlags,
    #[command(flatten)]
    tuning: TuningFlags,
}

impl Stats {
    /// Returns the topic, and the flags in the form that the other searches have, with no output
    /// flags set.
    pub(crate) fn into_search(self) -> (String, SearchFlags) {
        let Self { topic, source, range, time, filters, report, decoding, index, tuning } = self;
        let per_partition = false;
        let output = OutputFlags::default();
        (
            topic,
            SearchFlags {
                per_partition,
                source,
                range,
                time,
                filters,
                output,
                report,
                decoding,
                index,
                tuning,
            },
        )
    }
}

#[derive(Args)]
#[command(mut_args = hide_unused_by_save)]
pub(crate) struct Save {
    // The topic and the flags that choose records are those of `stats`.
    #[command(flatten)]
    pub(crate) records: Stats,
    /// Where to keep the copy; other commands read it with --log-dir DIR
    #[arg(value_name = "DIR", help_heading = None::<&str>)]
    pub(crate) directory: PathBuf,
}

/// A copy has aborted records too, is made with no index, and cannot be chosen by a partitioner.
fn hide_unused_by_save(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "isolation_level" | "index_dir" | "no_index" | "partitioner" => flag.hide(true),
        _ => flag,
    }
}
