//! `kseek tail`: the last records, oldest first.

use kseek::Query;
use kseek::search::{Error, Uncertainty};

use super::matches::PrintedAnswer;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::Tail;
use crate::interrupt;
use crate::print::History;
use crate::report::Report;
use crate::request::Request;

pub(super) fn run(flags: &Tail, report: &mut Report) -> Result<()> {
    let request = Request::new(&flags.topic, &flags.search, &[])?;
    let builder = request.builder(Query::backward(), Some(flags.limit))?;
    if flags.follow {
        interrupt::exit_on_closed_pipe();
    }
    let mut presenter = Presenter::open(&request, builder, None, report)?;
    presenter.mark_changes_of_key(History::OldestFirst);
    let answer = if flags.search.output.count {
        presenter.print_count()?
    } else {
        print(&mut presenter, flags)?
    };
    presenter.note_limits_of_answer(&answer.summary);
    if flags.follow {
        return presenter.follow(presenter.search.follow_after(&answer.summary)?);
    }
    if !answer.has_matches && flags.limit > 0 {
        presenter.explain_no_record(&answer.summary);
    }
    Ok(())
}

fn print(presenter: &mut Presenter<'_>, flags: &Tail) -> Result<PrintedAnswer> {
    let answer = presenter.search.tail()?;
    let summary = answer.summary().clone();
    let (records, uncertainty) = answer.into_parts();
    // `BinaryKeys` says that the key of `--key` was not found, but may be stored in another form. A
    // tail that goes on to follow makes no claim that the key is absent, so it ignores that.
    let is_moot = |it: &Error| flags.follow && it.uncertainty() == Some(Uncertainty::BinaryKeys);
    presenter.report.defer(uncertainty.filter(|it| !is_moot(it)));
    let has_matches = !records.is_empty();
    for record in &records {
        presenter.printer.print(record)?;
    }
    presenter.printer.finish()?;
    Ok(PrintedAnswer { summary, has_matches })
}
