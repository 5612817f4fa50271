//! `kseek table`: the latest record of every key.

use kseek::Filter;

use super::answer::Answer;
use super::session::Session;
use crate::failure::Result;
use crate::flags::Table;
use crate::interrupt;
use crate::report::Report;
use crate::search::Search;

pub(super) fn run(flags: &Table, report: &mut Report) -> Result<()> {
    let search = Search::resolve_with(&flags.search, flags.count_by.needs_fields())?;
    let answer = Answer::new(&flags.search, &flags.count_by, flags.limit);
    let mut latest = answer.direction(false).latest_per_key();
    if !flags.deleted {
        latest = latest.filter(Filter::custom(|record| !record.is_tombstone()));
    }
    let query = search.scan(latest, flags.limit)?;
    interrupt::exit_on_closed_pipe();
    let is_found = answer.give(&mut Session::open(&flags.topic, &search, report)?, query)?;
    if !is_found && !flags.deleted && flags.search.filters.test_keys() {
        report.note("deleted keys are left out; --deleted shows them");
    }
    Ok(())
}
