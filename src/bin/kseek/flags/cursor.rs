//! Finds out whether a shell's cursor is on the name of a topic, a group or a profile.
//!
//! A marker is put at the cursor and the line is parsed as far as it goes. The flag whose value has
//! the marker is the one that is being typed.

use std::env;
use std::ffi::{OsStr, OsString};

use clap::{ArgMatches, FromArgMatches};

use super::shared::SourceFlags;
use super::values::split_cluster;

/// The completion scripts run `kseek __complete BEFORE AFTER`, with the text of the command line on
/// each side of the cursor. Installed scripts outlive a release, so this must stay as it is.
pub(super) const COMMAND: &str = "__complete";

/// A control character, which nobody types.
const MARKER: char = '\u{1}';

/// The start of a name, and where its kind is listed.
pub(crate) struct PartialName {
    pub(crate) kind: NameKind,
    pub(crate) start: String,
    pub(crate) source: SourceFlags,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NameKind {
    Group,
    Profile,
    Topic,
    /// A topic, or the `CLUSTER:` before one.
    TopicOrProfile,
}

impl PartialName {
    /// Returns `None` if the cursor is on something else, such as a flag or a file's name.
    /// `parse` must ignore errors.
    pub(super) fn at_cursor(
        before: &OsStr,
        after: &OsStr,
        parse: fn(Vec<OsString>) -> Option<ArgMatches>,
    ) -> Option<Self> {
        let (before, after) = (before.to_str()?, after.to_str()?);
        // The word at the cursor may have an open quote.
        let split = |rest| shlex::split(&format!("{before}{MARKER}{rest}"));
        let words = [after, "", "'", "\""].into_iter().find_map(split)?;
        let matches = parse(words.into_iter().map(expand).collect())?;
        let (_, flags) = matches.subcommand()?;
        let (id, typed) = flags.ids().find_map(|id| {
            let mut values = flags.try_get_raw(id.as_str()).ok()??;
            Some((id.as_str(), values.find_map(|it| it.to_str()?.split_once(MARKER))?.0))
        })?;
        let (kind, cluster, start) = match id {
            "cluster" => (NameKind::Profile, None, typed),
            "group" => (NameKind::Group, None, typed),
            "from" | "to" | "around" => (NameKind::Group, None, typed.strip_prefix("group:")?),
            "topic" | "a" | "b" => {
                let (cluster, list) = split_cluster(typed);
                let last = list.rsplit([',', ':']).next()?;
                let is_whole = last == typed;
                (if is_whole { NameKind::TopicOrProfile } else { NameKind::Topic }, cluster, last)
            }
            _ => return None,
        };

        let mut source = SourceFlags::from_arg_matches(flags).ok()?;
        let topic = flags.try_get_one::<String>("topic").ok().flatten();
        if let Some(name) = cluster.or_else(|| split_cluster(topic?).0) {
            // A side of `diff` that names its cluster takes none of the other source flags.
            if matches!(id, "a" | "b") {
                source = SourceFlags::default();
            }
            source.cluster = Some(name.into());
        }
        Some(Self { kind, start: start.into(), source })
    }
}

/// Expands a leading `~/` or a whole `$NAME`, which shells leave as typed. Nothing is run.
fn expand(word: String) -> OsString {
    let in_home = || Some(env::home_dir()?.join(word.strip_prefix("~/")?).into());
    let variable = || env::var_os(word.strip_prefix('$')?.trim_matches(['{', '}']));
    in_home().or_else(variable).unwrap_or_else(|| word.into())
}
