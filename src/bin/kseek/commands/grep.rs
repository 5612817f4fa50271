//! `kseek grep`: records that match a pattern, newest first.

use kseek::{Query, search};

use super::outcome::Outcome;
use super::presenter::Presenter;
use crate::failure::Result;
use crate::flags::{Grep, Part};
use crate::interrupt;
use crate::report::Report;
use crate::request::Request;

pub(super) fn run(flags: &Grep, report: &mut Report) -> Result<Outcome> {
    let request = Request::new(&flags.topic, &flags.search, &flags.count_by.fields)?;
    let direction = if flags.oldest_first { Query::forward() } else { Query::backward() };
    let grep = pattern(flags);
    let builder = request.builder(direction, flags.limit)?.grep(grep.clone());
    interrupt::exit_on_closed_pipe();
    let context = flags.context.size();
    let mut presenter = Presenter::open(&request, builder, context, report)?;
    // If nothing matches, this allows a note that the values may be in another charset.
    presenter.searches_text |= flags.parts.contains(&Part::Value) && !flags.invert_match;
    if !flags.invert_match {
        presenter.printer.highlight(&flags.search, Some(&grep))?;
    }
    let has_matches = presenter.print_matches(&flags.count_by, context, flags.limit)?;
    Ok(if has_matches { Outcome::Done } else { Outcome::NotFound })
}

fn pattern(flags: &Grep) -> search::Grep {
    let mut grep = search::Grep::any_of(flags.pattern.iter().chain(&flags.patterns))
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
