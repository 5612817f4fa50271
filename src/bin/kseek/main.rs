//! The `kseek` command.
//!
//! It runs one way. `flags` parses the command line; `source` and `request` resolve that into a
//! place to read and what to ask of the library; `print` writes data to stdout, and `report` all
//! else to stderr. `commands` put those together.

#![forbid(unsafe_code)]

mod commands;
mod failure;
mod flags;
mod interrupt;
mod print;
mod report;
mod request;
mod settings;
mod text;

use std::process::ExitCode;

use crate::commands::Outcome;
use crate::failure::Failure;
use crate::flags::UsageError;
use crate::report::Report;

fn main() -> ExitCode {
    let command = match flags::parse() {
        Ok(command) => command,
        Err(UsageError { message, hints }) => {
            report::error(&message, hints);
            return ExitCode::from(2);
        }
    };
    interrupt::exit_on_ctrl_c();
    let mut report = Report::new(command.report_flags());
    let outcome = commands::run(command, &mut report);
    let code = match outcome.and_then(|outcome| report.check_certainty().map(|()| outcome)) {
        Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Ok(Outcome::Done) => 0,
        Ok(Outcome::NotFound | Outcome::Different) => 1,
        Ok(Outcome::Deleted) => 3,
        Err(Failure::Error { message, hint }) => {
            report::error(&message, hint);
            2
        }
    };
    report.finish();
    ExitCode::from(code)
}
