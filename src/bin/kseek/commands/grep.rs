//! `kseek grep`: records that match a pattern, newest first.

use super::Outcome;
use super::answer::Answer;
use super::session::Session;
use crate::failure::Result;
use crate::flags::{Grep, Part};
use crate::interrupt;
use crate::report::Report;
use crate::search::{self, Search};

pub(super) fn run(flags: &Grep, report: &mut Report) -> Result<Outcome> {
    let search = Search::resolve_with(&flags.search, flags.count_by.needs_fields())?;
    let answer = Answer::new(&flags.search, &flags.count_by, flags.limit);
    let query = search
        .scan(answer.direction(true), flags.limit)?
        .filter(search::grep(flags, search.decoders.clone())?);
    interrupt::exit_on_closed_pipe();
    let mut session = Session::open(&flags.topic, &search, report)?;
    if flags.parts.contains(&Part::Value) {
        session.patterns.push(flags.pattern.as_str().into());
    }
    Ok(if answer.give(&mut session, query)? { Outcome::Done } else { Outcome::NotFound })
}
