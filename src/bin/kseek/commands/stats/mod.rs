//! `kseek stats`: what a topic holds, from one pass.

mod json;
mod page;
mod sheet;

use std::collections::HashMap;
use std::num::NonZeroU32;

use kseek::Query;
use kseek::aggregate::Profile;
use kseek::blocking::Topic;

use self::sheet::Sheet;
use super::session::Session;
use crate::failure::Result;
use crate::flags::Stats;
use crate::interrupt;
use crate::print::{self, Output};
use crate::report::Report;
use crate::request::Search;

pub(super) fn run(flags: Stats, report: &mut Report) -> Result<()> {
    let (topic, flags) = flags.into_search();
    let search = Search::resolve(&topic, &flags)?;
    let query = search.scan(Query::forward(), None)?;
    interrupt::exit_on_closed_pipe();
    let mut session = Session::open(&topic, &search, report)?;

    let count_of = |topic: &Topic| Some((topic.name().to_owned(), partition_count(topic)?));
    let counts: HashMap<_, _> = session.topics.iter().filter_map(count_of).collect();
    let (mut profile, for_reducer) = (Profile::new(), counts.clone());
    let reducer = Profile::reducer(move |topic| for_reducer.get(topic).copied());
    let mut is_found = false;
    let summary = session.fold(query, reducer, |part| {
        profile.add(part);
        is_found = true;
        Ok(())
    })?;
    if !is_found {
        session.sample.explain_filters(&summary, session.report);
    }

    let mut output = Output::raw();
    for (index, searched) in
        summary.partitions().chunk_by(|a, b| a.topic() == b.topic()).enumerate()
    {
        let topic = searched[0].topic();
        let sheet = Sheet {
            topic,
            whole: profile.topic(topic),
            profile: &profile,
            searched,
            hashed_to: counts.get(topic).copied(),
            is_log_dir: session.source.is_log_dir(),
        };
        output.record(|out| {
            if flags.report.json {
                return print::json::line(out, &json::topic(&sheet));
            }
            out.extend((index > 0).then_some(b'\n'));
            page::write(out, &sheet, flags.report.utc);
        })?;
    }
    output.flush()?;
    session.note_caveats(&summary);
    if !is_found {
        session.explain_no_record(&summary);
    }
    Ok(())
}

/// A log directory does not say, but may well hold them all if its numbers have no gap.
fn partition_count(topic: &Topic) -> Option<NonZeroU32> {
    let numbers = topic.partitions();
    let has_no_gap = topic.partitions().eq(0..numbers.len() as i32);
    NonZeroU32::new(numbers.len() as u32).filter(|_| has_no_gap)
}
