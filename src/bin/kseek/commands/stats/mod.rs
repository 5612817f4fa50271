//! `kseek stats`: what a topic holds, from one pass.

mod json;
mod page;
mod topic_stats;

use kseek::Query;

use self::topic_stats::TopicStats;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::Stats;
use crate::interrupt;
use crate::print::{self, Output};
use crate::report::Report;
use crate::request::Request;

pub(super) fn run(flags: Stats, report: &mut Report) -> Result<()> {
    let (topic, flags) = flags.into_search();
    let request = Request::new(&topic, &flags, &[])?;
    let builder = request.builder(Query::forward(), None)?;
    interrupt::exit_on_closed_pipe();
    let mut presenter = Presenter::open(&request, builder, None, report)?;
    let answer = presenter.search.stats()?;
    let summary = answer.summary().clone();
    let (profile, uncertainty) = answer.into_parts();
    // If the figures may lack records, they are still printed, and the error comes at the end.
    presenter.report.defer(uncertainty);

    let mut has_matches = false;
    let mut output = Output::raw();
    for (index, searched) in
        summary.partitions().chunk_by(|a, b| a.topic() == b.topic()).enumerate()
    {
        let topic = searched[0].topic();
        let stats = TopicStats {
            topic,
            whole: profile.topic(topic),
            profile: &profile,
            searched,
            hashed_to: presenter.search.partition_count(topic),
            is_log_dir: presenter.search.source().is_log_dir(),
        };
        has_matches |= stats.whole.records() > 0;
        output.record(|out| {
            if flags.report.json {
                return print::json::line(out, &json::topic(&stats));
            }
            if index > 0 {
                out.push(b'\n');
            }
            page::write(out, &stats, flags.report.utc);
        })?;
    }
    output.flush()?;
    presenter.note_limits_of_answer(&summary);
    if !has_matches {
        presenter.explain_no_record(&summary);
    }
    Ok(())
}
