//! Filter flags, as tests that the scan's workers run on borrowed bytes.

use std::sync::Arc;

use kseek::{Filter, Header, Verdict};

use super::json::FieldMatcher;
use super::operator::Suspect;
use super::pattern::Pattern;
use crate::decode::{Decoder, Decoders, Text};
use crate::failure::Result;
use crate::flags::values::FieldTest;
use crate::flags::{FilterFlags, Format, Grep, Part};

/// Every filter but `--key`, with the cheapest first. Tests that may be mistyped join `suspects`.
pub(super) fn resolve(
    flags: &FilterFlags,
    decoders: &Decoders,
    suspects: &mut Vec<Arc<Suspect>>,
    with_terms: impl Fn(Filter, &[FieldTest], &Arc<Decoder>) -> Filter,
) -> Result<Vec<Filter>> {
    let mut filters = Vec::new();
    if let Some(prefix) = &flags.key_prefix {
        filters.push(key_prefix(prefix.as_encoded_bytes(), decoders)?);
    }
    filters.extend(flags.header.iter().map(|header| match header.split_once('=') {
        Some((name, value)) => Filter::header(name, value),
        None => Filter::has_header(header),
    }));

    let sides = [(&flags.key_where, &decoders.key), (&flags.value_where, &decoders.value)];
    let side_filters = sides.map(|(tests, it)| Some((fields(tests, it, suspects)?, tests, it)));
    // A suspect is borne out by records that do not match, which an index would keep from it.
    let [key_fields, value_fields] = side_filters.map(|side| {
        let (filter, tests, decoder) = side?;
        Some(if suspects.is_empty() { with_terms(filter, tests, decoder) } else { filter })
    });
    filters.extend(key_fields);

    let mut texts: Vec<_> = flags.contains.iter().map(|text| text.as_encoded_bytes()).collect();
    if decoders.value.format() == Format::String {
        filters.extend(texts.drain(..).map(Filter::value_contains));
    }
    let literals = texts.into_iter().map(|text| Ok(Pattern::literal(text)));
    let regexes = flags.regex.iter().map(|regex| Pattern::regex(regex, false));
    let patterns = literals.chain(regexes).collect::<Result<Vec<_>>>()?;
    if !patterns.is_empty() {
        let decoder = decoders.value.clone();
        let passes = move |value: Text<'_>| {
            patterns.iter().all(|pattern| value.any(|bytes| pattern.is_in(bytes)))
        };
        filters.push(Filter::judge(move |record| Ok(decoder.judge_text(record, &passes)?)));
    }
    filters.extend(value_fields);
    Ok(filters)
}

/// One filter for all the tests of a side's fields, so that it is decoded once.
fn fields(
    tests: &[FieldTest],
    decoder: &Arc<Decoder>,
    all_suspects: &mut Vec<Arc<Suspect>>,
) -> Option<Filter> {
    let suspects: Vec<_> =
        tests.iter().filter_map(|test| Suspect::of(test, decoder)).map(Arc::new).collect();
    all_suspects.extend_from_slice(&suspects);
    let matchers: Vec<_> = tests.iter().map(FieldMatcher::new).collect();
    let passes = move |document: &[u8]| {
        suspects.iter().for_each(|suspect| suspect.observe(document));
        matchers.iter().try_fold(true, |all, matcher| Ok(all && matcher.matches(document)?))
    };
    let decoder = decoder.clone();
    (!tests.is_empty())
        .then(|| Filter::judge(move |record| Ok(decoder.judge_fields(record, &passes)?)))
}

/// A prefix of the bytes where the format can spell one, and otherwise of the key as it is shown.
fn key_prefix(typed: &[u8], decoders: &Decoders) -> Result<Filter> {
    let decoder = decoders.key.clone();
    let prefix = match decoder.format() {
        Format::String | Format::Hex | Format::Base64 => {
            return Ok(Filter::key_prefix(decoder.encode(typed)?));
        }
        Format::Uuid => typed.to_ascii_lowercase(),
        _ => typed.to_vec(),
    };
    let passes = move |key: Text<'_>| key.any(|key| key.starts_with(&prefix));
    Ok(Filter::judge(move |record| Ok(decoder.judge_text(record, &passes)?)))
}

/// The pattern is in the key, the value, or a header's name or value.
pub(crate) fn grep(flags: &Grep, decoders: Decoders) -> Result<Filter> {
    let pattern = match (flags.fixed_strings, flags.ignore_case) {
        (true, false) => Pattern::literal(flags.pattern.as_bytes()),
        (true, true) => Pattern::regex(&regex::escape(&flags.pattern), true)?,
        (false, ignore_case) => Pattern::regex(&flags.pattern, ignore_case)?,
    };
    let [in_key, in_value, in_headers] =
        [Part::Key, Part::Value, Part::Headers].map(|part| flags.parts.contains(&part));
    let is_stored = [&decoders.key, &decoders.value].iter().all(|it| it.format() == Format::String);
    if let Pattern::Literal(finder) = &pattern
        && is_stored
        && in_key
        && in_value
        && in_headers
    {
        // The library can search a whole batch for this at once.
        return Ok(Filter::contains(finder.needle()));
    }
    Ok(Filter::judge(move |record| {
        let matches = |bytes: &[u8]| pattern.is_in(bytes);
        let mut verdict = Verdict::Fail;
        for (is_searched, decoder) in [(in_key, &decoders.key), (in_value, &decoders.value)] {
            if is_searched {
                match decoder.judge_text(record, |text| text.any(matches))? {
                    Verdict::Pass => return Ok(Verdict::Pass),
                    Verdict::Fail => {}
                    unsure => verdict = unsure,
                }
            }
        }
        let header_matches =
            |header: Header<'_>| matches(header.key()) || header.value().is_some_and(matches);
        Ok(if in_headers && record.headers().any(header_matches) { Verdict::Pass } else { verdict })
    }))
}
