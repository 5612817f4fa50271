//! Fields of JSON documents, found in place with no tree built.

use std::borrow::Cow;
use std::fmt;

use memchr::memmem::Finder;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::decimal::Decimal;
use crate::decode::{DECIMAL_MARK, NotJson};
use crate::flags::values::FieldTest;

/// A JSON pointer, as in RFC 6901.
#[derive(Clone)]
pub(crate) struct Pointer {
    text: String,
    steps: Vec<String>,
}

pub(crate) enum Scalar<'a> {
    String(Cow<'a, str>),
    /// A number, `true`, `false` or `null`, as it is written. A schema's decimal is a number.
    Literal(&'a str),
}

impl Pointer {
    pub(crate) fn new(text: &str) -> Option<Self> {
        let steps = text.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        (text.is_empty() || text.starts_with('/'))
            .then(|| Self { text: text.into(), steps: steps.collect() })
    }

    /// The JSON that this points at.
    pub(crate) fn find<'a>(&self, document: &'a [u8]) -> Result<Option<&'a str>, NotJson> {
        let mut json = str::from_utf8(document).map_err(|_| NotJson)?;
        if self.steps.is_empty() || !json.trim_start().starts_with(['{', '[']) {
            json = serde_json::from_str::<&RawValue>(json).map_err(|_| NotJson)?.get();
        }
        for step in &self.steps {
            let Some(inner) = child(json, step)? else { return Ok(None) };
            json = inner;
        }
        Ok(Some(json))
    }

    /// What this points at, if that is neither an object nor an array.
    pub(crate) fn scalar<'a>(&self, document: &'a [u8]) -> Result<Option<Scalar<'a>>, NotJson> {
        let Some(json) = self.find(document)? else { return Ok(None) };
        let unquoted = |string: &'a str| string.trim_matches('"');
        Ok(match json.as_bytes() {
            [b'{', b'"', name @ ..] if name.starts_with(DECIMAL_MARK.as_bytes()) => {
                child(json, DECIMAL_MARK)?.map(unquoted).map(Scalar::Literal)
            }
            [b'{' | b'[', ..] => None,
            [b'"', ..] if json.contains('\\') => {
                Some(Scalar::String(Cow::Owned(serde_json::from_str(json).map_err(|_| NotJson)?)))
            }
            [b'"', ..] => Some(Scalar::String(Cow::Borrowed(unquoted(json)))),
            _ => Some(Scalar::Literal(json)),
        })
    }
}

fn child<'a>(json: &'a str, step: &str) -> Result<Option<&'a str>, NotJson> {
    if !json.trim_start().starts_with(['{', '[']) {
        return Ok(None);
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    let child = parser.deserialize_any(Child(step)).map_err(|_| NotJson)?;
    parser.end().map_err(|_| NotJson)?;
    Ok(child.map(RawValue::get))
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Matches a string by its text, and any other scalar by its value.
pub(super) struct FieldMatcher {
    test: FieldTest,
    finder: Finder<'static>,
    number: Option<(f64, Decimal)>,
}

impl FieldMatcher {
    pub(super) fn new(test: &FieldTest) -> Self {
        let text = test.expected.as_str();
        let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
        let number = text.parse().ok().zip(Decimal::parse(text)).filter(|_| is_json);
        Self { test: test.clone(), finder: Finder::new(text).into_owned(), number }
    }

    pub(super) fn matches(&self, document: &[u8]) -> Result<bool, NotJson> {
        // Only numbers and escapes have several spellings, so most documents need no parsing.
        if self.number.is_none()
            && self.finder.find(document).is_none()
            && memchr::memchr(b'\\', document).is_none()
        {
            return Ok(false);
        }
        Ok(match (self.test.pointer.scalar(document)?, &self.number) {
            (Some(Scalar::String(text)), _) => text == self.test.expected,
            (Some(Scalar::Literal(text)), None) => text == self.test.expected,
            (Some(Scalar::Literal(text)), Some((roughly, exactly))) => {
                text.parse() == Ok(*roughly) && Decimal::parse(text).as_ref() == Some(exactly)
            }
            (None, _) => false,
        })
    }
}

/// Picks one member of an object, or one element of an array, and skips the rest.
struct Child<'p>(&'p str);

impl<'a> Visitor<'a> for Child<'_> {
    type Value = Option<&'a RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    /// Of members with one name the last counts, as in jq.
    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(is_wanted) = members.next_key_seed(Named(self.0))? {
            if is_wanted {
                found = Some(members.next_value()?);
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let (wanted, mut index, mut found) = (self.0.parse::<usize>().ok(), 0, None);
        while let Some(element) = elements.next_element()? {
            found = found.or((wanted == Some(index)).then_some(element));
            index += 1;
        }
        Ok(found)
    }
}

/// Compares a member's name without keeping it.
struct Named<'p>(&'p str);

impl<'a> DeserializeSeed<'a> for Named<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'a>>(self, name: D) -> Result<bool, D::Error> {
        name.deserialize_str(self)
    }
}

impl Visitor<'_> for Named<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<bool, E> {
        Ok(name == self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(test: &str, document: &str) -> bool {
        FieldMatcher::new(&test.parse().unwrap()).matches(document.as_bytes()).unwrap_or(false)
    }

    #[test]
    fn strings_match_by_text_and_other_scalars_by_value() {
        let document = r#" {"s": "caf\u00e9", "n": 1.50, "q": "1.50", "id": 9007199254740993,
            "t": true, "z": null, "a/b": {"~": [0, {"x": "a=b"}]},
            "twice": 1, "twice": 2, "\u0065": ""} "#;
        let hits = "/s=café /n=1.5 /n=15e-1 /q=1.50 /id=9007199254740993 /t=true /z=null \
                    /a~1b/~0/1/x=a=b /twice=2 /e=";
        let misses = r#"/s=caf /s="café" /q=1.5 /id=9007199254740992 /t=1 /z=
            /no=null /a~1b/~0/2=0 /twice=1 /twice=02 /s/0=c"#;
        for test in hits.split(' ') {
            assert!(matches(test, document), "{test}");
        }
        for test in misses.split_whitespace() {
            assert!(!matches(test, document), "{test}");
        }
    }

    #[test]
    fn the_empty_pointer_is_the_whole_document() {
        assert!(matches("=a", r#" "a" "#) && matches("=42", "42.0"));
        assert!(!matches("=a", "a") && !matches("={}", "{}"));
    }

    #[test]
    fn what_is_not_json_has_no_fields() {
        for document in [r#"{"a":"x""#, r#"{"a":"x"} more"#, "a=x", ""] {
            assert!(!matches("/a=x", document), "{document}");
        }
    }
}
