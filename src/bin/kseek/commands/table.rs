//! `kseek table`: the latest record of every key.

use kseek::Filter;
use kseek::search::IndexField;

use super::answer::Answer;
use super::session::Session;
use crate::failure::Result;
use crate::flags::Table;
use crate::interrupt;
use crate::report::Report;
use crate::request::Search;

pub(super) fn run(flags: &Table, report: &mut Report) -> Result<()> {
    let search = Search::resolve_with(&flags.topic, &flags.search, &flags.count_by.fields, None)?;
    let answer = Answer::new(&flags.search, &flags.count_by, flags.limit);
    let mut latest = answer.direction(false).latest_per_key();
    if !flags.deleted {
        latest = latest.filter(Filter::custom(|record| !record.is_tombstone()));
    }
    let query = search.scan(latest, flags.limit)?;
    interrupt::exit_on_closed_pipe();
    let mut session = Session::open(&flags.topic, &search, report)?;
    // Any other filter comes after the latest is chosen, for which every version is read.
    session.indexable.take_if(|field| !matches!(field, IndexField::Key));
    let is_found = answer.give(&mut session, query)?;
    if !is_found && !flags.deleted && flags.search.filters.test_keys() {
        session.report.note("deleted keys are left out; --deleted shows them");
    }
    Ok(())
}
