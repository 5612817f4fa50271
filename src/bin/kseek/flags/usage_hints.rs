//! Adds to a usage error the hints that are likely to be right, and no others.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::foreign_flags::CommandLine;
use crate::text::words;

/// A usage error that kseek prints itself, in place of clap's.
pub(crate) struct UsageError {
    pub(crate) message: String,
    pub(crate) hints: Vec<String>,
}

/// Turns clap's error into one with hints. If there is nothing to add, clap prints its error and
/// exits. `kseek` must have been built, and a command in `arguments` must come first.
pub(super) fn explain(
    mut error: clap::Error,
    arguments: &[OsString],
    kseek: &Command,
) -> UsageError {
    let typed = Vec::from_iter(arguments.iter().skip(1).map(|it| it.to_str().unwrap_or_default()));
    let command = typed.first().and_then(|name| kseek.find_subcommand(name));
    let unexpected =
        error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand));
    let unexpected = unexpected.map(ToString::to_string).unwrap_or_default();
    let mut hints = CommandLine::new(kseek, command, &typed).hints();

    if !matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand) {
        // In kcat and grep, these take no value, so they may fail here as a flag with a bad one.
        let lacks_value =
            matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation)
                && ["--context", "--cluster"].iter().any(|flag| unexpected.starts_with(flag));
        if lacks_value && !hints.is_empty() {
            return UsageError { message: format!("'{unexpected}' lacks its value"), hints };
        }
        drop_unlikely_value(&mut error);
        error.exit();
    }

    let is_flag = unexpected.starts_with('-');
    let secret = [("-X", "a -X KEY=VALUE"), ("--socks5", "a proxy's login")]
        .into_iter()
        .find(|(flag, _)| typed.iter().any(|word| word.starts_with(flag)));
    let message = match (command, secret) {
        (None, _) => {
            let meant = typed.iter().find_map(|word| command_meant_by(word, kseek));
            hints.splice(0..0, meant.map(|name| format!("did you mean kseek {name}?")));
            if is_flag {
                "a command is missing, such as get, tail, read or grep; see kseek --help".into()
            } else {
                format!("there is no command '{unexpected}'; see kseek --help")
            }
        }
        // The stray word may be the rest of a password that the shell split, so it is not shown.
        (_, Some((_, secret))) if !is_flag => {
            hints.insert(0, format!("put quotes around {secret} that has spaces in it"));
            "unexpected argument".into()
        }
        (Some(command), _) => {
            if !hints.iter().any(|hint| !is_flag || hint.starts_with(&format!("{unexpected}:"))) {
                hints.insert(0, hint_for_argument(&unexpected, command, kseek));
            }
            format!("unexpected argument '{unexpected}'")
        }
    };
    UsageError { message, hints }
}

/// The hint for an argument that `command` does not take, and that is no flag of another tool.
fn hint_for_argument(argument: &str, command: &Command, kseek: &Command) -> String {
    let name = command.get_name();
    let see_help = format!("`kseek {name} --help` lists its flags");
    if let Some(flag) = argument.strip_prefix("--") {
        let takes_flag = |command: &&Command| long_flags(command).any(|it| it == flag);
        let others = Vec::from_iter(kseek.get_subcommands().filter(takes_flag));
        return match flags_meant_by(flag, command)[..] {
            [only] => format!("did you mean --{only}?"),
            [first, second] => format!("did you mean --{first} or --{second}?"),
            _ if others.is_empty() => see_help,
            _ => {
                let others = words::list_as(others, |it| it.get_name().into());
                format!("{name} has no {argument}; that is a flag of {others}")
            }
        };
    }
    match (name, argument.starts_with('-')) {
        ("grep", true) => format!("{see_help}; put -e before a pattern that starts with a dash"),
        ("get", true) => format!("{see_help}; put -- before a key that starts with a dash"),
        (_, true) => see_help,
        (_, false) => "put quotes around a value that has spaces or several lines".into(),
    }
}

fn long_flags(command: &Command) -> impl Iterator<Item = &str> {
    let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
    shown.flat_map(|flag| flag.get_long_and_visible_aliases().unwrap_or_default())
}

/// The flags of which `typed` is a misspelling, or if there are none, an abbreviation.
fn flags_meant_by<'a>(typed: &str, command: &'a Command) -> Vec<&'a str> {
    let abbreviates = |flag: &&str| {
        (typed.len() >= 4 && flag.starts_with(typed)) || flag.strip_prefix("max-") == Some(typed)
    };
    let misspelt = Vec::from_iter(long_flags(command).filter(|flag| misspells(typed, flag)));
    if misspelt.is_empty() { long_flags(command).filter(abbreviates).collect() } else { misspelt }
}

fn command_meant_by<'a>(typed: &str, kseek: &'a Command) -> Option<&'a str> {
    match typed {
        "cat" | "consume" | "head" => Some("read"),
        "find" | "search" => Some("grep"),
        "lag" => Some("groups"),
        "list" | "ls" => Some("topics"),
        _ if typed.starts_with('-') => None,
        _ => kseek.get_subcommands().map(Command::get_name).find(|name| misspells(typed, name)),
    }
}

/// Whether `typed` is within one slip of `word`, or two if the word is long. Case, `-`, `_` and `.`
/// are ignored. Words of two letters are all too near each other.
fn misspells(typed: &str, word: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_', '.'], "");
    let (typed, word) = (plain(typed), plain(word));
    let slips = match typed.len().min(word.len()) {
        ..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    strsim::damerau_levenshtein(&typed, &word) <= slips
}

/// clap suggests any value that shares some letters with the one that was typed.
fn drop_unlikely_value(error: &mut clap::Error) {
    if let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidValue)
        && let Some(ContextValue::String(suggested)) = error.get(ContextKind::SuggestedValue)
        && !(misspells(typed, suggested) || suggested.starts_with(typed))
    {
        error.remove(ContextKind::SuggestedValue);
    }
}
