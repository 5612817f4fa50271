//! From the filter flags to the library's filters.

use std::sync::Arc;

use kseek::Filter;
use kseek::decode::{self, Decoder, Form, Side};

use super::decoding::Decoding;
use super::operator::Suspect;
use super::pattern::Pattern;
use crate::failure::{Failure, Result};
use crate::flags::values::FieldTest;
use crate::flags::{FilterFlags, Format};
use crate::text::escape;

/// Every filter but `--key`, with the cheapest first. Tests that may be mistyped join `suspects`.
pub(super) fn resolve(
    flags: &FilterFlags,
    decoding: &Decoding,
    suspects: &mut Vec<Arc<Suspect>>,
) -> Result<Vec<Filter>> {
    let (keys, values) = (decoding.decoder(Side::Key), decoding.decoder(Side::Value));
    let mut filters = Vec::new();
    if let Some(prefix) = &flags.key_prefix {
        filters.push(key_prefix(prefix.as_encoded_bytes(), decoding)?);
    }
    for test in &flags.header {
        filters.push(header(test, decoding)?);
    }
    filters.extend(fields(&flags.key_where, keys, suspects));

    filters.extend(flags.contains.iter().map(|text| values.contains(text.as_encoded_bytes())));
    for regex in &flags.regex {
        filters.push(Arc::new(Pattern::regex(regex, false)?).filter(values));
    }
    filters.extend(fields(&flags.value_where, values, suspects));
    if flags.undecodable {
        filters.push(undecodable(decoding)?);
    }
    for expression in &flags.filter {
        filters.push(decoding.decoders.jq(expression).map_err(|why| misspelt(expression, &why))?);
    }
    Ok(filters)
}

/// The suspects come first, since it is records that fail the tests which bear them out.
fn fields(tests: &[FieldTest], decoder: &Decoder, suspects: &mut Vec<Arc<Suspect>>) -> Vec<Filter> {
    let mut filters = Vec::new();
    for suspect in tests.iter().filter_map(|test| Suspect::of(test, decoder)).map(Arc::new) {
        suspects.push(suspect.clone());
        filters.push(Filter::judge(move |record| {
            suspect.observe(record);
            Ok(true.into())
        }));
    }
    filters.extend(tests.iter().map(|test| decoder.field_equals(&test.pointer, &test.expected)));
    filters
}

/// A prefix of the bytes where the format can spell one, and otherwise of the key as it is shown.
fn key_prefix(typed: &[u8], decoding: &Decoding) -> Result<Filter> {
    let mut prefix = Vec::new();
    match decoding.key.format {
        Format::Hex | Format::Base64 if decoding.windowing.is_none() => {
            return decoding.name_key(typed, &mut prefix).map(|()| Filter::key_prefix(prefix));
        }
        Format::Uuid | Format::Hex => prefix = typed.to_ascii_lowercase(),
        _ => prefix.extend(typed),
    }
    Ok(decoding.decoder(Side::Key).text_matches(move |key| key.starts_with(&prefix)))
}

fn header(test: &str, decoding: &Decoding) -> Result<Filter> {
    let Some((name, typed)) = test.split_once('=') else { return Ok(Filter::has_header(test)) };
    let (format, mut stored) = (decoding.decoders.header_format(name.as_bytes()), Vec::new());
    format.encode(typed.as_bytes(), &mut stored).map_err(|why| {
        format!("the value {} for header {name} is {why}", escape::quoted(typed.as_bytes()))
    })?;
    // A header of another length than the format's is shown as it is stored, and so may look the same.
    let has_twin = stored != typed.as_bytes()
        && format.decode(typed.as_bytes(), &mut Vec::new()).form() == Form::Stored;
    let twin = has_twin.then(|| Filter::header(name, typed));
    Ok(twin.into_iter().fold(Filter::header(name, stored), Filter::or))
}

fn undecodable(decoding: &Decoding) -> Result<Filter> {
    let (key, value) = (&decoding.key, &decoding.value);
    let has_no_format = key.format == Format::String && value.format == Format::String;
    if has_no_format && decoding.windowing.is_none() && !value.has_registry {
        return Err(Failure::new("--undecodable needs to know what records should be").hint(
            "add a format or a schema, such as --value-format json or --schema-registry URL",
        ));
    }
    match &value.registry_fault {
        Some(fault) => Err(fault.clone().into()),
        None => Ok(decoding.decoders.undecodable()),
    }
}

fn misspelt(expression: &str, why: &decode::Error) -> Failure {
    let place = match why.position().and_then(|at| expression.split_at_checked(at)) {
        Some((_, rest)) if rest.trim().is_empty() => ", at its end".into(),
        Some((before, rest)) => {
            let character = before.chars().count() + 1;
            format!(", at character {character}: {}", escape::quoted(rest.as_bytes()))
        }
        None => String::new(),
    };
    Failure::new(format!("--filter: {why}{place}"))
        .hint(r#"it takes jq's language, as in '.value.total > 500 and .key != "test"'"#)
}
