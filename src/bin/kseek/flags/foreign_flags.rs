//! Says how to do in kseek what a flag of kcat, Apache's tools or grep does.
//!
//! A flag gets a hint only if the command does not take it in that sense, and only if the command
//! can follow the advice.

use clap::{Arg, Command};

/// Flags, a flag that a command must take for the advice to apply to it, and the advice. Of the rows
/// for one flag, the first that applies is used.
type Advice = (&'static [&'static str], &'static str, &'static str);

/// Every command takes this flag.
const ANY: &str = "--help";
/// Only the commands that print records take this flag.
const PRINTS_RECORDS: &str = "--format";

/// grep's own flags. On `kseek grep`, they are likelier than kcat's flags of the same letter.
const GREP_ADVICE: &[Advice] = &[
    (&["-c"], ANY, "use --count"),
    (&["-m", "--max-count"], ANY, "use -n N"),
    (&["-G", "-P"], ANY, "leave it out: patterns are like those of grep -E, with \\d and \\b"),
    (&["--regexp"], ANY, "use -e PATTERN"),
    (&["--extended-regexp"], ANY, "use -E, or leave it out"),
    (&["-o", "--only-matching"], ANY, "whole records are printed; --fields chooses parts of them"),
    (&["-l"], ANY, "use --count-by topic"),
    (&["-r", "-R", "--reverse"], ANY, "leave it out: all partitions are searched, newest first"),
    (&["-f", "--follow"], ANY, "to follow, use kseek tail TOPIC -f --regex PATTERN"),
];

const ADVICE: &[Advice] = &[
    (&["-f", "--follow"], "--wait", "use --wait 30s, or kseek tail TOPIC -f --key KEY"),
    (&["-f", "--follow"], "--since", "tail and read can follow: kseek tail TOPIC -f"),
    (&["-r", "--reverse"], "--wait", "leave it out: the newest records already come first"),
    (&["-r", "--reverse"], "--follow", "for newest first, use kseek read TOPIC -r -n N"),
    (&["--count-by", "--top", "--group-by", "--by"], "--count-by", "use --count-by FIELD"),
    (
        &["--count-by", "--top", "--group-by", "--by"],
        "--since",
        "read, grep and table count by a field: kseek read TOPIC --count-by key",
    ),
    (&["--sum", "--avg"], "--since", "kseek only counts; pipe --csv into a tool such as DuckDB"),
    (
        &["--jq", "--query"],
        "--fields",
        "use --filter EXPR to choose records, and --fields to choose columns",
    ),
    (&["--select", "--columns"], "--fields", "use --fields, as in --fields key,.value.total"),
    (&["--value"], "--contains", "use --contains TEXT, or --where FIELD=VALUE"),
    (&["--output"], "--csv", "use --json, --csv or --format, and redirect stdout for a file"),
    (
        &["--after", "--before", "--start", "--end", "--time", "--timestamp"],
        "--since",
        "use --since and --until for times, or --from and --to for offsets",
    ),
    (&["--head", "--first"], "--follow", "use kseek read TOPIC -n N"),
    (&["--tail", "--last"], "--follow", "use kseek tail TOPIC -n N"),
    (
        &["--latest"],
        "--follow",
        "tail prints the latest records, and table the latest record of every key",
    ),
    (
        &["--compact", "--unique"],
        "--follow",
        "kseek table TOPIC prints the latest record of every key",
    ),
    (&["-F"], "--config", "for kcat's config file, use --config FILE"),
    (
        &["-e", "--timeout-ms"],
        PRINTS_RECORDS,
        "leave it out: kseek stops at the end of the log unless told to --follow",
    ),
    (&["-c"], "--count", "use -n N for a limit, or --count"),
    (&["-m"], "--timeout", "for kcat's time-out, use --timeout DURATION"),
    (&["-L"], ANY, "use kseek topics, or kseek offsets TOPIC"),
    (&["-Q"], ANY, "use kseek offsets TOPIC -p PARTITION --time TIME"),
    (&["-J"], "--json", "use --json"),
    (&["-K", "-D"], PRINTS_RECORDS, r"use --format, as in --format '%k:%s\n'"),
    (
        &["-s", "--key-deserializer", "--value-deserializer"],
        "--value-format",
        "use --key-format or --value-format, or --schema-registry URL",
    ),
    (&["-u"], PRINTS_RECORDS, "leave it out: records are written as soon as there is a pause"),
    (&["-Z"], PRINTS_RECORDS, r"leave it out: null is shown as \N, or in --json as null"),
    (&["-P"], ANY, "kseek only reads"),
    (
        &["-G", "--group"],
        "--from",
        "kseek joins no group; --from group:NAME starts at a group's commits",
    ),
    (&["--group"], "--exact", "the group follows the command: kseek groups NAME"),
    (&["--list", "--describe", "--all-groups"], "--exact", "leave it out"),
    (
        &["--property", "--formatter", "--formatter-property"],
        PRINTS_RECORDS,
        "partition, offset, time and key are shown by default; see --headers, --json and --format",
    ),
    (&["--consumer-property", "--command-property"], "-X", "use -X KEY=VALUE"),
];

/// A command line that did not parse.
pub(super) struct CommandLine<'a> {
    /// The command that was typed, or else `read`, which does what kcat's consumer does.
    command: &'a Command,
    has_command: bool,
    words: &'a [&'a str],
}

impl<'a> CommandLine<'a> {
    pub(super) fn new(
        kseek: &'a Command,
        typed: Option<&'a Command>,
        words: &'a [&'a str],
    ) -> Self {
        let command = typed.or(kseek.find_subcommand("read")).expect("read is a command");
        Self { command, has_command: typed.is_some(), words }
    }

    /// A hint for each flag of another tool, which starts with that flag and a colon.
    pub(super) fn hints(&self) -> Vec<String> {
        let mut hints = Vec::new();
        let mut words = self.words.iter().copied().take_while(|&word| word != "--").peekable();
        while let Some(word) = words.next() {
            let Some((flag, attached)) = split_flag(word) else { continue };
            let value = attached.or(words.peek().copied()).unwrap_or_default();
            hints.extend(self.advice(flag, value).map(|advice| format!("{flag}: {advice}")));
            if attached.is_none() && self.find(flag).is_some_and(Arg::is_allow_hyphen_values_set) {
                words.next();
            }
        }
        hints
    }

    /// `value` is the flag's attached value, or else the next argument.
    fn advice(&self, flag: &str, value: &str) -> Option<String> {
        let name = self.command.get_name();
        let takes = |flag| self.find(flag).is_some();
        let is_number = value.parse::<u64>().is_ok();
        let lacks_value = value.is_empty() || value.starts_with('-');
        Some(match flag {
            "-c" if is_number && takes("-n") => format!("use -n {value}"),
            "-c" if lacks_value => self.fixed_advice(flag)?.into(),
            "-C" if !is_number && !self.has_command => "to consume, use kseek read or tail".into(),
            "-C" if !is_number && takes(PRINTS_RECORDS) => {
                "for kcat's consumer mode, leave it out; for neighbours, write -C N".into()
            }
            "-f" if value.contains('%') && takes("--format") => format!("use --format '{value}'"),
            "-r" if value.contains("://") && takes("--schema-registry") => {
                "use --schema-registry URL".into()
            }
            _ if takes(flag) => return None,
            "-C" if takes(PRINTS_RECORDS) => "get, grep and read show a record's neighbours".into(),
            // With these flags, kcat does not consume, and their own hints say where the topic goes.
            "-t" if self.words.iter().any(|it| ["-L", "-P", "-Q"].contains(it)) => return None,
            "-t" if takes("--topic") => "use --topic".into(),
            "-t" | "--topic" if self.command.get_arguments().any(|it| it.get_id() == "topic") => {
                let topic = if lacks_value { "TOPIC" } else { value };
                format!("the topic follows the command: kseek {name} {topic}")
            }
            "--list" if !self.has_command => "use kseek topics, or kseek groups".into(),
            "-o" if takes("--since")
                && let Some(advice) = offset_advice(value, name) =>
            {
                advice
            }
            _ => self.fixed_advice(flag)?.into(),
        })
    }

    fn fixed_advice(&self, flag: &str) -> Option<&'static str> {
        let own = if self.command.get_name() == "grep" { GREP_ADVICE } else { &[] };
        let applies =
            |(flags, needed, _): &&Advice| flags.contains(&flag) && self.find(needed).is_some();
        own.iter().chain(ADVICE).find(applies).map(|&(.., advice)| advice)
    }

    /// The command's own flag of this spelling, such as `-n` or `--limit`.
    fn find(&self, flag: &str) -> Option<&Arg> {
        self.command.get_arguments().find(|it| match flag.strip_prefix("--") {
            Some(long) => it.get_long() == Some(long),
            None => it.get_short() == flag.chars().nth(1),
        })
    }
}

/// A flag, and the value attached to it as in `-o-10` or `--topic=orders`.
fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    if word.starts_with("--") {
        return Some(
            word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value))),
        );
    }
    let (flag, rest) = word.split_at_checked(2)?;
    flag.starts_with('-').then_some((flag, Some(rest).filter(|rest| !rest.is_empty())))
}

/// The advice for kcat's `-o`, or `None` if `value` is not one of its offsets.
fn offset_advice(value: &str, command: &str) -> Option<String> {
    Some(match (value, value.split_once('@'), value.parse::<i64>()) {
        (_, Some(("s", time)), _) => format!("use --since {time}"),
        (_, Some(("e", time)), _) => format!("use --until {time}"),
        ("beginning", ..) if command == "tail" => "kseek read TOPIC starts at the beginning".into(),
        ("beginning", ..) => "leave it out: the range starts at the beginning".into(),
        ("end", ..) => "use kseek tail TOPIC -n 0 -f".into(),
        ("stored", ..) => "use --from group:NAME".into(),
        ("json", ..) => "use --json".into(),
        (.., Ok(back @ ..0)) => {
            format!("use kseek tail TOPIC -n {} --per-partition", back.unsigned_abs())
        }
        (.., Ok(offset)) if command != "grep" => format!("use --from {offset}"),
        _ => return None,
    })
}
