//! Filter flags, as tests that the scan's workers run on borrowed bytes.

use kseek::{Filter, Header};

use super::json::FieldMatcher;
use super::pattern::Pattern;
use crate::decode::Decoders;
use crate::failure::Result;
use crate::flags::{FilterFlags, Format, Grep, Part};

/// Every filter but `--key`, with the cheapest first.
pub(super) fn resolve(flags: &FilterFlags, decoders: &Decoders) -> Result<Vec<Filter>> {
    let mut filters = Vec::new();
    if let Some(prefix) = &flags.key_prefix {
        filters.push(key_prefix(prefix.as_encoded_bytes(), decoders)?);
    }
    filters.extend(flags.header.iter().map(|header| match header.split_once('=') {
        Some((name, value)) => Filter::header(name, value),
        None => Filter::has_header(header),
    }));

    // Each side has one filter for all its tests, so that it is decoded once.
    let key_fields: Vec<_> = flags.key_where.iter().map(FieldMatcher::new).collect();
    if !key_fields.is_empty() {
        let decoder = decoders.key.clone();
        let passes = move |key: &[u8]| key_fields.iter().all(|field| field.matches(key));
        filters.push(Filter::try_custom(move |record| Ok(decoder.test(record, &passes)?)));
    }
    let mut texts: Vec<_> = flags.contains.iter().map(|text| text.as_encoded_bytes()).collect();
    if decoders.value.format() == Format::String {
        filters.extend(texts.drain(..).map(Filter::value_contains));
    }
    let literals = texts.into_iter().map(|text| Ok(Pattern::literal(text)));
    let regexes = flags.regex.iter().map(|regex| Pattern::regex(regex, false));
    let patterns = literals.chain(regexes).collect::<Result<Vec<_>>>()?;
    let fields: Vec<_> = flags.value_where.iter().map(FieldMatcher::new).collect();
    if !(patterns.is_empty() && fields.is_empty()) {
        let decoder = decoders.value.clone();
        let passes = move |value: &[u8]| {
            patterns.iter().all(|pattern| pattern.is_in(value))
                && fields.iter().all(|field| field.matches(value))
        };
        filters.push(Filter::try_custom(move |record| Ok(decoder.test(record, &passes)?)));
    }
    Ok(filters)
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
    Ok(Filter::try_custom(move |record| Ok(decoder.test(record, |key| key.starts_with(&prefix))?)))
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
    Ok(Filter::try_custom(move |record| {
        let matches = |bytes: &[u8]| pattern.is_in(bytes);
        let header_matches =
            |header: Header<'_>| matches(header.key()) || header.value().is_some_and(matches);
        Ok((in_key && decoders.key.test(record, matches)?)
            || (in_value && decoders.value.test(record, matches)?)
            || (in_headers && record.headers().any(header_matches)))
    }))
}
