//! `kseek grep`: records that match a pattern, newest first.

use super::Outcome;
use super::answer::Answer;
use super::session::Session;
use crate::failure::Result;
use crate::flags::{Grep, Part};
use crate::interrupt;
use crate::report::Report;
use crate::request::{self, Search};

pub(super) fn run(flags: &Grep, report: &mut Report) -> Result<Outcome> {
    let search = Search::resolve_with(&flags.topic, &flags.search, &flags.count_by.fields)?;
    let answer = Answer::new(&flags.search, &flags.count_by, flags.limit);
    let query = search
        .scan(answer.direction(!flags.oldest_first), flags.limit)?
        .filter(request::grep(flags, &search.decoding)?);
    interrupt::exit_on_closed_pipe();
    let mut session = Session::open_with(&flags.topic, &search, flags.context.counts(), report)?;
    if flags.parts.contains(&Part::Value) && !flags.invert_match {
        session.patterns.push(flags.pattern.as_str().into());
    }
    Ok(if answer.give(&mut session, query)? { Outcome::Done } else { Outcome::NotFound })
}
