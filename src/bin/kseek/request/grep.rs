//! From `grep`'s pattern to a filter.

use std::sync::Arc;

use kseek::decode::{Decoders, Side};
use kseek::{Filter, Header};

use super::decoding::Decoding;
use super::pattern::Pattern;
use crate::failure::Result;
use crate::flags::{Grep, Part};

/// The pattern is in the key, the value, or a header's name or value; or, inverted, in none.
pub(crate) fn grep(flags: &Grep, decoding: &Decoding) -> Result<Filter> {
    let regex = match flags.fixed_strings {
        true => regex::escape(&flags.pattern),
        false => flags.pattern.clone(),
    };
    let pattern = match flags {
        Grep { word_regexp: true, .. } => Pattern::word(&regex, flags.ignore_case)?,
        Grep { fixed_strings: true, ignore_case: false, .. } => {
            Pattern::literal(flags.pattern.as_bytes())
        }
        _ => Pattern::regex(&regex, flags.ignore_case)?,
    };
    let parts = [Part::Key, Part::Value, Part::Headers].into_iter();
    let parts = Vec::from_iter(parts.filter(|part| flags.parts.contains(part)));
    let is_stored = decoding.is_stored(Side::Key)
        && decoding.is_stored(Side::Value)
        && flags.search.decoding.header_format.is_empty();
    let filter = match pattern {
        // The library can search a whole batch for this at once.
        Pattern::Literal(finder) if is_stored && parts.len() == 3 => {
            Filter::contains(finder.needle())
        }
        pattern => {
            let pattern = Arc::new(pattern);
            let each =
                parts.into_iter().map(|part| in_part(part, pattern.clone(), &decoding.decoders));
            each.reduce(Filter::or).expect("--in has a value")
        }
    };
    Ok(if flags.invert_match { filter.not() } else { filter })
}

fn in_part(part: Part, pattern: Arc<Pattern>, decoders: &Decoders) -> Filter {
    let side = match part {
        Part::Key => Side::Key,
        Part::Value => Side::Value,
        Part::Headers => {
            let decoders = decoders.clone();
            let matches = move |header: Header<'_>| {
                let format = decoders.header_format(header.key());
                let is_in = |value| pattern.is_in(format.decode(value, &mut Vec::new()).bytes());
                pattern.is_in(header.key()) || header.value().is_some_and(is_in)
            };
            return Filter::custom(move |record| record.headers().any(&matches));
        }
    };
    decoders.side(side).text_matches(move |text| pattern.is_in(text))
}
