//! `kseek grep`: records that match a pattern, newest first.

use kseek::search;

use super::answer::Answer;
use super::outcome::Outcome;
use super::session::Session;
use crate::failure::Result;
use crate::flags::{Grep, Part};
use crate::interrupt;
use crate::report::Report;
use crate::request::Search;

pub(super) fn run(flags: &Grep, report: &mut Report) -> Result<Outcome> {
    let grep = Some(pattern(flags));
    let search = Search::resolve_with(&flags.topic, &flags.search, &flags.count_by.fields, grep)?;
    let answer = Answer::new(&flags.search, &flags.count_by, flags.limit);
    let query = search.scan(answer.direction(!flags.oldest_first), flags.limit)?;
    interrupt::exit_on_closed_pipe();
    let mut session = Session::open_with(&flags.topic, &search, flags.context.counts(), report)?;
    if flags.parts.contains(&Part::Value) && !flags.invert_match {
        session.patterns.push(flags.pattern.as_str().into());
    }
    Ok(if answer.give(&mut session, query)? { Outcome::Done } else { Outcome::NotFound })
}

fn pattern(flags: &Grep) -> search::Grep {
    let mut grep = search::Grep::new(&flags.pattern)
        .literal(flags.fixed_strings)
        .ignore_case(flags.ignore_case)
        .whole_word(flags.word_regexp)
        .invert(flags.invert_match);
    if !flags.parts.contains(&Part::Key) {
        grep = grep.skip_keys();
    }
    if !flags.parts.contains(&Part::Value) {
        grep = grep.skip_values();
    }
    if !flags.parts.contains(&Part::Headers) {
        grep = grep.skip_headers();
    }
    grep
}
