//! One module for each command, and what they share.

mod answer;
mod batches;
mod clusters;
mod context;
mod diff;
mod get;
mod grep;
mod groups;
mod index;
mod manual;
mod miss;
mod missing;
mod offsets;
mod read;
mod sample;
mod session;
mod stats;
mod table;
mod tail;
mod topics;
mod transactions;
mod unread;

use crate::failure::Result;
use crate::flags::{Command, RangeFlags};
use crate::report::Report;
use crate::request::groups::GroupRange;
use crate::request::range;
use crate::source::config::Config;
use crate::source::{Source, Topic};

/// How a command that ran to its end came out.
pub(crate) enum Outcome {
    Done,
    NotFound,
    Deleted,
    Different,
}

pub(crate) fn run(command: Command, report: &mut Report) -> Result<Outcome> {
    let done = |()| Outcome::Done;
    match command {
        Command::Get(flags) => get::run(&flags, report),
        Command::Grep(flags) => grep::run(&flags, report),
        Command::Tail(flags) => tail::run(&flags, report).map(done),
        Command::Read(flags) => read::run(&flags, report).map(done),
        Command::Table(flags) => table::run(&flags, report).map(done),
        Command::Stats(flags) => stats::run(flags, report).map(done),
        Command::Index(flags) => index::run(&flags, report).map(done),
        Command::Offsets(flags) => offsets::run(&flags, report).map(done),
        Command::Batches(flags) => batches::run(&flags, report).map(done),
        Command::Topics(flags) => topics::run(&flags, report).map(done),
        Command::Groups(flags) => groups::run(&flags, report).map(done),
        Command::Transactions(flags) => transactions::run(&flags, report).map(done),
        Command::Diff(flags) => diff::run(&flags, report),
        Command::Clusters(flags) => clusters::run(&flags, report).map(done),
        Command::Completions { shell } => manual::completions(shell).map(done),
        Command::Man(flags) => manual::pages(&flags).map(done),
    }
}

fn open(config: &Config, report: &mut Report) -> Result<Source> {
    config.diversion.iter().for_each(|note| report.note(note));
    let source = Source::open(config)?;
    report.meter(&source);
    Ok(source)
}

/// Asks where the groups stand that the range names.
fn group_range(
    flags: &RangeFlags,
    source: &Source,
    topics: &[Topic],
    report: &Report,
) -> Result<GroupRange> {
    let groups = GroupRange::ask(flags, source, topics)?;
    groups.notes(range::is_selected(&flags.partitions)).iter().for_each(|note| report.note(note));
    Ok(groups)
}
