//! `kseek read`: records by partition, offset or time.

use super::answer::Answer;
use super::session::{Context, Session};
use crate::failure::Result;
use crate::flags::Read;
use crate::interrupt;
use crate::report::Report;
use crate::request::Search;

const USUAL_NEIGHBOURS: u64 = 5;

pub(super) fn run(flags: &Read, report: &mut Report) -> Result<()> {
    let search = Search::resolve_with(&flags.topic, &flags.search, &flags.count_by.fields, None)?;
    let answer = Answer::new(&flags.search, &flags.count_by, flags.limit);
    let query = search.scan(answer.direction(flags.reverse), flags.limit)?;
    interrupt::exit_on_closed_pipe();
    let context = flags.context.counts().or(flags.around.as_ref().map(|_| [USUAL_NEIGHBOURS; 2]));
    let mut session = Session::open_with(&flags.topic, &search, context, report)?;

    if let Some((centres, context)) = flags.around.as_ref().zip(context) {
        return session.around(centres, Context(context), query);
    }
    if flags.follow {
        // Following never ends, so the notes on its range come first, from a scan of no records.
        let summary = session.print(query.limit(0))?;
        session.conclude(&summary)?;
        return session.follow(search.follow(flags.limit)?);
    }
    answer.give(&mut session, query).map(drop)
}
