//! Holds a search's filters as they were typed, and turns each into a `Filter` once the decoders
//! are known.
//!
//! "Typed" means as the user wrote it, and "shown" as kseek prints it after decoding.

use std::sync::Arc;

use super::decoding::{Decoding, DecodingOptions};
use super::encoding::Encoding;
use super::error::{Error, ErrorKind, Result};
use super::escape;
use super::grep::{self, Grep};
use super::pattern::{TextPattern, word_error};
use crate::decode::words::RequiredTerms;
use crate::decode::{self, Form, Pointer, Side};
use crate::query::Filter;

/// One filter. Each variant comes from the `SearchBuilder` method of a similar name.
#[derive(Clone, Debug)]
pub(super) enum Condition {
    KeyPrefix(Vec<u8>),
    HasHeader(String),
    Header { name: String, value: String },
    Field { side: Side, pointer: Pointer, expected: String },
    Word(String),
    Contains(Vec<u8>),
    Regex(String),
    Undecodable,
    Jq(String),
    Grep(Grep),
}

impl Condition {
    /// A rank from cheap to expensive. Conditions are tested in this order.
    pub(super) fn cost(&self) -> u8 {
        match self {
            Self::KeyPrefix(_) => 0,
            Self::HasHeader(_) | Self::Header { .. } => 1,
            Self::Field { side: Side::Key, .. } => 2,
            Self::Word(_) | Self::Contains(_) => 3,
            Self::Regex(_) => 4,
            Self::Field { .. } => 5,
            Self::Undecodable => 6,
            Self::Jq(_) => 7,
            Self::Grep(_) => 8,
        }
    }

    /// What the condition tests, for the manifest of a saved copy.
    fn describe(&self) -> String {
        match self {
            Self::KeyPrefix(prefix) => format!("key prefix {}", prefix.escape_ascii()),
            Self::HasHeader(name) => format!("has header {name}"),
            Self::Header { name, value } => format!("header {name}={value}"),
            Self::Field { side, pointer, expected } => format!("{side} field {pointer}={expected}"),
            Self::Word(text) => format!("word {text}"),
            Self::Contains(text) => format!("contains {}", text.escape_ascii()),
            Self::Regex(regex) => format!("regex {regex}"),
            Self::Undecodable => "undecodable".into(),
            Self::Jq(expression) => format!("jq {expression}"),
            Self::Grep(grep) => format!("{grep:?}"),
        }
    }

    fn field_side(&self) -> Option<Side> {
        if let Self::Field { side, .. } = self { Some(*side) } else { None }
    }

    /// `run` has this condition, and those that share its filter.
    fn filter(&self, run: &[Self], decoding: &Decoding) -> Result<Filter> {
        let values = decoding.decoder(Side::Value);
        let with_terms = |filter, required| decoding.decoders.with_word_terms(filter, &required);
        match self {
            Self::KeyPrefix(prefix) => key_prefix(prefix, decoding),
            Self::HasHeader(name) => {
                Ok(with_terms(Filter::has_header(name), RequiredTerms::of_text(name.as_bytes())))
            }
            Self::Header { name, value } => header(name, value, decoding),
            Self::Field { side, .. } => {
                let decoder = decoding.decoder(*side);
                let tests = run.iter().filter_map(|it| match it {
                    Self::Field { pointer, expected, .. } => Some((pointer, expected.as_str())),
                    _ => None,
                });
                let filter = decoder.fields_equal(tests.clone());
                let required = tests.map(|(at, text)| RequiredTerms::of_field(decoder, at, text));
                Ok(required.fold(filter, with_terms))
            }
            Self::Word(text) => decoding.decoders.word(text).map_err(|why| word_error(&why)),
            Self::Contains(text) => {
                Ok(with_terms(values.contains(text), RequiredTerms::of_substring(text)))
            }
            Self::Regex(regex) => {
                let pattern = Arc::new(TextPattern::regex(regex, false)?);
                Ok(with_terms(pattern.filter(values), pattern.required_terms()))
            }
            Self::Undecodable => undecodable(decoding),
            Self::Jq(text) => decoding.decoders.jq(text).map_err(|why| jq_error(text, &why)),
            Self::Grep(grep) => grep::filter(grep, &decoding.decoders),
        }
    }
}

/// The filters for these conditions, in the same order. Adjacent conditions on fields of the key, or
/// of the value, become one filter, which reads a record only once.
pub(super) fn filters(
    conditions: &[Condition],
    decoding: &Decoding,
    options: &DecodingOptions,
) -> Result<Vec<Filter>> {
    let runs =
        conditions.chunk_by(|a, b| a.field_side().is_some() && a.field_side() == b.field_side());
    runs.map(|run| {
        let names =
            run.iter().map(|condition| decoding.filter_name(&condition.describe(), options));
        Ok(names.fold(run[0].filter(run, decoding)?, |filter, name| filter.named(&name)))
    })
    .collect()
}

/// A hex or base64 prefix is converted to bytes and compared with the stored key, unless keys end
/// in a Kafka Streams window. Any other prefix is compared with the key as it is shown.
fn key_prefix(typed: &[u8], decoding: &Decoding) -> Result<Filter> {
    let mut prefix = Vec::new();
    match decoding.key.format {
        Encoding::Hex | Encoding::Base64 if decoding.windowing.is_none() => {
            return decoding.name_key(typed, &mut prefix).map(|()| Filter::key_prefix(prefix));
        }
        Encoding::Uuid | Encoding::Hex => prefix = typed.to_ascii_lowercase(),
        _ => prefix.extend(typed),
    }
    Ok(decoding.decoder(Side::Key).text_matches(move |key| key.starts_with(&prefix)))
}

fn header(name: &str, typed: &str, decoding: &Decoding) -> Result<Filter> {
    let format = decoding.decoders.header_format(name.as_bytes());
    let mut stored = Vec::new();
    format.encode(typed.as_bytes(), &mut stored).map_err(|why| {
        Error::new(format!(
            "the value {} for header {name} is {why}",
            escape::quoted(typed.as_bytes())
        ))
    })?;
    // A header whose length does not fit its format is shown as it is stored. It can then look just
    // like the typed value, and so it must match too.
    let may_be_shown_as_typed = stored != typed.as_bytes()
        && format.decode(typed.as_bytes(), &mut Vec::new()).form() == Form::Stored;
    let mut required = RequiredTerms::of_text(format.decode(&stored, &mut Vec::new()).bytes());
    let mut filter = Filter::header(name, stored);
    if may_be_shown_as_typed {
        required = required.or(RequiredTerms::of_text(typed.as_bytes()));
        filter = filter.or(Filter::header(name, typed));
    }
    Ok(decoding.decoders.with_word_terms(filter, &required))
}

/// Fails if nothing is decoded, or if the registry that would decode values cannot be used.
fn undecodable(decoding: &Decoding) -> Result<Filter> {
    let Decoding { key, value, .. } = decoding;
    let has_no_format = key.format == Encoding::String && value.format == Encoding::String;
    if has_no_format && decoding.windowing.is_none() && !value.has_registry {
        return Err(Error::new("no format or schema is given, so no record can be undecodable")
            .with_kind(ErrorKind::NoEncoding));
    }
    match &value.registry_error {
        Some(error) => Err(error.clone().into()),
        None => Ok(decoding.decoders.undecodable()),
    }
}

/// The error for a jq expression that does not compile, with the position of the mistake.
fn jq_error(expression: &str, why: &decode::Error) -> Error {
    let place = match why.position().and_then(|at| expression.split_at_checked(at)) {
        Some((_, rest)) if rest.trim().is_empty() => ", at its end".into(),
        Some((before, rest)) => {
            let character = before.chars().count() + 1;
            format!(", at character {character}: {}", escape::quoted(rest.as_bytes()))
        }
        None => String::new(),
    };
    Error::new(format!("{why}{place}"))
        .with_kind(ErrorKind::Jq)
        .with_hint(r#"it takes jq's language, as in '.value.total > 500 and .key != "test"'"#)
}
