//! What `stats` and `describe` share: each reads the range once, and prints an overview of it.

use kseek::Query;

use super::matches::PrintedAnswer;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::Stats;
use crate::interrupt;
use crate::report::Report;
use crate::request::Request;

/// Opens the search, has `print` run it and print its answer, and then gives the notes.
pub(super) fn run(
    flags: Stats,
    print: fn(&mut Presenter<'_>) -> Result<PrintedAnswer>,
    report: &mut Report,
) -> Result<()> {
    let (topic, flags) = flags.into_search();
    let request = Request::new(&topic, &flags, &[])?;
    let builder = request.builder(Query::forward(), None)?;
    interrupt::exit_on_closed_pipe();
    let mut presenter = Presenter::open(&request, builder, None, report)?;
    let PrintedAnswer { summary, has_matches } = print(&mut presenter)?;
    presenter.note_limits_of_answer(&summary);
    if !has_matches {
        presenter.explain_no_record(&summary);
    }
    Ok(())
}
