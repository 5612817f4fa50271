//! The `kseek` command.
//!
//! `flags` parses the command line. `source`, `search` and `print` resolve it into a place to
//! read, a query and a way to show records, which `commands` put together; `group` sorts records
//! into the groups that are counted, and `index` says what an index knows them by. Data goes to
//! stdout through `print`, and everything else to stderr through `report`.

#![forbid(unsafe_code)]

mod commands;
mod decode;
mod failure;
mod flags;
mod group;
mod index;
mod interrupt;
mod print;
mod report;
mod search;
mod source;
mod text;

use std::process::ExitCode;

use crate::commands::Outcome;
use crate::failure::Failure;
use crate::report::Report;

fn main() -> ExitCode {
    let command = flags::parse();
    interrupt::exit_on_ctrl_c();
    let mut report = Report::new(command.report_flags());
    let code = match commands::run(command, &mut report) {
        Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Ok(Outcome::Done) => 0,
        Ok(Outcome::NotFound) => 1,
        Ok(Outcome::Deleted) => 3,
        Err(Failure::Error { message, hint }) => {
            report::error(&message, hint.as_deref());
            2
        }
    };
    report.finish();
    ExitCode::from(code)
}
