//! `kseek grep`: records that match a pattern, newest first.

use kseek::Query;

use super::Outcome;
use super::session::Session;
use crate::failure::Result;
use crate::flags::{Grep, Part};
use crate::interrupt;
use crate::report::Report;
use crate::search::{self, Search};

pub(super) fn run(flags: &Grep, report: &mut Report) -> Result<Outcome> {
    let search = Search::resolve(&flags.search)?;
    let query = search
        .scan(Query::backward(), flags.limit)?
        .filter(search::grep(flags, search.decoders.clone())?);
    interrupt::exit_on_closed_pipe();
    let mut session = Session::open(&flags.topic, &search, report)?;
    if flags.parts.contains(&Part::Value) {
        session.patterns.push(flags.pattern.as_str().into());
    }
    let summary = session.print(query)?;
    session.answer(&summary)?;
    Ok(if session.printer.printed() == 0 { Outcome::NotFound } else { Outcome::Done })
}
