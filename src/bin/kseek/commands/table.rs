//! `kseek table`: the latest record of every key.

use kseek::Query;
use kseek::search::IndexField;

use super::columnar;
use super::outcome::Outcome;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::Table;
use crate::interrupt;
use crate::report::Report;
use crate::request::Request;

pub(super) fn run(flags: &Table, report: &mut Report) -> Result<Outcome> {
    let request = Request::new(&flags.topic, &flags.search, &flags.count_by.fields)?;
    let mut builder = request.builder(Query::forward(), flags.limit)?.table();
    if flags.deleted {
        builder = builder.keep_deleted_keys();
    }
    if flags.columnar.is_chosen() {
        return columnar::run(&request, builder, &flags.columnar, None, report);
    }
    interrupt::exit_on_closed_pipe();
    let mut presenter = Presenter::open(&request, builder, None, report)?;
    // A search that finds nothing may suggest an index. Only one on the key can help here, since
    // other filters apply after every version has been read.
    if presenter.useful_index != Some(IndexField::Key) {
        presenter.useful_index = None;
    }
    let has_matches = presenter.print_matches(&flags.count_by, None, flags.limit)?;
    if !has_matches && !flags.deleted && flags.search.filters.filter_on_key() {
        presenter.report.note("deleted keys are left out; --deleted shows them");
    }
    Ok(Outcome::Done)
}
