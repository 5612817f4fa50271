//! Answers a flag from kcat, kafka-console-consumer or grep with a hint on how to do the same in
//! kseek.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};

/// A usage error that kseek prints itself, in place of clap's.
pub(crate) struct UsageError {
    pub(crate) message: String,
    pub(crate) hints: Vec<String>,
}

/// Turns clap's error into one with a hint for each flag of another tool. If there is nothing to
/// add, clap prints its error and exits.
pub(super) fn explain(
    error: &clap::Error,
    arguments: &[OsString],
    has_command: bool,
) -> UsageError {
    let unknown = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
    let unexpected =
        error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand));
    let unexpected = unexpected.map(ToString::to_string).unwrap_or_default();
    // In kcat, -C takes no value and -c is a limit, so either may fail here as a flag with a bad
    // value.
    let lacks_value = matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation)
        && ["--context", "--cluster"].iter().any(|flag| unexpected.starts_with(flag));
    let mut hints = if unknown || lacks_value { hints(arguments) } else { Vec::new() };
    let has =
        |flag: &str| arguments.iter().any(|it| it.as_encoded_bytes().starts_with(flag.as_bytes()));
    let secret = [("-X", "a -X KEY=VALUE"), ("--socks5", "a proxy's login")]
        .into_iter()
        .find(|it| has(it.0));

    let message = if unknown && unexpected.starts_with('-') && !has_command {
        "a command is missing, such as get, tail, read or grep; see kseek --help".into()
    } else if unknown
        && !unexpected.starts_with('-')
        && let Some((_, secret)) = secret
    {
        // The stray word may be the rest of a password that the shell split, so it is not shown.
        hints.insert(0, format!("put quotes around {secret} that has spaces in it"));
        "unexpected argument".into()
    } else if hints.is_empty() {
        error.exit();
    } else if lacks_value {
        format!("'{unexpected}' lacks its value")
    } else {
        format!("unexpected argument '{unexpected}'")
    };
    UsageError { message, hints }
}

fn hints(arguments: &[OsString]) -> Vec<String> {
    let words: Vec<&str> =
        arguments.iter().skip(1).map(|word| word.to_str().unwrap_or_default()).collect();
    let command = words.iter().copied().find(|word| {
        matches!(*word, "get" | "tail" | "read" | "grep" | "table" | "stats" | "groups")
    });
    let hint_at = |index: usize| {
        let (flag, attached) = split_flag(words[index])?;
        hint(command, flag, attached.or(words.get(index + 1).copied()).unwrap_or_default())
    };
    (0..words.len()).take_while(|&index| words[index] != "--").filter_map(hint_at).collect()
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

/// The hint for one flag, or `None` if it needs none. `command` is kseek's subcommand, if one was
/// given. `value` is the flag's attached value, or else the next argument.
fn hint(command: Option<&str>, flag: &str, value: &str) -> Option<String> {
    let advice = match flag {
        "--topic" if command == Some("groups") => return None,
        "-t" | "--topic" => {
            format!("the topic follows the command: kseek {} {value}", command.unwrap_or("read"))
        }
        "-o" => offset_hint(value),
        "-c" if value.parse::<u64>().is_ok() => format!("use -n {value}"),
        "-c" if !(value.is_empty() || value.starts_with('-')) => return None,
        "-C" if value.parse::<u64>().is_ok() => match command {
            Some("get" | "grep" | "read") => return None,
            _ => "get, grep and read show a record's neighbours".into(),
        },
        "-f" if value.contains('%') => format!("use --format '{value}'; kseek's -f follows"),
        "-r" if value.contains("://") => "use --schema-registry URL".into(),
        _ => fixed_hint(command, flag)?.into(),
    };
    Some(format!("{flag}: {advice}"))
}

/// The hints that do not depend on the flag's value.
fn fixed_hint(command: Option<&str>, flag: &str) -> Option<&'static str> {
    Some(match flag {
        "-f" | "--follow" if matches!(command, Some("get" | "grep")) => {
            "tail and read can follow: kseek tail TOPIC -f --key KEY, or --regex PATTERN"
        }
        "-f" | "--follow" if matches!(command, Some("table" | "stats")) => {
            "tail and read can follow: kseek tail TOPIC -f"
        }
        "--count-by" | "--top" if !matches!(command, Some("read" | "grep" | "table")) => {
            "read, grep and table count by a field: kseek read TOPIC --count-by key"
        }
        "--jq" | "--query" => "use --filter EXPR to choose records, and --fields to choose columns",
        "--select" | "--columns" => "use --fields, as in --fields key,/total",
        "--group-by" | "--by" => "use --count-by FIELD, on read, grep or table",
        "--compact" | "--latest" | "--unique" => {
            "kseek table TOPIC prints the latest record of every key"
        }
        "-r" | "--reverse" if matches!(command, Some("get" | "grep")) => {
            "leave it out: the newest records already come first"
        }
        "-r" | "--reverse" if command != Some("read") => {
            "for newest first, use kseek read TOPIC -r -n N"
        }
        "-F" if command != Some("grep") => "use --config FILE, which reads kcat's files",
        "-e" | "--timeout-ms" => {
            "leave it out: kseek stops at the end of the log unless told to --follow"
        }
        "-c" => "use -n N for a limit, or --count",
        "-m" => "use -n N for a limit, or --timeout DURATION",
        "-C" => "to consume, use kseek read, tail, get or grep; -C N adds a record's neighbours",
        "-L" | "--list" => "use kseek topics, or kseek offsets TOPIC",
        "-Q" => "use kseek offsets TOPIC --time TIME",
        "-J" => "use --json",
        "-K" | "-D" => r"use --format, as in --format '%k:%s\n'",
        "-s" | "--key-deserializer" | "--value-deserializer" => {
            "use --key-format or --value-format"
        }
        "-u" => "leave it out: records are written as soon as there is a pause",
        "-Z" => r"leave it out: null is shown as \N",
        "-P" => "kseek only reads",
        "-G" | "--group" => {
            "kseek joins no group; see kseek groups NAME, and read from there with --from group:NAME"
        }
        "--property" | "--formatter" | "--formatter-property" => {
            "partition, offset, time and key are shown by default; \
             see --headers, --json and --format"
        }
        "--consumer-property" | "--command-property" => "use -X KEY=VALUE",
        _ => return None,
    })
}

/// The hint for kcat's `-o`.
fn offset_hint(value: &str) -> String {
    if let Some(time) = value.strip_prefix("s@") {
        return format!("use --since {time}");
    }
    if let Some(time) = value.strip_prefix("e@") {
        return format!("use --until {time}");
    }
    match (value, value.parse::<i64>()) {
        ("beginning", _) => "kseek read TOPIC starts at the beginning".into(),
        ("end", _) => "use kseek tail TOPIC -n 0 -f".into(),
        (_, Ok(back @ ..0)) => {
            format!("use kseek tail TOPIC -n {} --per-partition", back.unsigned_abs())
        }
        (_, Ok(offset)) => format!("use --from {offset}"),
        _ => "use --from OFFSET or --since TIME".into(),
    }
}
