//! One module for each command, and what they share.

mod batches;
mod clusters;
mod columnar;
mod complete;
mod describe;
mod diff;
mod export;
mod field_notes;
mod get;
mod grep;
mod group_notes;
mod groups;
mod index;
mod key_notes;
mod manual;
mod matches;
mod miss_notes;
mod offsets;
mod outcome;
mod overview;
mod presenter;
mod read;
mod save;
mod stats;
mod table;
mod tail;
mod topic_batch;
mod topics;
mod transactions;

pub(crate) use self::outcome::Outcome;
use crate::failure::Result;
use crate::flags::Command;
use crate::report::Report;

pub(crate) fn run(command: Command, report: &mut Report) -> Result<Outcome> {
    let done = |()| Outcome::Done;
    match command {
        Command::Get(flags) => get::run(&flags, report),
        Command::Grep(flags) => grep::run(&flags, report),
        Command::Tail(flags) => tail::run(&flags, report).map(done),
        Command::Read(flags) => read::run(&flags, report),
        Command::Table(flags) => table::run(&flags, report),
        Command::Stats(flags) => overview::run(flags, stats::print, report).map(done),
        Command::Describe(flags) => overview::run(flags, describe::print, report).map(done),
        Command::Save(flags) => save::run(flags, report).map(done),
        Command::Index(flags) => index::run(&flags, report),
        Command::Offsets(flags) => offsets::run(&flags, report).map(done),
        Command::Batches(flags) => batches::run(&flags, report).map(done),
        Command::Topics(flags) => topics::run(&flags, report).map(done),
        Command::Groups(flags) => groups::run(&flags, report).map(done),
        Command::Transactions(flags) => transactions::run(&flags, report).map(done),
        Command::Diff(flags) => diff::run(&flags, report),
        Command::Clusters(flags) => clusters::run(&flags, report).map(done),
        Command::Completions { shell } => complete::print_script(shell).map(done),
        Command::Complete(name) => complete::print_endings(name),
        Command::Man(flags) => manual::pages(&flags).map(done),
        Command::Help(flags) => manual::help(&flags).map(done),
    }
}
