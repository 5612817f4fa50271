//! The command line, parsed. Nothing here opens a file or reads the clock, and each flag is
//! judged alone: what flags mean together is for the modules that resolve them.

mod decoding;
mod habits;
mod help;
mod incidents;
mod indexable;
#[cfg(feature = "schemas")]
pub(crate) mod schemas;
mod shared;
pub(crate) mod template;
pub(crate) mod time;
pub(crate) mod values;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

pub(crate) use self::decoding::{DecodingFlags, Format, KeyWindow};
pub(crate) use self::habits::Misuse;
pub(crate) use self::incidents::{Clusters, Diff, Groups, Transactions};
pub(crate) use self::indexable::Indexable;
pub(crate) use self::shared::*;
use self::time::OffsetTime;
use self::values::{Bound, OrderField};

/// Parses the process's arguments. Help, and clap's own usage errors, end the process.
pub(crate) fn parse() -> Result<Command, Misuse> {
    let arguments: Vec<OsString> = env::args_os().collect();
    let parse =
        |arguments: &[OsString]| Cli::from_arg_matches(&grammar().try_get_matches_from(arguments)?);
    let parsed = parse(&arguments).or_else(|error| match command_at(&arguments) {
        // Flags may come before the command, so that an alias can hold the source.
        Some(position @ 2..) if error.use_stderr() => {
            let mut reordered = arguments.clone();
            reordered[1..=position].rotate_right(1);
            parse(&reordered)
        }
        _ => Err(error),
    });
    let mut command = parsed.map_err(|error| habits::explain(&error, &arguments))?.command;
    command.take_cluster_from_topic().map(|()| command)
}

fn command_at(arguments: &[OsString]) -> Option<usize> {
    (1..arguments.len())
        .find(|&index| arguments[index].to_str().is_some_and(Command::has_subcommand))
}

/// The whole grammar, for completions and manual pages.
pub(crate) fn grammar() -> clap::Command {
    let grammar = Cli::command();
    let template = help::overview(&grammar);
    grammar.help_template(template)
}

/// Find records in Kafka, exactly and fast
#[derive(Parser)]
#[command(name = "kseek", bin_name = "kseek", version, max_term_width = 100)]
#[command(before_help = help::KSEEK, after_help = help::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Print the latest record for each key
    #[command(help_template = help::TEMPLATE, before_help = help::GET)]
    #[command(after_help = help::EXIT_CODES)]
    Get(Get),
    /// Print the last N records, oldest first
    #[command(help_template = help::TEMPLATE, before_help = help::TAIL)]
    Tail(Tail),
    /// Print records by partition, offset or time, oldest first
    #[command(help_template = help::TEMPLATE, before_help = help::READ)]
    Read(Read),
    /// Print records whose key, value or headers match, newest first
    #[command(help_template = help::TEMPLATE, before_help = help::GREP)]
    #[command(after_help = help::EXIT_CODES)]
    Grep(Grep),
    /// Print the latest record of every key: the topic's current state
    #[command(help_template = help::TEMPLATE, before_help = help::TABLE)]
    Table(Table),
    /// Show what a topic holds: records, keys, sizes, times and skew
    #[command(help_template = help::TEMPLATE, before_help = help::STATS)]
    Stats(Stats),
    /// Build or update a local index, with which old and absent keys are found at once
    #[command(help_template = help::TEMPLATE, before_help = help::INDEX)]
    Index(Index),
    /// Show where each partition starts and ends, and the time of its last record
    #[command(help_template = help::TEMPLATE, before_help = help::OFFSETS)]
    Offsets(Offsets),
    /// Show batch headers and transaction markers
    #[command(help_template = help::TEMPLATE, before_help = help::BATCHES)]
    Batches(Batches),
    /// List topics and their partition counts
    #[command(help_template = help::TEMPLATE, before_help = help::TOPICS)]
    Topics(Topics),
    /// Show consumer groups, and how far behind they are
    #[command(help_template = help::TEMPLATE, before_help = help::GROUPS)]
    Groups(Groups),
    /// Show the open transactions that hold committed readers back
    #[command(help_template = help::TEMPLATE, before_help = help::TRANSACTIONS)]
    Transactions(Transactions),
    /// Print the records that one of two topics lacks, or has more of
    #[command(help_template = help::TEMPLATE, before_help = help::DIFF)]
    #[command(after_help = help::EXIT_CODES)]
    Diff(Diff),
    /// List the clusters that -c can name
    #[command(help_template = help::TEMPLATE, before_help = help::CLUSTERS)]
    Clusters(Clusters),
    /// Print a shell's completion script
    #[command(help_template = help::TEMPLATE, before_help = help::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(help_template = help::TEMPLATE, before_help = help::MAN)]
    Man(Man),
}

impl Command {
    pub(crate) fn report_flags(&self) -> ReportFlags {
        match self {
            Self::Get(Get { search, .. })
            | Self::Tail(Tail { search, .. })
            | Self::Read(Read { search, .. })
            | Self::Grep(Grep { search, .. })
            | Self::Diff(Diff { search, .. })
            | Self::Table(Table { search, .. }) => search.report,
            Self::Stats(Stats { report, .. })
            | Self::Index(Index { report, .. })
            | Self::Offsets(Offsets { report, .. })
            | Self::Batches(Batches { report, .. })
            | Self::Groups(Groups { report, .. })
            | Self::Transactions(Transactions { report, .. })
            | Self::Clusters(Clusters { report })
            | Self::Topics(Topics { report, .. }) => *report,
            Self::Completions { .. } | Self::Man(_) => ReportFlags::default(),
        }
    }

    /// `CLUSTER:TOPIC` is `TOPIC -c CLUSTER`. In a list, later items may repeat the cluster.
    fn take_cluster_from_topic(&mut self) -> Result<(), Misuse> {
        let (topic, source) = match self {
            Self::Get(Get { topic, search, .. })
            | Self::Tail(Tail { topic, search, .. })
            | Self::Read(Read { topic, search, .. })
            | Self::Grep(Grep { topic, search, .. })
            | Self::Table(Table { topic, search, .. }) => (topic, &mut search.source),
            Self::Stats(Stats { topic, source, .. })
            | Self::Offsets(Offsets { topic, source, .. })
            | Self::Batches(Batches { topic, source, .. })
            | Self::Transactions(Transactions { topic, source, .. })
            | Self::Index(Index { topic: Some(topic), source, .. })
            | Self::Groups(Groups { topic: Some(topic), source, .. })
            | Self::Topics(Topics { topic: Some(topic), source, .. }) => (topic, source),
            _ => return Ok(()),
        };
        let (Some(cluster), names) = values::split_cluster(topic) else { return Ok(()) };
        let names = names.replace(&format!(",{cluster}:"), ",");
        let has_other = source.cluster.as_ref().is_some_and(|other| other != cluster);
        if has_other || source.config.is_some() || names.contains(':') || cluster.contains(',') {
            let hint = "name it once, as in prod:orders,orders.dlq; only diff reads two".into();
            return Err(Misuse {
                message: "more than one cluster is named".into(),
                hints: vec![hint],
            });
        }
        (source.cluster, *topic) = (Some(cluster.into()), names);
        Ok(())
    }
}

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
    #[arg(long, conflicts_with_all = ["format", "fields", "neighbours"])]
    pub(crate) absent: bool,
    /// Choose among the partitions' latest records by header:NAME or /json/pointer
    #[arg(long, value_name = "FIELD", value_parser = values::order_field)]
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
    /// Go on with new records as they arrive
    #[arg(short, long, conflicts_with_all = ["count", "to", "until", "show_transactions"])]
    pub(crate) follow: bool,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
}

#[derive(Args)]
#[command(mut_arg("count_by", |flag| flag.conflicts_with("neighbours")))]
pub(crate) struct Read {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// Stop after this many records
    #[arg(short = 'n', long, alias = "max-messages", value_name = "N")]
    pub(crate) limit: Option<u64>,
    /// Newest first
    #[arg(short, long)]
    pub(crate) reverse: bool,
    /// Go on with new records as they arrive
    #[arg(short, long, conflicts_with_all = ["reverse", "count", "count_by", "to", "until"])]
    #[arg(conflicts_with_all = ["show_transactions", "neighbours"])]
    pub(crate) follow: bool,
    /// The record at 3=1042 or group:NAME, with five on each side unless -A, -B or -C says otherwise
    #[arg(long, value_name = "OFFSET", value_parser = values::centre)]
    #[arg(conflicts_with_all = ["limit", "reverse", "follow", "from", "to", "count", "count_by"])]
    pub(crate) around: Option<Bound>,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
    #[command(flatten)]
    pub(crate) context: ContextFlags,
    #[command(flatten)]
    pub(crate) count_by: CountByFlags,
}

#[derive(Args)]
#[command(mut_arg("count_by", |flag| flag.conflicts_with("neighbours")))]
#[command(mut_arg("verbose", |flag| flag.short(None)))]
pub(crate) struct Grep {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// A regular expression; put -- before one that starts with a dash
    #[arg(allow_negative_numbers = true)]
    pub(crate) pattern: String,
    /// Ignore case
    #[arg(short, long)]
    pub(crate) ignore_case: bool,
    /// Take PATTERN as plain text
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
}

#[derive(Args)]
pub(crate) struct Stats {
    #[arg(help = TOPIC)]
    topic: String,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten, next_help_heading = "Range")]
    range: RangeFlags,
    #[command(flatten)]
    time: TimeFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    decoding: DecodingFlags,
    #[command(flatten)]
    index: IndexFlags,
    #[command(flatten)]
    tuning: TuningFlags,
}

impl Stats {
    /// The topic, and a search with no limit and no layout for records.
    pub(crate) fn into_search(self) -> (String, SearchFlags) {
        let Self { topic, source, range, time, filters, report, decoding, index, tuning } = self;
        let (per_partition, output) = Default::default();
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
#[command(mut_arg("cluster", |flag| {
    let help = "A profile, as for other commands; for --drop, also an id that --list shows";
    flag.help(help).allow_hyphen_values(true).conflicts_with(clap::builder::Resettable::Reset)
}))]
pub(crate) struct Index {
    #[arg(help = TOPIC, required_unless_present = "list")]
    pub(crate) topic: Option<String>,
    /// Index key, header:NAME, /json/pointer or key:/json/pointer; repeatable [default: all that
    /// the topic is indexed on, or else key]
    #[arg(long, value_name = "FIELD")]
    pub(crate) on: Vec<Indexable>,
    #[command(flatten)]
    pub(crate) partitions: PartitionFlags,
    /// Show the indexes in the folder, of every cluster
    #[arg(long, conflicts_with_all = ["drop", "partitions"])]
    pub(crate) list: bool,
    /// Delete the topic's indexes, or those that --on names
    #[arg(long, conflicts_with = "partitions")]
    pub(crate) drop: bool,
    #[command(flatten)]
    pub(crate) folder: IndexFolderFlags,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
    #[command(flatten)]
    pub(crate) decoding: DecodingFlags,
    #[command(flatten)]
    pub(crate) tuning: TuningFlags,
}

#[derive(Args)]
pub(crate) struct Offsets {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    #[command(flatten)]
    pub(crate) partitions: PartitionFlags,
    /// Print topic:partition:offset, as kafka-get-offsets does, for earliest, latest,
    /// max-timestamp (or -2, -1, -3) or a time
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub(crate) time: Option<OffsetTime>,
    /// Which records count as the last [property: isolation.level] [default: read_committed]
    #[arg(long, value_name = "LEVEL", conflicts_with = "time")]
    pub(crate) isolation_level: Option<IsolationLevel>,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
    #[command(flatten)]
    pub(crate) tuning: TuningFlags,
}

#[derive(Args)]
pub(crate) struct Batches {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    /// Add a column that says what became of each batch's transaction; --json always has it
    #[arg(long)]
    pub(crate) show_transactions: bool,
    /// Stop after this many batches
    #[arg(short = 'n', long, value_name = "N")]
    pub(crate) limit: Option<u64>,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten, next_help_heading = "Range")]
    pub(crate) range: RangeFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
    #[command(flatten)]
    pub(crate) tuning: TuningFlags,
}

#[derive(Args)]
pub(crate) struct Topics {
    /// Only these: a topic, a list or a glob
    pub(crate) topic: Option<String>,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
}

#[derive(Args)]
pub(crate) struct Man {
    /// The page of this command, instead of kseek's own
    pub(crate) command: Option<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    pub(crate) dir: Option<PathBuf>,
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_grammar_is_consistent() {
        super::grammar().debug_assert();
    }
}
