//! From `grep`'s pattern to a filter.

use std::sync::Arc;

use kseek::Filter;
use kseek::decode::{Decoders, Side};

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
    let filter = match pattern {
        // The library can search a whole batch for this at once.
        Pattern::Literal(finder) if parts.len() == 3 => decoding.decoders.contains(finder.needle()),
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
    match part {
        Part::Key => pattern.filter(decoders.side(Side::Key)),
        Part::Value => pattern.filter(decoders.side(Side::Value)),
        Part::Headers => decoders.header_matches(move |text| pattern.is_in(text)),
    }
}
