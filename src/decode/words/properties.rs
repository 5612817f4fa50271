//! What must hold for any text and any record. The tests and the fuzzer both check it, and each
//! check panics if it fails.

use std::collections::BTreeSet;

use regex::bytes::RegexBuilder;

use super::phrase::Phrase;
use super::required::RequiredTerms;
use super::term::{ASCII_LOOKALIKES, Term, each_term};
use super::tokenizer::{Kind, fold, kind, words};
use crate::decode::search::SearchPattern;
use crate::decode::{Decoder, Decoders, Format, Pointer, Side};
use crate::query::{Filter, Verdict};
use crate::record::Record;

#[cfg(feature = "avro")]
const AVRO: &str = r#"{"type":"record","name":"R","fields":[{"name":"a","type":["long","string",
    "double","bytes",{"type":"int","logicalType":"date"},
    {"type":"fixed","name":"D","size":3,"logicalType":"decimal","precision":6,"scale":1}]}]}"#;

#[cfg(feature = "protobuf")]
const PROTOBUF: &str = "syntax = 'proto3'; import 'google/protobuf/timestamp.proto';
    message M { oneof it { string a = 1; sint64 b = 2; } google.protobuf.Timestamp payload = 3; }";

/// A filter, and the terms that it claims to require.
pub(super) struct Claim {
    pub(super) name: String,
    filter: Filter,
    required: RequiredTerms,
}

/// What [`check_claims`] found of one claim that requires some term.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The record passes or is unsure, and has the terms.
    Found,
    /// The record lacks the terms, and fails.
    RuledOut,
    Other,
}

/// Each way of decoding, with its name.
pub(super) fn decodings() -> Vec<(&'static str, Decoders)> {
    let both = |decoder: &dyn Fn(Side) -> Decoder| {
        Decoders::new().with(decoder(Side::Key)).with(decoder(Side::Value))
    };
    let formats = [Format::String, Format::Json, Format::Hex, Format::Double, Format::MessagePack];
    let formats = formats.into_iter();
    let formats = formats.filter(|&it| it != Format::MessagePack || cfg!(feature = "msgpack"));
    let mut all = Vec::from_iter(formats.map(|format| {
        (format.name(), both(&|side| Decoder::new(side, format)).with_header("h", format))
    }));
    all.push(("auto", Decoders::new()));
    all.push(("gbk", both(&|side| Decoder::auto(side).charset("gbk".parse().unwrap()))));
    #[cfg(feature = "avro")]
    {
        let schema = crate::decode::AvroSchema::parse(AVRO, []).unwrap();
        all.push(("avro", both(&|side| Decoder::avro(side, &schema))));
    }
    #[cfg(feature = "protobuf")]
    {
        let schema = crate::decode::ProtobufSchema::parse(PROTOBUF, []).unwrap();
        all.push(("protobuf", both(&|side| Decoder::protobuf(side, &schema))));
    }
    all
}

/// The claims of the filters that take this text literally.
pub(super) fn text_claims(decoders: &Decoders, text: &[u8]) -> Vec<Claim> {
    let claim = |kind: &str, filter, required| Claim {
        name: format!("{kind} {}", text.escape_ascii()),
        filter,
        required,
    };
    let mut claims =
        vec![claim("contains", decoders.contains(text), RequiredTerms::of_substring(text))];
    let Ok(text) = str::from_utf8(text) else { return claims };
    if let Ok(filter) = decoders.word(text) {
        claims.push(claim("word", filter, RequiredTerms::of_text(text.as_bytes())));
    }
    for (side, pointer) in
        [(Side::Key, "/a"), (Side::Value, "/a"), (Side::Value, "/payload"), (Side::Value, "")]
    {
        let decoder = decoders.side(side);
        let pointer: Pointer = pointer.parse().unwrap();
        let required = RequiredTerms::of_field(decoder, &pointer, text);
        claims.push(claim("field", decoder.field_equals(&pointer, text), required));
    }
    claims
}

/// Returns `None` if the pattern is not a regular expression.
pub(super) fn regex_claim(decoders: &Decoders, pattern: &str, ignores_case: bool) -> Option<Claim> {
    let mut builder = RegexBuilder::new(pattern);
    let regex = builder.case_insensitive(ignores_case).size_limit(1 << 20).build().ok()?;
    let test = move |text: &[u8]| regex.is_match(text);
    let [key, value] =
        [Side::Key, Side::Value].map(|it| decoders.side(it).text_matches(test.clone()));
    Some(Claim {
        name: format!("regex {pattern} (ignores case: {ignores_case})"),
        filter: key.or(value).or(decoders.header_matches(test)),
        required: RequiredTerms::of_regex(pattern, ignores_case),
    })
}

/// Checks that the index would rule the record out only for filters that fail it.
pub(super) fn check_claims(decoders: &Decoders, record: &Record, claims: &[Claim]) -> Vec<Outcome> {
    let record = record.view();
    let mut terms = BTreeSet::new();
    // A record that takes too much memory ends the build.
    let is_known = decoders.add_terms(&record, &mut |term| _ = terms.insert(term)).unwrap_or(false);
    let check = |claim: &Claim| {
        if !is_known || claim.required.groups().next().is_none() {
            return Outcome::Other;
        }
        let fails = claim.filter.test(&record).is_ok_and(|verdict| verdict == Verdict::Fail);
        if claim.required.groups().all(|group| group.iter().any(|term| terms.contains(term))) {
            return if fails { Outcome::Other } else { Outcome::Found };
        }
        let parts = [record.key(), record.value()].map(|it| it.map(String::from_utf8_lossy));
        assert!(fails, "the index hides {parts:?} from {}", claim.name);
        Outcome::RuledOut
    };
    claims.iter().map(check).collect()
}

/// Each folded word, and whether it is a CJK character that comes just after another.
fn simple_words(text: &[u8]) -> Vec<(String, bool)> {
    let mut words = Vec::<(String, bool)>::new();
    let mut before = Kind::Separator;
    for character in String::from_utf8_lossy(text).chars() {
        match (before, kind(character)) {
            (Kind::Letter, Kind::Letter | Kind::Mark) => {
                words.last_mut().unwrap().0.extend(fold(character));
                continue;
            }
            (_, Kind::Letter) => words.push((fold(character).collect(), false)),
            (_, Kind::Cjk) => words.push((character.into(), before == Kind::Cjk)),
            (_, Kind::Mark | Kind::Separator) => {}
        }
        before = kind(character);
    }
    words
}

/// Checks the words and the terms of a text against simple implementations.
pub(super) fn check_tokenizer(text: &[u8]) {
    let found = words(text).map(|it| (String::from_iter(it.folded()), it.joined_to.is_some()));
    assert_eq!(Vec::from_iter(found), simple_words(text));
    assert!(words(text).all(|word| &text[word.range()] == word.text.as_bytes()));

    let runs = text.split(|byte| !byte.is_ascii_alphanumeric()).flat_map(words);
    let mut expected =
        BTreeSet::from_iter(runs.chain(words(text)).flat_map(|it| Term::of_word(&it)));
    if String::from_utf8_lossy(text).contains(ASCII_LOOKALIKES) {
        expected.insert(Term::HAS_LOOKALIKE);
    }
    let mut terms = BTreeSet::new();
    each_term(text, &mut |term| _ = terms.insert(term));
    assert_eq!(terms, expected, "{}", text.escape_ascii());
}

/// Checks the search for a phrase against a simple one, and returns whether the text has it.
pub(super) fn check_phrase(phrase: &Phrase, typed: &str, text: &[u8]) -> bool {
    let sought = simple_words(typed.as_bytes());
    let is_found = simple_words(text).windows(sought.len()).any(|words| {
        words.iter().zip(&sought).all(|(word, sought)| word.0 == sought.0 && word.1 >= sought.1)
    });
    assert_eq!(phrase.is_in(text), is_found, "{typed} in {}", text.escape_ascii());
    assert!(!(is_found && phrase.is_absent_from(text)));
    is_found
}

/// Checks one input: a byte that chooses the decoding, a line to search for, and then the bytes of
/// a key, a value and a header.
#[cfg(fuzzing)]
pub fn fuzz(input: &[u8]) {
    static DECODINGS: std::sync::LazyLock<Vec<(&str, Decoders)>> =
        std::sync::LazyLock::new(decodings);
    let Some((&choice, rest)) = input.split_first() else { return };
    let Some(end) = memchr::memchr(b'\n', rest) else { return };
    let (sought, stored) = (&rest[..end], &rest[end + 1..]);
    check_tokenizer(stored);

    let (_, decoders) = &DECODINGS[usize::from(choice / 4) % DECODINGS.len()];
    let mut claims = text_claims(decoders, sought);
    if let Ok(sought) = str::from_utf8(sought) {
        claims.extend([false, true].into_iter().flat_map(|it| regex_claim(decoders, sought, it)));
        if let Ok(phrase) = Phrase::new(sought) {
            check_phrase(&phrase, sought, stored);
        }
    }
    let record = Record::builder("t", 0, 0);
    let record = match choice % 4 {
        0 => record.key(stored),
        1 => record.header("h", stored),
        _ => record.value(stored),
    };
    check_claims(decoders, &record.build(), &claims);
}
