//! `kseek completions`, and the names of topics, groups and profiles that its scripts ask for.
//!
//! clap generates each script. For bash, zsh and fish, a hook in it first runs `kseek __complete`.
//! That exits 1 if the cursor is not on a name. Otherwise it prints what is left to type of each
//! name that fits, so that the shells' different ideas of a word do not matter.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap_complete::Shell;
use kseek::search::{ClusterProfile, TopicSource};

use super::outcome::Outcome;
use crate::failure::Result;
use crate::flags::cursor::{NameKind, PartialName};
use crate::flags::{self, SourceFlags};
use crate::print::Output;
use crate::source;

/// The longest that a press of Tab may take. A cluster that is slower gives no names.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The line with which clap's function begins in bash and zsh.
const FUNCTION_START: &str = "_kseek() {\n";

pub(super) fn print_script(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut flags::grammar(), "kseek", &mut script);
    let script = String::from_utf8_lossy(&script);
    let with_hook = |hook| {
        let start = format!("{hook}\n{FUNCTION_START}    _kseek_names \"$@\" && return\n");
        script.replacen(FUNCTION_START, &start, 1)
    };
    let script = match shell {
        Shell::Bash => with_hook(include_str!("names.bash")),
        Shell::Zsh => with_hook(include_str!("names.zsh")),
        Shell::Fish => format!("{script}\n{}", include_str!("names.fish")),
        _ => script.into(),
    };
    let mut output = Output::raw();
    output.record(|out| out.extend(script.bytes()))?;
    output.flush()
}

pub(super) fn print_endings(name: Option<Box<PartialName>>) -> Result<Outcome> {
    let Some(name) = name else { return Ok(Outcome::NotFound) };
    let PartialName { kind, start, source } = *name;
    let profiles = ClusterProfile::names().into_iter();
    let names = match kind {
        NameKind::Profile => profiles.collect(),
        NameKind::Group => ask(source, |source| source.group_names().ok()),
        NameKind::Topic | NameKind::TopicOrProfile => {
            // As for a glob, Kafka's internal topics need their underscore.
            let shows_internal = start.starts_with('_');
            let mut names = ask(source, move |source| {
                let topics = source.list_topics().ok()?;
                let shown = topics.iter().filter(|it| shows_internal || !it.is_internal());
                Some(shown.map(|topic| topic.name().into()).collect())
            });
            if kind == NameKind::TopicOrProfile {
                names.extend(profiles.map(|name| name + ":"));
            }
            names
        }
    };
    let mut output = Output::raw();
    let plain = names.iter().filter(|name| needs_no_quotes(name));
    for ending in plain.filter_map(|name| name.strip_prefix(&start)) {
        // The dot keeps the line of a name that is complete, since shells drop empty lines.
        output.record(|out| out.extend(format!(".{ending}\n").bytes()))?;
    }
    output.flush().map(|()| Outcome::Done)
}

/// The names that `list` gets from the source within the time limit, or else none.
///
/// A source whose login runs a command is not asked, since that command may prompt or open a
/// browser. The work is on a thread that is left behind, so that the limit also covers DNS and files.
fn ask(
    flags: SourceFlags,
    list: impl FnOnce(&TopicSource) -> Option<Vec<String>> + Send + 'static,
) -> Vec<String> {
    let (sender, receiver) = mpsc::channel();
    _ = thread::Builder::new().spawn(move || {
        let settings = source::settings(&flags).ok().filter(|it| !it.runs_login_command())?;
        sender.send(list(&settings.open().ok()?)?).ok()
    });
    receiver.recv_timeout(TIME_LIMIT).unwrap_or_default()
}

/// A group's name can be any text, and bash puts a completion on the command line as it is.
fn needs_no_quotes(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "._-:/@+".contains(c))
}
