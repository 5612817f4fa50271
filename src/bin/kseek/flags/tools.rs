//! The flags of `index`, `offsets`, `batches`, `topics`, `man` and `help`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use kseek::search::IndexField;

use super::decoding::DecodingFlags;
use super::help::CATEGORIES;
use super::shared::*;
use super::subjects::SUBJECTS;
use super::time::OffsetTime;

#[derive(Args)]
pub(crate) struct Index {
    #[arg(help = TOPIC, required_unless_present = "list")]
    pub(crate) topic: Option<String>,
    /// Index words, key, header:NAME, /json/pointer or key:/json/pointer; repeatable [default: all
    /// that the topic is indexed on, or else key]
    #[arg(long, value_name = "FIELD")]
    pub(crate) on: Vec<IndexField>,
    #[command(flatten)]
    pub(crate) partitions: PartitionFlags,
    /// Keep the indexes current, with new topics and partitions, until stopped
    #[arg(short, long, conflicts_with_all = ["list", "drop", "max_bytes"])]
    pub(crate) follow: bool,
    /// Show the indexes in the folder, of every cluster, and how far behind each is
    #[arg(long, conflicts_with_all = ["drop", "partitions"])]
    pub(crate) list: bool,
    /// Delete the topic's indexes, or those that --on names
    #[arg(long, conflicts_with = "partitions")]
    pub(crate) drop: bool,
    /// For --drop, the cluster's id as --list shows it, so that the cluster need not be reached
    #[arg(long, value_name = "ID", requires = "drop", allow_hyphen_values = true)]
    pub(crate) cluster_id: Option<String>,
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
    /// Which records count when finding the last one [property: isolation.level] [default: read_committed]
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
    /// Add a column with the outcome of each batch's transaction; --json always has it
    #[arg(long)]
    pub(crate) show_transactions: bool,
    /// Stop after this many batches
    #[arg(short = 'n', long, value_name = "N")]
    pub(crate) limit: Option<u64>,
    /// Where batches may be missing, give a note in place of exit code 2
    #[arg(long, hide_short_help = true)]
    pub(crate) lenient: bool,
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

#[derive(Args)]
pub(crate) struct Help {
    /// A group of shared flags, or a command
    #[arg(value_parser = help_pages())]
    pub(crate) name: Option<String>,
}

fn help_pages() -> PossibleValuesParser {
    let commands = CATEGORIES.iter().flat_map(|(_, names)| names.iter().copied());
    PossibleValuesParser::new(SUBJECTS.iter().map(|it| it.name).chain(commands))
}
