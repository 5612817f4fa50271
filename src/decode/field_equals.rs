//! The filter that compares fields of a decoded key or value with expected values.
//!
//! A filter also runs on records that a scan reads ahead and then does not need. So the filter has
//! no side effects, and reports a record's problems only in its verdict.

use std::cmp::Ordering;
use std::slice;

use memchr::memmem::Finder;

use super::decoder::Decoder;
use super::error::{Error, Result};
use super::field::Side;
use super::find_all::{FoundFields, PointerSet, with_field_buffer};
use super::json::node::Node;
use super::number::Number;
use super::pointer::{Pointer, TypedNode};
use super::time::TimeText;
use super::{connect, json};
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

impl Decoder {
    /// A filter that passes a record whose field equals `expected`. A string is compared by its
    /// text, and any other scalar by its value, so that `12.5` matches `12.50`. A field that a
    /// schema declares to be a time matches any RFC 3339 text for that time, and also the number
    /// that encodes it, such as milliseconds since the epoch.
    ///
    /// The filter fails a null key or value, and plain text, which [has no fields](Self::find). It
    /// is [unsure](Verdict::Unsure) of any other record that does not decode. If the decoder has no
    /// format, text that looks like JSON and cannot contain `expected` fails without being parsed.
    pub fn field_equals(&self, pointer: &Pointer, expected: &str) -> Filter {
        self.fields_equal([(pointer, expected)])
    }

    /// A filter that passes a record if each field [equals](Self::field_equals) its text. It reads
    /// the record only once.
    pub fn fields_equal<'a>(
        &self,
        tests: impl IntoIterator<Item = (&'a Pointer, &'a str)>,
    ) -> Filter {
        let tests = Vec::from_iter(tests);
        let decoder = self.clone();
        let fields = PointerSet::from_iter(tests.iter().map(|&(pointer, _)| pointer.clone()));
        let wanted = Vec::from_iter(tests.iter().map(|(_, expected)| ExpectedValue::new(expected)));
        let mut filter =
            Filter::judge(move |record| Ok(decoder.judge_fields(record, &fields, &wanted)?));
        // This lets a scan use an index on a field, if there is one.
        for (pointer, expected) in tests {
            filter = self.with_field_term(filter, pointer, expected);
        }
        filter.on_key(self.side() == Side::Key)
    }

    #[inline]
    fn judge_fields(
        &self,
        record: &RecordView<'_>,
        fields: &PointerSet,
        wanted: &[ExpectedValue],
    ) -> Result<Verdict> {
        // A shortcut that avoids parsing. It cannot be taken in a Kafka Connect envelope, where
        // decimals and times are not stored as the text that the user gave.
        let is_ruled_out = |stored| {
            wanted.iter().enumerate().any(|(index, wanted)| {
                wanted.is_absent_from(stored)
                    && json::looks_like(stored)
                    && !(fields.pointer(index).is_in_payload() && connect::may_be_envelope(stored))
            })
        };
        if self.has_no_format() && self.side().of(record).is_some_and(is_ruled_out) {
            return Ok(Verdict::Fail);
        }
        self.with_memory_limit(|tracker| {
            with_field_buffer(self.side(), |buffer| {
                let found = self.locate_all(record, fields, buffer, tracker)?;
                found.count_copies(tracker)?;
                // If one field fails the record, it fails even if another is unsure.
                let mut verdict = Verdict::Pass;
                for (index, wanted) in wanted.iter().enumerate() {
                    match self.judge_field(record, &found, index, fields.pointer(index), wanted)? {
                        Verdict::Fail => return Ok(Verdict::Fail),
                        unsure @ Verdict::Unsure(_) if verdict == Verdict::Pass => verdict = unsure,
                        Verdict::Pass | Verdict::Unsure(_) => {}
                    }
                }
                Ok(verdict)
            })
        })
    }

    #[inline]
    fn judge_field(
        &self,
        record: &RecordView<'_>,
        found: &FoundFields<'_>,
        index: usize,
        pointer: &Pointer,
        wanted: &ExpectedValue,
    ) -> Result<Verdict> {
        match found.typed(index).map(|field| field.is_some_and(|it| wanted.equals_field(it))) {
            Ok(true) => Ok(Verdict::Pass),
            // An encrypted field differs from the expected value even if its plaintext is equal.
            Ok(false) => {
                Ok(match self.encrypted_field_error(record, slice::from_ref(pointer))? {
                    Some(reason) => self.unsure(&reason),
                    None => Verdict::Fail,
                })
            }
            // The record did not decode, but its raw bytes may be JSON that has the field.
            Err(error) if wanted.equals(self.find_in_stored(record, pointer, &error)) => {
                Ok(Verdict::Pass)
            }
            Err(error) => Ok(self.unsure(&error)),
        }
    }

    /// The verdict on a record that cannot be tested. Its reason says whether the key or the value
    /// is at fault.
    #[cold]
    pub(super) fn unsure(&self, reason: &Error) -> Verdict {
        Verdict::Unsure(format!("{}: {reason}", self.side()))
    }
}

/// The value that a field must have, parsed in each way in which it can be compared.
struct ExpectedValue {
    text: Box<str>,
    number: Option<ExpectedNumber>,
    time: Option<TimeText>,
    /// Byte strings for a quick search. Any JSON that has this value contains at least one of them,
    /// unless it uses escapes.
    needles: Vec<Finder<'static>>,
}

struct ExpectedNumber {
    /// The nearest float, with which most unequal numbers are ruled out cheaply.
    approximate: f64,
    exact: Number,
}

impl ExpectedValue {
    fn new(text: &str) -> Self {
        let number = match (text.parse(), Number::parse(text)) {
            (Ok(approximate), Some(exact)) if json::is_valid(text.as_bytes()) => {
                Some(ExpectedNumber { approximate, exact })
            }
            _ => None,
        };
        let needle = |bytes: &[u8]| Finder::new(bytes).into_owned();
        let needles = match number.as_ref().map(|number| number.exact.digits()) {
            None => vec![needle(text.as_bytes())],
            Some(digits) if digits.len() < 2 => vec![needle(&digits)],
            // Search for each half of the digits. A decimal point may be anywhere among them, but
            // it can split only one half.
            Some(digits) => digits.chunks(digits.len().div_ceil(2)).map(needle).collect(),
        };
        Self { text: text.into(), number, time: TimeText::parse(text), needles }
    }

    /// Whether the document certainly does not contain the value. This spares most documents from
    /// being parsed.
    #[inline]
    fn is_absent_from(&self, json: &[u8]) -> bool {
        self.needles.iter().all(|needle| needle.find(json).is_none())
            && memchr::memchr(b'\\', json).is_none()
    }

    /// Whether the field equals the value as JSON, as the base64 of a Connect decimal, or as a
    /// time.
    #[inline]
    fn equals_field(&self, field: TypedNode<'_>) -> bool {
        let as_times = field.time.zip(self.time.as_ref());
        self.equals(Some(field.node))
            || field.base64.is_some_and(|base64| *base64 == *self.text)
            || as_times.is_some_and(|(time, text)| time.compare(text) == Some(Ordering::Equal))
    }

    #[inline]
    fn equals(&self, node: Option<Node<'_>>) -> bool {
        match (node, &self.number) {
            (Some(Node::Number(text)), Some(ExpectedNumber { approximate, exact })) => {
                text.parse() == Ok(*approximate) && Number::parse(text).as_ref() == Some(exact)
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
    fn every_notation_of_a_number_matches_every_other() {
        let numbers = [
            "123450 1.2345e5 12.345e4 123.45E3 1234.5e+2 12345e1 0.012345e7 123450.00",
            "-0.017 -17e-3 -1.7e-2",
            "700 7e2 0.7e3",
            "0 -0.0 0e5",
        ];
        for notations in numbers.map(|all| Vec::from_iter(all.split(' '))) {
            for wanted in &notations {
                for stored in &notations {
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
    fn several_fields_are_judged_as_by_one_filter_for_each() {
        let values = Decoder::auto(Side::Value);
        let pointers = ["/a", "/b/0", "/b"].map(|it| it.parse::<Pointer>().unwrap());
        let documents = r#"{"a":1,"b":[2]} {"a":1,"b":2} {"a":2,"b":[1]} {"a":"\ud800","b":[2]}
            {"a":"\ud800","b":[1]} {"a":1,"b":[2] <html>12"#;
        for other in &pointers[1..] {
            let tests = [(&pointers[0], "1"), (other, "2")];
            let [first, second] = tests.map(|(pointer, text)| values.field_equals(pointer, text));
            let filters = [first.and(second), values.fields_equal(tests)];
            for document in documents.split_whitespace() {
                let record = Record::builder("t", 0, 0).value(document).build();
                let [apart, together] =
                    filters.each_ref().map(|it| it.test(&record.view()).unwrap());
                assert_eq!(apart, together, "{other} in {document}");
            }
        }
    }

    #[test]
    fn the_filter_is_unsure_of_damaged_json() {
        for document in [r#"{"a":"x""#, r#"{"a":"x"} more"#, r#"{"a":"x",}"#] {
            assert!(matches!(judge("/a=x", document), Verdict::Unsure(_)), "{document}");
        }
    }
}
