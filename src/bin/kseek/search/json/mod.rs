//! Fields of JSON documents, found in place with no tree built.

pub(crate) mod canonical;
mod walk;

use std::borrow::Cow;
use std::fmt;

use memchr::memmem::Finder;
use serde::de::IgnoredAny;

use self::walk::Step;
use super::decimal::Decimal;
use crate::decode::{DECIMAL_MARK, NotJson};
use crate::flags::values::FieldTest;

/// A JSON pointer, as in RFC 6901. The default is the whole document.
#[derive(Clone, Default)]
pub(crate) struct Pointer {
    text: String,
    steps: Vec<Step>,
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
            .then(|| Self { text: text.into(), steps: steps.map(Step::new).collect() })
    }

    /// The JSON that this points at.
    pub(crate) fn find<'a>(&self, document: &'a [u8]) -> Result<Option<&'a str>, NotJson> {
        walk::find(document, &self.steps)
    }

    /// What this points at, if that is neither an object nor an array.
    pub(crate) fn scalar<'a>(&self, document: &'a [u8]) -> Result<Option<Scalar<'a>>, NotJson> {
        self.find(document)?.map_or(Ok(None), Scalar::of)
    }
}

impl<'a> Scalar<'a> {
    /// What a valid value is, if it is neither an object nor an array.
    #[inline]
    pub(crate) fn of(json: &'a str) -> Result<Option<Self>, NotJson> {
        Ok(match json.as_bytes() {
            [b'{', b'"', name @ ..] if name.starts_with(DECIMAL_MARK.as_bytes()) => {
                let digits = walk::find(json.as_bytes(), &[Step::new(DECIMAL_MARK.into())])?;
                digits.map(|string| Self::Literal(string.trim_matches('"')))
            }
            [b'{' | b'[', ..] => None,
            bytes @ [b'"', ..] if bytes.contains(&b'\\') => {
                Some(Self::String(Cow::Owned(serde_json::from_str(json).map_err(|_| NotJson)?)))
            }
            [b'"', ..] => Some(Self::String(Cow::Borrowed(&json[1..json.len() - 1]))),
            _ => Some(Self::Literal(json)),
        })
    }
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
