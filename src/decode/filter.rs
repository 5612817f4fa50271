//! Filters on a decoded field.
//!
//! A filter also meets records that were only read ahead, so nothing here leaves a trace: what
//! went wrong with a record is in its verdict.

use std::cmp::Ordering;
use std::slice;

use memchr::memmem::Finder;

use super::decoder::{Decoder, with_scratch};
use super::error::{Error, Result};
use super::field::Side;
use super::json::node::Node;
use super::number::Number;
use super::pointer::{Pointer, Typed};
use super::time::TimeText;
use super::{connect, json};
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

impl Decoder {
    /// Passes a record whose field is `expected`: a string by its text, and any other scalar by its
    /// value, so that `12.5` finds `12.50`. A schema's time is found by any RFC 3339 text for it, and by
    /// the number that is stored.
    ///
    /// It fails null and what [has no fields](Self::find), and is [unsure](Verdict::Unsure) of the rest
    /// that does not decode. With no format, what is in braces and cannot
    /// hold `expected` fails without being parsed.
    pub fn field_equals(&self, pointer: &Pointer, expected: &str) -> Filter {
        let (decoder, at, wanted) = (self.clone(), pointer.clone(), Wanted::new(expected));
        let filter = Filter::judge(move |record| Ok(decoder.judge_field(record, &at, &wanted)?));
        let filter = self.with_field_term(filter, pointer, expected);
        filter.on_key(self.side() == Side::Key)
    }

    #[inline]
    fn judge_field(
        &self,
        record: &RecordView<'_>,
        pointer: &Pointer,
        wanted: &Wanted,
    ) -> Result<Verdict> {
        let is_ruled_out = |stored| {
            wanted.is_absent_from(stored)
                && json::looks_like(stored)
                && !(pointer.is_in_payload() && connect::may_be_envelope(stored))
        };
        if self.has_no_format() && self.side().of(record).is_some_and(is_ruled_out) {
            return Ok(Verdict::Fail);
        }
        let is_wanted = self.metered(|meter| {
            with_scratch(|scratch| {
                let field = self.typed(record, pointer, scratch, meter)?;
                Ok(field.is_some_and(|field| wanted.is_field(field)))
            })
        });
        match is_wanted {
            Ok(true) => Ok(Verdict::Pass),
            Ok(false) => Ok(match self.encrypted(record, slice::from_ref(pointer))? {
                Some(reason) => self.unsure(&reason),
                None => Verdict::Fail,
            }),
            Err(error) if wanted.is(self.as_stored(record, pointer, &error)) => Ok(Verdict::Pass),
            Err(error) if error.is_undecodable() => Ok(self.unsure(&error)),
            Err(error) => Err(error),
        }
    }

    #[cold]
    pub(super) fn unsure(&self, reason: &Error) -> Verdict {
        Verdict::Unsure(format!("{}: {reason}", self.side()))
    }
}

/// The value that a field is to have.
struct Wanted {
    text: Box<str>,
    number: Option<(f64, Number)>,
    time: Option<TimeText>,
    /// Each spelling of it that has no escape holds one of these.
    traces: Vec<Finder<'static>>,
}

impl Wanted {
    fn new(text: &str) -> Self {
        let number = text.parse().ok().zip(Number::parse(text));
        let number = number.filter(|_| json::is_valid(text.as_bytes()));
        let trace = |bytes: &[u8]| Finder::new(bytes).into_owned();
        let traces = match number.as_ref().map(|(_, exactly)| exactly.digits()) {
            None => vec![trace(text.as_bytes())],
            Some(digits) if digits.len() < 2 => vec![trace(&digits)],
            // A point can fall in only one half.
            Some(digits) => digits.chunks(digits.len().div_ceil(2)).map(trace).collect(),
        };
        Self { text: text.into(), number, time: TimeText::parse(text), traces }
    }

    /// Most documents need no parsing.
    #[inline]
    fn is_absent_from(&self, json: &[u8]) -> bool {
        self.traces.iter().all(|trace| trace.find(json).is_none())
            && memchr::memchr(b'\\', json).is_none()
    }

    #[inline]
    fn is_field(&self, field: Typed<'_>) -> bool {
        let as_times = field.time.zip(self.time.as_ref());
        self.is(Some(field.node))
            || field.base64.is_some_and(|base64| *base64 == *self.text)
            || as_times.is_some_and(|(time, text)| time.compare(text) == Some(Ordering::Equal))
    }

    #[inline]
    fn is(&self, node: Option<Node<'_>>) -> bool {
        match (node, &self.number) {
            (Some(Node::Number(text)), Some((roughly, exactly))) => {
                text.parse() == Ok(*roughly) && Number::parse(text).as_ref() == Some(exactly)
            }
            (Some(node), _) => node.text() == Some(&self.text),
            (None, _) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::{Format, Side};
    use crate::record::Record;

    fn judge(test: &str, document: &str) -> Verdict {
        let (pointer, expected) = test.split_once('=').unwrap();
        let record = Record::builder("t", 0, 0).value(document).build();
        let values = Decoder::new(Side::Value, Format::String);
        let filter = values.field_equals(&pointer.parse().unwrap(), expected);
        filter.test(&record.view()).unwrap()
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
            assert_eq!(judge(test, document), Verdict::Pass, "{test}");
        }
        for test in misses.split_whitespace() {
            assert_eq!(judge(test, document), Verdict::Fail, "{test}");
        }
    }

    #[test]
    fn every_spelling_of_a_number_finds_every_other() {
        let numbers = [
            "123450 1.2345e5 12.345e4 123.45E3 1234.5e+2 12345e1 0.012345e7 123450.00",
            "-0.017 -17e-3 -1.7e-2",
            "700 7e2 0.7e3",
            "0 -0.0 0e5",
        ];
        for spellings in numbers.map(|all| Vec::from_iter(all.split(' '))) {
            for wanted in &spellings {
                for stored in &spellings {
                    let verdict = judge(&format!("/n={wanted}"), &format!(r#"{{"n":{stored}}}"#));
                    assert_eq!(verdict, Verdict::Pass, "{wanted} in {stored}");
                }
            }
        }
    }

    #[test]
    fn the_empty_pointer_is_the_whole_document() {
        assert_eq!([judge("=a", r#" "a" "#), judge("=42", "42.0")], [Verdict::Pass, Verdict::Pass]);
        assert_eq!([judge("={}", "{}"), judge("=", "")], [Verdict::Fail, Verdict::Fail]);
    }

    #[test]
    fn damaged_json_is_not_judged() {
        for document in [r#"{"a":"x""#, r#"{"a":"x"} more"#, r#"{"a":"x",}"#] {
            assert!(matches!(judge("/a=x", document), Verdict::Unsure(_)), "{document}");
        }
    }
}
