//! The `kseek` command. The searching is done by `kseek::search`, and this crate parses and prints.
//!
//! `flags` parses the command line. `source` and `request` turn the flags into the library's
//! settings and searches. `print` writes data to stdout, and `report` writes everything else to
//! stderr. Each module of `commands` puts those together for one command.

// The one exception is the static build's `memcpy`.
#![deny(unsafe_code)]

mod commands;
mod failure;
mod flags;
mod interrupt;
mod musl;
mod print;
mod report;
mod request;
mod source;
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
    // An answer that may lack records has been printed by now, and still ends in an error.
    let code = match outcome.and_then(|outcome| report.check_certainty().map(|()| outcome)) {
        Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Ok(Outcome::Done) => 0,
        Ok(Outcome::NotFound | Outcome::Different) => 1,
        Ok(Outcome::Deleted) => 3,
        Ok(Outcome::Interrupted(signal)) => 128 + signal,
        Err(Failure::Error { message, hint }) => {
            report::error(&message, hint);
            2
        }
    };
    report.finish();
    ExitCode::from(code)
}
