//! Parses the command line. Nothing here opens a file or reads the clock while parsing, and each
//! value is checked by itself. What flags mean together is decided by `request` and `commands`.

pub(crate) mod cursor;
mod decoding;
mod diagnostics;
mod foreign_flags;
mod help;
#[cfg_attr(not(feature = "schemas"), path = "no_schemas.rs")]
mod schemas;
mod searches;
mod shared;
mod subjects;
pub(crate) mod template;
pub(crate) mod time;
mod tools;
mod usage_hints;
pub(crate) mod values;

use std::ffi::OsString;
use std::{env, io};

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub(crate) use self::diagnostics::{Clusters, Diff, Groups, Transactions};
pub(crate) use self::searches::{Get, Grep, Part, Read, Save, Stats, Table, Tail};
pub(crate) use self::shared::*;
pub(crate) use self::tools::{Batches, Help, Index, Man, Offsets, Topics};
pub(crate) use self::usage_hints::UsageError;

/// Parses the process's arguments. For `--help` and for clap's own usage errors, it prints and
/// exits.
pub(crate) fn parse() -> Result<Command, UsageError> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    if let [_, marker, before, after] = &arguments[..]
        && marker == cursor::COMMAND
    {
        let name = cursor::PartialName::at_cursor(before, after, |mut arguments| {
            move_command_to_front(&mut arguments);
            grammar().ignore_errors(true).try_get_matches_from(arguments).ok()
        });
        return Ok(Command::Complete(name.map(Box::new)));
    }
    let parse =
        |arguments: &[OsString]| Cli::from_arg_matches(&grammar().try_get_matches_from(arguments)?);
    let mut parsed = parse(&arguments);
    if parsed.as_ref().is_err_and(clap::Error::use_stderr) && move_command_to_front(&mut arguments)
    {
        parsed = parse(&arguments);
    }
    let mut command = match parsed {
        Ok(cli) => cli.command,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            let shortened = built_grammar().mut_subcommands(subjects::shorten_help);
            shortened.try_get_matches_from(&arguments).err().unwrap_or(error).exit()
        }
        Err(error) => return Err(usage_hints::explain(error, &arguments, &built_grammar())),
    };
    command.take_cluster_from_topic().map(|()| command)
}

/// Moves the first argument that names a command to just after the program's name, and returns
/// whether it was elsewhere. Flags may come before the command, so that a shell alias such as
/// `kseek -b host` works.
fn move_command_to_front(arguments: &mut Vec<OsString>) -> bool {
    let is_command = |word: &OsString| word.to_str().is_some_and(Command::has_subcommand);
    let Some(flags @ 1..) = arguments.iter().skip(1).position(is_command) else { return false };
    if arguments[flags + 1] == "help" {
        arguments.drain(1..=flags);
    } else {
        arguments[1..=flags + 1].rotate_right(1);
    }
    true
}

/// Prints the page of a subject or a command, or with no name, kseek's own.
pub(crate) fn print_help(name: Option<&str>) -> io::Result<()> {
    let mut kseek = built_grammar();
    if let Some(subject) = subjects::SUBJECTS.iter().find(|it| Some(it.name) == name) {
        return subject.page(&kseek).print_help();
    }
    match name.and_then(|name| kseek.find_subcommand_mut(name)) {
        Some(command) => command.print_long_help(),
        None => kseek.print_help(),
    }
}

/// The [`grammar`] with the flags of every command. Parsing defines only those of one, to save time.
fn built_grammar() -> clap::Command {
    let mut grammar = grammar();
    grammar.build();
    grammar
}

/// clap's definition of all commands and flags.
pub(crate) fn grammar() -> clap::Command {
    let grammar = Cli::command();
    let template = help::overview(&grammar);
    grammar.help_template(template)
}

/// Find records in Kafka, exactly and fast
#[derive(Parser)]
#[command(name = "kseek", bin_name = "kseek", version, max_term_width = 100)]
#[command(before_help = help::KSEEK, after_help = help::EXIT_CODES, disable_help_subcommand = true)]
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
    /// Show a topic's formats, schemas, fields, types and headers
    #[command(help_template = help::TEMPLATE, before_help = help::DESCRIBE)]
    Describe(Stats),
    /// Build or update a local index, so that old keys are found fast
    #[command(help_template = help::TEMPLATE, before_help = help::INDEX)]
    Index(Index),
    /// Keep a copy of records, for any command to read with --log-dir
    #[command(help_template = help::TEMPLATE, before_help = help::SAVE)]
    Save(Save),
    /// Show each partition's start, end and time of last record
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
    /// Show the open transactions that block read_committed consumers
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
    /// Explain a command, or the flags that commands share
    #[command(help_template = help::TEMPLATE, before_help = help::HELP)]
    Help(Help),
    /// The completion scripts ask for this. It holds `None` if the cursor is not on a name.
    #[command(skip)]
    Complete(Option<Box<cursor::PartialName>>),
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
            | Self::Describe(Stats { report, .. })
            | Self::Save(Save { records: Stats { report, .. }, .. })
            | Self::Index(Index { report, .. })
            | Self::Offsets(Offsets { report, .. })
            | Self::Batches(Batches { report, .. })
            | Self::Groups(Groups { report, .. })
            | Self::Transactions(Transactions { report, .. })
            | Self::Clusters(Clusters { report })
            | Self::Topics(Topics { report, .. }) => *report,
            Self::Completions { .. } | Self::Man(_) | Self::Help(_) | Self::Complete(_) => {
                ReportFlags::default()
            }
        }
    }

    /// Rewrites `CLUSTER:TOPIC` as `TOPIC -c CLUSTER`. In a list, later items may repeat the
    /// cluster.
    fn take_cluster_from_topic(&mut self) -> Result<(), UsageError> {
        let (topic, source) = match self {
            Self::Get(Get { topic, search, .. })
            | Self::Tail(Tail { topic, search, .. })
            | Self::Read(Read { topic, search, .. })
            | Self::Grep(Grep { topic, search, .. })
            | Self::Table(Table { topic, search, .. }) => (topic, &mut search.source),
            Self::Stats(Stats { topic, source, .. })
            | Self::Describe(Stats { topic, source, .. })
            | Self::Save(Save { records: Stats { topic, source, .. }, .. })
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
            return Err(UsageError {
                message: "more than one cluster is named".into(),
                hints: vec![hint],
            });
        }
        source.cluster = Some(cluster.into());
        *topic = names;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_is_in_a_category() {
        let is_listed =
            |name| super::help::CATEGORIES.iter().any(|(_, names)| names.contains(&name));
        assert!(super::grammar().get_subcommands().all(|it| is_listed(it.get_name())));
    }

    #[test]
    fn the_grammar_is_consistent() {
        super::grammar().debug_assert();
    }
}
