//! `kseek describe`: a topic's formats, fields and headers, from one pass.

use super::matches::PrintedAnswer;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::print::Output;

pub(super) fn print(presenter: &mut Presenter<'_>) -> Result<PrintedAnswer> {
    let (description, summary) = presenter.report.defer_answer(presenter.search.describe()?);
    let is_json = presenter.request.flags.report.json;
    let text = if is_json { description.to_json() + "\n" } else { description.to_string() };
    let mut output = Output::raw();
    output.record(|out| out.extend(text.as_bytes()))?;
    output.flush()?;
    Ok(PrintedAnswer { summary, has_matches: description.records() > 0 })
}
