//! `kseek describe`: a topic's formats, fields and headers, from one pass.

use kseek::Query;

use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::Stats;
use crate::interrupt;
use crate::print::Output;
use crate::report::Report;
use crate::request::Request;

pub(super) fn run(flags: Stats, report: &mut Report) -> Result<()> {
    let (topic, flags) = flags.into_search();
    let request = Request::new(&topic, &flags, &[])?;
    let builder = request.builder(Query::forward(), None)?;
    interrupt::exit_on_closed_pipe();
    let mut presenter = Presenter::open(&request, builder, None, report)?;
    let answer = presenter.search.describe()?;
    let summary = answer.summary().clone();
    let (description, uncertainty) = answer.into_parts();
    presenter.report.defer(uncertainty);

    let text =
        if flags.report.json { description.to_json() + "\n" } else { description.to_string() };
    let mut output = Output::raw();
    output.record(|out| out.extend(text.as_bytes()))?;
    output.flush()?;
    presenter.note_limits_of_answer(&summary);
    if description.records() == 0 {
        presenter.explain_no_record(&summary);
    }
    Ok(())
}
