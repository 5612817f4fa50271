//! `kseek stats`: what a topic holds, from one pass.

mod json;
mod page;
mod topic_stats;

use self::topic_stats::TopicStats;
use super::matches::PrintedAnswer;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::print::{self, Output};

pub(super) fn print(presenter: &mut Presenter<'_>) -> Result<PrintedAnswer> {
    let flags = presenter.request.flags;
    let (profile, summary) = presenter.report.defer_answer(presenter.search.stats()?);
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
    Ok(PrintedAnswer { summary, has_matches })
}
