//! One module for each command, and what they share.

mod answer;
mod batches;
mod get;
mod grep;
mod index;
mod manual;
mod miss;
mod offsets;
mod read;
mod session;
mod stats;
mod table;
mod tail;
mod topics;
mod unread;

use crate::failure::Result;
use crate::flags::{Command, SourceFlags};
use crate::report::Report;
use crate::source::Source;
use crate::source::config::Config;

/// How a command that ran to its end came out.
pub(crate) enum Outcome {
    Done,
    NotFound,
    Deleted,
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
        Command::Completions { shell } => manual::completions(shell).map(done),
        Command::Man(flags) => manual::pages(&flags).map(done),
    }
}

fn open(flags: &SourceFlags, config: &Config, report: &mut Report) -> Result<Source> {
    config.diversion.iter().for_each(|note| report.note(note));
    let source = Source::open(flags, &config.properties)?;
    report.meter(&source);
    Ok(source)
}
